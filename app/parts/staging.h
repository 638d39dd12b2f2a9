// Fills a folder so that the new files appear together or not at all. They are written into a
// folder of their own, and synced once. If the target is new, that folder then takes its name. Else
// it lies inside, the files move out of it, and for as long as it is there they do not count.
#pragma once
#include "formats/output_file.h"

#define STAGING_ENDING ".splitting"

// Starts as {0}.
typedef struct Staging {
    char *folder, *aside;
    bool is_new;  // the folder was not there
    bool is_open; // `aside` is ours to remove
    int lock;     // plus 1
} Staging;

// Keeps others out of the folder, and takes back what a command that was killed had put there.
bool staging_open(Staging *staging, const char *folder, Error *error);

// Has `write` make a file, with the mode of the file that it will replace or else of `original`.
typedef bool StagedWriter(const void *subject, const char *path, Error *error);
bool staging_add(Staging *staging, const char *name, const char *original, StagedWriter *write,
                 const void *subject, Error *error);

// Each file that would replace another, with different bytes, is first put to `permit`.
typedef bool Permit(const void *context, const char *path, Error *error);
bool staging_commit(Staging *staging, Permit *permit, const void *context, Error *error);

// Without a commit, it leaves nothing behind.
void staging_close(Staging *staging);

// Refuses a folder that is being filled, or whose filling was cut short.
bool require_filled(const char *folder, Error *error);
