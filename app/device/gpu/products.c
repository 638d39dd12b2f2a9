// Calls for a product: repacking of the factors that need it, the tiles, and the sum of runs.
#include "base/numbers.h"
#include "device/gpu/calls.h"
#include "device/gpu/variants.h"
#include "workunit/scratch.h"

static bool has_parallel_runs(const Op *product) {
    return product->product.scratch[SCRATCH_RUNS] != NO_BUFFER;
}

// A factor with its lines as rows.
static View lines_of(const Op *product, Scratch factor) {
    return factor == SCRATCH_LEFT ? product->inputs[0] : view_transposed(product->inputs[1]);
}

static int64_t line_count(const Op *product, Scratch factor) {
    return factor == SCRATCH_LEFT ? product->rows : product->cols;
}

static Factor factor_of(View lines) {
    return (Factor){lines.offset, lines.row_stride, lines.col_stride};
}

static bool packs_by_line(const Variant *variant, Scratch factor) {
    return factor == SCRATCH_LEFT && variant->left_layout == LAYOUT_BY_LINE;
}

// Where the tiles find a factor's lines. The limb kernel knows its own layout.
static View lines_for_tiles(const Op *product, const Variant *variant, Scratch factor) {
    if (!variant_repacks(variant, product, factor)) {
        return lines_of(product, factor);
    }
    bool by_line = packs_by_line(variant, factor);
    View packed = {.row_stride = round_up(
                       by_line ? product->product.depth : line_count(product, factor), QUAD),
                   .col_stride = 1,
                   .buffer = product->product.scratch[factor],
                   .moving = NOT_MOVING,
                   .type = product->type};
    return by_line ? packed : view_transposed(packed);
}

static void call_repack(Call *call, const Order *order, const Variant *variant, Scratch factor) {
    const Op *product = order->op;
    Op copy = {.kind = OP_MAP,
               .type = product->type,
               .rows = line_count(product, factor),
               .cols = product->product.depth,
               .out = lines_for_tiles(product, variant, factor),
               .inputs = {lines_of(product, factor)},
               .input_count = 1,
               .code = {.length = 1, .instructions = {{CODE_LOAD, SOURCE_INPUT, 0, 0}}}};
    if (!packs_by_line(variant, factor)) {
        copy.cols = copy.rows;
        copy.rows = product->product.depth;
        copy.out = view_transposed(copy.out);
        copy.inputs[0] = view_transposed(copy.inputs[0]);
    }
    call_map(call, &(Order){order->gpu, &copy, order->first, order->moving});
    call->arguments.block.pads_rows = 1; // the tiles load whole vectors, even at the edge
}

static void call_pack_limbs(Call *call, const Order *order, const Variant *variant,
                            Scratch factor) {
    const Op *product = order->op;
    View lines = lines_of(product, factor);
    int64_t padded_lines = round_up(line_count(product, factor), LIMB_TILE);
    int64_t depth_blocks = divide_up(product->product.depth, LIMB_PACK_DEPTH);
    call_start(call, order, ROLE_PACK_LIMBS, padded_lines / LIMB_PACK_LINES * depth_blocks,
               2.0 * sizeof(i32) * LIMB_PACK_LINES * LIMB_PACK_DEPTH / SLOW_BYTES_PER_SECOND);
    call->kernel.variant = variant;
    call->buffers[0] = product->product.scratch[factor];
    call->buffers[1] = lines.buffer;
    call->arguments.limbs = (LimbArguments){.factor = factor_of(lines),
                                            .lines = (u32)line_count(product, factor),
                                            .depth = (u32)product->product.depth,
                                            .padded_lines = (u32)padded_lines,
                                            .depth_blocks = (u32)depth_blocks,
                                            .is_left = factor == SCRATCH_LEFT,
                                            .first_group = (u32)order->first};
}

// A product as one kernel sees it.
typedef struct Tiling {
    Role role;
    View left, right; // by lines
    int64_t rows, cols, tile_rows, tile_cols;
    bool transposed;
} Tiling;

