#include "program/bands.h"

#include "base/numbers.h"

// All a product's scratch takes at most twice what its three matrices do, unless those are small.
enum { LEAST_BUDGET = 16 << 20 };

// f32 needs no moduli, as f64 holds all its sums exactly. A panel starts with its lines' scales.
PlaneFormat cpu_plane_format(Type type) {
    return (PlaneFormat){PANEL_LINES, 2, type == TYPE_F32 ? 8 : 2 * WIDE_MODULI, 4, 0};
}

PlaneFormat tensor_plane_format(Type type) {
    const int moduli = BYTE_MODULI(type);
    return (PlaneFormat){PLANE_LINES, PLANE_DEPTH, moduli, 0, moduli};
}

// Of a result that is cut into so many even parts down and across.
static Banding banding_of(const Product *product, PlaneFormat format, int64_t members, int64_t down,
                          int64_t across) {
    const int64_t depth = round_up(smaller(product->depth, PRODUCT_RUN), format.depth_multiple);
    const int64_t line_bytes = members * (depth * format.term_bytes + format.line_bytes);
    Banding banding = {.members = members,
                       .rows = round_up(divide_up(product->rows, down), format.line_multiple),
                       .cols = round_up(divide_up(product->cols, across), format.line_multiple)};
    banding.right_planes = banding.rows * line_bytes;
    banding.result_planes = banding.right_planes + banding.cols * line_bytes;
    banding.end =
        banding.result_planes + members * banding.rows * banding.cols * format.entry_bytes;
    return banding;
}

static int64_t one_more_eighth(int64_t parts) {
    return parts + 1 + parts / 8;
}

Banding choose_banding(const Product *product, PlaneFormat format, int64_t bytes) {
    Banding banding = banding_of(product, format, 1, 1, 1);
    if (banding.end <= bytes) {
        const int64_t parts = divide_up(product->count, bytes / banding.end);
        return banding_of(product, format, divide_up(product->count, parts), 1, 1);
    }
    int64_t down = 1;
    int64_t across = 1;
    while (banding.end > bytes && larger(banding.rows, banding.cols) > format.line_multiple) {
        int64_t *parts = banding.rows >= banding.cols ? &down : &across;
        *parts = one_more_eighth(*parts);
        banding = banding_of(product, format, 1, down, across);
    }
    return banding;
}

int64_t band_count(const Product *product, const Banding *banding) {
    return divide_up(product->count, banding->members) * divide_up(product->depth, PRODUCT_RUN) *
           divide_up(product->cols, banding->cols) * divide_up(product->rows, banding->rows);
}

// Rows change fastest, then columns, runs and members.
Band band_at(const Product *product, const Banding *banding, int64_t number) {
    const int64_t down = divide_up(product->rows, banding->rows);
    const int64_t across = divide_up(product->cols, banding->cols);
    const int64_t runs = divide_up(product->depth, PRODUCT_RUN);
    Band band = {.row = number % down * banding->rows,
                 .col = number / down % across * banding->cols,
                 .term = number / down / across % runs * PRODUCT_RUN,
                 .member = number / down / across / runs * banding->members};
    band.rows = smaller(banding->rows, product->rows - band.row);
    band.cols = smaller(banding->cols, product->cols - band.col);
    band.terms = smaller(PRODUCT_RUN, product->depth - band.term);
    band.members = smaller(banding->members, product->count - band.member);
    band.has_new_left = down > 1 || band.col == 0;
    band.has_new_right = band.row == 0;
    return band;
}

static int64_t matrix_bytes_of(const Product *product) {
    const int64_t lefts = product->left_stride == 0 ? 1 : product->count;
    const int64_t rights = product->right_stride == 0 ? 1 : product->count;
    return type_size(product->type) *
           ((lefts * product->rows + rights * product->cols) * product->depth +
            product->count * product->rows * product->cols);
}

static int64_t cpu_plane_bytes(const Product *product, int64_t budget) {
    const PlaneFormat format = cpu_plane_format(product->type);
    return product->fixed ? smaller(banding_of(product, format, product->count, 1, 1).end, budget)
                          : 0;
}

// A GPU keeps the scales of all its runs' lines there, and the CPU its planes if it has no spare.
int64_t fixed_scratch_bytes(const Product *product) {
    const int64_t scales = product->count * (product->rows + product->cols) *
                           divide_up(product->depth, PRODUCT_RUN) * (int64_t)sizeof(int32_t);
    return product->fixed ? larger(scales, cpu_plane_bytes(product, LEAST_BUDGET)) : 0;
}

int64_t spare_bytes(const Product *product, int64_t other_bytes) {
    if (product_is_thin(product) || !(product->fixed || product->type == TYPE_I64)) {
        return 0;
    }
    const int64_t budget = larger(LEAST_BUDGET, 2 * matrix_bytes_of(product) - other_bytes);
    return larger(choose_banding(product, tensor_plane_format(product->type), budget).end,
                  cpu_plane_bytes(product, smaller(budget, MOST_CPU_PLANE_BYTES)));
}
