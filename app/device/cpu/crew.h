// The workers of a CPU device, with their memory, and how they share a launch.
#pragma once
#include "device/cpu/pool.h"
#include "device/cpu/processor.h"

typedef struct Crew {
    Team team;
    Pool *pool;
    Workspace *workspaces;
    void *memory;
    uint64_t serial;
} Crew;

// A zeroed crew, or one whose creation failed, may be freed too.
bool crew_create(Crew *crew, int workers, Error *error);
void crew_free(Crew *crew);

// Returns when the launch is done. The calling thread is one of the workers.
void crew_run(Crew *crew, const KernelSet *set, const Launch *launch, Memory *const *buffers);
