#include "codegen/arithmetic.h"

#include "codegen/modular.h"
#include "codegen/soft_division.h"

#include <math.h>

static Type type_of(const ThreadCode *code, Register value) {
    return (Type)kind_of(code, value);
}

static Register real_like(ThreadCode *code, Register model, double value) {
    return real_constant(code, type_of(code, model), value);
}

static Register number_of(ThreadCode *code, Type type, int value) {
    return type_is_float(type) ? real_constant(code, type, value)
                               : bits_constant(code, type, (uint64_t)value);
}

static Register with_real(ThreadCode *code, Operation operation, Register a, double value) {
    return binary(code, operation, a, real_like(code, a, value));
}

static Register bits_of(ThreadCode *code, Register real) {
    return convert(code, DO_REINTERPRET, real,
                   type_of(code, real) == TYPE_F32 ? TYPE_I32 : TYPE_I64);
}

static Register real_of(ThreadCode *code, Register bits) {
    return convert(code, DO_REINTERPRET, bits,
                   type_of(code, bits) == TYPE_I32 ? TYPE_F32 : TYPE_F64);
}

static int64_t sign_bit_of(const ThreadCode *code, Register real) {
    return type_of(code, real) == TYPE_F32 ? INT32_MIN : INT64_MIN;
}

// exp, log, sinpi and cospi, as in common/functions.h

typedef struct Polynomial {
    double terms[24]; // from the highest power down, up to a 0
} Polynomial;

typedef struct FloatFormat {
    int fraction_bits, bias;
    double log2_e, ln2_high, ln2_low, pi_high, pi_low, root_of_half, exp_lowest, exp_highest;
    Polynomial exp, log, sine, cosine;
} FloatFormat;

#define FIRST(coefficient) coefficient,
#define NEXT(coefficient) coefficient,
#define FLOAT_FORMAT(fraction_bits, bias)                                                          \
    {                                                                                              \
        fraction_bits, bias, LOG2_E, LN2_HIGH, LN2_LOW, PI_HIGH, PI_LOW, ROOT_OF_HALF, EXP_LOWEST, \
            EXP_HIGHEST, {{EXP_TERMS}}, {{LOG_TERMS}}, {{SINE_TERMS}}, {{COSINE_TERMS}},           \
    }
#define ELEMENT_BYTES 4
#include "common/coefficients.h"
static const FloatFormat f32_format = FLOAT_FORMAT(23, 127);
#undef ELEMENT_BYTES
#define ELEMENT_BYTES 8
#include "common/coefficients.h"
static const FloatFormat f64_format = FLOAT_FORMAT(52, 1023);

static const FloatFormat *format_of(const ThreadCode *code, Register real) {
    return type_of(code, real) == TYPE_F32 ? &f32_format : &f64_format;
}

static Register fma_with(ThreadCode *code, Register a, double factor, Register c) {
    return fused_multiply_add(code, a, real_like(code, a, factor), c);
}

static Register fma_plus(ThreadCode *code, Register a, Register b, double addend) {
    return fused_multiply_add(code, a, b, real_like(code, a, addend));
}

static Register horner(ThreadCode *code, const Polynomial *polynomial, Register x) {
    Register sum = real_like(code, x, polynomial->terms[0]);
    for (const double *term = polynomial->terms + 1; *term != 0; term++) {
        sum = fma_plus(code, sum, x, *term);
    }
    return sum;
}

static Register rounder_like(ThreadCode *code, Register x) {
    return real_like(code, x, ldexp(1.5, format_of(code, x)->fraction_bits));
}

