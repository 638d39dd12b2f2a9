// Plans a product by residues on the integer tensor cores. For each band the factors are packed
// into planes, those are multiplied, and the entries are joined from their residues.
#include "base/numbers.h"
#include "device/gpu/products.h"
#include "program/bands.h"

// The rows of a stack of tiles should stay in the level 2 cache.
static u32 stack_height(const Gpu *gpu) {
    enum { LARGE_CARD = 80 };
    return gpu->traits.target.processors >= LARGE_CARD ? 16 : 8;
}

static BandArguments band_arguments(const Planner *planner, const Banding *banding,
                                    const Band *band) {
    const Product *product = &planner->product;
    const int64_t sheet = band->term / PRODUCT_RUN * product->count + band->member;
    return (BandArguments){
        .right_planes = banding->right_planes,
        .result_planes = banding->result_planes,
        .left_scales = first_scale(product, SCRATCH_LEFT) + sheet * product->rows + band->row,
        .right_scales = first_scale(product, SCRATCH_RIGHT) + sheet * product->cols + band->col,
        .result = (band->member * product->rows + band->row) * product->cols + band->col,
        .rows = (u32)band->rows,
        .cols = (u32)band->cols,
        .depth = (u32)band->terms,
        .all_rows = (u32)product->rows,
        .all_cols = (u32)product->cols,
        .moduli = BYTE_MODULI(product->type),
        .stack = stack_height(planner->gpu),
        .adds = band->term > 0};
}

// Integers have no scales, and pass their planes in that place.
static bool add_band_call(const Planner *planner, const GpuKernel *kernel, Step step, int32_t to,
                          int32_t from, BandArguments arguments) {
    const Product *product = &planner->product;
    const Scratch *scales = product->fixed ? &product->scratch[SCRATCH_FIXED] : &product->spare;
    const Call call = {.kind = CALL_BAND,
                       .kernel = kernel,
                       .buffer_count = TUNED_BUFFERS,
                       .buffers = {to, from, scales->buffer},
                       .argument_bytes = sizeof arguments,
                       .arguments.band = arguments};
    return kernel && gpu_add_step(planner->plan, step, &call, planner->error);
}

static Step conversion_step(const Planner *planner, int64_t groups, int64_t elements_each) {
    const Type type = planner->product.type;
    const int64_t bytes = elements_each * (type_size(type) + BYTE_MODULI(type));
    return gpu_plain_step(planner->gpu, groups, (double)bytes / SLOW_BYTES_PER_SECOND);
}

static bool add_packing(const Planner *planner, const Band *band, ScratchUse side,
                        BandArguments arguments) {
    const Operand operand = operand_in_place(&planner->product, side);
    const Factor *factor = &operand.factor;
    arguments.is_left = side == SCRATCH_LEFT;
    arguments.factor = *factor;
    arguments.factor.offset += band->member * factor->member_stride +
                               (arguments.is_left ? band->row : band->col) * factor->line_stride +
                               band->term * factor->depth_stride;
    const int64_t elements = band->members * round_up(band->terms, PLANE_DEPTH) *
                             round_up(arguments.is_left ? band->rows : band->cols, PLANE_LINES);
    const int64_t each = (int64_t)PACK_SIDE * PACK_SIDE;
    return add_band_call(planner, load_plain(planner, "pack_residues"),
                         conversion_step(planner, elements / each, each),
                         planner->product.spare.buffer, operand.buffer, arguments);
}

static bool add_multiplication(const Planner *planner, const Band *band, BandArguments arguments) {
    static const double SLOW_BYTE_OPERATIONS_PER_SECOND = 10 * SLOW_OPERATIONS_PER_SECOND;
    const GpuKernel wanted = variant_kernel(planner->variant);
    const int64_t each = (int64_t)PLANE_TILE_ROWS * PLANE_TILE_COLS * (1 + wanted.in_pairs);
    const int64_t entries = round_up(band->rows, PLANE_LINES) * round_up(band->cols, PLANE_LINES);
    const double operations = 2 * (double)(each * round_up(band->terms, PLANE_DEPTH));
    Step step = gpu_plain_step(planner->gpu, band->members * arguments.moduli * entries / each,
                               operations / SLOW_BYTE_OPERATIONS_PER_SECOND);
    step.grain = larger(1, variant_wave(planner->gpu, planner->variant) / (1 + wanted.in_pairs));
    const int32_t planes = planner->product.spare.buffer;
    return add_band_call(planner, gpu_load_tuned(planner->gpu, wanted, planner->error), step,
                         planes, planes, arguments);
}

static bool add_joining(const Planner *planner, const Band *band, BandArguments arguments) {
    const int64_t groups =
        band->members * divide_up(band->rows, JOINED_ROWS) * divide_up(band->cols, PLANE_LINES);
    return add_band_call(planner, load_plain(planner, "join_residues"),
                         conversion_step(planner, groups, (int64_t)JOINED_ROWS * PLANE_LINES),
                         planner->product.out, planner->product.spare.buffer, arguments);
}

bool add_product_by_residues(const Planner *planner) {
    const Product *product = &planner->product;
    const Banding banding =
        choose_banding(product, tensor_plane_format(product->type), product->spare.bytes);
    bool planned = true;
    for (int64_t i = 0; planned && i < band_count(product, &banding); i++) {
        const Band band = band_at(product, &banding, i);
        const BandArguments arguments = band_arguments(planner, &banding, &band);
        planned = (!band.has_new_right || add_packing(planner, &band, SCRATCH_RIGHT, arguments)) &&
                  (!band.has_new_left || add_packing(planner, &band, SCRATCH_LEFT, arguments)) &&
                  add_multiplication(planner, &band, arguments) &&
                  add_joining(planner, &band, arguments);
    }
    return planned;
}
