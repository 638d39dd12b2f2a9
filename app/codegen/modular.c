#include "codegen/modular.h"

#include "codegen/arithmetic.h"

// A number of 128 bits, in two's complement.
typedef struct Wide {
    Register high, low;
} Wide;

static Register one_if(ThreadCode *code, Register truth) {
    const Register one = bits_constant(code, TYPE_I64, 1);
    return choose(code, truth, one, bits_constant(code, TYPE_I64, 0));
}

static Register magnitude(ThreadCode *code, Register a) {
    return write_opcode(code, OPCODE_ABS, a, NO_REGISTER, NO_REGISTER);
}

static Wide wide_product(ThreadCode *code, Register a, Register b) {
    const Register high = binary(code, DO_HIGH_PRODUCT, a, b);
    return (Wide){high, binary(code, DO_MULTIPLY, a, b)};
}

// A step of Knuth's long division: what is left of rest * 2^32 + digit. The divisor's top bit is
// set, so the quotient that its top half gives is at most 2 too large.
static Register divide_digit(ThreadCode *code, Register rest, Register digit, Register divisor) {
    const Register most = bits_constant(code, TYPE_I64, UINT32_MAX);
    Register guess = binary(code, DO_DIVIDE, rest, binary_with(code, DO_SHIFT_RIGHT, divisor, 32));
    guess = choose(code, binary(code, DO_BELOW, guess, most), guess, most);
    const Wide taken = wide_product(code, guess, divisor);
    const Register low = binary(code, DO_OR, binary_with(code, DO_SHIFT_LEFT, rest, 32), digit);
    const Register borrow = one_if(code, binary(code, DO_BELOW, low, taken.low));
    Wide left = {binary_with(code, DO_SHIFT_RIGHT, rest, 32), NO_REGISTER};
    left.high = binary(code, DO_SUBTRACT, left.high, binary(code, DO_ADD, taken.high, borrow));
    left.low = binary(code, DO_SUBTRACT, low, taken.low);
    for (int correction = 0; correction < 2; correction++) {
        const Register is_negative = binary_with(code, DO_LESS, left.high, 0);
        const Register sum =
            choose(code, is_negative, binary(code, DO_ADD, left.low, divisor), left.low);
        left.high =
            binary(code, DO_ADD, left.high, one_if(code, binary(code, DO_BELOW, sum, left.low)));
        left.low = sum;
    }
    return left.low;
}

// Of numbers without a sign. The modulus is not 0, and `b` is at most 2^63.
static Register rest_of_product(ThreadCode *code, Register a, Register b, Register modulus) {
    const Register quotient = binary(code, DO_DIVIDE, a, modulus);
    a = binary(code, DO_SUBTRACT, a, binary(code, DO_MULTIPLY, quotient, modulus));
    const Register shift = convert(code, DO_LEADING_ZEROS, modulus, TYPE_I32);
    const Register divisor = binary(code, DO_SHIFT_LEFT, modulus, shift);
    const Wide product = wide_product(code, binary(code, DO_SHIFT_LEFT, a, shift), b);
    Register rest = divide_digit(code, product.high,
                                 binary_with(code, DO_SHIFT_RIGHT, product.low, 32), divisor);
    rest = divide_digit(code, rest, binary_with(code, DO_AND, product.low, UINT32_MAX), divisor);
    return binary(code, DO_SHIFT_RIGHT, rest, shift);
}

static Register multiply_modulo_i64(ThreadCode *code, Register a, Register b, Register m) {
    const Register size = magnitude(code, m);
    const Register modulus =
        binary(code, DO_OR, size, one_if(code, binary_with(code, DO_EQUAL, m, 0)));
    const Register left = magnitude(code, a);
    Register rest = rest_of_product(code, left, magnitude(code, b), modulus);
    const Register has_rest = write_truth(code, rest);
    const Register is_negative = binary_with(code, DO_LESS, binary(code, DO_XOR, a, b), 0);
    const Register complement = binary(code, DO_SUBTRACT, modulus, rest);
    rest = choose(code, both(code, has_rest, is_negative), complement, rest);
    const Register below_zero = binary(code, DO_SUBTRACT, rest, modulus);
    return choose(code, both(code, has_rest, binary_with(code, DO_LESS, m, 0)), below_zero, rest);
}

Register write_multiply_modulo(ThreadCode *code, Register a, Register b, Register m) {
    if (kind_of(code, a) == TYPE_I64) {
        return multiply_modulo_i64(code, a, b, m);
    }
    const Register left = write_conversion(code, a, TYPE_I64);
    const Register product = binary(code, DO_MULTIPLY, left, write_conversion(code, b, TYPE_I64));
    const Register modulus = write_conversion(code, m, TYPE_I64);
    return write_conversion(code, write_opcode(code, OPCODE_MODULO, product, modulus, NO_REGISTER),
                            TYPE_I32);
}
