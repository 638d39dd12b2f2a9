#include "device/cpu/products.h"

#include "base/numbers.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    ADDED_AT_ONCE = 1024,  // entries in a unit that adds layers
    TERMS_IN_A_ROW = 2048, // a tile with fewer grows higher, to repay the work of finding it
    TILE_TASKS_PER_WORKER = 256,
};

_Static_assert((int)GEMV_SCRATCH <= (int)SMALLEST_WORKSPACE,
               "thin products must fit every workspace");

// Rough times on one fast core, for elements of 4 bytes.
static const double PASS_SECONDS = 0.1e-9;
static const double TERM_SECONDS = 0.025e-9;

// Cutting

// The size that cuts `length` into the fewest, and most even, pieces of at most `most`. The engine
// takes all units to cost alike. `most` is a multiple of `multiple`, and so is the size.
static int64_t even_size(int64_t length, int64_t most, int64_t multiple) {
    return round_up(divide_up(length, divide_up(length, most)), multiple);
}

static int64_t entry_count(const Product *product) {
    return product->count * product->rows * product->cols;
}

double product_seconds(const Product *product) {
    double rows = (double)product->rows;
    double cols = (double)product->cols;
    double term_seconds = type_is_float(product->type) ? TERM_SECONDS : 3 * TERM_SECONDS;
    return (double)(product->count * product->depth * type_size(product->type)) / 4 *
           (rows * cols * term_seconds + (rows + cols) * 4 * PASS_SECONDS);
}

// As wide as the cache allows. But a worker's share of a pass should be at least four times as high
// as wide, since it packs the right factor before it can start, and again when it helps another.
static int64_t tile_width(const ProductCut *cut, const Workers *workers) {
    const Product *product = &cut->product;
    const Blocking *blocking = &cut->routines->blocking;
    const int64_t column_bytes = cut->depth * type_size(product->type);
    const int64_t spare_bytes = workers->workspace_bytes - blocking->left_bytes;
    assert(blocking->micro_cols * column_bytes <= spare_bytes);
    int64_t fitting =
        smaller(smaller(workers->cache_bytes, spare_bytes) / column_bytes, PRODUCT_RUN / 8);
    double share =
        (double)(cut->together * product->rows * product->cols * cut->layers) / workers->count;
    int64_t panels = smaller(fitting / blocking->micro_cols,
                             divide_up((int64_t)sqrt(share / 4), blocking->micro_cols));
    return even_size(product->cols, larger(1, panels) * blocking->micro_cols, blocking->micro_cols);
}

// Without layers, a later run keeps its chains in SCRATCH_LEFT, which has a part for each product
// only if each has a left factor of its own.
static void cut_tiles(ProductCut *cut, const Workers *workers) {
    const Product *product = &cut->product;
    const Blocking *blocking = &cut->routines->blocking;
    const int64_t depth = product->depth;
    const int64_t run = smaller(depth, PRODUCT_RUN);
    const bool share_chains = depth > run && cut->layers == 1 && product->left_stride == 0;
    cut->together = share_chains ? 1 : product->count;
    cut->depth = even_size(run, blocking->depth, 16);
    cut->width = tile_width(cut, workers);
    const int64_t stacked =
        divide_up(TERMS_IN_A_ROW, cut->depth * smaller(cut->width, product->cols));
    cut->height = even_size(product->rows, stacked * blocking->rows, blocking->micro_rows);
    cut->down = divide_up(product->rows, cut->height);
    cut->across = divide_up(product->cols, cut->width);
    cut->run_passes = divide_up(run, cut->depth);
    cut->passes = cut->layers > 1 ? cut->run_passes
                                  : depth / PRODUCT_RUN * cut->run_passes +
                                        divide_up(depth % PRODUCT_RUN, cut->depth);
    cut->units = product->count * cut->passes * cut->layers * cut->across * cut->down;
}

int product_step_count(const Product *product) {
    return product_has_room_for_runs(product) ? 2 : 1;
}

ProductCut product_cut(const Product *product, int step, const Routines *routines,
                       const Workers *workers) {
    ProductCut cut = {
        .product = *product,
        .routines = routines,
        .seconds = product_seconds(product),
        .layers = product_has_room_for_runs(product) ? divide_up(product->depth, PRODUCT_RUN) : 1};
    if (step > 0) {
        cut.method = PRODUCT_ADD_LAYERS;
        cut.units = divide_up(entry_count(product), ADDED_AT_ONCE);
        cut.seconds = (double)(entry_count(product) * cut.layers) * PASS_SECONDS;
    } else if (product_is_thin(product)) {
        cut.method = PRODUCT_THIN;
        cut.across = divide_up(larger(product->rows, product->cols), GEMV_WIDTH);
        cut.units = product->count * cut.layers * cut.across;
    } else {
        cut.method = PRODUCT_TILED;
        cut_tiles(&cut, workers);
    }
    return cut;
}