static void call_tiling(Call *call, const Order *order, const Tiling *tiling) {
    const Op *product = order->op;
    int64_t depth = product->product.depth;
    int64_t down = divide_up(tiling->rows, tiling->tile_rows);
    int64_t across = divide_up(tiling->cols, tiling->tile_cols);
    int64_t tiles = down * across;
    int64_t operations = tiling->tile_rows * tiling->tile_cols * smaller(depth, PRODUCT_RUN) *
                         type_size(product->type) / 2;
    call_start(call, order, tiling->role, tiles * divide_up(depth, PRODUCT_RUN),
               (double)operations / SLOW_OPERATIONS_PER_SECOND);
    call->buffers[1] = tiling->left.buffer;
    call->buffers[2] = tiling->right.buffer;
    call->arguments.product = (ProductArguments){.left = factor_of(tiling->left),
                                                 .right = factor_of(tiling->right),
                                                 .rows = (u32)tiling->rows,
                                                 .cols = (u32)tiling->cols,
                                                 .depth = (u32)depth,
                                                 .tiles_down = (u32)down,
                                                 .tiles_across = (u32)across,
                                                 .first_tile = (u32)(order->first % tiles),
                                                 .first_run = (u32)(order->first / tiles),
                                                 .transposed = tiling->transposed,
                                                 .one = 1};
    if (has_parallel_runs(product)) {
        call->buffers[0] = product->product.scratch[SCRATCH_RUNS];
        call->arguments.product.run_stride = product->rows * product->cols;
        call->is_last_step = false;
    } else {
        call->step.period = tiles; // a run adds to the one before, so they cannot share a launch
    }
}

static void call_thin(Call *call, const Order *order) {
    const Op *product = order->op;
    bool transposed = product->rows < product->cols;
    Scratch wide = transposed ? SCRATCH_RIGHT : SCRATCH_LEFT;
    Scratch thin = transposed ? SCRATCH_LEFT : SCRATCH_RIGHT;
    call_tiling(call, order,
                &(Tiling){ROLE_THIN, lines_of(product, wide), lines_of(product, thin),
                          line_count(product, wide), line_count(product, thin),
                          order->gpu->traits.group_size / THIN_WIDTH, THIN_WIDTH, transposed});
}

static void call_tiles(Call *call, const Order *order, int number) {
    const Op *product = order->op;
    const Variant *variant = order->gpu->variants[product->type][number];
    call_tiling(call, order,
                &(Tiling){ROLE_TILES, lines_for_tiles(product, variant, SCRATCH_LEFT),
                          lines_for_tiles(product, variant, SCRATCH_RIGHT), product->rows,
                          product->cols, variant->rows, variant->cols, false});
    call->kernel = variant_kernel(order->gpu, product->type, number);
    call->step.grain = variant_wave(order->gpu, variant);
}

static void call_fold(Call *call, const Order *order) {
    const Op *product = order->op;
    int64_t count = product->rows * product->cols;
    int64_t runs = divide_up(product->product.depth, PRODUCT_RUN);
    int64_t per_group = order->gpu->traits.group_size;
    call_start(call, order, ROLE_FOLD, divide_up(count, per_group),
               (double)(per_group * runs * type_size(product->type)) / SLOW_BYTES_PER_SECOND);
    call->buffers[1] = product->product.scratch[SCRATCH_RUNS];
    call->arguments.fold = (FoldArguments){(u32)count, (u32)runs, (u32)order->first, 0};
}

void call_product(Call *call, const Order *order, int variant, int step) {
    _Static_assert((int)THIN_LIMIT == (int)THIN_WIDTH, "the thin kernel takes every thin product");
    for (Scratch factor = SCRATCH_LEFT; variant != ANY_VARIANT && factor <= SCRATCH_RIGHT;
         factor++) {
        const Variant *shape = order->gpu->variants[order->op->type][variant];
        if (variant_repacks(shape, order->op, factor) && step-- == 0) {
            (shape->left_layout == LAYOUT_LIMBS ? call_pack_limbs : call_repack)(call, order, shape,
                                                                                 factor);
            call->is_last_step = false;
            return;
        }
    }
    if (step > 0) {
        call_fold(call, order);
    } else if (variant == ANY_VARIANT) {
        call_thin(call, order);
    } else {
        call_tiles(call, order, variant);
    }
}
