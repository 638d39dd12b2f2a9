// A result as an archive: taken from a finished execution, or read from a file and held to the
// workunit that it claims to be the result of.
#pragma once
#include "engine/execution.h"
#include "formats/archive_reader.h"
#include "language/workunit.h"

// The manifest, and an array without data for each output, in the program's order. The outline
// starts as {0}, and the caller frees it even on failure.
bool result_outline(const Workunit *workunit, const Program *program, Archive *outline,
                    Error *error);

// Opens a file that has just that outline, reading no more than it predicts. CAUSE_INPUT names the
// first thing that is wrong with the file.
ArchiveReader *result_open(const char *path, const Workunit *workunit, const Program *program,
                           Error *error);

// The same, given the outline. `source` says where that comes from, to complete "but ... has".
ArchiveReader *result_open_like(const char *path, const Archive *expected, const char *source,
                                Error *error);

// For a stored part whose workunit this release refuses: opens any result of the part's trials.
ArchiveReader *result_open_alone(const char *path, const WrittenTrials *trials, Error *error);

// What tells apart the jobs of two manifests with different digests, or else their ranges.
typedef struct Difference {
    char text[400];
} Difference;
Difference job_difference(const json_t *found, const json_t *own);

// Whether the array's first axis is the trial.
bool result_is_per_trial(const Archive *result, const Array *array);

// The word of the array's summary, such as "sum", if its first axis is the block; else NULL.
const char *result_summary(const Archive *result, const Array *array);

// The trials in a block, which is 1 without `by`.
int64_t result_block(const Archive *result);

// The trials that each index of the first axis stands for, or 0 for an output from outside them.
int64_t result_trials_per_row(const Archive *result, const Array *array);

// The outputs of a finished execution. The archive starts as {0}, and the caller frees it even on
// failure. Buffers that lie in host memory are not copied, so the arrays hold only until the
// execution goes on or is closed.
bool result_borrow(const Workunit *workunit, const Program *program, Execution *execution,
                   Archive *result, Error *error);

void canonicalize_archive(Archive *archive);
