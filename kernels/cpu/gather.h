// The gather kernel.
#pragma once
#include "cpu/copy.h"

// What one index adds to the places of some neighbours in a row.
typedef struct Offsets {
    int64_t col, width; // which these are
    i64 values[BLOCK];
} Offsets;

FUNCTION i64 index_at(const View *view, const void *buffer, u64 place) {
    if (!buffer) {
        return (i64)place;
    }
    return view->type == TYPE_I32 ? ((const i32 *)buffer)[place] : ((const i64 *)buffer)[place];
}

FUNCTION i64 wrapped_index(i64 index, i64 length) {
    if ((u64)index < (u64)length) {
        return index;
    }
    i64 rest = index % length;
    return rest < 0 ? rest + length : rest;
}

// An index that is the same along the row gives one offset, which is returned; otherwise 0.
// An index that is the same in every row is not looked up again.
OUT_OF_LINE i64 find_offsets(Offsets *offsets, const Work *work, int input, Patch row) {
    const Op *op = work->op;
    const View view = op->inputs[input];
    const void *buffer = view.buffer == NO_BUFFER ? NULL : work->buffers[view.buffer];
    i64 length = input == 1 ? op->gather.source_rows : op->gather.source_cols;
    i64 stride = input == 1 ? op->inputs[0].row_stride : op->inputs[0].col_stride;
    u64 place = (u64)place_of(work, &view, row.row, row.col);
    bool is_known = offsets->col == row.col && offsets->width == row.width;
    offsets->col = row.col;
    offsets->width = row.width;
    if (view.col_stride == 0) {
        if (!is_known) {
            memset(offsets->values, 0, (size_t)row.width * sizeof(i64));
        }
        return wrapped_index(index_at(&view, buffer, place), length) * stride;
    }
    for (int64_t j = 0; !(is_known && view.row_stride == 0) && j < row.width; j++) {
        i64 index = index_at(&view, buffer, place + (u64)j * (u64)view.col_stride);
        offsets->values[j] = wrapped_index(index, length) * stride;
    }
    return 0;
}

static void gather_blocks(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    const Op *op = work->op;
    const T *source = strided_at(work, &op->inputs[0], 0, 0).at;
    T *out = output_of(work);
    Offsets *of_rows = workspace->memory;
    Offsets *of_cols = of_rows + 1;
    of_rows->col = of_cols->col = -1;
    int64_t end = smaller((first + count) * BLOCK, op->rows * op->cols);
    for (int64_t at = first * BLOCK; at < end;) {
        Patch row = next_patch(op->cols, at, smaller(end, at + op->cols));
        i64 shared = find_offsets(of_rows, work, 1, row) + find_offsets(of_cols, work, 2, row);
        for (int64_t j = 0; j < row.width; j++) {
            out[at + j] = source[shared + of_rows->values[j] + of_cols->values[j]];
        }
        at += row.width;
    }
}
