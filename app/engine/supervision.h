// Advances an execution as a job's supervisor orders, taking checkpoints on the way.
#pragma once
#include "engine/job.h"

typedef struct Supervised {
    const Job *job;
    Subject subject;
    Device *device;
    Execution *execution;
    const Generations *generations;
    Report *report;
} Supervised;

// Returns at the end of the program or after a stop, with no checkpoint under way.
bool supervise(const Supervised *work, Error *error);
