// Cold code: kernels that run so seldom, and on so little data, that interpreting them on the host
// takes less time than compiling them for the device.
#pragma once
#include "engine/mirror.h"

// A flag for each operation, released with free(). None is set in a program with few kernels, on
// the CPU back end, or where the environment has LOCKSTEP_COMPILE_ALL=1.
bool *find_cold_ops(const Program *program, const Device *device, int64_t lanes, Error *error);

// Zeroes what cold operations write, as the mirror copies that from the device beforehand.
bool clear_cold_arrays(const Mirror *mirror, const bool *cold, int64_t lanes, Error *error);

// Runs the cursor's operation, with all the rounds left if it is a loop, and moves on.
bool run_cold_op(Mirror *mirror, Cursor *cursor, int64_t first_trial, Error *error);
