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

OUT_OF_LINE void fill(T *to, T value, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[i] = value;
    }
}

// `width` is at least a vector's; the last vector may overlap the one before.
FUNCTION void copy_vectors(T *to, const T *from, int64_t width) {
    for (int64_t j = 0; j < width - VECTOR_LENGTH; j += VECTOR_LENGTH) {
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
            KEEP_SCALAR;
            to[j] = from[j * stride];
        }
    }
}

// For a source whose columns have no gaps, and that is at least a vector high and wide.
OUT_OF_LINE void copy_transposing(T *to, int64_t to_stride, Strided from, int64_t height,
                                  int64_t width) {
    for (int64_t j = 0; j < width; j += VECTOR_LENGTH) {
        int64_t col = smaller(j, width - VECTOR_LENGTH);
        for (int64_t i = 0; i < height; i += VECTOR_LENGTH) {
            int64_t row = smaller(i, height - VECTOR_LENGTH);
            Vector square[VECTOR_LENGTH];
            UNROLL
            for (int k = 0; k < VECTOR_LENGTH; k++) {
                square[k] = vector_load(from.at + row + (col + k) * from.col_stride);
            }
            vectors_transpose(square);
            UNROLL
            for (int k = 0; k < VECTOR_LENGTH; k++) {
                vector_store(to + (row + k) * to_stride + col, square[k]);
            }
        }
    }
}

FUNCTION void copy_by_columns(T *to, int64_t row_stride, int64_t col_stride, Strided from,
                              int64_t height, int64_t width) {
    for (int64_t j = 0; j < width; j++) {
        for (int64_t i = 0; i < height; i++) {
            KEEP_SCALAR;
            to[i * row_stride + j * col_stride] = *strided_moved(from, i, j).at;
        }
    }
}

// To rows without gaps.
OUT_OF_LINE void copy_patch(T *to, int64_t to_stride, Strided from, int64_t height, int64_t width) {
    if (from.row_stride == 1 && from.col_stride != 0 && smaller(height, width) >= VECTOR_LENGTH) {
        copy_transposing(to, to_stride, from, height, width);
    } else if (width < VECTOR_LENGTH && height > width) {
        copy_by_columns(to, to_stride, 1, from, height, width);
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
