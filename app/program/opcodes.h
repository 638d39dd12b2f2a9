// The one table of element-wise arithmetic. The language's operators and functions, the folding of
// constants and the CPU's loops are all made from it.
#pragma once
#include "base/matrix.h"

typedef enum Domain { ANY_TYPE, FLOATS_ONLY, INTEGERS_ONLY } Domain;

// X(NAME, word, operands, domain, cost, expression)
//   word        as it is typed, and hashed into digests: never to be changed
//   cost        roughly the machine instructions for one element
//   expression  the value, in the operands `a`, `b` and `c` of type T, by common/scalar.h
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
    X(NOT_EQUAL,     "!=", 2, ANY_TYPE,       2, a != b ? (T)1 : (T)0) \
    X(INVERT,        "~",  1, INTEGERS_ONLY,  1, ~a) \
    X(AND,           "&",  2, INTEGERS_ONLY,  1, (a & b)) \
    X(OR,            "|",  2, INTEGERS_ONLY,  1, a | b) \
    X(XOR,           "^",  2, INTEGERS_ONLY,  1, a ^ b) \
    X(SHIFT_LEFT,    "<<", 2, INTEGERS_ONLY,  1, scalar_shift_left(a, b)) \
    X(SHIFT_RIGHT,   ">>", 2, INTEGERS_ONLY,  1, scalar_shift_right(a, b))
#define FUNCTIONS(X) \
    X(ABS,        "abs",        1, ANY_TYPE,       1, scalar_abs(a)) \
    X(MINIMUM,    "minimum",    2, ANY_TYPE,       3, scalar_minimum(a, b)) \
    X(MAXIMUM,    "maximum",    2, ANY_TYPE,       3, scalar_maximum(a, b)) \
    X(SQRT,       "sqrt",       1, FLOATS_ONLY,   10, SQRT(a)) \
    X(EXP,        "exp",        1, FLOATS_ONLY,   20, scalar_exp(a)) \
    X(LOG,        "log",        1, FLOATS_ONLY,   26, scalar_log(a)) \
    X(SINPI,      "sinpi",      1, FLOATS_ONLY,   26, scalar_sinpi(a)) \
    X(COSPI,      "cospi",      1, FLOATS_ONLY,   26, scalar_cospi(a)) \
    X(FLOOR,      "floor",      1, ANY_TYPE,       1, scalar_floor(a)) \
    X(CEIL,       "ceil",       1, ANY_TYPE,       1, scalar_ceil(a)) \
    X(RINT,       "rint",       1, ANY_TYPE,       1, scalar_rint(a)) \
    X(FUSED,      "fma",        3, FLOATS_ONLY,    1, scalar_multiply_add(a, b, c)) \
    X(BIT_COUNT,  "bit_count",  1, INTEGERS_ONLY, 10, scalar_bit_count(a)) \
    X(BIT_LENGTH, "bit_length", 1, INTEGERS_ONLY, 10, scalar_bit_length(a)) \
    X(MULMOD,     "mulmod",     3, INTEGERS_ONLY, 60, scalar_multiply_modulo(a, b, c))
// No workunit writes this. It finds a NaN, or the very value that `min` or `max` gave.
#define HIDDEN_OPERATORS(X) \
    X(MATCHES, "matches", 2, FLOATS_ONLY, 3, a != a || bits_of(a) == bits_of(b) ? (T)1 : (T)0)
// clang-format on
#define OPCODES(X) OPERATORS(X) FUNCTIONS(X) HIDDEN_OPERATORS(X)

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

// The result for values of a type in the opcode's domain, with the bits that a device gives. Values
// are bit patterns; 32-bit types use the low half. Those past the opcode's operands are ignored.
uint64_t opcode_apply(Opcode opcode, Type type, uint64_t a, uint64_t b, uint64_t c);
