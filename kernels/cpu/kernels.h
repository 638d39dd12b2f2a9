// What the CPU back end sees of its kernels: a set for each instruction set and type.
#pragma once
#include "cpu/layout.h"

// Units of one step that do not depend on each other.
typedef struct Work {
    const Op *op;
    Layout layout;
    void *const *buffers;
    const int64_t *moving;
    uint64_t serial; // differs from that of all earlier work
} Work;

// A worker's own memory, and which block of a right operand it has packed there.
typedef struct Workspace {
    _Alignas(64) void *memory;
    uint64_t packed_serial;
    int64_t packed_term, packed_col;
} Workspace;

typedef void Kernel(const Work *work, Workspace *workspace, int64_t first, int64_t count);

typedef struct KernelSet {
    Kernel *kernels[KERNEL_COUNT];
    Blocking blocking;
} KernelSet;

#define DECLARE_KERNEL_SETS(set)                                                                   \
    extern const KernelSet cpu_kernels_##set##_F32, cpu_kernels_##set##_F64,                       \
        cpu_kernels_##set##_I32, cpu_kernels_##set##_I64

DECLARE_KERNEL_SETS(portable);
DECLARE_KERNEL_SETS(avx2);
DECLARE_KERNEL_SETS(avx512);
