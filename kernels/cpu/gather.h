// The gather kernel.
#pragma once
#include "cpu/copy.h"

// One of the two indices, from the corner of a patch on.
typedef struct Index {
    const void *buffer; // or NULL
    bool is_narrow;
    u64 place, row_stride, col_stride;
    i64 length, source_stride; // of the dimension that it indexes
} Index;

// The places of a patch's columns in a row of the source, and the longest run of neighbours.
typedef struct Picks {
    i64 places[BLOCK];
    int64_t run_start, run_length;
} Picks;

FUNCTION Index index_of(const Work *work, int input, Patch patch) {
    const Op *op = work->op;
    const View *view = &op->inputs[input];
    return (Index){.buffer = view->buffer == NO_BUFFER ? NULL : work->buffers[view->buffer],
                   .is_narrow = view->type == TYPE_I32,
                   .place = (u64)place_of(work, view, patch.row, patch.col),
                   .row_stride = (u64)view->row_stride,
                   .col_stride = (u64)view->col_stride,
                   .length = input == 1 ? op->gather.source_rows : op->gather.source_cols,
                   .source_stride =
                       input == 1 ? op->inputs[0].row_stride : op->inputs[0].col_stride};
}

// What the index adds to a place in the source.
FUNCTION i64 look_up(const Index *index, int64_t row, int64_t col) {
    i64 value = (i64)(index->place + (u64)row * index->row_stride + (u64)col * index->col_stride);
    if (index->buffer) {
        value = index->is_narrow ? ((const i32 *)index->buffer)[value]
                                 : ((const i64 *)index->buffer)[value];
    }
    if ((u64)value >= (u64)index->length) {
        value %= index->length;
        value += value < 0 ? index->length : 0;
    }
    return value * index->source_stride;
}

static void find_picks(Picks *picks, Index cols, int64_t width) {
    picks->run_start = picks->run_length = 0;
    for (int64_t j = 0, start = 0; j < width; j++) {
        picks->places[j] = look_up(&cols, 0, j);
        start = j > 0 && picks->places[j] == picks->places[j - 1] + 1 ? start : j;
        if (j + 1 - start > picks->run_length) {
            picks->run_start = start;
            picks->run_length = j + 1 - start;
        }
    }
}

// A shift of a lattice is nearly all one run.
FUNCTION void pick_row(T *to, const T *from, const Picks *picks, int64_t width) {
    int64_t j = 0;
    if (picks->run_length >= VECTOR_LANES) {
        for (; j < picks->run_start; j++) {
            to[j] = from[picks->places[j]];
        }
        copy_vectors(to + j, from + picks->places[j], picks->run_length);
        j += picks->run_length;
    }
    for (; j < width; j++) {
        to[j] = from[picks->places[j]];
    }
}

static void gather_patch(const Work *work, Patch patch, Picks *picks) {
    const T *source = strided_at(work, &work->op->inputs[0], 0, 0).at;
    T *to = output_of(work) + patch.row * work->op->cols + patch.col;
    const Index rows = index_of(work, 1, patch);
    const Index cols = index_of(work, 2, patch);
    bool is_grid = rows.col_stride == 0 && cols.row_stride == 0 && patch.height > 1;
    if (is_grid) {
        find_picks(picks, cols, patch.width);
    }
    for (int64_t i = 0; i < patch.height; i++, to += work->op->cols) {
        if (is_grid) {
            pick_row(to, source + look_up(&rows, i, 0), picks, patch.width);
            continue;
        }
        for (int64_t j = 0; j < patch.width; j++) {
            to[j] = source[look_up(&rows, i, j) + look_up(&cols, i, j)];
        }
    }
}

static void gather_patches(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    for (int64_t unit = first; unit < first + count; unit++) {
        gather_patch(work, patch_of_unit(work, unit), workspace->memory);
    }
}
