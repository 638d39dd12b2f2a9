// Runs the launches of a slice on the workers.
#pragma once
#include "device/cpu/bytecode.h"
#include "device/cpu/chores.h"
#include "device/cpu/products.h"

// A step's call: a kernel, a product or a chore.
typedef struct CpuCall {
    const Bytecode *code;
    double unit_seconds; // of a kernel: a guess for one round on a fast core
    ProductCut *cut;
    Chore *chore;
} CpuCall;

// Returns when all are done.
void run_launches(Workers *workers, const Slice *slice);
