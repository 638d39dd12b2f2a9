// What the planners of products share: products.c and residues.c.
#pragma once
#include "device/gpu/variants.h"

typedef struct Planner {
    Gpu *gpu;
    Product product;        // for all the lanes
    const Variant *variant; // NULL where the product has a kernel of its own
    Plan *plan;
    Error *error;
} Planner;

// A factor where a kernel finds it.
typedef struct Operand {
    Factor factor;
    int32_t buffer;
} Operand;

// Of the factor SCRATCH_LEFT or SCRATCH_RIGHT.
Operand operand_in_place(const Product *product, ScratchUse side);

// Where that factor's scales start in SCRATCH_FIXED. They go by run, member and line.
int64_t first_scale(const Product *product, ScratchUse side);

const GpuKernel *load_plain(const Planner *planner, const char *name);

// Once a fixed product has its scales.
bool add_product_by_residues(const Planner *planner);
