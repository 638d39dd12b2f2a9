// Advances an execution as a job's supervisor orders, taking checkpoints on the way.
#pragma once
#include "job/job.h"

typedef struct Supervised {
    const Job *job;
    LoweredJob lowered;
    Device *device;
    Execution *execution;
    const CheckpointStore *store;
    Report *report;
} Supervised;

// Returns at the end of the program or after a stop, with no checkpoint under way.
bool supervise(const Supervised *work, Error *error);
