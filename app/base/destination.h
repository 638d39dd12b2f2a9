// The place of a file that is written long after it is named.
#pragma once
#include "base/error.h"

#include <stdint.h>

// Holds the file beside `path` that file_aside names, which proves that the place can be written
// and keeps other processes from it. The system lets go if the process dies. Starts as {0}.
typedef struct Destination {
    char *path; // with symbolic links followed, so that a rename does not replace them
    char *aside;
    int descriptor;
    bool held;
} Destination;

// Touches nothing. Refuses a folder, a device or a read-only file.
bool destination_find(Destination *destination, const char *path, Error *error);
bool destination_claim(Destination *destination, Error *error);

// Removes the file aside, unless it has been committed.
void destination_release(Destination *destination);

// Whether both exist and are one file, under whatever names.
bool same_file(const char *path, const char *other);

// 0 if there is no such file.
uint64_t file_size(const char *path);

// A clock time after which a long write is given up. Another thread may move it.
typedef _Atomic double Deadline;

// A short write is always finished, and NULL never passes.
bool is_short_write(uint64_t bytes);
bool deadline_passed(const Deadline *deadline, uint64_t bytes_done);

// Syncs a file in pieces, as one fsync cannot be given up halfway.
bool file_sync(const char *path, const Deadline *deadline, Error *error);

// Renames `path`, if it exists.
bool file_move(const char *path, const char *to, Error *error);
