// The reduction routine. Float sums follow the pairwise tree level by level. Any order gives the
// same minimum, maximum or integer sum, so those take whichever is quickest.
#pragma once
#include "cpu/copy.h"
#include "cpu/elementwise.h"

static SweepFunction *const combiners[] = {
    [REDUCE_SUM] = sweep_ADD, [REDUCE_MIN] = sweep_MINIMUM, [REDUCE_MAX] = sweep_MAXIMUM};

FUNCTION Vector vector_combine(Reduction reduction, Vector a, Vector b) {
    T arrays[2][VECTOR_LENGTH];
    vector_store(arrays[0], a);
    vector_store(arrays[1], b);
    NO_UNROLL // left whole, the loop is vectorised
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        arrays[0][i] = (T)total_combine(reduction, arrays[0][i], arrays[1][i]);
    }
    return vector_load(arrays[0]);
}

// Combines each two rows of a dense matrix, which are shorter than a vector, into one.
FUNCTION void combine_short_rows(Reduction reduction, T *to, const T *from, int64_t pairs,
                                 int64_t cols) {
    for (; pairs > 0; pairs--, to += cols, from += 2 * cols) {
        const Vector upper = vector_load_first(from, cols);
        const Vector lower = vector_load_first(from + cols, cols);
        vector_store_first(to, vector_combine(reduction, upper, lower), cols);
    }
}

static void combine_rows(Reduction reduction, T *to, const T *from, int64_t pairs, int64_t cols) {
    if (cols < WORTH_A_MASK || cols >= VECTOR_LENGTH) {
        combiners[reduction](&(Sweep){to, {from, from + cols}, {2 * cols, 2 * cols}, pairs, cols});
        return;
    }
    switch (reduction) {
    case REDUCE_SUM: combine_short_rows(REDUCE_SUM, to, from, pairs, cols); break;
    case REDUCE_MIN: combine_short_rows(REDUCE_MIN, to, from, pairs, cols); break;
    case REDUCE_MAX: combine_short_rows(REDUCE_MAX, to, from, pairs, cols); break;
    }
}

// Reduces each column of a dense matrix. `scratch` may be `from` itself.
static void fold_columns(Reduction reduction, T *to, const T *from, T *scratch, int64_t rows,
                         int64_t cols) {
    if (rows == 1) {
        copy_row(to, from, 1, cols);
    }
    for (; rows > 1; rows = (rows + 1) / 2, from = scratch) {
        T *level = rows == 2 ? to : scratch;
        combine_rows(reduction, level, from, rows / 2, cols);
        if (rows % 2 != 0) {
            copy_row(level + rows / 2 * cols, from + (rows - 1) * cols, 1, cols);
        }
    }
}

// Element i of a vector is combined with the one `distance` places on.
#define FURTHER_ON(i, distance) (((i) + (distance)) % VECTOR_LENGTH)

FUNCTION T vector_total(Reduction reduction, Vector totals) {
    totals = vector_combine(reduction, totals, SHUFFLE(totals, totals, FURTHER_ON, 1));
#if VECTOR_LENGTH > 2
    totals = vector_combine(reduction, totals, SHUFFLE(totals, totals, FURTHER_ON, 2));
#endif
#if VECTOR_LENGTH > 4
    totals = vector_combine(reduction, totals, SHUFFLE(totals, totals, FURTHER_ON, 4));
#endif
#if VECTOR_LENGTH > 8
    totals = vector_combine(reduction, totals, SHUFFLE(totals, totals, FURTHER_ON, 8));
#endif
    return (T)totals[0];
}

// For a line of at least a vector. A minimum may take some values twice, which a sum may not.
FUNCTION Vector ragged_end(Reduction reduction, const T *from, int64_t length) {
    const int64_t rest = length % VECTOR_LENGTH;
    return reduction == REDUCE_SUM ? vector_load_first(from + length - rest, rest)
                                   : vector_load(from + length - VECTOR_LENGTH);
}

// A float maximum is defined as the negated minimum of the negated values, and is quickest if the
// totals stay negated to the end. Several vectors of them hide the latency.
FUNCTION T accumulate(Reduction reduction, const T *from, int64_t length) {
    enum { VECTORS = 4 };
    const bool negated = ELEMENT_IS_FLOAT && reduction == REDUCE_MAX;
    const Reduction inner = negated ? REDUCE_MIN : reduction;
    const Vector identity = vector_of((T)total_identity(inner));
    const Vector last = ragged_end(reduction, from, length);
    Vector totals[VECTORS] = {identity, identity, identity, negated ? -last : last};
    for (; length >= VECTORS * VECTOR_LENGTH; length -= VECTORS * VECTOR_LENGTH) {
        UNROLL
        for (int i = 0; i < VECTORS; i++, from += VECTOR_LENGTH) {
            const Vector values = vector_load(from);
            totals[i] = vector_combine(inner, totals[i], negated ? -values : values);
        }
    }
    for (; length >= VECTOR_LENGTH; length -= VECTOR_LENGTH, from += VECTOR_LENGTH) {
        const Vector values = vector_load(from);
        totals[0] = vector_combine(inner, totals[0], negated ? -values : values);
    }
    const T total =
        vector_total(inner, vector_combine(inner, vector_combine(inner, totals[0], totals[1]),
                                           vector_combine(inner, totals[2], totals[3])));
    return negated ? scalar_negate(total) : total;
}

