// The cost model that says how many lanes of a kernel the interpreter should run at once.
#pragma once
#include "cpu/routines.h"

enum { SMALLEST_GROUP = WIDEST_VECTOR / 4 };

// How many lanes of a kernel are best run at once, if there are enough.
int64_t best_lane_group(const Kernel *kernel);

// A guess for one lane, and one round of the launch's loop, on a fast core.
double kernel_seconds(const Kernel *kernel, int64_t group);

// Whether a group works on its own copy of an array in a buffer, with the lanes interleaved.
bool is_copied_for_groups(const KernelArray *array);
