// A stored result, held to the workunit that it claims to be the result of.
#pragma once
#include "formats/archive_reader.h"
#include "workunit/workunit.h"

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

// Whether the array's first axis is the trial.
bool result_is_per_trial(const Archive *result, const Array *array);
