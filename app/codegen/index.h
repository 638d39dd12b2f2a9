// Indices as sums of multiples of registers, each with a known range. That is enough to see that a
// wrapped shift needs no division, that two accesses are neighbours, and that a vector is aligned.
// The arithmetic is exact, so it is only for values that cannot overflow.
#pragma once
#include "codegen/thread_code.h"

enum { MOST_TERMS = 6 };

typedef struct Term {
    Register value; // an i32
    int32_t low, high;
    int64_t factor;
} Term;

typedef struct Index {
    int64_t constant;
    int count;
    Term terms[MOST_TERMS]; // in the order of their registers
} Index;

static inline Index index_constant(int64_t constant) {
    return (Index){.constant = constant};
}

Index index_of(Register value, int64_t low, int64_t high);
int64_t index_low(const Index *index);
int64_t index_high(const Index *index);
bool index_fits_i32(const Index *index);

// The largest number that divides all its terms, or 0 if it has none.
int64_t index_step(const Index *index);
bool index_has_same_terms(const Index *a, const Index *b);

// a + factor * b. Sums of many terms must fit an i32.
Index index_add(ThreadCode *code, Index a, int64_t factor, Index b);
Index index_scale(Index index, int64_t factor);

// By a positive divisor, rounding down. The quotient must fit an i32.
Index index_divide(ThreadCode *code, Index index, int64_t divisor);
Index index_modulo(ThreadCode *code, Index index, int64_t divisor);

// The same index, known to lie from 0 to before `end` wherever it is used.
Index index_within(ThreadCode *code, Index index, int64_t end);

// 0 in place of an index from `end` on. A slot past the edge then works on the first line, which
// saves a condition on every load.
Index index_clamped(ThreadCode *code, Index index, int64_t end);

// Whether it is below a limit, as a truth.
Register index_below(ThreadCode *code, Index index, int64_t limit);

// Its value, wrapped to the type.
Register index_value(ThreadCode *code, Index index, Type type);
