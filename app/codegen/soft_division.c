// The device's own result is a first guess at 26 bits, which exact integer products then correct.
// OpenCL allows it an error of 3 ulp, or 12 in those bits, and the search covers 32 either way.
#include "codegen/soft_division.h"

enum {
    FRACTION_BITS = 23,
    BIAS = 127,
    HIDDEN_BIT = 1 << FRACTION_BITS,
    INFINITE_BITS = 255 << FRACTION_BITS,
    ONE_BITS = BIAS << FRACTION_BITS,
    SEARCH_RADIUS = 32,
};

typedef struct Unpacked {
    Register size;        // the bits without the sign
    Register is_ordinary; // a truth: finite, and not 0
    Register digits;      // from 2^23 to before 2^24
    Register exponent;    // biased, and below 1 for a subnormal
} Unpacked;

static Register word(ThreadCode *code, int32_t value) {
    return bits_constant(code, TYPE_I32, (uint64_t)value);
}

static Register bits_of(ThreadCode *code, Register real) {
    return convert(code, DO_REINTERPRET, real, TYPE_I32);
}

static Register real_of(ThreadCode *code, Register bits) {
    return convert(code, DO_REINTERPRET, bits, TYPE_F32);
}

static Register count_of(ThreadCode *code, Register truth) {
    return choose(code, truth, word(code, 1), word(code, 0));
}

static Register widened(ThreadCode *code, Register value) {
    return convert(code, DO_WIDEN, value, TYPE_I64);
}

// A subnormal's bits, converted as an integer, give its digits in their normal place.
static Unpacked unpack(ThreadCode *code, Register real) {
    const Register size = binary_with(code, DO_AND, bits_of(code, real), INT32_MAX);
    const Register is_tiny = binary_with(code, DO_LESS, size, HIDDEN_BIT);
    const Register scaled = bits_of(code, convert(code, DO_TO_FLOAT, size, TYPE_F32));
    const Register normal = choose(code, is_tiny, scaled, size);
    const Register scale =
        choose(code, is_tiny, word(code, BIAS + FRACTION_BITS - 1), word(code, 0));
    const Register is_finite = binary_with(code, DO_LESS, size, INFINITE_BITS);
    const Register is_ordinary = both(code, is_finite, binary_with(code, DO_UNEQUAL, size, 0));
    const Register fraction = binary_with(code, DO_AND, normal, HIDDEN_BIT - 1);
    const Register digits = binary_with(code, DO_OR, fraction, HIDDEN_BIT);
    const Register exponent = binary_with(code, DO_SHIFT_RIGHT, normal, FRACTION_BITS);
    return (Unpacked){size, is_ordinary, digits, binary(code, DO_SUBTRACT, exponent, scale)};
}

static Register product_with(ThreadCode *code, Register digits, Register factor) {
    const Register wide = widened(code, digits);
    return binary(code, DO_MULTIPLY, wide, factor == NO_REGISTER ? wide : widened(code, factor));
}

// The largest number whose product with `factor`, or with itself if that is NO_REGISTER, is at most
// `target`. Its lowest bit is set if the product falls short.
static Register corrected(ThreadCode *code, Register guess, Register factor, Register target) {
    const Register first = convert(code, DO_TO_INTEGER, guess, TYPE_I32);
    Register digits = binary_with(code, DO_SUBTRACT, first, SEARCH_RADIUS);
    for (int step = SEARCH_RADIUS; step > 0; step /= 2) {
        const Register more = binary_with(code, DO_ADD, digits, step);
        const Register fits = binary(code, DO_AT_MOST, product_with(code, more, factor), target);
        digits = choose(code, fits, more, digits);
    }
    const Register is_short = binary(code, DO_UNEQUAL, product_with(code, digits, factor), target);
    return binary(code, DO_OR, digits, count_of(code, is_short));
}

static Register at_most(ThreadCode *code, Register value, int32_t most) {
    return choose(code, binary_with(code, DO_LESS, value, most), value, word(code, most));
}

