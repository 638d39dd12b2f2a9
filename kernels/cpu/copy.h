// Finding a patch of a view, and copying it into rows without gaps.
#pragma once
#include "base/numbers.h"
#include "cpu/kernels.h"
#include "cpu/vector.h"

typedef struct Strided {
    const T *at;
    int64_t row_stride, col_stride;
} Strided;

// Where an element lies, or without a buffer its value, which wraps.
FUNCTION int64_t place_of(const Work *work, const View *view, int64_t row, int64_t col) {
    u64 moved = view->moving == NOT_MOVING ? 0 : (u64)work->moving[view->moving];
    return (i64)((u64)view->offset + moved + (u64)row * (u64)view->row_stride +
                 (u64)col * (u64)view->col_stride);
}

FUNCTION Strided strided_at(const Work *work, const View *view, int64_t row, int64_t col) {
    const T *buffer = work->buffers[view->buffer];
    return (Strided){buffer + place_of(work, view, row, col), view->row_stride, view->col_stride};
}

FUNCTION Strided strided_moved(Strided from, int64_t rows, int64_t cols) {
    from.at += rows * from.row_stride + cols * from.col_stride;
    return from;
}

FUNCTION T *output_of(const Work *work) {
    return (T *)work->buffers[work->op->out.buffer] + place_of(work, &work->op->out, 0, 0);
}

// The first patch of the elements from `first` to before `end`, in row-major order: whole rows or
// part of one, and no more than a block.
FUNCTION Patch next_patch(int64_t cols, int64_t first, int64_t end) {
    int64_t count = smaller(end - first, BLOCK);
    int64_t row = first < cols ? 0 : first / cols;
    int64_t col = first - row * cols;
    if (col > 0 || count <= cols) {
        return (Patch){row, col, 1, smaller(count, cols - col)};
    }
    return (Patch){row, 0, count / cols, cols};
}

FUNCTION Patch patch_of_unit(const Work *work, int64_t unit) {
    const Layout *layout = &work->layout;
    int64_t row = unit / layout->across * layout->height;
    int64_t col = unit % layout->across * layout->width;
    return (Patch){row, col, smaller(layout->height, work->op->rows - row),
                   smaller(layout->width, work->op->cols - col)};
}

OUT_OF_LINE void fill(T *to, T value, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[i] = value;
    }
}

// `width` is at least a vector's; the last vector may overlap the one before.
FUNCTION void copy_vectors(T *to, const T *from, int64_t width) {
    for (int64_t j = 0; j < width - VECTOR_LANES; j += VECTOR_LANES) {
        vector_store(to + j, vector_load(from + j));
    }
    vector_store(to + width - VECTOR_LANES, vector_load(from + width - VECTOR_LANES));
}

FUNCTION void copy_row(T *restrict to, const T *restrict from, int64_t stride, int64_t width) {
    if (stride == 1 && width >= VECTOR_LANES) {
        copy_vectors(to, from, width);
    } else if (stride == 0) {
        fill(to, *from, width);
    } else if (stride == -1) {
        for (int64_t j = 0; j < width; j++) {
            to[j] = from[-j];
        }
    } else {
        for (int64_t j = 0; j < width; j++) {
            to[j] = from[j * stride];
        }
    }
}

// For a source whose columns have no gaps, and that is at least a vector high and wide.
OUT_OF_LINE void copy_transposing(T *to, int64_t to_stride, Strided from, int64_t height,
                                  int64_t width) {
    for (int64_t j = 0; j < width; j += VECTOR_LANES) {
        int64_t col = smaller(j, width - VECTOR_LANES);
        for (int64_t i = 0; i < height; i += VECTOR_LANES) {
            int64_t row = smaller(i, height - VECTOR_LANES);
            Vector square[VECTOR_LANES];
            UNROLL
            for (int k = 0; k < VECTOR_LANES; k++) {
                square[k] = vector_load(from.at + row + (col + k) * from.col_stride);
            }
            vectors_transpose(square);
            UNROLL
            for (int k = 0; k < VECTOR_LANES; k++) {
                vector_store(to + (row + k) * to_stride + col, square[k]);
            }
        }
    }
}

OUT_OF_LINE void copy_patch(T *to, int64_t to_stride, Strided from, int64_t height, int64_t width) {
    if (from.row_stride == 1 && from.col_stride != 0 && smaller(height, width) >= VECTOR_LANES) {
        copy_transposing(to, to_stride, from, height, width);
    } else if (width < 8 && height > width) {
        for (int64_t j = 0; j < width; j++) {
            for (int64_t i = 0; i < height; i++) {
                to[i * to_stride + j] = from.at[i * from.row_stride + j * from.col_stride];
            }
        }
    } else {
        for (int64_t i = 0; i < height; i++) {
            copy_row(to + i * to_stride, from.at + i * from.row_stride, from.col_stride, width);
        }
    }
}
