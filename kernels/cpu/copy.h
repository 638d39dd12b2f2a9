// Copying between matrices with any strides.
#pragma once
#include "base/numbers.h"
#include "cpu/routines.h"
#include "cpu/vector.h"

typedef struct Strided {
    const T *at;
    int64_t row_stride, col_stride;
} Strided;

FUNCTION Strided strided_of(MatrixRef ref) {
    return (Strided){ref.at, ref.row_stride, ref.col_stride};
}

FUNCTION Strided strided_moved(Strided from, int64_t rows, int64_t cols) {
    from.at += rows * from.row_stride + cols * from.col_stride;
    return from;
}

FUNCTION void fill(T *to, T value, int64_t count) {
    if (count < VECTOR_LENGTH) {
        for (int64_t i = 0; i < count; i++) {
            AS_WRITTEN;
            to[i] = value;
        }
        return;
    }
    for (int64_t i = 0; i < count - VECTOR_LENGTH; i += VECTOR_LENGTH) {
        AS_WRITTEN;
        vector_store(to + i, vector_of(value));
    }
    vector_store(to + count - VECTOR_LENGTH, vector_of(value));
}

// `width` is at least a vector's; the last vector may overlap the one before.
FUNCTION void copy_vectors(T *to, const T *from, int64_t width) {
    UNROLL_TWICE
    for (int64_t j = 0; j < width - VECTOR_LENGTH; j += VECTOR_LENGTH) {
        AS_WRITTEN;
        vector_store(to + j, vector_load(from + j));
    }
    vector_store(to + width - VECTOR_LENGTH, vector_load(from + width - VECTOR_LENGTH));
}

FUNCTION void copy_row(T *restrict to, const T *restrict from, int64_t stride, int64_t width) {
    if (stride == 1 && width >= VECTOR_LENGTH) {
        copy_vectors(to, from, width);
    } else if (stride == 0) {
        fill(to, *from, width);
    } else if (stride == -1) {
        for (int64_t j = 0; j < width; j++) {
            to[j] = from[-j];
        }
    } else {
        for (int64_t j = 0; j < width; j++) {
            AS_WRITTEN;
            to[j] = from[j * stride];
        }
    }
}

// The hardware does not foresee a walk along many columns at once. So while a line of each is
// copied, in four turns, a quarter of the next columns' lines is fetched in each turn.
FUNCTION void prefetch_columns(Strided next, int64_t turn) {
    enum { AT_ONCE = VECTOR_BYTES / 16 * PART / 4 };
    UNROLL
    for (int k = 0; k < AT_ONCE; k++) {
        __builtin_prefetch(next.at + (turn * AT_ONCE + k) * next.col_stride);
    }
}

// For a source whose columns have no gaps, and that is at least PART high and a vector wide.
OUT_OF_LINE void copy_transposing(T *to, int64_t to_stride, Strided from, int64_t height,
                                  int64_t width) {
    for (int64_t j = 0; j < width; j += VECTOR_LENGTH) {
        int64_t col = smaller(j, width - VECTOR_LENGTH);
        for (int64_t i = 0; i < height; i += PART) {
            int64_t row = smaller(i, height - PART);
            Vector rows[PART];
            prefetch_columns(
                strided_moved(from, i / LINE_ELEMENTS * LINE_ELEMENTS, col + VECTOR_LENGTH),
                i % LINE_ELEMENTS / PART);
            vectors_load_transposed(rows, from.at + row + col * from.col_stride, from.col_stride);
            UNROLL
            for (int k = 0; k < PART; k++) {
                vector_store(to + (row + k) * to_stride + col, rows[k]);
            }
        }
    }
}

FUNCTION void copy_by_columns(T *to, int64_t row_stride, int64_t col_stride, Strided from,
                              int64_t height, int64_t width) {
    for (int64_t j = 0; j < width; j++) {
        for (int64_t i = 0; i < height; i++) {
            AS_WRITTEN;
            to[i * row_stride + j * col_stride] = *strided_moved(from, i, j).at;
        }
    }
}

// For rows that are shorter than a vector, and have no gaps or repeat one value.
FUNCTION void copy_short_rows(T *to, int64_t to_stride, Strided from, int64_t height,
                              int64_t width) {
    for (int64_t i = 0; i < height; i++, to += to_stride, from.at += from.row_stride) {
        vector_store_first(
            to, from.col_stride == 0 ? vector_of(*from.at) : vector_load_first(from.at, width),
            width);
    }
}

