// Plans a product: repacking of the factors that need it or their scales, the tiles, and the sum of
// runs.
#include "device/gpu/products.h"

#include "base/numbers.h"

#include <stdlib.h>

Operand operand_in_place(const Product *product, ScratchUse side) {
    const bool is_left = side == SCRATCH_LEFT;
    const View lines = is_left ? product->left : view_transposed(product->right);
    return (Operand){{lines.offset, lines.row_stride, lines.col_stride,
                      is_left ? product->left_stride : product->right_stride},
                     (int32_t)lines.array};
}

int64_t first_scale(const Product *product, ScratchUse side) {
    const int64_t runs = divide_up(product->depth, PRODUCT_RUN);
    return side == SCRATCH_LEFT ? 0 : runs * product->count * product->rows;
}

const GpuKernel *load_plain(const Planner *planner, const char *name) {
    return gpu_load_plain(planner->gpu, name, name, planner->product.type, planner->error);
}

static bool add_call(const Planner *planner, const GpuKernel *kernel, Step step, Call call) {
    call.kernel = kernel;
    call.buffer_count = (int)larger(call.buffer_count, TUNED_BUFFERS);
    return gpu_add_step(planner->plan, step, &call, planner->error);
}

static bool add_repack_call(const Planner *planner, const GpuKernel *kernel, ScratchUse side,
                            RepackArguments arguments, int64_t members) {
    const int64_t block =
        kernel->variant ? LIMB_PACK_LINES * LIMB_PACK_DEPTH : REPACK_SIDE * REPACK_SIDE;
    const double seconds = 2.0 * (double)(block * type_size(kernel->type)) / SLOW_BYTES_PER_SECOND;
    const int32_t source = operand_in_place(&planner->product, side).buffer;
    return add_call(planner, kernel,
                    gpu_plain_step(planner->gpu,
                                   members * arguments.line_blocks * arguments.depth_blocks,
                                   seconds),
                    (Call){.kind = CALL_REPACK,
                           .buffers = {planner->product.scratch[side].buffer, source, source},
                           .argument_bytes = sizeof arguments,
                           .arguments.repack = arguments});
}

// The limb kernel knows its own layout.
static bool add_limb_packing(const Planner *planner, ScratchUse side) {
    const Product *product = &planner->product;
    const int64_t lines = factor_lines(product, side);
    const GpuKernel wanted = {.name = "pack_limbs",
                              .type = product->type,
                              .variant = planner->variant,
                              .threads = planner->gpu->traits.target.group_size};
    const RepackArguments arguments = {
        .factor = operand_in_place(product, side).factor,
        .lines = (u32)lines,
        .depth = (u32)product->depth,
        .line_blocks = (u32)(round_up(lines, LIMB_PADDED_LINES) / LIMB_PACK_LINES),
        .depth_blocks = (u32)divide_up(product->depth, LIMB_PACK_DEPTH),
        .is_left = side == SCRATCH_LEFT};
    const GpuKernel *kernel = gpu_load_tuned(planner->gpu, wanted, planner->error);
    return kernel && add_repack_call(planner, kernel, side, arguments, 1);
}

// The kernel puts each line's terms side by side. For the other layout, lines and terms swap roles.
static bool add_repacking(const Planner *planner, ScratchUse side, Factor *factor) {
    const Product *product = &planner->product;
    const bool by_line = side == SCRATCH_LEFT && planner->variant->left_layout == LAYOUT_BY_LINE;
    const int64_t lines = by_line ? factor_lines(product, side) : product->depth;
    const int64_t depth = by_line ? product->depth : factor_lines(product, side);
    const int64_t pitch = round_up(depth, REPACK_PADDED_TO);
    const Factor from = *factor;
    const int64_t stride = from.member_stride == 0 ? 0 : lines * pitch;
    const RepackArguments arguments = {.factor =
                                           by_line ? from
                                                   : (Factor){from.offset, from.depth_stride,
                                                              from.line_stride, from.member_stride},
                                       .lines = (u32)lines,
                                       .depth = (u32)depth,
                                       .line_blocks = (u32)divide_up(lines, REPACK_SIDE),
                                       .depth_blocks = (u32)divide_up(depth, REPACK_SIDE)};
    *factor = by_line ? (Factor){0, pitch, 1, stride} : (Factor){0, 1, pitch, stride};
    const GpuKernel *kernel = load_plain(planner, "repack");
    return kernel &&
           add_repack_call(planner, kernel, side, arguments, stride == 0 ? 1 : product->count);
}

static bool prepare_operand(const Planner *planner, ScratchUse side, Operand *operand) {
    *operand = operand_in_place(&planner->product, side);
    if (variant_copy_bytes(planner->variant, &planner->product, side) == 0) {
        return true;
    }
    operand->buffer = planner->product.scratch[side].buffer;
    return planner->variant->left_layout == LAYOUT_LIMBS
               ? add_limb_packing(planner, side)
               : add_repacking(planner, side, &operand->factor);
}

