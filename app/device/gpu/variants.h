// The kernels for products that are not thin: which a device can run, and which suits a product.
#pragma once
#include "device/gpu/gpu.h"
#include "gpu/shapes.h"

typedef enum VariantFamily {
    VARIANT_TILED,
    VARIANT_STAGED,
    VARIANT_TENSOR,
    VARIANT_LIMBS,
    VARIANT_TURING,
    VARIANT_PLANES,
    VARIANT_TURING_PLANES,
    VARIANT_HOPPER_PLANES
} VariantFamily;

// See gpu/shapes.h.
struct Variant {
    const char *name;   // for users
    const char *kernel; // in CUDA
    VariantFamily family;
    Type type;
    int rows, cols, depth, part_rows, part_cols, left_layout, stages, resident;
    double speed;
};

// Fills in the variants of a device whose traits are known.
void variants_offer(Gpu *gpu);

// Whether it may be chosen on a device that has not been tuned.
bool variant_is_default(const Gpu *gpu, const Variant *variant);
int variant_choose(const Gpu *gpu, const Product *product);

GpuKernel variant_kernel(const Variant *variant);

// Groups that run side by side on the whole device.
int64_t variant_wave(const Gpu *gpu, const Variant *variant);

// Of the factor SCRATCH_LEFT or SCRATCH_RIGHT.
static inline int64_t factor_lines(const Product *product, ScratchUse side) {
    return side == SCRATCH_LEFT ? product->rows : product->cols;
}

// The size of the repacked copy that a variant needs of a factor, or 0 if it needs none.
int64_t variant_copy_bytes(const Variant *variant, const Product *product, ScratchUse side);

// Whether it can do the product, within the product's scratch.
bool variant_suits(const Variant *variant, const Product *product);
