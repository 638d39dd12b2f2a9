// The routines that follow stored places: sparse products, and assignment to part of a matrix.
#pragma once
#include "cpu/elementwise.h"

FUNCTION int64_t at_most(i32 value, int64_t most) {
    return (u32)value < most ? (u32)value : most;
}

FUNCTION void multiply_sparse_line(const SparseGemm *gemm, int64_t line, T *to) {
    const SparseShape shape = gemm->shape;
    const i32 *indices = gemm->structure + sparse_columns_start(gemm->lines);
    const T *values = gemm->values;
    const T *right = gemm->right.at;
    const int64_t first = at_most(gemm->structure[line], gemm->entries);
    int64_t end = at_most(gemm->structure[line + 1], gemm->entries);
    end = end < first + shape.longest ? end : first + shape.longest;
    T total = shape.adds_runs ? scalar_negate((T)0) : (T)0;
    const int64_t cols = gemm->cols;
    const int64_t step = gemm->right.col_stride;
    if (cols == 1) {
        for (int64_t k = first; k < end; k++) {
            const T factor = right[at_most(indices[k], shape.depth - 1) * gemm->right.row_stride];
            total = scalar_multiply_add(values[k], factor, total);
        }
        *to = total;
        return;
    }
    FOR_EACH_COLUMN(cols, to[j] = total);
    for (int64_t k = first; k < end; k++) {
        const T value = values[k];
        const T *row = right + at_most(indices[k], shape.depth - 1) * gemm->right.row_stride;
        if (step == 1) {
            FOR_EACH_COLUMN(cols, to[j] = scalar_multiply_add(value, row[j], to[j]));
            continue;
        }
        for (int64_t j = 0; j < cols; j++) {
            AS_WRITTEN;
            to[j] = scalar_multiply_add(value, row[j * step], to[j]);
        }
    }
}

static void multiply_sparse(const SparseGemm *gemm) {
    for (int64_t row = 0; row < gemm->rows; row++) {
        multiply_sparse_line(gemm, gemm->first_line + row, (T *)gemm->to + row * gemm->to_stride);
    }
}

FUNCTION void scatter_into(T *to, int64_t stride, const Scatter *scatter, bool adds) {
    const T *values = scatter->values;
    const int64_t end = scatter->count * scatter->stride;
    for (int64_t i = 0; i < end; i += scatter->stride) {
        if ((u64)scatter->places[i] < (u64)scatter->length) {
            T *target = &to[scatter->places[i] * stride];
            *target = adds ? scalar_add(*target, values[i]) : values[i];
        }
    }
}

#if !ELEMENT_IS_FLOAT

// Threads would fight over the few lines of a histogram, so each counts a block by itself first.
FUNCTION void add_atomically(const Scatter *scatter) {
    enum { FEW_PLACES = 2048 };
    T *to = scatter->to;
    if (scatter->length <= FEW_PLACES) {
        T totals[FEW_PLACES];
        memset(totals, 0, (size_t)scatter->length * sizeof *totals);
        scatter_into(totals, 1, scatter, true);
        for (int64_t place = 0; place < scatter->length; place++) {
            if (totals[place] != 0) {
                __atomic_fetch_add(&to[place * scatter->to_stride], totals[place],
                                   __ATOMIC_RELAXED);
            }
        }
        return;
    }
    for (int64_t i = 0; i < scatter->count * scatter->stride; i += scatter->stride) {
        if ((u64)scatter->places[i] < (u64)scatter->length) {
            __atomic_fetch_add(&to[scatter->places[i] * scatter->to_stride],
                               ((const T *)scatter->values)[i], __ATOMIC_RELAXED);
        }
    }
}

#endif

static void scatter_elements(const Scatter *request) {
    const Scatter scatter = *request; // a copy, which no store can be taken to change
#if !ELEMENT_IS_FLOAT
    if (scatter.adds && scatter.is_shared) {
        add_atomically(&scatter);
        return;
    }
#endif
    scatter_into(scatter.to, scatter.to_stride, &scatter, scatter.adds);
}
