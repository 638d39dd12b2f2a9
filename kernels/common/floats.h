// The layout of the float type T.
#ifndef COMMON_FLOATS_H
#define COMMON_FLOATS_H
#include "common/element.h"

// REAL makes a literal of type T, since f32 kernels must build where there is no double.
#if ELEMENT_BYTES == 4
#define REAL(literal) literal##f
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define bits_of(value) bits_of_f32(value)
#define real_of(bits) f32_of_bits(bits)
#else
#define REAL(literal) literal
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define bits_of(value) bits_of_f64(value)
#define real_of(bits) f64_of_bits(bits)
#endif

#define SIGN_BIT ((Bits)1 << (8 * ELEMENT_BYTES - 1))
#define FRACTION_MASK (((Bits)1 << FRACTION_BITS) - 1)
#define POWER_OF_TWO(exponent) real_of((Bits)(EXPONENT_BIAS + (exponent)) << FRACTION_BITS)
#define REAL_INFINITY POWER_OF_TWO(EXPONENT_BIAS + 1)
#define REAL_NAN real_of(~SIGN_BIT)

FUNCTION T real_abs(T x) {
    return real_of(bits_of(x) & ~SIGN_BIT);
}

#endif
