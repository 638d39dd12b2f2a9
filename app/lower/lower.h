// Lowering: the compiler from a checked workunit to a program.
#pragma once
#include "language/workunit.h"
#include "program/program.h"

// {0} asks for the workunit as it is written, fully optimised. Nothing here changes a result bit.
typedef struct LowerOptions {
    int64_t first_trial, trial_count; // in place of those on the `trials` line, if the count is set
    bool unfused; // one trial at a time, one kernel for each operation, and nothing moved

    // What a checkpoint needs of the program that resumes it.
    int32_t boundary_statement; // there is a boundary before this statement, in every round
    int64_t least_lanes;
} LowerOptions;

bool lower_workunit(const Workunit *workunit, const LowerOptions *options, Program *program,
                    Error *error);