// A product as one kernel sees it.
typedef struct Tiles {
    const GpuKernel *kernel;
    Operand left, right;
    int64_t rows, cols, tile_rows, tile_cols;
    bool transposed;
} Tiles;

static bool add_tiles(const Planner *planner, const Tiles *tiles) {
    const Product *product = &planner->product;
    const bool side_by_side = product_has_room_for_runs(product);
    const ProductArguments arguments = {
        .left = tiles->left.factor,
        .right = tiles->right.factor,
        .run_stride = side_by_side ? product->count * product->rows * product->cols : 0,
        .count = (u32)product->count,
        .rows = (u32)tiles->rows,
        .cols = (u32)tiles->cols,
        .depth = (u32)product->depth,
        .tiles_down = (u32)divide_up(tiles->rows, tiles->tile_rows),
        .tiles_across = (u32)divide_up(tiles->cols, tiles->tile_cols),
        .transposed = tiles->transposed,
        .one = 1};
    const int64_t in_run = product->count * arguments.tiles_down * arguments.tiles_across;
    const int64_t operations = tiles->tile_rows * tiles->tile_cols *
                               smaller(product->depth, PRODUCT_RUN) * type_size(product->type) / 2 *
                               (product->fixed ? 4 : 1);
    Step step = gpu_plain_step(planner->gpu, in_run * divide_up(product->depth, PRODUCT_RUN),
                               (double)operations / SLOW_OPERATIONS_PER_SECOND);
    step.grain = planner->variant ? variant_wave(planner->gpu, planner->variant) : step.grain;
    // Otherwise a run adds to the one before, so they cannot share a launch.
    step.period = side_by_side ? step.units : in_run;
    const int32_t out = side_by_side ? product->scratch[SCRATCH_RUNS].buffer : product->out;
    return add_call(planner, tiles->kernel, step,
                    (Call){.kind = CALL_TILES,
                           .buffer_count = TUNED_BUFFERS + product->fixed,
                           .buffers = {out, tiles->left.buffer, tiles->right.buffer,
                                       product->scratch[SCRATCH_FIXED].buffer},
                           .argument_bytes = sizeof arguments,
                           .arguments.product = arguments});
}

static bool add_thin_product(const Planner *planner) {
    _Static_assert((int)THIN_LIMIT == (int)THIN_WIDTH, "one kernel takes every thin product");
    const Product *product = &planner->product;
    const bool transposed = product->rows < product->cols;
    const ScratchUse wide = transposed ? SCRATCH_RIGHT : SCRATCH_LEFT;
    const ScratchUse thin = transposed ? SCRATCH_LEFT : SCRATCH_RIGHT;
    const GpuKernel *kernel = load_plain(planner, "gemv");
    return kernel &&
           add_tiles(planner, &(Tiles){kernel, operand_in_place(product, wide),
                                       operand_in_place(product, thin), factor_lines(product, wide),
                                       factor_lines(product, thin), kernel->threads / THIN_WIDTH,
                                       THIN_WIDTH, transposed});
}

static bool add_tiled_product(const Planner *planner) {
    const Variant *variant = planner->variant;
    Tiles tiles = {.kernel = gpu_load_tuned(planner->gpu, variant_kernel(variant), planner->error),
                   .rows = planner->product.rows,
                   .cols = planner->product.cols,
                   .tile_rows = variant->rows,
                   .tile_cols = variant->cols};
    return tiles.kernel && prepare_operand(planner, SCRATCH_LEFT, &tiles.left) &&
           prepare_operand(planner, SCRATCH_RIGHT, &tiles.right) && add_tiles(planner, &tiles);
}

// A long line that lies along its terms gets a whole group. Other lines lie side by side, and a
// group takes as many as fill 64 bytes.
static int64_t lanes_for_line(const Product *product, bool along_terms, int64_t threads) {
    enum { TERMS_EACH = 8 };
    const int64_t most = along_terms ? threads : threads * type_size(product->type) / 64;
    int64_t lanes = 1;
    while (lanes < most && lanes * TERMS_EACH < product->depth) {
        lanes *= 2;
    }
    return lanes;
}