static T fold_in_any_order(Reduction reduction, const T *from, int64_t length) {
    if (length >= VECTOR_LENGTH) {
        switch (reduction) {
        case REDUCE_SUM: return accumulate(REDUCE_SUM, from, length);
        case REDUCE_MIN: return accumulate(REDUCE_MIN, from, length);
        case REDUCE_MAX: return accumulate(REDUCE_MAX, from, length);
        }
    }
    T total = *from;
    for (int64_t i = 1; i < length; i++) {
        AS_WRITTEN;
        total = (T)total_combine(reduction, total, from[i]);
    }
    return total;
}

#if ELEMENT_IS_FLOAT

// These name the even (0) or odd (1) elements of each part of two vectors, and their even or odd
// parts.
#define WITHIN_PARTS(i, odd)                                                                       \
    ((i) / PART * PART + 2 * (i) % PART + (odd) + ((i) % PART >= PART / 2 ? VECTOR_LENGTH : 0))
#define WHOLE_PARTS(i, odd) ((2 * ((i) / PART) + (odd)) * PART + (i) % PART)

// The pairwise sum of each of VECTOR_LENGTH vectors, which are overwritten.
FUNCTION Vector vectors_sum(Vector *rows) {
    UNROLL
    for (int level = 0; level < __builtin_ctz(VECTOR_LENGTH); level++) {
        UNROLL
        for (int i = 0; i < VECTOR_LENGTH >> (level + 1); i++) {
            Vector a = rows[2 * i];
            Vector b = rows[2 * i + 1];
            rows[i] = 1 << level < PART
                          ? SHUFFLE(a, b, WITHIN_PARTS, 0) + SHUFFLE(a, b, WITHIN_PARTS, 1)
                          : SHUFFLE(a, b, WHOLE_PARTS, 0) + SHUFFLE(a, b, WHOLE_PARTS, 1);
        }
    }
    return rows[0];
}

// Sums each VECTOR_LENGTH neighbours, and stores whole vectors. `to` may be `from`.
OUT_OF_LINE void sum_neighbours(T *to, const T *from, int64_t count) {
    enum { SQUARE = VECTOR_LENGTH * VECTOR_LENGTH };
    Vector rows[VECTOR_LENGTH];
    for (; count >= SQUARE; count -= SQUARE, from += SQUARE, to += VECTOR_LENGTH) {
        UNROLL
        for (int i = 0; i < VECTOR_LENGTH; i++) {
            rows[i] = vector_load(from + i * VECTOR_LENGTH);
        }
        vector_store(to, vectors_sum(rows));
    }
    if (count == 0) {
        return;
    }
    const Vector padding = vector_of(total_identity(REDUCE_SUM));
    const int64_t whole = count / VECTOR_LENGTH;
    Vector ragged = padding;
    for (int64_t i = whole * VECTOR_LENGTH; i < count; i++) {
        AS_WRITTEN;
        ragged[i % VECTOR_LENGTH] = from[i];
    }
    UNROLL
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        rows[i] = i < whole ? vector_load(from + i * VECTOR_LENGTH) : i == whole ? ragged : padding;
    }
    vector_store(to, vectors_sum(rows));
}

#endif

static T fold_line(Reduction reduction, const T *from, __attribute__((unused)) T *scratch,
                   int64_t length) {
#if ELEMENT_IS_FLOAT
    if (reduction == REDUCE_SUM) {
        for (; length > 2; length = divide_up(length, VECTOR_LENGTH), from = scratch) {
            sum_neighbours(scratch, from, length);
        }
        return length == 2 ? from[0] + from[1] : from[0];
    }
#endif
    return fold_in_any_order(reduction, from, length);
}

static void fold_rows(Reduction reduction, T *to, const T *from, T *scratch, int64_t rows,
                      int64_t cols) {
    enum { SHORT_ROW = 64 };
#if ELEMENT_IS_FLOAT
    // No group of neighbours spans two rows, so all rows can be taken as one line.
    while (reduction == REDUCE_SUM && rows > 1 && cols % VECTOR_LENGTH == 0) {
        sum_neighbours(scratch, from, rows * cols);
        cols /= VECTOR_LENGTH;
        from = scratch;
        scratch += rows * cols;
    }
#endif
    if (cols == 1) {
        copy_row(to, from, 1, rows);
    } else if (cols <= SHORT_ROW && rows >= VECTOR_LENGTH) {
        copy_patch(scratch, rows, (Strided){from, 1, cols}, cols, rows);
        fold_columns(reduction, to, scratch, scratch, cols, rows);
    } else {
        for (int64_t row = 0; row < rows; row++) {
            to[row] = fold_line(reduction, from + row * cols, scratch, cols);
        }
    }
}

static void fold_array(const Fold *fold) {
    const T *from = fold->from;
    T *to = fold->to;
    if (fold->inner == 1) {
        fold_rows(fold->reduction, to, from, fold->scratch, fold->outer, fold->length);
        return;
    }
    for (int64_t i = 0; i < fold->outer; i++) {
        fold_columns(fold->reduction, to + i * fold->inner, from + i * fold->length * fold->inner,
                     fold->scratch, fold->length, fold->inner);
    }
}
