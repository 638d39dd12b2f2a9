// Locks the path of a file that will be written later, so that a long job learns at its start
// whether it can save its work.
#pragma once
#include "base/error.h"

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
bool destination_protect(const Destination *destination, const char *source, const char *role,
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