static Register write_exp(ThreadCode *code, Register x) {
    const FloatFormat *format = format_of(code, x);
    const Register lowest = real_like(code, x, format->exp_lowest);
    const Register highest = real_like(code, x, format->exp_highest);
    const Register rounder = rounder_like(code, x);
    x = choose(code, binary(code, DO_FLOAT_LESS, x, lowest), lowest, x);
    x = choose(code, binary(code, DO_FLOAT_LESS, highest, x), highest, x);

    const Register shifted = fma_with(code, x, format->log2_e, rounder);
    const Register n = binary(code, DO_FLOAT_SUBTRACT, shifted, rounder);
    const Register r = fma_with(code, n, -format->ln2_low, fma_with(code, n, -format->ln2_high, x));
    Register result = fma_plus(code, fma_plus(code, horner(code, &format->exp, r), r, 1), r, 1);

    const Register shifted_bits = bits_of(code, shifted);
    const Register power = binary(code, DO_SUBTRACT, shifted_bits, bits_of(code, rounder));
    const Register sum = binary_with(code, DO_ADD, power, 2 * format->bias);
    const Register first = binary_with(code, DO_SHIFT_RIGHT, sum, 1);
    const Register exponents[] = {first, binary(code, DO_SUBTRACT, sum, first)};
    for (int i = 0; i < 2; i++) {
        Register factor = binary_with(code, DO_SHIFT_LEFT, exponents[i], format->fraction_bits);
        result = binary(code, DO_FLOAT_MULTIPLY, result, real_of(code, factor));
    }
    return result;
}

// `scale` is already shifted to the place of the exponent, or NO_REGISTER for none.
static Register log_of_scaled(ThreadCode *code, Register x, Register scale) {
    const FloatFormat *format = format_of(code, x);
    const Register bits = bits_of(code, x);
    Register exponent =
        binary(code, DO_SUBTRACT, bits, bits_of(code, real_like(code, x, format->root_of_half)));
    exponent = binary_with(code, DO_AND, exponent, -(INT64_C(1) << format->fraction_bits));
    const Register f = with_real(code, DO_FLOAT_SUBTRACT,
                                 real_of(code, binary(code, DO_SUBTRACT, bits, exponent)), 1);
    const Register near_zero = fused_multiply_add(
        code, binary(code, DO_FLOAT_MULTIPLY, horner(code, &format->log, f), f), f, f);

    const int below = format == &f32_format ? 0 : 32;
    exponent = scale == NO_REGISTER ? exponent : binary(code, DO_SUBTRACT, exponent, scale);
    if (below > 0) {
        exponent = binary_with(code, DO_SHIFT_RIGHT, exponent, below);
        exponent = convert(code, DO_NARROW, exponent, TYPE_I32);
    }
    return fma_with(code, convert(code, DO_TO_FLOAT, exponent, type_of(code, x)),
                    ldexp(format->ln2_high, below - format->fraction_bits), near_zero);
}

static Register write_log(ThreadCode *code, Register x) {
    const FloatFormat *format = format_of(code, x);
    const int bits = format->fraction_bits;
    const Type integer = format == &f32_format ? TYPE_I32 : TYPE_I64;
    const Register is_subnormal = with_real(code, DO_FLOAT_LESS, x, ldexp(1, 1 - format->bias));
    const Register lifted =
        choose(code, is_subnormal, with_real(code, DO_FLOAT_MULTIPLY, x, ldexp(1, bits)), x);
    const Register none = bits_constant(code, integer, 0);
    const Register scale =
        choose(code, is_subnormal, bits_constant(code, integer, (uint64_t)bits << bits), none);
    Register result = log_of_scaled(code, lifted, scale);
    result = choose(code, with_real(code, DO_FLOAT_LESS, x, INFINITY), result, x);
    const Register is_negative = with_real(code, DO_FLOAT_LESS, x, 0);
    result = choose(code, is_negative, real_like(code, x, NAN), result);
    const Register is_zero = with_real(code, DO_EQUAL, x, 0);
    return choose(code, is_zero, real_like(code, x, -INFINITY), result);
}

typedef struct Turn {
    Register sine, cosine;
} Turn;

static Register from_zero(ThreadCode *code, Register x) {
    return binary(code, DO_FLOAT_SUBTRACT, real_like(code, x, 0), x);
}

