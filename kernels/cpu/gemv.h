// The routine for thin products: a matrix times one vector or a few. It reads the matrix once.
//
// It works out few x depth @ depth x many, with vectors along `many`. The caller transposes a
// product with few columns into that form.
#pragma once
#include "cpu/copy.h"

enum {
    THIN_SPAN = 1024,   // columns that are chained at once, where rows are read in place
    IN_PLACE_TERMS = 8, // rows that are read side by side
    COPIED_TERMS = 128,
};

typedef struct ThinRoom {
    T chains[THIN_LIMIT][THIN_SPAN + LINE_ELEMENTS];
    T copied[COPIED_TERMS][GEMV_WIDTH];
} ThinRoom;

_Static_assert(sizeof(ThinRoom) <= GEMV_SCRATCH, "the chains must fit the scratch");

// Adds terms to GEMV_WIDTH chains in each row. The rows of `large` have no gaps.
FUNCTION void extend_chains(ThinRoom *room, int64_t col, int64_t few, Strided small, Strided large,
                            int64_t terms) {
    enum { VECTORS = GEMV_WIDTH / VECTOR_LENGTH };
    for (int64_t row = 0; row < few; row++) {
        Vector sums[VECTORS];
        UNROLL
        for (int j = 0; j < VECTORS; j++) {
            sums[j] = vector_load(&room->chains[row][col + j * VECTOR_LENGTH]);
        }
        for (int64_t k = 0; k < terms; k++) {
            Vector a = vector_of(small.at[row * small.row_stride + k * small.col_stride]);
            UNROLL
            for (int j = 0; j < VECTORS; j++) {
                Vector b = vector_load(large.at + k * large.row_stride + j * VECTOR_LENGTH);
                sums[j] = vector_multiply_add(a, b, sums[j]);
            }
        }
        UNROLL
        for (int j = 0; j < VECTORS; j++) {
            vector_store(&room->chains[row][col + j * VECTOR_LENGTH], sums[j]);
        }
    }
}

// Works out the chains of `span` columns from `first` on.
static void chain_run(ThinRoom *room, const Gemm *gemm, int64_t first, int64_t span) {
    Strided small = strided_of(gemm->left);
    Strided large = strided_moved(strided_of(gemm->right), 0, first);
    int64_t in_place = large.col_stride == 1 ? span / GEMV_WIDTH * GEMV_WIDTH : 0;
    for (int64_t row = 0; row < gemm->rows; row++) {
        fill(room->chains[row], 0, round_up(span, GEMV_WIDTH));
    }
    for (int64_t k = 0; in_place > 0 && k < gemm->depth; k += IN_PLACE_TERMS) {
        for (int64_t col = 0; col < in_place; col += GEMV_WIDTH) {
            extend_chains(room, col, gemm->rows, strided_moved(small, 0, k),
                          strided_moved(large, k, col), smaller(IN_PLACE_TERMS, gemm->depth - k));
        }
    }
    for (int64_t col = in_place; col < span; col += GEMV_WIDTH) {
        int64_t width = smaller(GEMV_WIDTH, span - col);
        if (width < GEMV_WIDTH) {
            memset(room->copied, 0,
                   (size_t)smaller(COPIED_TERMS, gemm->depth) * sizeof *room->copied);
        }
        for (int64_t k = 0; k < gemm->depth; k += COPIED_TERMS) {
            int64_t terms = smaller(COPIED_TERMS, gemm->depth - k);
            copy_patch(room->copied[0], GEMV_WIDTH, strided_moved(large, k, col), terms, width);
            extend_chains(room, col, gemm->rows, strided_moved(small, 0, k),
                          (Strided){room->copied[0], GEMV_WIDTH, 1}, terms);
        }
    }
}

static void multiply_thin(const Gemm *gemm, bool adds) {
    ThinRoom *room = gemm->scratch;
    for (int64_t first = 0; first < gemm->cols; first += THIN_SPAN) {
        int64_t span = smaller(THIN_SPAN, gemm->cols - first);
        chain_run(room, gemm, first, span);
        for (int64_t row = 0; row < gemm->rows; row++) {
            for (int64_t col = 0; col < span; col++) {
                T *total = ref_moved(gemm->to, ELEMENT_TYPE, row, first + col).at;
                *total = adds ? scalar_add(*total, room->chains[row][col]) : room->chains[row][col];
            }
        }
    }
}
