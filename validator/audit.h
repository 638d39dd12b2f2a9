// Recomputes trials of a result, and compares every bit of their outputs and of the outputs outside
// `trials`.
#pragma once
#include "cli/progress.h"
#include "engine/execution.h"
#include "formats/archive.h"
#include "workunit/workunit.h"

typedef struct Audit {
    const Workunit *workunit;
    const Program *program;
    const Archive *claimed; // has the program's outline
    Device *device;
    const Settings *settings;
    int64_t most_trials; // at least 1
    double seconds;      // after the first trial, none starts that is expected to end later
    Progress *progress;  // optional
} Audit;

typedef struct Finding {
    int64_t audited;
    bool wrong;
    Error difference; // if wrong
} Finding;

// Whether it runs the program as it is, and not one trial at a time.
bool audit_is_whole(const Audit *audit);

// Fails only for a fault on this side.
bool audit_run(const Audit *audit, Finding *finding, Error *error);
