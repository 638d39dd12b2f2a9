// The gather routine.
#pragma once
#include "cpu/copy.h"

// The columns from `first` to before `end`, whose indices count up by one.
typedef struct Ramp {
    int64_t first, end;
} Ramp;

FUNCTION bool on_ramp(const i32 *indices, int64_t col, u32 start) {
    return (u32)indices[col] - (u32)col == start;
}

// The shift of a lattice is nearly all one ramp, which passes the middle. Empty if there is none.
static Ramp find_ramp(const i32 *indices, int64_t cols) {
    const int64_t middle = cols / 2;
    const u32 start = (u32)indices[middle] - (u32)middle;
    if (cols <= VECTOR_LENGTH || !on_ramp(indices, middle - 1, start)) {
        return (Ramp){0, 0};
    }
    Ramp ramp = {0, cols};
    while (!on_ramp(indices, ramp.first, start)) {
        ramp.first++;
    }
    while (!on_ramp(indices, ramp.end - 1, start)) {
        ramp.end--;
    }
    u32 strays = 0;
    for (i32 col = (i32)ramp.first; col < (i32)ramp.end; col++) {
        strays |= (u32)indices[col] - (u32)col - start;
    }
    return strays == 0 && ramp.end - ramp.first >= VECTOR_LENGTH ? ramp : (Ramp){0, 0};
}

FUNCTION void look_up(T *to, const T *table, const i32 *indices, int64_t scale, int64_t step,
                      int64_t count) {
    enum { AT_ONCE = 4 };
    int64_t col = 0;
    for (; col + AT_ONCE <= count; col += AT_ONCE) {
        UNROLL
        for (int64_t i = col; i < col + AT_ONCE; i++) {
            AS_WRITTEN;
            to[i] = table[indices[i] * scale + i * step];
        }
    }
    NO_UNROLL
    for (; col < count; col++) {
        AS_WRITTEN;
        to[col] = table[indices[col] * scale + col * step];
    }
}

FUNCTION const i32 *index_row(const GatherIndex *index, int64_t row) {
    return index->at + row * index->row_stride;
}

// Each row looks up neighbouring elements by `along`, in a table that `across` chooses.
static void gather_from_tables(const Gather *gather, GatherIndex across, GatherIndex along) {
    const int64_t cols = gather->cols;
    const Strided from = strided_of(gather->from);
    Ramp ramp = {0, 0};
    T *to = gather->to;
    for (int64_t row = 0; row < gather->rows; row++, to += cols) {
        const T *table = from.at + row * from.row_stride + *index_row(&across, row) * across.scale;
        const i32 *indices = index_row(&along, row);
        if (row == 0 || along.row_stride != 0) {
            ramp = find_ramp(indices, cols);
        }
        look_up(to, table, indices, 1, 0, ramp.first);
        if (ramp.end > 0) {
            copy_vectors(to + ramp.first, table + indices[ramp.first], ramp.end - ramp.first);
        }
        look_up(to + ramp.end, table, indices + ramp.end, 1, 0, cols - ramp.end);
    }
}

static void gather_elements(const Gather *gather) {
    const bool turned = gather->indices[0].col_stride != 0;
    const GatherIndex a = gather->indices[turned];
    const GatherIndex b = gather->indices[!turned];
    const Strided from = strided_of(gather->from);
    const int64_t cols = gather->cols;
    if (a.col_stride == 0 && b.col_stride == 1 && b.scale == 1 && from.col_stride == 0) {
        gather_from_tables(gather, a, b);
        return;
    }
    T *to = gather->to;
    for (int64_t row = 0; row < gather->rows; row++, to += cols) {
        const T *start = from.at + row * from.row_stride;
        const i32 *as = index_row(&a, row);
        const i32 *bs = index_row(&b, row);
        if (b.col_stride == 0) {
            copy_row(to, start + (*as * a.scale + *bs * b.scale), from.col_stride, cols);
        } else if (a.col_stride == 0 && from.col_stride == 0) {
            look_up(to, start + *as * a.scale, bs, b.scale, 0, cols);
        } else if (a.col_stride == 0) {
            look_up(to, start + *as * a.scale, bs, b.scale, from.col_stride, cols);
        } else {
            for (int64_t col = 0; col < cols; col++) {
                AS_WRITTEN;
                to[col] = start[col * from.col_stride + as[col] * a.scale + bs[col] * b.scale];
            }
        }
    }
}
