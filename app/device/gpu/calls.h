// The parts of gpu_call(), one for each kind of operation.
#pragma once
#include "device/gpu/gpu.h"

// Rates of a very slow GPU, for the lengths of the first launches.
#define SLOW_BYTES_PER_SECOND 10e9
#define SLOW_OPERATIONS_PER_SECOND 50e9

typedef struct Order {
    const Gpu *gpu;
    const Op *op;
    int64_t first;         // unit
    const int64_t *moving; // NULL in a call that will be replayed
} Order;

// Names one of the kernels that have no variants, and sizes its step.
void call_start(Call *call, const Order *order, Role role, int64_t units, double unit_seconds);

Access access_of(const Order *order, View view);

// Whether the code of a reduction is a few trims of its first input.
bool find_shortcut(const Op *op, Shortcut *shortcut);

// The rows of the output lie out.row_stride apart.
void call_map(Call *call, const Order *order);
void call_reduce(Call *call, const Order *order);
void call_product(Call *call, const Order *order, int variant, int step);
