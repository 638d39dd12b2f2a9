#include "cpu/layout.h"

#include "base/numbers.h"
#include "workunit/scratch.h"

#include <math.h>
#include <stdlib.h>

// Rough times on one fast core, for an element of 4 bytes.
static const double PASS_SECONDS = 0.1e-9;
static const double FUNCTION_SECONDS = 0.6e-9;
static const double GATHER_SECONDS = 0.5e-9;
static const double RANDOM_SECONDS = 0.7e-9;
static const double TERM_SECONDS = 0.025e-9;

static double code_seconds(const Op *op) {
    double seconds = PASS_SECONDS;
    for (int i = 0; i < op->code.length; i++) {
        Instruction instruction = op->code.instructions[i];
        bool is_slow = instruction.opcode >= CODE_SQRT || instruction.opcode == CODE_DIVIDE ||
                       instruction.opcode == CODE_MODULO;
        int passes = instruction.opcode == CODE_POWER ? instruction.argument : 1;
        seconds += is_slow ? FUNCTION_SECONDS : passes * PASS_SECONDS;
    }
    return seconds;
}

// Going along a row would then take one element from each cache line.
static bool has_transposed_input(const Op *op) {
    for (const View *view = op->inputs; view < op->inputs + op->input_count; view++) {
        if (view->buffer != NO_BUFFER && llabs(view->row_stride) == 1 &&
            llabs(view->col_stride) > 1) {
            return op->rows >= SQUARE / 2 && op->cols >= SQUARE / 2;
        }
    }
    return false;
}

// The size that cuts `length` into the fewest, and most even, pieces of at most `most`. The engine
// takes all units to cost alike. `most` is a multiple of `multiple`, and so is the size.
static int64_t even_size(int64_t length, int64_t most, int64_t multiple) {
    return round_up(divide_up(length, divide_up(length, most)), multiple);
}

static Layout in_blocks(KernelName kernel, const Op *op, double element_seconds) {
    return (Layout){.kernel = kernel,
                    .units = divide_up(op->rows * op->cols, BLOCK),
                    .seconds = (double)(op->rows * op->cols) * element_seconds};
}

static Layout in_patches(KernelName kernel, const Op *op, int64_t height, int64_t width) {
    Layout layout =
        in_blocks(kernel, op, op->kind == OP_GATHER ? GATHER_SECONDS : code_seconds(op));
    layout.height = height;
    layout.width = width;
    layout.across = divide_up(op->cols, width);
    layout.units = divide_up(op->rows, height) * layout.across;
    return layout;
}

static Layout of_map(const Op *op) {
    return has_transposed_input(op) ? in_patches(KERNEL_MAP_SQUARES, op, SQUARE, SQUARE)
                                    : in_blocks(KERNEL_MAP, op, code_seconds(op));
}

static Layout of_reduction(const Op *op) {
    if (op->direction == ACROSS_ROWS) {
        int64_t width = has_transposed_input(op) ? SQUARE : DOWN_WIDTH;
        return in_patches(KERNEL_REDUCE_DOWN, op, SPAN_DOWN, width);
    }
    Layout layout = in_patches(KERNEL_REDUCE_ALONG, op, 1, SPAN_ALONG);
    if (op->direction == ACROSS_ALL) {
        layout.units = layout.across = divide_up(op->rows * op->cols, SPAN_ALONG);
    }
    return layout;
}

// Many rows share the looking up of their columns.
static Layout of_gather(const Op *op) {
    int64_t width = even_size(op->cols, BLOCK, 1);
    return in_patches(KERNEL_GATHER, op, even_size(op->rows, 32 * BLOCK / width, 1), width);
}

static int64_t layer_count(const Op *op) {
    bool layered = op->kind == OP_PRODUCT && op->product.scratch[SCRATCH_RUNS] != NO_BUFFER;
    return layered ? divide_up(op->product.depth, PRODUCT_RUN) : 1;
}

static double product_seconds(const Op *op) {
    double rows = (double)op->rows;
    double cols = (double)op->cols;
    double term_seconds = type_is_float(op->type) ? TERM_SECONDS : 3 * TERM_SECONDS;
    return (double)op->product.depth *
           (rows * cols * term_seconds + (rows + cols) * 2 * PASS_SECONDS);
}

static Layout of_thin_product(const Op *op) {
    Layout layout = {.kernel = KERNEL_THIN,
                     .seconds = product_seconds(op),
                     .across = divide_up(larger(op->rows, op->cols), THIN_WIDTH),
                     .layers = layer_count(op)};
    layout.units = layout.layers * layout.across;
    return layout;
}