// Tiles are numbered by strip, pass, product, layer, column and row, the row changing fastest. So a
// worker that takes neighbours packs the right factor once for many, and each pass follows the
// last.
ProductTile product_tile(const ProductCut *cut, int64_t unit) {
    const Product *product = &cut->product;
    const int64_t sheets = cut->together * cut->layers;
    const int64_t together_units = cut->passes * sheets * cut->across * cut->down;
    const int64_t first_member = unit / together_units * cut->together;
    unit %= together_units;

    int64_t strip_across = PRODUCT_RUN / cut->width;
    int64_t strip_units = cut->passes * sheets * strip_across * cut->down;
    int64_t before_strip = unit / strip_units * strip_across;
    int64_t sheet_units = smaller(strip_across, cut->across - before_strip) * cut->down;
    int64_t pass_units = sheets * sheet_units;
    int64_t pass = unit % strip_units / pass_units;
    int64_t in_pass = unit % strip_units % pass_units;
    int64_t sheet = in_pass / sheet_units;
    int64_t in_sheet = in_pass % sheet_units;

    int64_t row = in_sheet % cut->down * cut->height;
    int64_t col = (before_strip + in_sheet / cut->down) * cut->width;
    int64_t run_start = (sheet % cut->layers + pass / cut->run_passes) * PRODUCT_RUN;
    int64_t run_end = smaller(run_start + PRODUCT_RUN, product->depth);
    int64_t first_term = run_start + pass % cut->run_passes * cut->depth;
    return (ProductTile){.member = first_member + sheet / cut->layers,
                         .row = row,
                         .col = col,
                         .rows = smaller(cut->height, product->rows - row),
                         .cols = smaller(cut->width, product->cols - col),
                         .first_term = first_term,
                         .terms = larger(0, smaller(cut->depth, run_end - first_term)),
                         .strip_col = before_strip * cut->width,
                         .left_in_pass = pass_units - in_pass};
}

// Running

typedef struct ProductWork {
    const ProductCut *cut;
    Memory *const *buffers;
} ProductWork;

static MatrixRef ref_in(const ProductWork *work, int64_t buffer, int64_t offset, int64_t row_stride,
                        int64_t col_stride) {
    char *start = (char *)work->buffers[buffer];
    return (MatrixRef){start + offset * type_size(work->cut->product.type), row_stride, col_stride};
}

// A layer of one product's result, which is the result itself if there is only one.
static MatrixRef layer_of(const ProductWork *work, int64_t member, int64_t layer) {
    const Product *product = &work->cut->product;
    const int64_t first = member * product->rows * product->cols;
    return work->cut->layers == 1 ? ref_in(work, product->out, first, product->cols, 1)
                                  : ref_in(work, product->scratch[SCRATCH_RUNS].buffer,
                                           layer * entry_count(product) + first, product->cols, 1);
}

static Gemm gemm_of(const ProductWork *work, const ProductTile *tile, Workspace *workspace) {
    const Product *product = &work->cut->product;
    const Type type = product->type;
    const View *left = &product->left;
    const View *right = &product->right;
    MatrixRef lefts = ref_in(work, left->array, left->offset + tile->member * product->left_stride,
                             left->row_stride, left->col_stride);
    MatrixRef rights =
        ref_in(work, right->array, right->offset + tile->member * product->right_stride,
               right->row_stride, right->col_stride);
    MatrixRef layer = layer_of(work, tile->member, tile->first_term / PRODUCT_RUN);
    return (Gemm){.to = ref_moved(layer, type, tile->row, tile->col),
                  .left = ref_moved(lefts, type, tile->row, tile->first_term),
                  .right = ref_moved(rights, type, tile->first_term, tile->col),
                  .rows = tile->rows,
                  .cols = tile->cols,
                  .depth = tile->terms,
                  .scratch = workspace->memory};
}

static void add_entries(const ProductCut *cut, void *totals, const void *more, int64_t count) {
    cut->routines->arithmetic[OPCODE_ADD][0](&(Sweep){totals, {totals, more}, {0}, 1, count});
}

// A later run needs room beside the totals. The left scratch is longer than a strip is wide.
static void multiply_later_run(const ProductWork *work, const ProductTile *tile, Gemm gemm) {
    const ProductCut *cut = work->cut;
    const Product *product = &cut->product;
    const MatrixRef totals = gemm.to;
    const int64_t stride = smaller(product->cols, PRODUCT_RUN);
    const int64_t row = tile->member % cut->together * product->rows + tile->row;
    const int64_t end = tile->first_term + tile->terms;
    assert((row + tile->rows) * stride * type_size(product->type) <=
           product->scratch[SCRATCH_LEFT].bytes);
    gemm.to = ref_in(work, product->scratch[SCRATCH_LEFT].buffer,
                     row * stride + tile->col - tile->strip_col, stride, 1);
    cut->routines->gemm(&gemm, tile->first_term % PRODUCT_RUN != 0);
    if (end % PRODUCT_RUN == 0 || end == product->depth) {
        for (int64_t i = 0; i < tile->rows; i++) {
            add_entries(cut, ref_moved(totals, product->type, i, 0).at,
                        ref_moved(gemm.to, product->type, i, 0).at, tile->cols);
        }
    }
}

