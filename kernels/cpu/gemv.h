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
    LONG_COLUMN = 512, // a matrix with shorter ones is likely to be in the cache
    LINES_AHEAD = 4,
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

FUNCTION Vector add_part_of_terms(Vector sum, Strided small, Strided large, int first) {
    Vector rows[PART];
    vectors_load_transposed(rows, large.at, large.col_stride);
    UNROLL
    for (int k = 0; k < PART; k++) {
        if (k >= first) {
            sum = vector_multiply_add(vector_of(small.at[k * small.col_stride]), rows[k], sum);
        }
    }
    return sum;
}

// A ragged end is read from further back, where there are earlier terms.
FUNCTION Vector add_line_of_terms(Vector sum, Strided small, Strided large, int64_t terms) {
    int64_t k = 0;
    UNROLL_TWICE
    for (; k + PART <= terms; k += PART) {
        sum = add_part_of_terms(sum, strided_moved(small, 0, k), strided_moved(large, k, 0), 0);
    }
    const int64_t back = terms - PART;
    return k == terms ? sum
                      : add_part_of_terms(sum, strided_moved(small, 0, back),
                                          strided_moved(large, back, 0), (int)(k - back));
}

FUNCTION bool can_chain_columns(const Gemm *gemm, int64_t cols) {
    return gemm->rows == 1 && gemm->right.row_stride == 1 && gemm->depth >= PART &&
           cols >= VECTOR_LENGTH;
}

FUNCTION void prefetch_lines(Strided large) {
    UNROLL
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        prefetch_to_level_2(large.at + i * large.col_stride);
    }
}

// For one row of `small`, and at least a vector of columns of `large` that have no gaps. They are
// transposed in registers. A vector takes a cache line of terms at a time, as columns that lie a
// power of two apart would not stay in the cache together; several vectors hide the latency.
OUT_OF_LINE void chain_columns(T *chains, Strided small, Strided large, int64_t cols,
                               int64_t depth) {
    enum { AT_ONCE = VECTOR_LENGTH < 8 ? 4 : 2 }; // more columns would outrun the prefetcher
    for (int64_t first = 0; first < cols; first += AT_ONCE * VECTOR_LENGTH) {
        const int64_t vectors = smaller(AT_ONCE, divide_up(cols - first, VECTOR_LENGTH));
        Vector sums[AT_ONCE] = {{0}};
        for (int64_t k = 0; k < depth; k += LINE_ELEMENTS) {
            NO_UNROLL
            for (int64_t i = 0; i < vectors; i++) {
                const int64_t col = smaller(first + i * VECTOR_LENGTH, cols - VECTOR_LENGTH);
                if (depth >= LONG_COLUMN) {
                    prefetch_lines(strided_moved(large, k + LINES_AHEAD * LINE_ELEMENTS, col));
                }
                sums[i] = add_line_of_terms(sums[i], strided_moved(small, 0, k),
                                            strided_moved(large, k, col),
                                            smaller(LINE_ELEMENTS, depth - k));
            }
        }
        for (int64_t i = 0; i < vectors; i++) {
            vector_store(chains + smaller(first + i * VECTOR_LENGTH, cols - VECTOR_LENGTH),
                         sums[i]);
        }
    }
}

// Works out the chains of `span` columns from `first` on.
static void chain_run(ThinRoom *room, const Gemm *gemm, int64_t first, int64_t span) {
    Strided small = strided_of(gemm->left);
    Strided large = strided_moved(strided_of(gemm->right), 0, first);
    if (can_chain_columns(gemm, span)) {
        chain_columns(room->chains[0], small, large, span, gemm->depth);
        return;
    }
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
        const MatrixRef to = ref_moved(gemm->to, ELEMENT_TYPE, 0, first);
        for (int64_t row = 0; adds && row < gemm->rows; row++) {
            for (int64_t col = 0; col < span; col++) {
                AS_WRITTEN;
                const T *total = ref_moved(to, ELEMENT_TYPE, row, col).at;
                room->chains[row][col] = scalar_add(*total, room->chains[row][col]);
            }
        }
        copy_matrix(&to, &(MatrixRef){room->chains, COUNT_OF(room->chains[0]), 1}, gemm->rows,
                    span);
    }
}