static bool add_scales(const Planner *planner, ScratchUse side) {
    const Product *product = &planner->product;
    const GpuKernel *kernel = load_plain(planner, "scales");
    if (!kernel) {
        return false;
    }
    const Operand operand = operand_in_place(product, side);
    const int64_t lines = factor_lines(product, side);
    const bool along_terms =
        lines == 1 || llabs(operand.factor.depth_stride) <= llabs(operand.factor.line_stride);
    const int64_t lanes = lanes_for_line(product, along_terms, kernel->threads);
    const int64_t in_group = kernel->threads / lanes;
    const int64_t groups =
        divide_up(product->count * lines, in_group) * divide_up(product->depth, PRODUCT_RUN);
    const int64_t bytes =
        2 * in_group * smaller(product->depth, PRODUCT_RUN) * type_size(product->type);
    const ScaleArguments arguments = {operand.factor,      first_scale(product, side),
                                      (u32)product->count, (u32)lines,
                                      (u32)product->depth, (u32)lanes,
                                      along_terms,         0};
    return add_call(
        planner, kernel,
        gpu_plain_step(planner->gpu, groups, (double)bytes / SLOW_BYTES_PER_SECOND),
        (Call){.kind = CALL_SCALES,
               .buffers = {product->scratch[SCRATCH_FIXED].buffer, operand.buffer, operand.buffer},
               .argument_bytes = sizeof arguments,
               .arguments.scales = arguments});
}

static bool add_fixed_tiles(const Planner *planner) {
    const Product *product = &planner->product;
    const GpuKernel *kernel = load_plain(planner, "fixed");
    return kernel &&
           add_tiles(planner, &(Tiles){kernel, operand_in_place(product, SCRATCH_LEFT),
                                       operand_in_place(product, SCRATCH_RIGHT), product->rows,
                                       product->cols, FIXED_TILE_ROWS(kernel->threads),
                                       FIXED_TILE_COLS, false});
}

static bool add_sum_of_runs(const Planner *planner) {
    const Product *product = &planner->product;
    const GpuKernel *kernel = load_plain(planner, "split_k");
    if (!kernel) {
        return false;
    }
    const int64_t count = product->count * product->rows * product->cols;
    const int64_t runs = divide_up(product->depth, PRODUCT_RUN);
    const int64_t bytes = kernel->threads * runs * type_size(product->type);
    const int32_t source = product->scratch[SCRATCH_RUNS].buffer;
    return add_call(planner, kernel,
                    gpu_plain_step(planner->gpu, divide_up(count, kernel->threads),
                                   (double)bytes / SLOW_BYTES_PER_SECOND),
                    (Call){.kind = CALL_SPLIT_K,
                           .buffers = {product->out, source, source},
                           .argument_bytes = sizeof(SplitArguments),
                           .arguments.split = {.count = (u32)count, .runs = (u32)runs}});
}

// Falls back to another variant where one does not fit once it is built, or where an OpenCL driver
// fails to build it. CUDA's are built already.
static bool choose_loadable(Gpu *gpu, const Product *product, int *number, Error *error) {
    for (;;) {
        *number = variant_choose(gpu, product);
        Error failure = {0};
        if (gpu_load_tuned(gpu, variant_kernel(gpu->variants[product->type][*number]), &failure)) {
            return true;
        }
        const bool is_unbuilt =
            failure.cause == CAUSE_DEVICE_FAULT && gpu->traits.cuda_generation == 0;
        bool *refused = &gpu->refused[product->type][*number];
        if (!(failure.cause == CAUSE_UNSUITED || is_unbuilt) || *refused) {
            *error = failure;
            return false;
        }
        *refused = true;
    }
}

// Of a fixed product, any variant but those by residues stands for its one portable kernel.
static bool choose_variant(Planner *planner, int wish) {
    const Product *product = &planner->product;
    const Variant *const *variants = planner->gpu->variants[product_variant_type(product)];
    int *number = &planner->plan->variant;
    if (product_is_thin(product) && !product->fixed) {
        return true;
    }
    if (wish != ANY_VARIANT && variant_suits(variants[wish], product)) {
        *number = wish;
    } else if (product->fixed) {
        *number = variant_choose(planner->gpu, product);
    } else if (!choose_loadable(planner->gpu, product, number, planner->error)) {
        return false;
    }
    planner->plan->uses_spare = variants[*number]->left_layout == LAYOUT_PLANES;
    planner->variant = product->fixed && !planner->plan->uses_spare ? NULL : variants[*number];
    return true;
}

bool gpu_plan_product(Gpu *gpu, const PlanRequest *request, Plan *plan, Error *error) {
    Planner planner = {gpu, product_for_lanes(&request->op->product, request->lanes), NULL, plan,
                       error};
    const Product *product = &planner.product;
    planner.product.spare.bytes = request->lacks_spare ? 0 : product->spare.bytes;
    if (!choose_variant(&planner, request->variant) ||
        (product->fixed &&
         !(add_scales(&planner, SCRATCH_LEFT) && add_scales(&planner, SCRATCH_RIGHT)))) {
        return false;
    }
    if (plan->uses_spare) {
        return add_product_by_residues(&planner);
    }
    const bool has_tiles = product->fixed    ? add_fixed_tiles(&planner)
                           : planner.variant ? add_tiled_product(&planner)
                                             : add_thin_product(&planner);
    return has_tiles && (!product_has_room_for_runs(product) || add_sum_of_runs(&planner));
}
