// The reduction kernels. They build the pairwise tree level by level, each level a vectorised loop.
#pragma once
#include "cpu/interpret.h"

typedef struct Tree {
    T values[BLOCK];
    Total levels[2][BLOCK / 2];
} Tree;

typedef struct Columns {
    T values[BLOCK], turned[BLOCK];
    Total totals[SPAN_DOWN / 2][DOWN_WIDTH];
} Columns;

_Static_assert(sizeof(Columns) <= SMALLEST_WORKSPACE, "reductions must fit every workspace");

// Sets to[i] from left[i * step] and right[i * step], in a loop compiled for each reduction.
#define COMBINE_AS(reduction, to, left, right, step, count)                                        \
    INDEPENDENT                                                                                    \
    for (int64_t i = 0; i < (count); i++) {                                                        \
        (to)[i] = total_combine(reduction, (left)[i * (step)], (right)[i * (step)]);               \
    }
#define COMBINE(reduction, ...)                                                                    \
    switch (reduction) {                                                                           \
    case REDUCE_SUM: COMBINE_AS(REDUCE_SUM, __VA_ARGS__) break;                                    \
    case REDUCE_MIN: COMBINE_AS(REDUCE_MIN, __VA_ARGS__) break;                                    \
    default: COMBINE_AS(REDUCE_MAX, __VA_ARGS__) break;                                            \
    }

// Overwrites `totals`; `spare` has room for half as many, rounded up.
OUT_OF_LINE Total total_of_totals(Reduction reduction, Total *totals, Total *spare, int64_t count) {
    for (; count > 1; count = (count + 1) / 2) {
        spare[(count - 1) / 2] = totals[count - 1];
        COMBINE(reduction, spare, totals, totals + 1, 2, count / 2)
        Total *level = spare;
        spare = totals;
        totals = level;
    }
    return totals[0];
}

OUT_OF_LINE Total total_of_values(Reduction reduction, const T *values, int64_t count, Tree *tree) {
    Total *pairs = tree->levels[0];
    pairs[(count - 1) / 2] = values[count - 1];
    COMBINE(reduction, pairs, values, values + 1, 2, count / 2)
    return total_of_totals(reduction, pairs, tree->levels[1], (count + 1) / 2);
}

FUNCTION void store_partial(const Work *work, int64_t place, Total total) {
    void *out = work->buffers[work->op->out.buffer];
    if (work->op->reduction == REDUCE_SUM) {
        ((Total *)out)[place] = total;
    } else {
        ((T *)out)[place] = (T)total;
    }
}

static Total total_of_span(const Work *work, int64_t first, int64_t end, Tree *tree) {
    Total totals[SPAN_ALONG / BLOCK] = {0};
    int64_t blocks = 0;
    for (; first < end; first += BLOCK) {
        int64_t count = smaller(BLOCK, end - first);
        Patch patch = next_patch(work->op->cols, first, end);
        const T *values = tree->values;
        if (patch.height * patch.width == count) {
            values = evaluate(work, patch, tree->values);
        } else {
            evaluate_range(work, first, first + count, tree->values);
        }
        totals[blocks++] = total_of_values(work->op->reduction, values, count, tree);
    }
    return total_of_totals(work->op->reduction, totals, tree->levels[0], blocks);
}

// The first level of the trees of columns, from rows without gaps.
OUT_OF_LINE void pair_rows(Reduction reduction, Total (*to)[DOWN_WIDTH], const T *values,
                           int64_t height, int64_t width) {
    for (; height > 1; height -= 2, values += 2 * width, to++) {
        COMBINE(reduction, *to, values, values + width, 1, width)
    }
    for (int64_t j = 0; height == 1 && j < width; j++) {
        (*to)[j] = values[j];
    }
}

// The other levels, for columns of `height` values. Stores the totals from `place` on.
static void finish_columns(const Work *work, Columns *columns, int64_t height, int64_t width,
                           int64_t place) {
    int64_t pairs = (height + 1) / 2;
    for (int64_t gap = 1; gap < pairs; gap *= 2) {
        for (int64_t row = 0; row + gap < pairs; row += 2 * gap) {
            Total *upper = columns->totals[row];
            COMBINE(work->op->reduction, upper, upper, columns->totals[row + gap], 1, width)
        }
    }
    for (int64_t j = 0; j < width; j++) {
        store_partial(work, place + j, columns->totals[0][j]);
    }
}

// Rows too short to fill vectors are turned into columns.
static void reduce_tiny_rows(const Work *work, int64_t first, int64_t end, Columns *columns) {
    int64_t cols = work->op->cols;
    int64_t at_once = smaller(BLOCK / cols, DOWN_WIDTH);
    for (int64_t row = first; row < end; row += at_once) {
        Patch patch = {row, 0, smaller(at_once, end - row), cols};
        Strided values = {evaluate(work, patch, columns->values), 1, cols};
        copy_patch(columns->turned, patch.height, values, cols, patch.height);
        pair_rows(work->op->reduction, columns->totals, columns->turned, cols, patch.height);
        finish_columns(work, columns, cols, patch.height, row);
    }
}

// Many rows share one run of the interpreter.
static void reduce_short_rows(const Work *work, int64_t first, int64_t end, Tree *tree) {
    int64_t cols = work->op->cols;
    for (int64_t row = first; row < end; row += BLOCK / cols) {
        Patch patch = {row, 0, smaller(BLOCK / cols, end - row), cols};
        const T *values = evaluate(work, patch, tree->values);
        for (int64_t i = 0; i < patch.height; i++) {
            store_partial(work, row + i,
                          total_of_values(work->op->reduction, values + i * cols, cols, tree));
        }
    }
}

static void reduce_along(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    const Op *op = work->op;
    if (op->direction == ACROSS_COLUMNS && op->cols <= SPAN_DOWN) {
        reduce_tiny_rows(work, first, first + count, workspace->memory);
        return;
    }
    if (op->direction == ACROSS_COLUMNS && op->cols <= BLOCK) {
        reduce_short_rows(work, first, first + count, workspace->memory);
        return;
    }
    int64_t length = op->direction == ACROSS_ALL ? op->rows * op->cols : op->cols;
    for (int64_t unit = first; unit < first + count; unit++) {
        int64_t line = unit / work->layout.across * length;
        int64_t start = line + unit % work->layout.across * SPAN_ALONG;
        int64_t end = smaller(start + SPAN_ALONG, line + length);
        store_partial(work, unit, total_of_span(work, start, end, workspace->memory));
    }
}

static void reduce_down(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    Columns *columns = workspace->memory;
    for (int64_t unit = first; unit < first + count; unit++) {
        Patch patch = patch_of_unit(work, unit);
        int64_t at_once = BLOCK / patch.width / 2 * 2;
        for (int64_t done = 0; done < patch.height; done += at_once) {
            Patch part = {patch.row + done, patch.col, smaller(at_once, patch.height - done),
                          patch.width};
            pair_rows(work->op->reduction, &columns->totals[done / 2],
                      evaluate(work, part, columns->values), part.height, part.width);
        }
        finish_columns(work, columns, patch.height, patch.width,
                       patch.row / SPAN_DOWN * work->op->cols + patch.col);
    }
}
