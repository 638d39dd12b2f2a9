#include "program/product.h"

#include "base/numbers.h"
#include "program/bands.h"

// A small result has too few tiles to fill a GPU, so its runs are worked out side by side.
enum { SMALL_RESULT = 1 << 18 };

View view_transposed(View view) {
    return (View){view.offset, view.col_stride, view.row_stride, view.array};
}

// A stride along a dimension of 1 is free. This choice makes a dense vector look dense.
static View with_dense_strides(View view, int64_t rows, int64_t cols) {
    view.col_stride = cols == 1 ? 1 : view.col_stride;
    view.row_stride = rows == 1 ? cols * view.col_stride : view.row_stride;
    return view;
}

// A result of one column lies in memory as its transpose does.
static Product transposed(Product product) {
    Product turned = product;
    turned.rows = product.cols;
    turned.cols = product.rows;
    turned.left = view_transposed(product.right);
    turned.right = view_transposed(product.left);
    turned.left_stride = product.right_stride;
    turned.right_stride = product.left_stride;
    return turned;
}

Product product_for_lanes(const Product *product, int64_t lanes) {
    Product work = *product;
    if (work.left_stride == 0 && work.right_stride != 0 && work.cols == 1) {
        work = transposed(work);
    }
    work.count = work.left_stride == 0 && work.right_stride == 0 ? 1 : lanes;
    if (work.left_stride != 0 && work.right_stride == 0 &&
        (work.rows == 1 || work.left_stride == work.rows * work.left.row_stride)) {
        work.left.row_stride = work.left_stride / work.rows;
        work.rows *= lanes;
        work.count = 1;
    }
    if (work.count == 1) {
        work.left_stride = work.right_stride = 0;
    }
    work.left = with_dense_strides(work.left, work.rows, work.depth);
    work.right = with_dense_strides(work.right, work.depth, work.cols);
    return work;
}

bool product_is_thin(const Product *product) {
    return smaller(product->rows, product->cols) <= THIN_LIMIT;
}

bool factor_has_aligned_rows(Type type, View view, int64_t stride) {
    int64_t per_vector = 16 / type_size(type);
    return view.col_stride == 1 && view.offset % per_vector == 0 && view.row_stride > 0 &&
           view.row_stride % per_vector == 0 && stride % per_vector == 0;
}

static int64_t run_bytes(const Product *product, int64_t elements) {
    return divide_up(product->depth, PRODUCT_RUN) * elements * type_size(product->type);
}

bool product_has_room_for_runs(const Product *product) {
    int64_t elements = product->count * product->rows * product->cols;
    return product->depth > PRODUCT_RUN && elements <= SMALL_RESULT &&
           run_bytes(product, elements) <= product->scratch[SCRATCH_RUNS].bytes;
}

// Integer units work on wide tiles, so copies of i32 get room for more padding. A kernel whose
// padding does not fit even that is not chosen.
static int64_t copy_bytes(const Product *work, int64_t lines, int64_t stride) {
    enum { SLACK_BYTES = 16 << 20 };
    int64_t bytes = round_up(lines, 4) * round_up(work->depth, 4) * type_size(work->type);
    bytes *= stride == 0 ? 1 : work->count;
    return work->type == TYPE_I32 ? bytes + bytes / 8 + SLACK_BYTES : bytes;
}

int64_t product_scratch_bytes(const Product *product, int64_t lanes, ScratchUse use) {
    const Product work = product_for_lanes(product, lanes);
    const bool needs_no_copy = product_is_thin(&work) || work.fixed;
    switch (use) {
    case SCRATCH_FIXED: return fixed_scratch_bytes(&work);
    case SCRATCH_RUNS:
        return work.depth > PRODUCT_RUN && product->rows * product->cols <= SMALL_RESULT
                   ? run_bytes(&work, smaller(SMALL_RESULT, work.count * work.rows * work.cols))
                   : 0;
    case SCRATCH_LEFT: return needs_no_copy ? 0 : copy_bytes(&work, work.rows, work.left_stride);
    case SCRATCH_RIGHT:
        return needs_no_copy || (work.type != TYPE_I32 &&
                                 factor_has_aligned_rows(work.type, work.right, work.right_stride))
                   ? 0
                   : copy_bytes(&work, work.cols, work.right_stride);
    case SCRATCH_COUNT: break;
    }
    return 0;
}

int64_t product_spare_bytes(const Product *product, int64_t lanes) {
    const Product work = product_for_lanes(product, lanes);
    int64_t other_bytes = 0;
    for (ScratchUse use = 0; use < SCRATCH_COUNT; use++) {
        other_bytes += product_scratch_bytes(product, lanes, use);
    }
    return spare_bytes(&work, other_bytes);
}
