// The cost model that says how many lanes a batch should have on the CPU.
#pragma once
#include "device/cpu/workers.h"

// The fewest lanes that are nearly as fast as any number, up to the program's `most_lanes`.
int64_t best_batch(const Program *program, const Workers *workers);