// Short pieces of long rows are mostly copied in turn, which the hardware does not foresee.
FUNCTION void prefetch_beside(const T *piece, int64_t row_stride, int64_t width) {
    enum { AHEAD = 1024 / ELEMENT_BYTES };
    for (int64_t j = 0; row_stride >= 4 * AHEAD && width <= AHEAD && j < width;
         j += LINE_ELEMENTS) {
        prefetch_to_level_2(piece + AHEAD + j);
    }
}

// To rows without gaps.
OUT_OF_LINE void copy_patch(T *to, int64_t to_stride, Strided from, int64_t height, int64_t width) {
    if (from.row_stride == 1 && from.col_stride != 0 && height >= PART && width >= VECTOR_LENGTH) {
        copy_transposing(to, to_stride, from, height, width);
    } else if (width < VECTOR_LENGTH && width >= WORTH_A_MASK &&
               (from.col_stride == 0 || from.col_stride == 1)) {
        copy_short_rows(to, to_stride, from, height, width);
    } else if (width < VECTOR_LENGTH && height > width) {
        copy_by_columns(to, to_stride, 1, from, height, width);
    } else if (from.col_stride == 1 && width >= VECTOR_LENGTH) {
        for (int64_t i = 0; i < height; i++) {
            prefetch_beside(from.at + i * from.row_stride, from.row_stride, width);
            copy_vectors(to + i * to_stride, from.at + i * from.row_stride, width);
        }
    } else {
        for (int64_t i = 0; i < height; i++) {
            copy_row(to + i * to_stride, from.at + i * from.row_stride, from.col_stride, width);
        }
    }
}

static void copy_matrix(const MatrixRef *to, const MatrixRef *from, int64_t rows, int64_t cols) {
    if (to->col_stride == 1) {
        copy_patch(to->at, to->row_stride, strided_of(*from), rows, cols);
    } else if (to->row_stride == 1) {
        copy_patch(to->at, to->col_stride, strided_of(ref_transposed(*from)), cols, rows);
    } else {
        copy_by_columns(to->at, to->row_stride, to->col_stride, strided_of(*from), rows, cols);
    }
}

// Stores go to whole vectors of the result where they can, as one that spans two lines is slow.
FUNCTION void copy_span(T *to, const T *from, int64_t first, int64_t end) {
    const int64_t aligned = (first + VECTOR_LENGTH - 1) & -VECTOR_LENGTH;
    if (end - first < VECTOR_LENGTH) {
        copy_row(to + first, from + first, 1, end - first);
        return;
    }
    vector_store(to + first, vector_load(from + first));
    UNROLL_TWICE
    for (int64_t j = aligned; j < end - VECTOR_LENGTH; j += VECTOR_LENGTH) {
        AS_WRITTEN;
        vector_store(to + j, vector_load(from + j));
    }
    vector_store(to + end - VECTOR_LENGTH, vector_load(from + end - VECTOR_LENGTH));
}

// Rows that run on from each other are copied in one piece by the wider side's shift, and the other
// side is then mended.
static void rotate_rows(const Rotation *rotation) {
    const int64_t rows = rotation->rows;
    const int64_t cols = rotation->cols;
    const int64_t stride = rotation->row_stride;
    T *to = rotation->to;
    UNROLL
    for (int turn = 0; turn < 2; turn++) {
        const bool wrapped = (2 * rotation->before < cols) == (turn == 0);
        const T *from = (const T *)rotation->from + (wrapped ? rotation->jump : 0);
        const int64_t first = wrapped ? rotation->before : 0;
        const int64_t end = wrapped ? cols : rotation->before;
        if (turn == 0 && stride == cols) {
            copy_span(to, from, first, end + (rows - 1) * cols);
        } else if (end - first < WORTH_A_MASK) {
            copy_by_columns(to + first, cols, 1, (Strided){from + first, stride, 1}, rows,
                            end - first);
        } else {
            for (int64_t i = 0; i < rows; i++) {
                copy_span(to + i * cols, from + i * stride, first, end);
            }
        }
    }
}
