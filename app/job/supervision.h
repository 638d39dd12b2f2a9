// Advances an execution as a job's supervisor orders, taking checkpoints on the way.
#pragma once
#include "job/job.h"

typedef struct Supervised {
    const Job *job;
    LoweredJob lowered;
    Device *device;
    Execution *execution;
    CheckpointStore *store;
    Report *report;
} Supervised;

// Returns at the end of the program or after a stop, with no checkpoint under way.
bool supervise(const Supervised *work, Error *error);

// The seconds after a checkpoint of this size in which no periodic one begins. Each holds all the
// outputs so far, so with a fixed period the bytes written would grow with the square of the time.
double checkpoint_pause(uint64_t bytes);
