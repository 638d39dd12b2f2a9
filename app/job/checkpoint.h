// The format of a checkpoint: what the source defines between two statements, and nothing of the
// device. docs/commands.md describes it.
#pragma once
#include "engine/execution.h"
#include "formats/archive_reader.h"
#include "lower/lower.h"

// Format 1 has at most one trial in flight, whose values stand in `output.NAME`.
enum { CHECKPOINT_FORMAT = 2 };

// The job that a checkpoint belongs to: a workunit, and the program that these options lower it to.
typedef struct LoweredJob {
    const Workunit *workunit;
    const Program *program;
    LowerOptions lowering;
} LoweredJob;

// The state of an idle execution, in an archive that starts as {0} and that the caller frees even
// on failure. Arrays that lie in host memory are not copied, so that a job on the CPU never needs
// its memory twice: they come back `borrowed`, and change as the execution goes on.
bool checkpoint_capture(LoweredJob lowered, Execution *execution, Archive *archive, Error *error);

// The same for the place where every run begins, which has no arrays.
bool checkpoint_of_start(LoweredJob lowered, Archive *archive, Error *error);

// A file that has been verified, and is still open.
typedef struct Checkpoint {
    ArchiveReader *reader;
    Position position;
    double fraction_done;
    int format;
    Program refitted; // the caller may take it over, leaving {0}
} Checkpoint;

// Whether the job's program lacks the checkpoint's boundary or its lanes, so that `refitted`
// must run in its place.
bool checkpoint_refits(const Checkpoint *checkpoint);

// All but the first come with an error that says why.
typedef enum CheckpointStatus {
    CHECKPOINT_SOUND,
    CHECKPOINT_DAMAGED,
    CHECKPOINT_FOREIGN,    // of another job, trial range or format, or no checkpoint at all
    CHECKPOINT_UNREADABLE, // through a fault of this machine, so the file may well be sound
} CheckpointStatus;

// `path` must outlive the checkpoint.
CheckpointStatus checkpoint_open(const char *path, LoweredJob lowered, Checkpoint *checkpoint,
                                 Error *error);
void checkpoint_close(Checkpoint *checkpoint);

// Puts a newly opened execution where the checkpoint was taken.
bool checkpoint_restore(const Checkpoint *checkpoint, const Program *program, Execution *execution,
                        Error *error);

// Of the arrays at a position.
uint64_t checkpoint_data_bytes(const Program *program, const Position *position);

// No checkpoint file of this program is larger.
bool checkpoint_size_limit(LoweredJob lowered, uint64_t *bytes, Error *error);