static Turn turn_of_small(ThreadCode *code, Register x) {
    const FloatFormat *format = format_of(code, x);
    const Register rounder = rounder_like(code, x);
    const Register shifted = fma_with(code, x, 2, rounder);
    const Register r = fma_with(code, binary(code, DO_FLOAT_SUBTRACT, shifted, rounder), -0.5, x);
    const Register square = binary(code, DO_FLOAT_MULTIPLY, r, r);
    const Register tail =
        fma_plus(code, horner(code, &format->sine, square), square, format->pi_low);
    const Register odd =
        fma_with(code, r, format->pi_high, binary(code, DO_FLOAT_MULTIPLY, r, tail));
    const Register even = fma_plus(code, horner(code, &format->cosine, square), square, 1);

    const Register n = write_conversion(code, bits_of(code, shifted), TYPE_I32);
    const Register quarter = write_truth(code, binary_with(code, DO_AND, n, 1));
    const Register half = write_truth(code, binary_with(code, DO_AND, n, 2));
    const Register s = choose(code, quarter, even, odd);
    const Register c = choose(code, quarter, from_zero(code, odd), even);
    const Register sine = choose(code, half, from_zero(code, s), s);
    return (Turn){sine, choose(code, half, from_zero(code, c), c)};
}

static Turn turn_of(ThreadCode *code, Register x) {
    const double all_even = ldexp(1, format_of(code, x)->fraction_bits + 1);
    const Register size = unary(code, DO_FLOAT_ABS, x);
    const Register rounded =
        with_real(code, DO_FLOAT_SUBTRACT, with_real(code, DO_FLOAT_ADD, size, all_even), all_even);
    const Register even =
        choose(code, with_real(code, DO_FLOAT_LESS, size, all_even), rounded, size);
    return turn_of_small(code, binary(code, DO_FLOAT_SUBTRACT, size, even));
}

static Register write_sinpi(ThreadCode *code, Register x) {
    const Register sine = bits_of(code, turn_of(code, x).sine);
    const int64_t sign_bit = sign_bit_of(code, x);
    return real_of(
        code, binary(code, DO_XOR, sine, binary_with(code, DO_AND, bits_of(code, x), sign_bit)));
}

// Operators, as in common/scalar.h

static Register negated(ThreadCode *code, Register a) {
    const Type type = type_of(code, a);
    return type_is_float(type) ? unary(code, DO_FLOAT_NEGATE, a)
                               : binary(code, DO_SUBTRACT, number_of(code, type, 0), a);
}

static Register write_extreme(ThreadCode *code, Register a, Register b, bool is_minimum) {
    if (!type_is_float(type_of(code, a))) {
        const Register a_is_less = binary(code, DO_LESS, a, b);
        return is_minimum ? choose(code, a_is_less, a, b) : choose(code, a_is_less, b, a);
    }
    return binary(code, is_minimum ? DO_FLOAT_MINIMUM : DO_FLOAT_MAXIMUM, a, b);
}

static Register write_division(ThreadCode *code, Register a, Register b, bool wants_rest) {
    int64_t constant = 0;
    Register traps = bits_constant(code, KIND_BOOL, 0); // a native division by 0 or -1 can
    if (!is_constant(code, b, &constant) || constant == 0 || constant == -1) {
        const Register is_zero = binary_with(code, DO_EQUAL, b, 0);
        traps = binary(code, DO_OR, is_zero, binary_with(code, DO_EQUAL, b, -1));
    }
    const Register divisor = choose(code, traps, number_of(code, type_of(code, a), 1), b);
    const Register quotient = binary(code, DO_SIGNED_DIVIDE, a, divisor);
    const Register rest =
        binary(code, DO_SUBTRACT, a, binary(code, DO_MULTIPLY, quotient, divisor));
    const Register signs_differ =
        binary_with(code, DO_LESS, binary(code, DO_XOR, rest, divisor), 0);
    const Register rounded_up = both(code, write_truth(code, rest), signs_differ);
    if (wants_rest) {
        return choose(code, rounded_up, binary(code, DO_ADD, rest, divisor), rest);
    }
    const Register floor =
        choose(code, rounded_up, binary_with(code, DO_SUBTRACT, quotient, 1), quotient);
    return choose(code, traps, binary(code, DO_MULTIPLY, a, b), floor);
}

