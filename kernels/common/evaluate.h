// The arithmetic of element-wise code, on LANES values at once. The includer defines the macro
// LANES. Fetching operands, swapping and the stack belong to each target's interpreter.
#ifndef COMMON_EVALUATE_H
#define COMMON_EVALUATE_H
#include "common/scalar.h"

// A GPU's few lanes must be unrolled to stay in registers; many are left to vectorise.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared
#if LANES <= 16
#define FOR_LANES(lane)                                                                            \
    UNROLL                                                                                         \
    for (int lane = 0; (lane) < LANES; (lane)++)
#else
#define FOR_LANES(lane) for (int lane = 0; (lane) < LANES; (lane)++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

// Both set each lane of the accumulator to an expression in its value a, and the operand's b.
#define UNARY_CASE(opcode, expression)                                                             \
    case opcode:                                                                                   \
        FOR_LANES(lane) {                                                                          \
            T a = accumulator[lane];                                                               \
            accumulator[lane] = (expression);                                                      \
        }                                                                                          \
        break
#define BINARY_CASE(opcode, expression)                                                            \
    case opcode:                                                                                   \
        FOR_LANES(lane) {                                                                          \
            T a = accumulator[lane];                                                               \
            T b = operand[lane];                                                                   \
            accumulator[lane] = (expression);                                                      \
        }                                                                                          \
        break

FUNCTION void raise_to_power(int exponent, T *accumulator) {
    T base[LANES];
    FOR_LANES(lane) {
        base[lane] = accumulator[lane];
        accumulator[lane] = exponent == 0 ? (T)1 : base[lane];
    }
    for (int factors = 1; factors < exponent; factors++) {
        FOR_LANES(lane) {
            accumulator[lane] = scalar_multiply(accumulator[lane], base[lane]);
        }
    }
}

// Runs a binary or unary opcode. A unary one does not read `operand`.
FUNCTION void apply_instruction(int opcode, int argument, T *accumulator, const T *operand) {
    switch (opcode) {
        BINARY_CASE(CODE_ADD, scalar_add(a, b));
        BINARY_CASE(CODE_SUBTRACT, scalar_subtract(a, b));
        BINARY_CASE(CODE_MULTIPLY, scalar_multiply(a, b));
        BINARY_CASE(CODE_DIVIDE, scalar_divide(a, b));
        BINARY_CASE(CODE_MINIMUM, scalar_minimum(a, b));
        BINARY_CASE(CODE_MAXIMUM, scalar_maximum(a, b));
        BINARY_CASE(CODE_LESS, a < b ? (T)1 : (T)0);
        BINARY_CASE(CODE_LESS_EQUAL, a <= b ? (T)1 : (T)0);
        BINARY_CASE(CODE_EQUAL, a == b ? (T)1 : (T)0);
        BINARY_CASE(CODE_NOT_EQUAL, a != b ? (T)1 : (T)0);
        UNARY_CASE(CODE_NEGATE, scalar_negate(a));
        UNARY_CASE(CODE_ABS, scalar_abs(a));
#if ELEMENT_IS_FLOAT
        UNARY_CASE(CODE_SQRT, SQRT(a));
        UNARY_CASE(CODE_EXP, scalar_exp(a));
        UNARY_CASE(CODE_LOG, scalar_log(a));
        UNARY_CASE(CODE_SINPI, scalar_sinpi(a));
        UNARY_CASE(CODE_COSPI, scalar_cospi(a));
#else
        BINARY_CASE(CODE_MODULO, scalar_modulo(a, b));
        BINARY_CASE(CODE_MASK, (a & b));
        BINARY_CASE(CODE_SHIFT_RIGHT, a >> (b & (8 * ELEMENT_BYTES - 1)));
#endif
    case CODE_POWER: raise_to_power(argument, accumulator); break;
    default: break;
    }
}

#undef UNARY_CASE
#undef BINARY_CASE

#endif
