// The files of a job's checkpoints: the newest, the one before it, and the one being written.
// Under these names only Lockstep's own checkpoints are ever deleted. Other files are moved aside.
#pragma once
#include "formats/output_file.h"
#include "job/checkpoint.h"

typedef enum Resuming {
    RESUME_OR_REFUSE,  // another job's checkpoint is an error, and is left as it is
    RESUME_OR_REPLACE, // another job's checkpoint is discarded
    RESUME_NEVER,      // no checkpoint is read; checkpoint_store_discard removes them
} Resuming;

// Starts as {0}.
typedef struct CheckpointStore {
    OutputFile newest;
    char *previous;
} CheckpointStore;

// Touches nothing.
bool checkpoint_store_find(CheckpointStore *store, const char *path, Overwrite overwrite,
                           Error *error);
void checkpoint_store_free(CheckpointStore *store);

// Opens the newest sound checkpoint, or leaves its reader NULL. Files that are passed over are
// logged and cleared away, so that they never push a sound one out.
bool checkpoint_store_load(CheckpointStore *store, LoweredJob lowered, Resuming resuming,
                           Checkpoint *checkpoint, Error *error);

// Clears both names, of any job's checkpoints.
bool checkpoint_store_discard(const CheckpointStore *store, Error *error);

// Makes the file aside durable and the newest. A failure leaves a sound generation as it was.
bool checkpoint_store_commit(const CheckpointStore *store, const Deadline *deadline, Error *error);

// Makes room on a full disk by deleting the previous checkpoint. False if there is none, or if it
// is the only one.
bool checkpoint_store_drop_previous(const CheckpointStore *store);

// Deletes the checkpoints of a job that has finished.
void checkpoint_store_remove(const CheckpointStore *store);

// Writes checkpoints to a store on a thread of its own, one at a time, while the device works on.
typedef struct Saver Saver;

typedef enum Saving {
    SAVING_IDLE,
    SAVING_BORROWS, // it reads the device's buffers, which the execution must leave unchanged
    SAVING_BUSY,

    // How the last one ended. saver_poll gives each of these once, and is then idle.
    SAVING_DONE,
    SAVING_GIVEN_UP,
    SAVING_FAILED, // with the error
} Saving;

Saver *saver_start(CheckpointStore *store, Error *error);

// Gives up a large write that is under way.
void saver_stop(Saver *saver);

// Takes the archive over, leaving {0}. The saver must be idle.
void saver_begin(Saver *saver, Archive *checkpoint);

// Large writes, the present one and those to come, are given up after this clock time.
void saver_set_deadline(Saver *saver, double deadline);

// Waits at most `seconds` for news.
Saving saver_poll(Saver *saver, double seconds, Error *error);
