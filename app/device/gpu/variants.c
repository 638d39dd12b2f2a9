#include "device/gpu/variants.h"

#include "base/numbers.h"
#include "program/bands.h"

#include <math.h>

#define VARIANT(prefix, family, type, label, ...)                                                  \
    {prefix "-" #label, prefix "_" #label, family, type, __VA_ARGS__},
#define TILED_F32(...) VARIANT("tiled", VARIANT_TILED, TYPE_F32, __VA_ARGS__)
#define TILED_F64(...) VARIANT("tiled", VARIANT_TILED, TYPE_F64, __VA_ARGS__)
#define TILED_I32(...) VARIANT("tiled", VARIANT_TILED, TYPE_I32, __VA_ARGS__)
#define TILED_I64(...) VARIANT("tiled", VARIANT_TILED, TYPE_I64, __VA_ARGS__)
#define STAGED(...) VARIANT("staged", VARIANT_STAGED, TYPE_F32, __VA_ARGS__)
#define TENSOR(...) VARIANT("tensor", VARIANT_TENSOR, TYPE_F64, __VA_ARGS__)
#define LIMBS(...) VARIANT("limbs", VARIANT_LIMBS, TYPE_I32, __VA_ARGS__)
#define TURING(...) VARIANT("turing", VARIANT_TURING, TYPE_I32, __VA_ARGS__)
#define PLANES(...) VARIANT("residues", VARIANT_PLANES, TYPE_I64, __VA_ARGS__)
#define TURING_PLANES(...) VARIANT("residues", VARIANT_TURING_PLANES, TYPE_I64, __VA_ARGS__)
#define HOPPER_PLANES(...) VARIANT("residues", VARIANT_HOPPER_PLANES, TYPE_I64, __VA_ARGS__)

// clang-format off
static const Variant all_variants[] = {
    STAGED_SHAPES(STAGED) TENSOR_SHAPES(TENSOR) LIMB_SHAPES(LIMBS) TURING_SHAPES(TURING)
    HOPPER_PLANE_SHAPES(HOPPER_PLANES) PLANE_SHAPES(PLANES) TURING_PLANE_SHAPES(TURING_PLANES)
    TILED_SHAPES_F32(TILED_F32) TILED_SHAPES_F64(TILED_F64)
    TILED_SHAPES_I32(TILED_I32) TILED_SHAPES_I64(TILED_I64)
};
// clang-format on

static bool uses_patches(const Variant *variant) {
    return variant->family == VARIANT_TILED || variant->family == VARIANT_STAGED;
}

static int threads_of(const Variant *variant) {
    int parts = variant->rows / variant->part_rows * (variant->cols / variant->part_cols);
    return uses_patches(variant)                      ? parts
           : variant->family == VARIANT_HOPPER_PLANES ? HOPPER_THREADS
                                                      : parts * 32;
}

static int local_bytes_of(const Variant *v) {
    if (uses_patches(v)) {
        int bytes = (int)type_size(v->type);
        return v->stages * PATCH_STAGE_BYTES(v->rows, v->cols, v->depth, v->left_layout, bytes);
    }
    if (v->family == VARIANT_TENSOR) {
        return v->stages * TENSOR_STAGE_BYTES(v->rows, v->cols, v->depth);
    }
    return v->stages * (LIMB_STAGE_BYTES(v->rows, v->cols, v->depth) +
                        (v->family == VARIANT_HOPPER_PLANES ? HOPPER_BARRIER_BYTES : 0));
}

static bool can_run(const Traits *traits, const Variant *variant) {
    static const int first_generation[] = {
        [VARIANT_STAGED] = 80, [VARIANT_TENSOR] = 80, [VARIANT_LIMBS] = 80,
        [VARIANT_TURING] = 75, [VARIANT_PLANES] = 80, [VARIANT_TURING_PLANES] = 75};
    if (variant->family == VARIANT_HOPPER_PLANES) { // later cards lack its instructions
        return traits->cuda_generation == 90;
    }
    // Turing's kernels have machine code for no other card.
    if (first_generation[variant->family] == 75 && traits->cuda_generation != 75 &&
        !traits->compiles_images) {
        return false;
    }
    // Where f64 is slow, its tensor instructions are no faster than the FMA units.
    return traits->cuda_generation >= first_generation[variant->family] &&
           (variant->family != VARIANT_TENSOR || traits->fast_f64) &&
           threads_of(variant) <= traits->target.group_size &&
           local_bytes_of(variant) <= traits->target.local_bytes;
}

void variants_offer(Gpu *gpu) {
    for (const Variant *variant = all_variants; variant < all_variants + COUNT_OF(all_variants);
         variant++) {
        if (can_run(&gpu->traits, variant)) {
            int number = gpu->device.variant_count[variant->type]++;
            gpu->variants[variant->type][number] = variant;
            gpu->device.variants[variant->type][number] = variant->name;
        }
    }
}

GpuKernel variant_kernel(const Variant *variant) {
    return (GpuKernel){.name = variant->kernel,
                       .source = "tiled",
                       .type = variant->type,
                       .variant = variant,
                       .threads = threads_of(variant),
                       .ring_bytes = variant->family == VARIANT_TILED ? 0 : local_bytes_of(variant),
                       .in_pairs = variant->family == VARIANT_HOPPER_PLANES};
}

int64_t variant_wave(const Gpu *gpu, const Variant *variant) {
    bool is_known = gpu->device.info.vendor == VENDOR_NVIDIA;
    return (int64_t)gpu->traits.target.processors * (is_known ? variant->resident : 1);
}

static bool reads_in_place(const Variant *variant, const Product *product, ScratchUse side) {
    if (side == SCRATCH_RIGHT) {
        return factor_has_aligned_rows(product->type, product->right, product->right_stride);
    }
    const View view =
        variant->left_layout == LAYOUT_BY_DEPTH ? view_transposed(product->left) : product->left;
    return variant->left_layout == LAYOUT_ANY ||
           factor_has_aligned_rows(product->type, view, product->left_stride);
}

int64_t variant_copy_bytes(const Variant *variant, const Product *product, ScratchUse side) {
    const int64_t lines = factor_lines(product, side);
    const int64_t size = type_size(product->type);
    if (product->fixed || variant->left_layout == LAYOUT_PLANES) {
        return 0;
    }
    if (variant->left_layout == LAYOUT_LIMBS) {
        return round_up(lines, LIMB_PADDED_LINES) * round_up(product->depth, LIMB_PACK_DEPTH) *
               size;
    }
    const bool is_shared =
        (side == SCRATCH_LEFT ? product->left_stride : product->right_stride) == 0;
    return reads_in_place(variant, product, side)
               ? 0
               : round_up(lines, REPACK_PADDED_TO) * round_up(product->depth, REPACK_PADDED_TO) *
                     size * (is_shared ? 1 : product->count);
}

bool variant_suits(const Variant *variant, const Product *product) {
    if (variant->left_layout == LAYOUT_PLANES) {
        const int64_t bytes = product->spare.bytes;
        return choose_banding(product, tensor_plane_format(product->type), bytes).end <= bytes;
    }
    bool suits = variant->left_layout != LAYOUT_LIMBS || product->count == 1;
    for (ScratchUse side = SCRATCH_LEFT; side <= SCRATCH_RIGHT; side++) {
        suits = suits && variant_copy_bytes(variant, product, side) <= product->scratch[side].bytes;
    }
    return suits;
}

// Without tuning, a thread's totals must surely fit its vendor's registers. Where f64 is slow,
// large tiles gain nothing, and one of them alone would outlast --kernel-ms.
bool variant_is_default(const Gpu *gpu, const Variant *variant) {
    const DeviceInfo *info = &gpu->device.info;
    int64_t bytes = (int64_t)variant->part_rows * variant->part_cols * type_size(variant->type);
    if (!uses_patches(variant) || bytes <= 128) {
        return true;
    }
    if (variant->type == TYPE_F64 && !gpu->traits.fast_f64) {
        return false;
    }
    return info->is_gpu &&
           (info->vendor == VENDOR_NVIDIA || (info->vendor == VENDOR_AMD && bytes <= 256));
}

// Estimates are in the time of an H100 with this device's number of processors.
static const double FLOPS_PER_SPEED = 1e12 / 132, BYTES_PER_SECOND = 20e9, LAUNCH = 3e-6;

// As for i64, of which a fixed product's other kernel is about the same multiple.
static double estimate_by_planes(const Gpu *gpu, double speed, const Product *product) {
    enum { BAND_LAUNCHES = 6 };
    const PlaneFormat format = tensor_plane_format(product->type);
    const Banding banding = choose_banding(product, format, product->spare.bytes);
    const double entries = (double)(banding.members * banding.rows * banding.cols);
    const double depth = (double)round_up(smaller(product->depth, PRODUCT_RUN), PLANE_DEPTH);
    const double bytes =
        3.0 * (double)banding.end * BYTE_MODULI(TYPE_I64) / (double)format.term_bytes;
    const double seconds =
        2 * entries * depth / (speed * FLOPS_PER_SPEED) + bytes / BYTES_PER_SECOND;
    return (double)band_count(product, &banding) *
           (BAND_LAUNCHES * LAUNCH + seconds / gpu->traits.target.processors);
}

// The busiest processor sets the pace.
static double estimate(const Gpu *gpu, const Variant *variant, double speed,
                       const Product *product) {
    if (variant->left_layout == LAYOUT_PLANES) {
        return estimate_by_planes(gpu, speed, product);
    }
    int processors = gpu->traits.target.processors;
    int64_t depth = product->depth;
    int64_t runs_at_once = product_has_room_for_runs(product) ? divide_up(depth, PRODUCT_RUN) : 1;
    int64_t tiles = product->count * divide_up(product->rows, variant->rows) *
                    divide_up(product->cols, variant->cols);
    double tile_flops = 2.0 * variant->rows * variant->cols * (double)depth / (double)runs_at_once;
    double seconds = (double)divide_up(tiles * runs_at_once, processors) * tile_flops /
                     (speed * FLOPS_PER_SPEED);
    for (ScratchUse side = SCRATCH_LEFT; side <= SCRATCH_RIGHT; side++) {
        double bytes = 2.0 * (double)variant_copy_bytes(variant, product, side);
        seconds += bytes == 0 ? 0 : LAUNCH + bytes / (BYTES_PER_SECOND * processors);
    }
    return seconds;
}

// A tile that is one warp copies more for each of its FMAs, so it repays only where a wider tile
// would be half empty, and there are warps for all four schedulers of each processor.
static bool is_worth_trying(const Gpu *gpu, const Variant *variant, const Product *product) {
    enum { WARP = 32, SCHEDULERS = 4 };
    const int64_t tiles = product->count * divide_up(product->rows, variant->rows);
    return threads_of(variant) > WARP ||
           (product->cols <= variant->cols &&
            tiles >= (int64_t)SCHEDULERS * gpu->traits.target.processors);
}

int variant_choose(const Gpu *gpu, const Product *product) {
    static const double TUNED_LEAD = 1.1;
    const Type type = product_variant_type(product);
    const Variant *const *variants = gpu->variants[type];
    int count = gpu->device.variant_count[type];
    double top_speed = 0;
    for (int i = 0; i < count; i++) {
        top_speed = fmax(top_speed, variants[i]->speed);
    }
    int best = count - 1; // the smallest
    double best_seconds = INFINITY;
    for (int i = 0; i < count; i++) {
        bool is_tuned = i == gpu->device.tuned[type];
        double speed = is_tuned ? top_speed * TUNED_LEAD : variants[i]->speed;
        double seconds = estimate(gpu, variants[i], speed, product);
        if ((is_tuned || variant_is_default(gpu, variants[i])) && !gpu->refused[type][i] &&
            is_worth_trying(gpu, variants[i], product) && variant_suits(variants[i], product) &&
            seconds < best_seconds) {
            best = i;
            best_seconds = seconds;
        }
    }
    return best;
}
