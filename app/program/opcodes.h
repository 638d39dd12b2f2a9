// The one table of element-wise arithmetic. The language's operators and functions, the folding of
// constants and the CPU's loops are all made from it.
#pragma once
#include "base/matrix.h"

typedef enum Domain { ANY_TYPE, FLOATS_ONLY, INTEGERS_ONLY } Domain;

// X(NAME, word, operands, domain, cost, expression)
//   word        as it is typed, and hashed into digests: never to be changed
//   cost        roughly the machine instructions for one element
//   expression  the value, in the operands `a` and `b` of type T and the terms of common/scalar.h
// clang-format off
#define OPERATORS(X) \
    X(NEGATE,        "-",  1, ANY_TYPE,       1, scalar_negate(a)) \
    X(ADD,           "+",  2, ANY_TYPE,       1, scalar_add(a, b)) \
    X(SUBTRACT,      "-",  2, ANY_TYPE,       1, scalar_subtract(a, b)) \
    X(MULTIPLY,      "*",  2, ANY_TYPE,       1, scalar_multiply(a, b)) \
    X(DIVIDE,        "/",  2, FLOATS_ONLY,   10, scalar_divide(a, b)) \
    X(FLOOR_DIVIDE,  "//", 2, INTEGERS_ONLY, 12, scalar_divide(a, b)) \
    X(MODULO,        "%",  2, INTEGERS_ONLY, 12, scalar_modulo(a, b)) \
    X(LESS,          "<",  2, ANY_TYPE,       2, a < b ? (T)1 : (T)0) \
    X(LESS_EQUAL,    "<=", 2, ANY_TYPE,       2, a <= b ? (T)1 : (T)0) \
    X(GREATER,       ">",  2, ANY_TYPE,       2, a > b ? (T)1 : (T)0) \
    X(GREATER_EQUAL, ">=", 2, ANY_TYPE,       2, a >= b ? (T)1 : (T)0) \
    X(EQUAL,         "==", 2, ANY_TYPE,       2, a == b ? (T)1 : (T)0) \
    X(NOT_EQUAL,     "!=", 2, ANY_TYPE,       2, a != b ? (T)1 : (T)0)
#define FUNCTIONS(X) \
    X(ABS,     "abs",     1, ANY_TYPE,     1, scalar_abs(a)) \
    X(MINIMUM, "minimum", 2, ANY_TYPE,     3, scalar_minimum(a, b)) \
    X(MAXIMUM, "maximum", 2, ANY_TYPE,     3, scalar_maximum(a, b)) \
    X(SQRT,    "sqrt",    1, FLOATS_ONLY, 10, SQRT(a)) \
    X(EXP,     "exp",     1, FLOATS_ONLY, 20, scalar_exp(a)) \
    X(LOG,     "log",     1, FLOATS_ONLY, 26, scalar_log(a)) \
    X(SINPI,   "sinpi",   1, FLOATS_ONLY, 26, scalar_sinpi(a)) \
    X(COSPI,   "cospi",   1, FLOATS_ONLY, 26, scalar_cospi(a))
// No workunit writes these. They replace `%` and `//` by a power of two.
#define BIT_OPERATORS(X) \
    X(AND,         "&",  2, INTEGERS_ONLY, 1, (a & b)) \
    X(SHIFT_RIGHT, ">>", 2, INTEGERS_ONLY, 1, a >> (b & (8 * ELEMENT_BYTES - 1)))
// clang-format on
#define OPCODES(X) OPERATORS(X) FUNCTIONS(X) BIT_OPERATORS(X)

typedef enum Opcode {
#define OPCODE_NAME(name, ...) OPCODE_##name,
    OPCODES(OPCODE_NAME)
#undef OPCODE_NAME
} Opcode;

typedef struct OpcodeRule {
    const char *word;
    int operands;
    Domain domain;
    int cost;
} OpcodeRule;

extern const OpcodeRule opcode_rules[];

// The result for two values of a type in the opcode's domain, with the bits that a device gives.
// Values are bit patterns; 32-bit types use the low half. A unary opcode ignores `b`.
uint64_t opcode_apply(Opcode opcode, Type type, uint64_t a, uint64_t b);
