// Recomputes trials of a result, and compares every bit of their outputs and of the outputs outside
// `trials`. It takes whole blocks, and without `by` each trial is one.
#pragma once
#include "cli/progress.h"
#include "engine/execution.h"
#include "formats/archive.h"
#include "language/workunit.h"
#include "validator/detection.h"

typedef struct Audit {
    const Workunit *workunit;
    const Program *program;
    const Archive *claimed; // has the program's outline
    Device *device;
    const Settings *settings;
    int64_t most_trials; // at least 1; the last run may pass it
    double seconds;      // after the first run of trials, none starts that is expected to end later
    Progress *progress;  // optional
} Audit;

typedef struct Finding {
    Coverage coverage;
    bool wrong;
    Error difference; // if wrong
} Finding;

// How many consecutive blocks it recomputes at a time: all of them, unless it takes a sample.
int64_t audit_run_length(const Audit *audit);

// Fails only for a fault on this side.
bool audit_run(const Audit *audit, Finding *finding, Error *error);
