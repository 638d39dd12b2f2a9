#include "workunit/scratch.h"

#include "base/numbers.h"

// A small result has too few tiles to fill a GPU, so its runs are worked out side by side.
enum { SMALL_RESULT = 1 << 18 };

bool product_is_thin(const Op *product) {
    return smaller(product->rows, product->cols) <= THIN_LIMIT;
}

bool view_has_aligned_rows(const View *view) {
    int64_t per_vector = 16 / type_size(view->type);
    return view->col_stride == 1 && view->offset % per_vector == 0 && view->row_stride > 0 &&
           view->row_stride % per_vector == 0;
}

View view_transposed(View view) {
    int64_t row_stride = view.row_stride;
    view.row_stride = view.col_stride;
    view.col_stride = row_stride;
    return view;
}

static int64_t packed_bytes(const Op *product, int64_t width) {
    int64_t depth = product->product.depth;
    if (product->type == TYPE_I32) {
        return round_up(width, LIMB_TILE) * round_up(depth, LIMB_DEPTH) * 4;
    }
    return round_up(width, 4) * round_up(depth, 4) * type_size(product->type);
}

int64_t product_scratch_bytes(const Op *product, Scratch which) {
    if (which == SCRATCH_RUNS) {
        int64_t runs = divide_up(product->product.depth, PRODUCT_RUN);
        int64_t elements = product->rows * product->cols;
        return runs > 1 && elements <= SMALL_RESULT ? runs * elements * type_size(product->type)
                                                    : 0;
    }
    if (product_is_thin(product)) {
        return 0;
    }
    if (which == SCRATCH_LEFT) { // the CPU keeps the chains of later runs here
        return packed_bytes(product, product->rows);
    }
    bool read_in_place = product->type != TYPE_I32 && view_has_aligned_rows(&product->inputs[1]);
    return read_in_place ? 0 : packed_bytes(product, product->cols);
}