// The bits of the nearest float, ties to even, for digits from 2^25 to before 2^26.
static Register rounded(ThreadCode *code, Register digits, Register exponent) {
    enum { ALL_DIGITS = 27 };
    const Register deficit = binary(code, DO_SUBTRACT, word(code, 1), at_most(code, exponent, 1));
    const Register shift = at_most(code, deficit, ALL_DIGITS);
    const Register kept = binary(code, DO_SHIFT_RIGHT, digits, shift);
    const Register loses =
        binary(code, DO_UNEQUAL, binary(code, DO_SHIFT_LEFT, kept, shift), digits);
    digits = binary(code, DO_OR, kept, count_of(code, loses));

    const Register odd = binary_with(code, DO_AND, binary_with(code, DO_SHIFT_RIGHT, digits, 2), 1);
    const Register raised = binary(code, DO_ADD, binary_with(code, DO_ADD, digits, 1), odd);
    const Register field =
        binary_with(code, DO_SUBTRACT, binary(code, DO_ADD, exponent, deficit), 1);
    const Register head = binary_with(code, DO_SHIFT_LEFT, field, FRACTION_BITS);
    const Register bits = binary(code, DO_ADD, head, binary_with(code, DO_SHIFT_RIGHT, raised, 2));
    const Register is_finite = binary_with(code, DO_LESS, exponent, 255);
    return choose(code, is_finite, bits, word(code, INFINITE_BITS));
}

// Where either operand is 0, infinite or NaN. The subtraction swaps the first two, and keeps a NaN.
static Register special_quotient(ThreadCode *code, const Unpacked *a, const Unpacked *b) {
    const Register one = word(code, ONE_BITS);
    const Register inverse = binary(code, DO_SUBTRACT, word(code, INFINITE_BITS), b->size);
    const Register left = real_of(code, choose(code, a->is_ordinary, one, a->size));
    const Register right = real_of(code, choose(code, b->is_ordinary, one, inverse));
    return bits_of(code, binary(code, DO_FLOAT_MULTIPLY, left, right));
}

Register write_soft_division(ThreadCode *code, Register a, Register b) {
    const Unpacked x = unpack(code, a);
    const Unpacked y = unpack(code, b);
    const Register is_less = count_of(code, binary(code, DO_LESS, x.digits, y.digits));
    const Register shift = binary_with(code, DO_ADD, is_less, 25);
    const Register target = binary(code, DO_SHIFT_LEFT, widened(code, x.digits), shift);
    const Register dividend = convert(code, DO_TO_FLOAT, target, TYPE_F32);
    const Register guess =
        binary(code, DO_FLOAT_DIVIDE, dividend, convert(code, DO_TO_FLOAT, y.digits, TYPE_F32));
    const Register difference = binary(code, DO_SUBTRACT, x.exponent, y.exponent);
    const Register exponent =
        binary(code, DO_SUBTRACT, binary_with(code, DO_ADD, difference, BIAS), is_less);

    const Register ordinary = rounded(code, corrected(code, guess, y.digits, target), exponent);
    const Register special = special_quotient(code, &x, &y);
    const Register size = choose(code, both(code, x.is_ordinary, y.is_ordinary), ordinary, special);
    const Register signs = binary(code, DO_XOR, bits_of(code, a), bits_of(code, b));
    return real_of(code, binary(code, DO_OR, size, binary_with(code, DO_AND, signs, INT32_MIN)));
}

Register write_soft_sqrt(ThreadCode *code, Register a) {
    const Unpacked x = unpack(code, a);
    const Register twice = binary_with(code, DO_ADD, x.exponent, BIAS);
    const Register shift = binary_with(code, DO_ADD, binary_with(code, DO_AND, twice, 1), 27);
    const Register target = binary(code, DO_SHIFT_LEFT, widened(code, x.digits), shift);
    const Register guess = unary(code, DO_SQRT, convert(code, DO_TO_FLOAT, target, TYPE_F32));
    const Register digits = corrected(code, guess, NO_REGISTER, target);
    const Register ordinary = rounded(code, digits, binary_with(code, DO_SHIFT_RIGHT, twice, 1));

    const Register root = choose(code, x.is_ordinary, real_of(code, ordinary), a);
    const Register is_negative = binary(code, DO_FLOAT_LESS, a, real_constant(code, TYPE_F32, 0));
    return choose(code, is_negative, real_of(code, word(code, INT32_MAX)), root);
}
