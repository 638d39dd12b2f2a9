// The thin product kernel, which reads its large operand once.
//
// It works out few x depth @ depth x many, with lanes along `many`. A product with few columns is
// transposed into that form.
#pragma once
#include "cpu/product.h"
#include "workunit/scratch.h"

enum {
    THIN_SPAN = 1024,   // columns that are chained at once, where rows are read in place
    IN_PLACE_TERMS = 8, // rows that are read side by side
    COPIED_TERMS = 128,
};

typedef struct Thin {
    Strided small, large;
    int64_t few, many;
    int64_t out_row_stride, out_col_stride;
} Thin;

typedef struct ThinRoom {
    T chains[THIN_LIMIT][THIN_SPAN + LINE_ELEMENTS];
    T copied[COPIED_TERMS][THIN_WIDTH];
} ThinRoom;

_Static_assert(sizeof(ThinRoom) <= SMALLEST_WORKSPACE, "thin products must fit every workspace");

static Thin thin_form(const Work *work) {
    const Op *op = work->op;
    Strided left = strided_at(work, &op->inputs[0], 0, 0);
    Strided right = strided_at(work, &op->inputs[1], 0, 0);
    if (op->rows <= op->cols) {
        return (Thin){left, right, op->rows, op->cols, op->cols, 1};
    }
    return (Thin){.small = {right.at, right.col_stride, right.row_stride},
                  .large = {left.at, left.col_stride, left.row_stride},
                  .few = op->cols,
                  .many = op->rows,
                  .out_row_stride = 1,
                  .out_col_stride = op->cols};
}

// Adds terms to THIN_WIDTH chains in each row. The rows of `large` have no gaps.
FUNCTION void extend_chains(ThinRoom *room, int64_t col, int64_t few, Strided small, Strided large,
                            int64_t terms) {
    enum { VECTORS = THIN_WIDTH / VECTOR_LANES };
    for (int64_t row = 0; row < few; row++) {
        Vector sums[VECTORS];
        UNROLL
        for (int j = 0; j < VECTORS; j++) {
            sums[j] = vector_load(&room->chains[row][col + j * VECTOR_LANES]);
        }
        for (int64_t k = 0; k < terms; k++) {
            Vector a = vector_of(small.at[row * small.row_stride + k * small.col_stride]);
            UNROLL
            for (int j = 0; j < VECTORS; j++) {
                Vector b = vector_load(large.at + k * large.row_stride + j * VECTOR_LANES);
                sums[j] = vector_multiply_add(a, b, sums[j]);
            }
        }
        UNROLL
        for (int j = 0; j < VECTORS; j++) {
            vector_store(&room->chains[row][col + j * VECTOR_LANES], sums[j]);
        }
    }
}

// Works out the chains of a patch of the large operand, which is one run high.
static void chain_run(ThinRoom *room, const Thin *thin, Patch patch) {
    Strided small = strided_moved(thin->small, 0, patch.row);
    Strided large = strided_moved(thin->large, patch.row, patch.col);
    int64_t in_place = large.col_stride == 1 ? patch.width / THIN_WIDTH * THIN_WIDTH : 0;
    for (int64_t row = 0; row < thin->few; row++) {
        fill(room->chains[row], 0, round_up(patch.width, THIN_WIDTH));
    }
    for (int64_t k = 0; in_place > 0 && k < patch.height; k += IN_PLACE_TERMS) {
        for (int64_t col = 0; col < in_place; col += THIN_WIDTH) {
            extend_chains(room, col, thin->few, strided_moved(small, 0, k),
                          strided_moved(large, k, col), smaller(IN_PLACE_TERMS, patch.height - k));
        }
    }
    for (int64_t col = in_place; col < patch.width; col += THIN_WIDTH) {
        int64_t width = smaller(THIN_WIDTH, patch.width - col);
        if (width < THIN_WIDTH) {
            memset(room->copied, 0,
                   (size_t)smaller(COPIED_TERMS, patch.height) * sizeof *room->copied);
        }
        for (int64_t k = 0; k < patch.height; k += COPIED_TERMS) {
            int64_t terms = smaller(COPIED_TERMS, patch.height - k);
            copy_patch(room->copied[0], THIN_WIDTH, strided_moved(large, k, col), terms, width);
            extend_chains(room, col, thin->few, strided_moved(small, 0, k),
                          (Strided){room->copied[0], THIN_WIDTH, 1}, terms);
        }
    }
}

static void store_chains(T *to, const ThinRoom *room, const Thin *thin, int64_t width, bool adds) {
    for (int64_t row = 0; row < thin->few; row++) {
        for (int64_t col = 0; col < width; col++) {
            T *total = to + row * thin->out_row_stride + col * thin->out_col_stride;
            *total = adds ? scalar_add(*total, room->chains[row][col]) : room->chains[row][col];
        }
    }
}

static void multiply_thin(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    const Layout *layout = &work->layout;
    Thin thin = thin_form(work);
    int64_t depth = work->op->product.depth;
    for (int64_t unit = first; unit < first + count;) {
        int64_t layer = unit / layout->across;
        int64_t col = unit % layout->across * THIN_WIDTH;
        int64_t width =
            smaller(smaller(THIN_SPAN, thin.many - col), (first + count - unit) * THIN_WIDTH);
        T *to = layer_of(work, layer) + col * thin.out_col_stride;
        int64_t start = layer * PRODUCT_RUN;
        int64_t end = layout->layers > 1 ? smaller(start + PRODUCT_RUN, depth) : depth;
        for (int64_t term = start; term < end; term += PRODUCT_RUN) {
            Patch patch = {term, col, smaller(PRODUCT_RUN, end - term), width};
            chain_run(workspace->memory, &thin, patch);
            store_chains(to, workspace->memory, &thin, width, term > start);
        }
        unit += divide_up(width, THIN_WIDTH);
    }
}
