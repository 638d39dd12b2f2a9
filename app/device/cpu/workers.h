// The workers of a CPU device, with their memory, and how they share a range of units.
#pragma once
#include "cpu/routines.h"
#include "device/cpu/pool.h"
#include "device/device.h"

enum {
    SMALLEST_WORKSPACE = 384 << 10,
    TASKS_PER_WORKER = 8, // enough to even out their ends
};

// In seconds. Handing a task to another core takes a few microseconds.
#define SHORTEST_TASK 8e-6

// A worker's own memory.
typedef struct Workspace {
    _Alignas(64) void *memory;
    int64_t contents; // for the work to name what it keeps there between tasks; NONE at its start
} Workspace;

typedef struct Workers {
    int count;
    int64_t workspace_bytes;
    int64_t cache_bytes; // what one can expect to keep in its level 2 cache
    Pool *pool;
    Workspace *workspaces;
    void *memory;
} Workers;

// Units that do not depend on each other.
typedef struct SharedWork {
    void (*function)(const void *context, Workspace *workspace, int64_t first, int64_t count);
    const void *context;
    int64_t first, count;
    double unit_seconds;      // a rough guess for a fast core
    int64_t grain;            // a task should be a multiple of so many units
    int64_t tasks_per_worker; // at most
} SharedWork;

// Zeroed workers, or those whose creation failed, may be freed too.
bool workers_create(Workers *workers, int count, Error *error);
void workers_free(Workers *workers);

// Returns when the work is done. The calling thread is one of the workers.
void workers_run(Workers *workers, const SharedWork *work);