static Register write_comparison(ThreadCode *code, Operation of_floats, Operation of_integers,
                                 Register a, Register b) {
    const Type type = type_of(code, a);
    const Register holds = binary(code, type_is_float(type) ? of_floats : of_integers, a, b);
    const Register one = number_of(code, type, 1);
    return choose(code, holds, one, number_of(code, type, 0));
}

// A count that is out of range shifts everything out.
static Register write_shift(ThreadCode *code, Operation shift, Register a, Register count) {
    const int64_t width = 8 * type_size(type_of(code, a));
    int64_t constant = 0;
    if (is_constant(code, count, &constant) && constant >= 0 && constant < width) {
        return binary_with(code, shift, a, constant);
    }
    const Register is_within = binary_with(code, DO_BELOW, count, width);
    const Register bounded = choose(code, is_within, write_conversion(code, count, TYPE_I32),
                                    bits_constant(code, TYPE_I32, 0));
    const Register emptied = shift == DO_SHIFT_LEFT ? number_of(code, type_of(code, a), 0)
                                                    : binary_with(code, shift, a, width - 1);
    return choose(code, is_within, binary(code, shift, a, bounded), emptied);
}

static Register write_rint(ThreadCode *code, Register a) {
    const double all_whole = ldexp(1, format_of(code, a)->fraction_bits);
    const Register size = unary(code, DO_FLOAT_ABS, a);
    const Register whole = with_real(code, DO_FLOAT_SUBTRACT,
                                     with_real(code, DO_FLOAT_ADD, size, all_whole), all_whole);
    const Register sign = binary_with(code, DO_AND, bits_of(code, a), sign_bit_of(code, a));
    const Register rounded = real_of(code, binary(code, DO_OR, bits_of(code, whole), sign));
    return choose(code, with_real(code, DO_FLOAT_LESS, size, all_whole), rounded, a);
}

static Register write_floor(ThreadCode *code, Register a) {
    const Register nearest = write_rint(code, a);
    const Register below = with_real(code, DO_FLOAT_SUBTRACT, nearest, 1);
    return choose(code, binary(code, DO_FLOAT_LESS, a, nearest), below, nearest);
}

static Register write_bit_length(ThreadCode *code, Register a) {
    const Type type = type_of(code, a);
    const Register zeros = convert(code, DO_LEADING_ZEROS, a, TYPE_I32);
    const Register width = number_of(code, TYPE_I32, 8 * (int)type_size(type));
    return write_conversion(code, binary(code, DO_SUBTRACT, width, zeros), type);
}

static Register write_match(ThreadCode *code, Register a, Register b) {
    const Register bits = bits_of(code, a);
    const Register is_same = binary(code, DO_EQUAL, bits, bits_of(code, b));
    const Register holds = binary(code, DO_OR, binary(code, DO_FLOAT_UNEQUAL, a, a), is_same);
    const Register one = real_like(code, a, 1);
    return choose(code, holds, one, real_like(code, a, 0));
}

Register write_order_key(ThreadCode *code, Register a) {
    if (!type_is_float(type_of(code, a))) {
        return a;
    }
    const Register bits = bits_of(code, a);
    const Register highest =
        bits_constant(code, kind_of(code, bits), ~(uint64_t)sign_bit_of(code, a));
    const Register negative =
        binary_with(code, DO_SIGNED_SHIFT, bits, 8 * type_size(type_of(code, a)) - 1);
    const Register key = binary(code, DO_XOR, binary(code, DO_AND, bits, highest), negative);
    return choose(code, binary(code, DO_FLOAT_UNEQUAL, a, a), highest, key);
}

