// The element-wise loops: one for each opcode and each choice of splats, and selection and casts.
#pragma once
#include "cpu/opcodes.h"
#include "cpu/routines.h"
#include "cpu/vector.h"

// Runs the statement for each j below `count`. The compiler is shown a loop of whole vectors and a
// short rest, for which it writes far less code than for a loop of any length.
#define FOR_EACH_COLUMN(count, statement)                                                          \
    do {                                                                                           \
        const int64_t whole = (count) & -VECTOR_WORDS;                                             \
        INDEPENDENT                                                                                \
        UNROLL_VECTORS                                                                             \
        for (int64_t j = 0; j < whole; j++) {                                                      \
            statement;                                                                             \
        }                                                                                          \
        for (int64_t j = whole; j < (count); j++) {                                                \
            AS_WRITTEN;                                                                            \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

// The three operands of a sweep's formula, given how to read one that is a splat, and any other.
#define OPERANDS(splats, SPLAT, OTHER)                                                             \
    (splats) & 1 ? SPLAT(first[0]) : OTHER(as), (splats)&2 ? SPLAT(first[1]) : OTHER(bs),          \
        (splats)&4 ? SPLAT(first[2]) : OTHER(cs)
#define ELEMENT_AT_J(row) (row)[j]
#define REST_AT_J(row) vector_load_first((row) + j, cols - j)

// Defines a SweepFunction from a formula. Operands that it lacks count as splats, so that nothing
// is read for them.
#define DEFINE_SWEEP(function, operands, splats, formula)                                          \
    OUT_OF_LINE void function(const Sweep *sweep) {                                                \
        enum { SPLATS = (splats) | 7 << (operands) };                                              \
        const int64_t cols = sweep->cols;                                                          \
        const int64_t whole = cols & -VECTOR_LENGTH;                                               \
        T *to = sweep->to;                                                                         \
        const T *as = sweep->from[0];                                                              \
        const T *bs = sweep->from[(operands) > 1 ? 1 : 0];                                         \
        const T *cs = sweep->from[(operands)-1];                                                   \
        for (int64_t rows = sweep->rows;; to += cols) {                                            \
            const T first[] = {*as, *bs, *cs};                                                     \
            int64_t j = 0;                                                                         \
            INDEPENDENT                                                                            \
            UNROLL_VECTORS                                                                         \
            for (; j < whole; j++) {                                                               \
                to[j] = formula(OPERANDS(SPLATS, , ELEMENT_AT_J));                                 \
            }                                                                                      \
            if (HAS_MASKS && cols - j >= WORTH_A_MASK) {                                           \
                vector_store_first(                                                                \
                    to + j, vector_##formula(OPERANDS(SPLATS, vector_of, REST_AT_J)), cols - j);   \
                j = cols;                                                                          \
            }                                                                                      \
            for (; j < cols; j++) {                                                                \
                AS_WRITTEN;                                                                        \
                to[j] = formula(OPERANDS(SPLATS, , ELEMENT_AT_J));                                 \
            }                                                                                      \
            if (--rows == 0) {                                                                     \
                break;                                                                             \
            }                                                                                      \
            as += sweep->row_strides[0];                                                           \
            bs += sweep->row_strides[(operands) > 1 ? 1 : 0];                                      \
            cs += sweep->row_strides[(operands)-1];                                                \
        }                                                                                          \
    }

#define DEFINE_SWEEPS_1(name) DEFINE_SWEEP(sweep_##name, 1, 0, formula_##name)
#define DEFINE_SWEEPS_2(name)                                                                      \
    DEFINE_SWEEP(sweep_##name, 2, 0, formula_##name)                                               \
    DEFINE_SWEEP(sweep_##name##_splat_a, 2, 1, formula_##name)                                     \
    DEFINE_SWEEP(sweep_##name##_splat_b, 2, 2, formula_##name)
#define DEFINE_SWEEPS_3(name)                                                                      \
    DEFINE_SWEEP(sweep_##name, 3, 0, formula_##name)                                               \
    DEFINE_SWEEP(sweep_##name##_splat_a, 3, 1, formula_##name)                                     \
    DEFINE_SWEEP(sweep_##name##_splat_b, 3, 2, formula_##name)                                     \
    DEFINE_SWEEP(sweep_##name##_splat_ab, 3, 3, formula_##name)                                    \
    DEFINE_SWEEP(sweep_##name##_splat_c, 3, 4, formula_##name)                                     \
    DEFINE_SWEEP(sweep_##name##_splat_ac, 3, 5, formula_##name)                                    \
    DEFINE_SWEEP(sweep_##name##_splat_bc, 3, 6, formula_##name)
#define DEFINE_SWEEPS(name, word, operands, domain, ...)                                           \
    IN_##domain(DEFINE_FORMULA(formula_##name, T, apply_##name(a, b, c))                           \
                    DEFINE_SWEEPS_##operands(name))
OPCODES(DEFINE_SWEEPS)

#define SWEEPS_1(name) sweep_##name
#define SWEEPS_2(name) sweep_##name, sweep_##name##_splat_a, sweep_##name##_splat_b
#define SWEEPS_3(name)                                                                             \
    SWEEPS_2(name), sweep_##name##_splat_ab, sweep_##name##_splat_c, sweep_##name##_splat_ac,      \
        sweep_##name##_splat_bc
#define ARITHMETIC_ENTRY(name, word, operands, domain, ...)                                        \
    IN_##domain([OPCODE_##name] = {SWEEPS_##operands(name)}, )

DEFINE_FORMULA(formula_select, T, a != 0 ? b : c)
DEFINE_SWEEPS_3(select)

// A cast has one row. Its result may lie over its operand, so memcpy keeps the two in order.
#define DEFINE_CAST(name, From)                                                                    \
    static void cast_from_##name(const Sweep *sweep) {                                             \
        const int64_t cols = sweep->cols;                                                          \
        const char *from = sweep->from[0];                                                         \
        T *to = sweep->to;                                                                         \
        FOR_EACH_COLUMN(cols, {                                                                    \
            From value;                                                                            \
            memcpy(&value, from + j * sizeof value, sizeof value);                                 \
            to[j] = scalar_from_##name(value);                                                     \
        });                                                                                        \
    }

DEFINE_CAST(f32, float)
DEFINE_CAST(f64, double)
DEFINE_CAST(i32, i32)
DEFINE_CAST(i64, i64)

static void count_from(i32 *to, i32 first, int64_t count) {
    u32 next = (u32)first;
    FOR_EACH_COLUMN(count, to[j] = (i32)next++);
}

#if !ELEMENT_IS_FLOAT

#if ELEMENT_BYTES == 4
typedef u64 DoubleBits;
#else
__extension__ typedef unsigned __int128 DoubleBits;
#endif

// Granlund and Montgomery's division by a multiplication, for a divisor above 1.
typedef struct Reciprocal {
    Bits multiplier;
    int shift;
} Reciprocal;

FUNCTION Reciprocal reciprocal_of(T divisor) {
    int bits = 64 - __builtin_clzll((u64)divisor - 1);
    DoubleBits power = (DoubleBits)1 << (8 * ELEMENT_BYTES - 1 + bits);
    return (Reciprocal){(Bits)((power - 1) / (Bits)divisor + 1), bits - 1};
}

// Rounding down, the quotient of a negative number is the complement of its complement's.
FUNCTION T floor_quotient(T a, Reciprocal reciprocal) {
    Bits sign = (Bits)(a >> (8 * ELEMENT_BYTES - 1));
    Bits high = (Bits)((DoubleBits)((Bits)a ^ sign) * reciprocal.multiplier >> 8 * ELEMENT_BYTES);
    return (T)(high >> reciprocal.shift ^ sign);
}

FUNCTION void divide_by_splat(const Sweep *sweep, bool remainder) {
    enum { WORTH_A_RECIPROCAL = 8 };
    const int64_t cols = sweep->cols;
    for (int64_t row = 0; row < sweep->rows; row++) {
        T *to = (T *)sweep->to + row * cols;
        const T *from = (const T *)sweep->from[0] + row * sweep->row_strides[0];
        const T divisor = ((const T *)sweep->from[1])[row * sweep->row_strides[1]];
        if (divisor <= 1 || cols < WORTH_A_RECIPROCAL) {
            Sweep plain = {.to = to, .from = {from, &divisor}, .rows = 1, .cols = cols};
            (remainder ? sweep_MODULO_splat_b : sweep_FLOOR_DIVIDE_splat_b)(&plain);
            continue;
        }
        const Reciprocal reciprocal = reciprocal_of(divisor);
        FOR_EACH_COLUMN(cols, {
            T quotient = floor_quotient(from[j], reciprocal);
            to[j] =
                remainder ? scalar_subtract(from[j], scalar_multiply(quotient, divisor)) : quotient;
        });
    }
}

static void floor_divide_by_splat(const Sweep *sweep) {
    divide_by_splat(sweep, false);
}

static void modulo_by_splat(const Sweep *sweep) {
    divide_by_splat(sweep, true);
}

#endif