// As wide as the cache allows. But a worker's share of a pass should be at least four times as high
// as wide, since it packs the right operand before it can start, and again when it helps another.
static int64_t tile_width(const Layout *layout, const Op *op, const Blocking *blocking,
                          const Team *team) {
    int64_t bytes = smaller(team->cache_bytes, team->workspace_bytes - blocking->left_bytes);
    int64_t fitting = smaller(bytes / (layout->depth * type_size(op->type)), PRODUCT_RUN / 8);
    double share = (double)(op->rows * op->cols * layout->layers) / team->workers;
    int64_t panels = smaller(fitting / blocking->micro_cols,
                             divide_up((int64_t)sqrt(share / 4), blocking->micro_cols));
    return even_size(op->cols, larger(1, panels) * blocking->micro_cols, blocking->micro_cols);
}

static Layout of_tiled_product(const Op *op, const Blocking *blocking, const Team *team) {
    int64_t depth = op->product.depth;
    int64_t run = smaller(depth, PRODUCT_RUN);
    Layout layout = {.kernel = KERNEL_PRODUCT,
                     .seconds = product_seconds(op),
                     .height = even_size(op->rows, blocking->rows, blocking->micro_rows),
                     .depth = even_size(run, blocking->depth, 16),
                     .layers = layer_count(op)};
    layout.down = divide_up(op->rows, layout.height);
    layout.width = tile_width(&layout, op, blocking, team);
    layout.across = divide_up(op->cols, layout.width);
    layout.run_passes = divide_up(run, layout.depth);
    layout.passes = layout.layers > 1 ? layout.run_passes
                                      : depth / PRODUCT_RUN * layout.run_passes +
                                            divide_up(depth % PRODUCT_RUN, layout.depth);
    layout.units = layout.passes * layout.layers * layout.across * layout.down;
    return layout;
}

static Layout of_product(const Op *op, int step, const Blocking *blocking, const Team *team) {
    if (step == 0) {
        return product_is_thin(op) ? of_thin_product(op) : of_tiled_product(op, blocking, team);
    }
    Layout layout = in_blocks(KERNEL_ADD_LAYERS, op, (double)layer_count(op) * PASS_SECONDS);
    layout.layers = layer_count(op);
    return layout;
}

int layout_step_count(const Op *op) {
    return layer_count(op) > 1 ? 2 : 1;
}

Layout layout_of(const Op *op, int step, const Blocking *blocking, const Team *team) {
    Layout layout;
    switch (op->kind) {
    case OP_MAP: layout = of_map(op); break;
    case OP_REDUCE: layout = of_reduction(op); break;
    case OP_PRODUCT: layout = of_product(op, step, blocking, team); break;
    case OP_RANDOM: layout = in_blocks(KERNEL_RANDOM, op, RANDOM_SECONDS); break;
    default: layout = of_gather(op); break;
    }
    layout.seconds *= (double)type_size(op->type) / 4;
    return layout;
}

// Tiles are numbered by strip, pass, layer, column and row, the row changing fastest. So a worker
// that takes neighbours packs the right operand once for many, and each pass follows the last.
Tile layout_tile(const Layout *layout, const Op *product, int64_t unit) {
    int64_t strip_across = PRODUCT_RUN / layout->width;
    int64_t strip_units = layout->passes * layout->layers * strip_across * layout->down;
    int64_t before_strip = unit / strip_units * strip_across;
    int64_t layer_units = smaller(strip_across, layout->across - before_strip) * layout->down;
    int64_t pass_units = layout->layers * layer_units;
    int64_t pass = unit % strip_units / pass_units;
    int64_t in_pass = unit % strip_units % pass_units;
    int64_t in_layer = in_pass % layer_units;

    int64_t row = in_layer % layout->down * layout->height;
    int64_t col = (before_strip + in_layer / layout->down) * layout->width;
    int64_t run_start = (in_pass / layer_units + pass / layout->run_passes) * PRODUCT_RUN;
    int64_t run_end = smaller(run_start + PRODUCT_RUN, product->product.depth);
    int64_t first_term = run_start + pass % layout->run_passes * layout->depth;
    return (Tile){.patch = {row, col, smaller(layout->height, product->rows - row),
                            smaller(layout->width, product->cols - col)},
                  .first_term = first_term,
                  .terms = larger(0, smaller(layout->depth, run_end - first_term)),
                  .strip_col = before_strip * layout->width,
                  .left_in_pass = pass_units - in_pass};
}

int64_t layout_independent(const Layout *layout, const Op *op, int64_t first, int64_t count) {
    return layout->kernel == KERNEL_PRODUCT
               ? smaller(count, layout_tile(layout, op, first).left_in_pass)
               : count;
}
