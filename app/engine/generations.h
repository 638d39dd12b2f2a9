// The files of a job's checkpoints: the newest, the one before it, and the one being written.
#pragma once
#include "base/destination.h"
#include "engine/checkpoint.h"

typedef enum Resuming {
    RESUME_OR_REFUSE,  // another job's checkpoint is an error, and is left as it is
    RESUME_OR_REPLACE, // another job's checkpoint is discarded
    RESUME_NEVER,      // any checkpoint is discarded
} Resuming;

// Starts as {0}.
typedef struct Generations {
    Destination newest;
    char *previous;
} Generations;

// Touches nothing.
bool generations_find(Generations *generations, const char *path, Error *error);
void generations_free(Generations *generations);

// Opens the newest sound checkpoint, or leaves its reader NULL. Files that are passed over are
// logged and removed, so that they never push a sound one out.
bool generations_load(Generations *generations, Subject subject, Resuming resuming,
                      Checkpoint *checkpoint, Error *error);

// Makes the file aside durable and the newest. A failure leaves a sound generation as it was.
bool generations_commit(const Generations *generations, const Deadline *deadline, Error *error);

void generations_remove(const Generations *generations);
