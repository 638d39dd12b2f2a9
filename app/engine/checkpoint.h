// The format of a checkpoint: what the source defines between two statements, and nothing of the
// device. docs/commands.md describes it.
#pragma once
#include "engine/execution.h"
#include "formats/archive_reader.h"
#include "lower/lower.h"

// The job that a checkpoint belongs to: a workunit, and the program that these options lower it to.
typedef struct Subject {
    const Workunit *workunit;
    const Program *program;
    LowerOptions lowering;
} Subject;

// The state of an idle execution, in an archive that starts as {0} and that the caller frees even
// on failure. Arrays may be borrowed, as transfer_borrow says.
bool checkpoint_capture(Subject subject, Execution *execution, Archive *archive, Error *error);

// The same for the place where every run begins, which has no arrays.
bool checkpoint_of_start(Subject subject, Archive *archive, Error *error);

// A file that has been verified, and is still open.
typedef struct Checkpoint {
    ArchiveReader *reader;
    Position position;
    double fraction_done;
    int format;
    Program refitted; // the caller may take it over, leaving {0}
} Checkpoint;

// Whether the subject's program lacks the checkpoint's boundary or its lanes, so that `refitted`
// must run in its place.
bool checkpoint_refits(const Checkpoint *checkpoint);

// All but the first come with an error that says why.
typedef enum Verdict {
    VERDICT_SOUND,
    VERDICT_DAMAGED,
    VERDICT_FOREIGN,    // of another job, trial range or format, or no checkpoint at all
    VERDICT_UNREADABLE, // through a fault of this machine, so the file may well be sound
} Verdict;

// `path` must outlive the checkpoint.
Verdict checkpoint_open(const char *path, Subject subject, Checkpoint *checkpoint, Error *error);
void checkpoint_close(Checkpoint *checkpoint);

// Puts a newly opened execution where the checkpoint was taken.
bool checkpoint_restore(const Checkpoint *checkpoint, const Program *program, Execution *execution,
                        Error *error);

// Of the arrays at a position.
uint64_t checkpoint_data_bytes(const Program *program, const Position *position);

// No checkpoint file of this program is larger.
bool checkpoint_size_limit(Subject subject, uint64_t *bytes, Error *error);
