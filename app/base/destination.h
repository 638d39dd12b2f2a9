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
    bool has_leftover; // the file aside had contents when it was claimed, and may not be ours
} Destination;

// Touches nothing. Refuses a folder, a device or a read-only file.
bool destination_find(Destination *destination, const char *path, Error *error);

// Refuses a destination that would overwrite `source`, which the message calls "this ROLE".
bool destination_spare(const Destination *destination, const char *source, const char *role,
                       Error *error);

// Does nothing if the file aside is held already. Once that has been renamed, claims a new one.
bool destination_claim(Destination *destination, Error *error);
bool destination_drop_leftover(Destination *destination, Error *error);

// Gives the file aside the permissions and group of `model`, if that is a regular file.
void destination_take_mode(const Destination *destination, const char *model, bool keep_writable);

// Both remove the file aside, unless it has been committed or is a leftover. After the first, the
// destination can be claimed again.
void destination_unclaim(Destination *destination);
void destination_release(Destination *destination);

// Keeps other splits out of a folder. `lock` starts as -1, and is unlocked even after a failure.
bool folder_lock(const char *folder, int *lock, Error *error);
void folder_unlock(int lock);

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
