// The cost model that says how many lanes of a kernel the interpreter should run at once.
#pragma once
#include "cpu/routines.h"

enum { SMALLEST_GROUP = WIDEST_VECTOR / 4 };

// What the model knows of a kernel. Times are guesses for a fast core, and for one tile in one
// round of the launch's loop.
typedef struct KernelCost {
    int64_t best_group;      // if there are enough lanes
    bool is_tiny;            // no stage fills a vector
    double work_seconds;     // for each lane
    double dispatch_seconds; // for each group
} KernelCost;

KernelCost kernel_cost(const Kernel *kernel);

// How many lanes to run at once, on a worker that has so many.
int64_t group_for(const KernelCost *cost, int64_t lanes);

static inline double unit_seconds(const KernelCost *cost, int64_t group) {
    return cost->work_seconds + cost->dispatch_seconds / (double)group;
}

// Whether a group works on its own copy of an array in a buffer, with the lanes interleaved.
bool is_copied_for_groups(const KernelArray *array);
