// Finds the size at which the built-in workload's kernels last as long as asked.
#pragma once
#include "base/error.h"

typedef struct Load {
    double size;
    double kernel_seconds; // as measured
} Load;

// Sets `load->kernel_seconds` for `load->size`.
typedef bool (*TimeLoad)(void *context, Load *load, Error *error);

// Gives the nearest load of those tried, starting from `load->size`. A device whose shortest launch
// is longer than `length` gets about that launch.
bool calibrate(double length, TimeLoad time_load, void *context, Load *load, Error *error);