Register write_opcode(ThreadCode *code, Opcode opcode, Register a, Register b, Register c) {
    const bool is_float = type_is_float(type_of(code, a));
    const bool is_soft = code->soft_division && type_of(code, a) == TYPE_F32;
    switch (opcode) {
    case OPCODE_NEGATE: return negated(code, a);
    case OPCODE_ADD: return binary(code, is_float ? DO_FLOAT_ADD : DO_ADD, a, b);
    case OPCODE_SUBTRACT: return binary(code, is_float ? DO_FLOAT_SUBTRACT : DO_SUBTRACT, a, b);
    case OPCODE_MULTIPLY: return binary(code, is_float ? DO_FLOAT_MULTIPLY : DO_MULTIPLY, a, b);
    case OPCODE_DIVIDE:
        return is_soft ? write_soft_division(code, a, b) : binary(code, DO_FLOAT_DIVIDE, a, b);
    case OPCODE_FLOOR_DIVIDE: return write_division(code, a, b, false);
    case OPCODE_MODULO: return write_division(code, a, b, true);
    case OPCODE_LESS: return write_comparison(code, DO_FLOAT_LESS, DO_LESS, a, b);
    case OPCODE_LESS_EQUAL: return write_comparison(code, DO_FLOAT_AT_MOST, DO_AT_MOST, a, b);
    case OPCODE_GREATER: return write_comparison(code, DO_FLOAT_LESS, DO_LESS, b, a);
    case OPCODE_GREATER_EQUAL: return write_comparison(code, DO_FLOAT_AT_MOST, DO_AT_MOST, b, a);
    case OPCODE_EQUAL: return write_comparison(code, DO_EQUAL, DO_EQUAL, a, b);
    case OPCODE_NOT_EQUAL: return write_comparison(code, DO_FLOAT_UNEQUAL, DO_UNEQUAL, a, b);
    case OPCODE_ABS:
        return is_float ? unary(code, DO_FLOAT_ABS, a)
                        : write_extreme(code, a, negated(code, a), false);
    case OPCODE_MINIMUM: return write_extreme(code, a, b, true);
    case OPCODE_MAXIMUM: return write_extreme(code, a, b, false);
    case OPCODE_SQRT: return is_soft ? write_soft_sqrt(code, a) : unary(code, DO_SQRT, a);
    case OPCODE_EXP: return write_exp(code, a);
    case OPCODE_LOG: return write_log(code, a);
    case OPCODE_SINPI: return write_sinpi(code, a);
    case OPCODE_COSPI: return turn_of(code, a).cosine;
    case OPCODE_AND: return binary(code, DO_AND, a, b);
    case OPCODE_OR: return binary(code, DO_OR, a, b);
    case OPCODE_XOR: return binary(code, DO_XOR, a, b);
    case OPCODE_INVERT: return binary_with(code, DO_XOR, a, -1);
    case OPCODE_SHIFT_LEFT: return write_shift(code, DO_SHIFT_LEFT, a, b);
    case OPCODE_SHIFT_RIGHT: return write_shift(code, DO_SIGNED_SHIFT, a, b);
    case OPCODE_FLOOR: return is_float ? write_floor(code, a) : a;
    case OPCODE_CEIL: return is_float ? negated(code, write_floor(code, negated(code, a))) : a;
    case OPCODE_RINT: return is_float ? write_rint(code, a) : a;
    case OPCODE_FUSED: return fused_multiply_add(code, a, b, c);
    case OPCODE_BIT_COUNT:
        return write_conversion(code, convert(code, DO_ONE_BITS, a, TYPE_I32), type_of(code, a));
    case OPCODE_BIT_LENGTH: return write_bit_length(code, a);
    case OPCODE_MULMOD: return write_multiply_modulo(code, a, b, c);
    case OPCODE_MATCHES: return write_match(code, a, b);
    }
    return a;
}

// Truncates and saturates; a NaN gives 0. The lowest integer is exact in either float type.
static Register saturated(ThreadCode *code, Register a, Type type) {
    const int64_t lowest = type == TYPE_I32 ? INT32_MIN : INT64_MIN;
    const Register is_negative = with_real(code, DO_FLOAT_LESS, a, 0);
    const Register zero = number_of(code, type, 0);
    Register result = choose(code, is_negative, bits_constant(code, type, (uint64_t)lowest), zero);
    Register is_within = binary(code, DO_FLOAT_AT_MOST, real_like(code, a, (double)lowest), a);
    result = choose(code, is_within, convert(code, DO_TO_INTEGER, a, type), result);
    Register is_above = binary(code, DO_FLOAT_AT_MOST, real_like(code, a, -(double)lowest), a);
    return choose(code, is_above, bits_constant(code, type, ~(uint64_t)lowest), result);
}

