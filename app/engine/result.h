// A program's outputs as the archive that is its result.
#pragma once
#include "engine/execution.h"
#include "formats/archive.h"
#include "workunit/workunit.h"

// Each function fills an archive that starts as {0}, and that the caller frees even on failure.

// The manifest, and one uninitialised array for each output, in the program's order.
bool result_create(const Workunit *workunit, const Program *program, Archive *result, Error *error);

// The same with the outputs of a finished execution, NaNs canonical: ready for archive_write. After
// execution_repeat_trials the manifest still names the program's own trials.
bool result_collect(const Workunit *workunit, const Program *program, Execution *execution,
                    Archive *result, Error *error);

// Reads a file and demands that it is a result of this workunit over the program's trials: the same
// manifest, and exactly its outputs with their types and shapes. The arrays keep the file's order.
// CAUSE_INPUT names the first thing that is wrong; CAUSE_SYSTEM means that it could not be read.
bool result_read(const char *path, const Workunit *workunit, const Program *program,
                 Archive *result, Error *error);
