// The files of a job's checkpoints: the newest, the one before it, and the one being written.
// Under these names only Lockstep's own checkpoints are ever deleted. Other files are moved aside.
#pragma once
#include "engine/checkpoint.h"
#include "formats/output_file.h"

typedef enum Resuming {
    RESUME_OR_REFUSE,  // another job's checkpoint is an error, and is left as it is
    RESUME_OR_REPLACE, // another job's checkpoint is discarded
    RESUME_NEVER,      // no checkpoint is read; generations_discard removes them
} Resuming;

// Starts as {0}.
typedef struct Generations {
    OutputFile newest;
    char *previous;
} Generations;

// Touches nothing.
bool generations_find(Generations *generations, const char *path, Overwrite overwrite,
                      Error *error);
void generations_free(Generations *generations);

// Opens the newest sound checkpoint, or leaves its reader NULL. Files that are passed over are
// logged and cleared away, so that they never push a sound one out.
bool generations_load(Generations *generations, Subject subject, Resuming resuming,
                      Checkpoint *checkpoint, Error *error);

// Clears both names, of any job's checkpoints.
bool generations_discard(const Generations *generations, Error *error);

// Makes the file aside durable and the newest. A failure leaves a sound generation as it was.
bool generations_commit(const Generations *generations, const Deadline *deadline, Error *error);

// Deletes the checkpoints of a job that has finished.
void generations_remove(const Generations *generations);
