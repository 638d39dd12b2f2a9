// The reduction routine. Float sums follow the pairwise tree level by level. Any order gives the
// same minimum, maximum or integer sum, so those take whichever is quickest.
#pragma once
#include "cpu/copy.h"

// Calls a function with the reduction as a constant first argument.
#define WITH_REDUCTION(reduction, function, ...)                                                   \
    ((reduction) == REDUCE_SUM   ? function(REDUCE_SUM, __VA_ARGS__)                               \
     : (reduction) == REDUCE_MIN ? function(REDUCE_MIN, __VA_ARGS__)                               \
                                 : function(REDUCE_MAX, __VA_ARGS__))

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

// A vector that has `count` elements from memory, and then the reduction's identity.
FUNCTION Vector vector_load_padded(Reduction reduction, const T *from, int64_t count) {
    static const Bits counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const VectorOfBits beyond =
        (VectorOfBits)((VectorOfBits)vector_load((const T *)counting) >= (Bits)count);
    return (Vector)((VectorOfBits)vector_load_first(from, count) |
                    ((VectorOfBits)vector_of((T)total_identity(reduction)) & beyond));
}

// Down columns

// The tree of one to four rows, in `width` columns.
FUNCTION Vector combine_four(Reduction reduction, const T *from, int64_t rows, int64_t stride,
                             int64_t width) {
    Vector terms[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        terms[i] = i > 0 && i >= rows       ? vector_of((T)total_identity(reduction))
                   : width == VECTOR_LENGTH ? vector_load(from + i * stride)
                                            : vector_load_first(from + i * stride, width);
    }
    return vector_combine(reduction, vector_combine(reduction, terms[0], terms[1]),
                          vector_combine(reduction, terms[2], terms[3]));
}

// Two levels of the tree: each four rows of a dense matrix give one. `to` may be `from`.
FUNCTION void combine_rows(Reduction reduction, T *to, const T *from, int64_t rows, int64_t cols) {
    const int64_t whole = cols & -VECTOR_LENGTH;
    for (; rows > 0; rows -= 4, to += cols, from += 4 * cols) {
        for (int64_t j = 0; j < whole; j += VECTOR_LENGTH) {
            vector_store(to + j, combine_four(reduction, from + j, rows, cols, VECTOR_LENGTH));
        }
        if (whole < cols) {
            const int64_t rest = cols % VECTOR_LENGTH;
            vector_store_first(to + whole, combine_four(reduction, from + whole, rows, cols, rest),
                               rest);
        }
    }
}

// Reduces each column of a dense matrix. `scratch` may be `from` itself.
OUT_OF_LINE void fold_columns(Reduction reduction, T *to, const T *from, T *scratch, int64_t rows,
                              int64_t cols) {
    for (;; rows = divide_up(rows, 4), from = scratch) {
        WITH_REDUCTION(reduction, combine_rows, rows <= 4 ? to : scratch, from, rows, cols);
        if (rows <= 4) {
            return;
        }
    }
}

// Along rows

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
        return WITH_REDUCTION(reduction, accumulate, from, length);
    }
    T total = *from;
    for (int64_t i = 1; i < length; i++) {
        AS_WRITTEN;
        total = (T)total_combine(reduction, total, from[i]);
    }
    return total;
}

// These name the even (0) or odd (1) elements of each part of two vectors, and their even or odd
// parts.
#define WITHIN_PARTS(i, odd)                                                                       \
    ((i) / PART * PART + 2 * (i) % PART + (odd) + ((i) % PART >= PART / 2 ? VECTOR_LENGTH : 0))
#define WHOLE_PARTS(i, odd) ((2 * ((i) / PART) + (odd)) * PART + (i) % PART)

// The pairwise total of each of VECTOR_LENGTH vectors, which are overwritten.
FUNCTION Vector vectors_fold(Reduction reduction, Vector *rows) {
    UNROLL
    for (int level = 0; level < __builtin_ctz(VECTOR_LENGTH); level++) {
        const int pairs = VECTOR_LENGTH >> (level + 1);
        UNROLL
        for (int i = 0; i < pairs; i++) {
            const Vector a = rows[2 * i];
            const Vector b = rows[2 * i + 1];
            const bool within = 1 << level < PART;
            rows[i] = vector_combine(
                reduction, within ? SHUFFLE(a, b, WITHIN_PARTS, 0) : SHUFFLE(a, b, WHOLE_PARTS, 0),
                within ? SHUFFLE(a, b, WITHIN_PARTS, 1) : SHUFFLE(a, b, WHOLE_PARTS, 1));
        }
    }
    return rows[0];
}

// Reduces each VECTOR_LENGTH neighbours in each row of a dense matrix that has at least so many
// rows. The result is transposed.
FUNCTION void fold_squares(Reduction reduction, T *to, const T *from, int64_t rows, int64_t cols) {
    for (int64_t col = 0; col < cols; col += VECTOR_LENGTH, to += rows) {
        const int64_t width = smaller(VECTOR_LENGTH, cols - col);
        for (int64_t top = 0; top < rows; top += VECTOR_LENGTH) {
            const int64_t row = smaller(top, rows - VECTOR_LENGTH);
            Vector square[VECTOR_LENGTH];
            UNROLL
            for (int i = 0; i < VECTOR_LENGTH; i++) {
                square[i] = vector_load_padded(reduction, from + (row + i) * cols + col, width);
            }
            vector_store(to + row, vectors_fold(reduction, square));
        }
    }
}

#if ELEMENT_IS_FLOAT

// Sums each VECTOR_LENGTH neighbours, and stores whole vectors. `to` may be `from`.
OUT_OF_LINE void sum_neighbours(T *to, const T *from, int64_t count) {
    enum { SQUARE = VECTOR_LENGTH * VECTOR_LENGTH };
    Vector rows[VECTOR_LENGTH];
    for (; count >= SQUARE; count -= SQUARE, from += SQUARE, to += VECTOR_LENGTH) {
        UNROLL
        for (int i = 0; i < VECTOR_LENGTH; i++) {
            rows[i] = vector_load(from + i * VECTOR_LENGTH);
        }
        vector_store(to, vectors_fold(REDUCE_SUM, rows));
    }
    if (count == 0) {
        return;
    }
    const Vector padding = vector_of(total_identity(REDUCE_SUM));
    const int64_t whole = count / VECTOR_LENGTH;
    const Vector ragged =
        vector_load_padded(REDUCE_SUM, from + whole * VECTOR_LENGTH, count % VECTOR_LENGTH);
    UNROLL
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        rows[i] = i < whole ? vector_load(from + i * VECTOR_LENGTH) : i == whole ? ragged : padding;
    }
    vector_store(to, vectors_fold(REDUCE_SUM, rows));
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
    enum { SHORT_ROW = 8 * VECTOR_LENGTH };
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
    } else if (cols <= PART && rows >= VECTOR_LENGTH) {
        copy_patch(scratch, rows, (Strided){from, 1, cols}, cols, rows);
        fold_columns(reduction, to, scratch, scratch, cols, rows);
    } else if (cols <= SHORT_ROW && rows >= VECTOR_LENGTH) {
        const int64_t squares = divide_up(cols, VECTOR_LENGTH);
        WITH_REDUCTION(reduction, fold_squares, squares == 1 ? to : scratch, from, rows, cols);
        if (squares > 1) {
            fold_columns(reduction, to, scratch, scratch, squares, rows);
        }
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
