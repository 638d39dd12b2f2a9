// The kernels for products that are not thin: which a device can run, and which suits a product.
#pragma once
#include "device/gpu/gpu.h"
#include "gpu/shapes.h"

typedef enum Family {
    FAMILY_TILED,
    FAMILY_STAGED,
    FAMILY_TENSOR,
    FAMILY_LIMBS,
    FAMILY_TURING
} Family;

// See gpu/shapes.h.
struct Variant {
    const char *name;   // for users
    const char *kernel; // in CUDA
    Family family;
    Type type;
    int rows, cols, depth, part_rows, part_cols, left_layout, stages, resident;
    double speed;
};

// Fills in the variants of a device whose traits are known.
void variants_offer(Gpu *gpu);
int variant_choose(const Gpu *gpu, const Op *product);

Kernel variant_kernel(const Gpu *gpu, Type type, int number);

// Groups that run side by side on the whole device.
int64_t variant_wave(const Gpu *gpu, const Variant *variant);

// Whether a variant needs a factor, SCRATCH_LEFT or SCRATCH_RIGHT, repacked.
bool variant_repacks(const Variant *variant, const Op *product, Scratch factor);