// The truth that a comparison's 1 or 0 was made from, or NO_REGISTER.
static Register truth_behind(ThreadCode *code, Register a) {
    const Register one = number_of(code, type_of(code, a), 1);
    const Register zero = number_of(code, type_of(code, a), 0);
    const Line *line = code->failed ? NULL : &code->lines[a];
    return line && line->form == LINE_OPERATION && line->operation == DO_SELECT &&
                   line->inputs[1] == one && line->inputs[2] == zero
               ? line->inputs[0]
               : NO_REGISTER;
}

Register write_conversion(ThreadCode *code, Register a, Type type) {
    const Type from = type_of(code, a);
    if (from == type) {
        return a;
    }
    const Register truth = truth_behind(code, a);
    if (truth != NO_REGISTER) {
        const Register one = number_of(code, type, 1);
        return choose(code, truth, one, number_of(code, type, 0));
    }
    if (type_is_float(type)) {
        return convert(code,
                       from == TYPE_F32   ? DO_WIDEN_FLOAT
                       : from == TYPE_F64 ? DO_NARROW_FLOAT
                                          : DO_TO_FLOAT,
                       a, type);
    }
    return type_is_float(from)
               ? saturated(code, a, type)
               : convert(code, type == TYPE_I64 ? DO_SIGNED_WIDEN : DO_NARROW, a, type);
}

Register write_truth(ThreadCode *code, Register a) {
    const Type type = type_of(code, a);
    const Register truth = truth_behind(code, a);
    return truth != NO_REGISTER ? truth
                                : binary(code, type_is_float(type) ? DO_FLOAT_UNEQUAL : DO_UNEQUAL,
                                         a, number_of(code, type, 0));
}

Register write_multiply_add(ThreadCode *code, Register a, Register b, Register c) {
    return type_is_float(type_of(code, a))
               ? fused_multiply_add(code, a, b, c)
               : binary(code, DO_ADD, binary(code, DO_MULTIPLY, a, b), c);
}

Register write_combination(ThreadCode *code, Reduction reduction, Register a, Register b) {
    return reduction == REDUCE_SUM ? write_opcode(code, OPCODE_ADD, a, b, NO_REGISTER)
                                   : write_extreme(code, a, b, reduction == REDUCE_MIN);
}

// For float sums that is -0, since -0 + +0 is +0.
Register write_identity(ThreadCode *code, Reduction reduction, Type type) {
    const int64_t highest = type == TYPE_I32 ? INT32_MAX : INT64_MAX;
    if (type_is_float(type)) {
        return real_constant(code, type,
                             reduction == REDUCE_SUM   ? -0.0
                             : reduction == REDUCE_MIN ? INFINITY
                                                       : -INFINITY);
    }
    return bits_constant(code, type,
                         reduction == REDUCE_SUM   ? 0
                         : reduction == REDUCE_MIN ? (uint64_t)highest
                                                   : ~(uint64_t)highest);
}

// Draws, as in common/random.h

static void write_philox(ThreadCode *code, uint64_t seed, Register words[4]) {
    for (uint32_t turn = 0; turn < PHILOX_TURNS; turn++) {
        const uint32_t keys[] = {(uint32_t)seed + turn * PHILOX_KEY_STEP_0,
                                 (uint32_t)(seed >> 32) + turn * PHILOX_KEY_STEP_1};
        const uint32_t multipliers[] = {PHILOX_MULTIPLIER_1, PHILOX_MULTIPLIER_0};
        const Register factors[] = {words[2], words[0]};
        for (int half = 0; half < 2; half++) {
            Register high = binary_with(code, DO_HIGH_PRODUCT, factors[half], multipliers[half]);
            high = binary(code, DO_XOR, high, words[2 * half + 1]);
            words[2 * half] = binary_with(code, DO_XOR, high, keys[half]);
            words[2 * half + 1] = binary_with(code, DO_MULTIPLY, factors[half], multipliers[half]);
        }
    }
}

// One of two values, by whether an index is even or odd.
static Register pick_by_parity(ThreadCode *code, Index index, Register even, Register odd) {
    return choose(code, index_below(code, index_modulo(code, index, 2), 1), even, odd);
}