static void multiply_tiles(const void *context, Workspace *workspace, int64_t first,
                           int64_t count) {
    const ProductWork *work = context;
    const ProductCut *cut = work->cut;
    for (int64_t unit = first; unit < first + count; unit++) {
        const ProductTile tile = product_tile(cut, unit);
        if (tile.terms == 0) {
            continue; // the last layer's run is short
        }
        const Gemm gemm = gemm_of(work, &tile, workspace);
        const int64_t member = cut->product.right_stride == 0 ? 0 : tile.member;
        const int64_t block =
            (member * cut->product.depth + tile.first_term) * cut->product.cols + tile.col;
        if (workspace->contents != block) {
            cut->routines->gemm_pack(&gemm);
            workspace->contents = block;
        }
        if (tile.first_term < PRODUCT_RUN || cut->layers > 1) {
            cut->routines->gemm(&gemm, tile.first_term % PRODUCT_RUN != 0);
        } else {
            multiply_later_run(work, &tile, gemm);
        }
    }
}

static void multiply_thin(const void *context, Workspace *workspace, int64_t first, int64_t count) {
    const ProductWork *work = context;
    const ProductCut *cut = work->cut;
    const Product *product = &cut->product;
    const bool is_wide = product->rows <= product->cols;
    for (int64_t unit = first; unit < first + count;) {
        const int64_t sheet = unit / cut->across;
        const int64_t from = unit % cut->across * GEMV_WIDTH;
        const int64_t length = smaller(larger(product->rows, product->cols) - from,
                                       (first + count - unit) * GEMV_WIDTH);
        const int64_t start = sheet % cut->layers * PRODUCT_RUN;
        const int64_t end =
            cut->layers > 1 ? smaller(start + PRODUCT_RUN, product->depth) : product->depth;
        ProductTile tile = {.member = sheet / cut->layers,
                            .row = is_wide ? 0 : from,
                            .col = is_wide ? from : 0,
                            .rows = is_wide ? product->rows : length,
                            .cols = is_wide ? length : product->cols};
        for (tile.first_term = start; tile.first_term < end; tile.first_term += PRODUCT_RUN) {
            tile.terms = smaller(PRODUCT_RUN, end - tile.first_term);
            Gemm gemm = gemm_of(work, &tile, workspace);
            gemm = is_wide ? gemm : gemm_transposed(&gemm);
            cut->routines->gemv(&gemm, tile.first_term > start);
        }
        unit += divide_up(length, GEMV_WIDTH);
    }
}

static void add_layers(const void *context, Workspace *workspace, int64_t first, int64_t count) {
    (void)workspace;
    const ProductWork *work = context;
    const Product *product = &work->cut->product;
    for (int64_t at = first * ADDED_AT_ONCE; at < (first + count) * ADDED_AT_ONCE;
         at += ADDED_AT_ONCE) {
        const int64_t entries = smaller(ADDED_AT_ONCE, entry_count(product) - at);
        void *totals = ref_in(work, product->out, at, 0, 1).at;
        memcpy(totals, ref_moved(layer_of(work, 0, 0), product->type, 0, at).at,
               (size_t)(entries * type_size(product->type)));
        for (int64_t layer = 1; layer < work->cut->layers; layer++) {
            add_entries(work->cut, totals,
                        ref_moved(layer_of(work, 0, layer), product->type, 0, at).at, entries);
        }
    }
}

// Small tasks even out the workers' ends, but a thin product streams best in wide ones.
void product_run(Workers *workers, const ProductCut *cut, Memory *const *buffers, int64_t first,
                 int64_t count) {
    const ProductWork work = {cut, buffers};
    SharedWork shared = {
        .context = &work, .unit_seconds = cut->seconds / (double)cut->units, .grain = 1};
    switch (cut->method) {
    case PRODUCT_THIN:
        shared.function = multiply_thin;
        shared.tasks_per_worker = cut->product.count > 1 ? TASKS_PER_WORKER : 1;
        break;
    case PRODUCT_TILED:
        shared.function = multiply_tiles;
        shared.tasks_per_worker = TILE_TASKS_PER_WORKER;
        break;
    case PRODUCT_ADD_LAYERS:
        shared.function = add_layers;
        shared.tasks_per_worker = TASKS_PER_WORKER;
        break;
    }
    for (shared.first = first; shared.first < first + count; shared.first += shared.count) {
        shared.count = first + count - shared.first;
        if (cut->method == PRODUCT_TILED) {
            shared.count = smaller(shared.count, product_tile(cut, shared.first).left_in_pass);
        }
        workers_run(workers, &shared);
    }
}