static Register scaled_integer(ThreadCode *code, Register integer, Type type, double scale) {
    return with_real(code, DO_FLOAT_MULTIPLY, convert(code, DO_TO_FLOAT, integer, type), scale);
}

static Register uniform_f32(ThreadCode *code, Register word) {
    return scaled_integer(code, binary_with(code, DO_SHIFT_RIGHT, word, 8), TYPE_F32, 0x1p-24);
}

static Register uniform_f64(ThreadCode *code, const Register *halves) {
    const Register top_26 = binary_with(code, DO_SHIFT_RIGHT, halves[1], 6);
    const Register middle =
        binary_with(code, DO_SHIFT_LEFT, binary_with(code, DO_AND, halves[1], 63), 21);
    const Register next_27 =
        binary(code, DO_OR, middle, binary_with(code, DO_SHIFT_RIGHT, halves[0], 11));
    const Register tail = scaled_integer(code, next_27, TYPE_F64, 0x1p-53);
    return fma_with(code, convert(code, DO_TO_FLOAT, top_26, TYPE_F64), 0x1p-26, tail);
}

static Register drawn_integer(ThreadCode *code, const Instruction *draw, const Register *halves) {
    const int64_t range = (int64_t)draw->draw.range;
    Register above_low = convert(code, DO_WIDEN, halves[1], TYPE_I64);
    if (range <= UINT32_MAX) {
        const Register carry =
            convert(code, DO_WIDEN, binary_with(code, DO_HIGH_PRODUCT, halves[0], range), TYPE_I64);
        above_low = binary(code, DO_ADD, binary_with(code, DO_MULTIPLY, above_low, range), carry);
        above_low = binary_with(code, DO_SHIFT_RIGHT, above_low, 32);
    }
    return write_conversion(code, binary_with(code, DO_ADD, above_low, draw->draw.low), draw->type);
}

static Register drawn_normal(ThreadCode *code, Register u, Register v, Index element) {
    const Register log =
        log_of_scaled(code, binary(code, DO_FLOAT_SUBTRACT, real_like(code, u, 1), u), NO_REGISTER);
    const Register radius = write_opcode(
        code, OPCODE_SQRT, with_real(code, DO_FLOAT_MULTIPLY, log, -2), NO_REGISTER, NO_REGISTER);
    const Turn turn = turn_of_small(code, with_real(code, DO_FLOAT_MULTIPLY, v, 2));
    return binary(code, DO_FLOAT_MULTIPLY, radius,
                  pick_by_parity(code, element, turn.cosine, turn.sine));
}

Register write_drawn(ThreadCode *code, const Instruction *draw, Register number, Register stream,
                     Index element) {
    const Distribution distribution = draw->draw.distribution;
    const bool is_narrow = draw->type == TYPE_F32 && distribution != DRAW_INTEGER;
    Register words[4] = {[3] = stream};
    words[0] = index_value(code, index_divide(code, element, is_narrow ? 4 : 2), TYPE_I32);
    words[1] = write_conversion(code, number, TYPE_I32);
    words[2] = write_conversion(code, binary_with(code, DO_SHIFT_RIGHT, number, 32), TYPE_I32);
    write_philox(code, draw->draw.seed, words);

    // The half of the block that holds the element.
    const Index half = is_narrow ? index_divide(code, element, 2) : element;
    Register pair[2];
    for (int i = 0; i < 2; i++) {
        pair[i] = pick_by_parity(code, half, words[i], words[2 + i]);
    }
    switch (distribution) {
    case DRAW_INTEGER: return drawn_integer(code, draw, pair);
    case DRAW_UNIFORM:
        return is_narrow ? uniform_f32(code, pick_by_parity(code, element, pair[0], pair[1]))
                         : uniform_f64(code, pair);
    case DRAW_NORMAL: break;
    }
    const Register u = is_narrow ? uniform_f32(code, pair[0]) : uniform_f64(code, words);
    const Register v = is_narrow ? uniform_f32(code, pair[1]) : uniform_f64(code, words + 2);
    return drawn_normal(code, u, v, element);
}
