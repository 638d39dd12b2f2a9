// The arithmetic of `fixed_product`. It is all in integers: on most graphics cards even a
// conversion to or from f64 is slow.
#ifndef COMMON_FIXED_H
#define COMMON_FIXED_H
#include "common/scalar.h"

// A line's integers have a sum of squares of at most 2^FIXED_BITS.
#define FIXED_BITS (ELEMENT_BYTES == 4 ? 53 : 116)

// The scale of a line that holds an infinity or a NaN. Its integers may be anything.
#define NO_SCALE (1 << 20)

// The weight of a subnormal's last digit, as a power of two.
#define LEAST_EXPONENT (1 - EXPONENT_BIAS - FRACTION_BITS)

// An integer in two's complement. Of f32, the low half alone counts.
typedef struct LongSum {
    u64 low, high;
} LongSum;

FUNCTION LongSum long_add(LongSum a, LongSum b) {
    LongSum sum = {a.low + b.low, 0};
    sum.high = ELEMENT_BYTES == 4 ? 0 : a.high + b.high + (sum.low < a.low);
    return sum;
}

FUNCTION LongSum long_square(Bits size) {
    const LongSum square = {(u64)size * size, ELEMENT_BYTES == 4 ? 0 : high_product64(size, size)};
    return square;
}

FUNCTION bool exceeds_limit(LongSum squares) {
    const u64 limit = (u64)1 << FIXED_BITS % 64;
    return ELEMENT_BYTES == 4 ? squares.low > limit : squares.high + (squares.low != 0) > limit;
}

// A float's size is digits * 2^exponent.
typedef struct Size {
    Bits digits;
    int exponent;
} Size;

FUNCTION Size size_of(T value) {
    const Bits bits = bits_of(value) & ~SIGN_BIT;
    const int field = (int)(bits >> FRACTION_BITS);
    const int steps = field > 0 ? field - 1 : 0;
    const Size size = {bits - ((Bits)steps << FRACTION_BITS), LEAST_EXPONENT + steps};
    return size;
}

// The quotient by 2^shift, to the nearest with ties to even. The value's top bit is clear, and the
// shift is from 1 to below its width.
#define SHIFTED_TO_NEAREST(Word, value, shift)                                                     \
    (((value) + ((Word)1 << ((shift)-1)) - 1 + ((value) >> (shift)&1)) >> (shift))

// The size of the integer that a value becomes.
FUNCTION Bits integer_size(T value, int scale) {
    const Size size = size_of(value);
    const int shift = size.exponent + scale;
    const int down = shift < -FRACTION_BITS - 2 ? FRACTION_BITS + 2 : -shift;
    return shift >= 0 ? size.digits << (shift & (8 * ELEMENT_BYTES - 1))
                      : SHIFTED_TO_NEAREST(Bits, size.digits, down);
}

// In two's complement.
FUNCTION Bits scaled_integer(T value, int scale) {
    const Bits size = integer_size(value, scale);
    return bits_of(value) & SIGN_BIT ? 0 - size : size;
}

// The scale that brings a sum of squares from 2^exponent on, but below twice that, within a factor
// of 2 of the limit. So the line's scale is this, or one less.
FUNCTION int trial_scale(int exponent) {
    return (FIXED_BITS - exponent) >> 1;
}

// The bits of size * 2^exponent, rounded once. The size is from 1 to below 2^63.
FUNCTION Bits rounded_bits(u64 size, int exponent) {
    const int normal_unit = 64 - (int)leading_zeros64(size) + exponent - (FRACTION_BITS + 1);
    const int unit = normal_unit > LEAST_EXPONENT ? normal_unit : LEAST_EXPONENT;
    const int shift = unit - exponent;
    const u64 digits = shift <= 0   ? size << -shift
                       : shift < 64 ? SHIFTED_TO_NEAREST(u64, size, shift)
                                    : 0;
    return unit - LEAST_EXPONENT >= 2 * EXPONENT_BIAS
               ? bits_of(REAL_INFINITY)
               : ((Bits)(unit - LEAST_EXPONENT) << FRACTION_BITS) + (Bits)digits;
}

// An entry, from the dot product of its lines' integers and the sum of their scales.
FUNCTION T fixed_entry(LongSum total, int scales) {
    const bool is_negative = (i64)(ELEMENT_BYTES == 4 ? total.low : total.high) < 0;
    u64 size = is_negative ? 0 - total.low : total.low;
    int exponent = -scales;
#if ELEMENT_BYTES == 8
    // Of the digits that are dropped, rounding needs only to know whether any is set.
    const u64 high = is_negative ? ~total.high + (size == 0) : total.high;
    const int dropped = high != 0 ? 65 - (int)leading_zeros64(high) : (int)(size >> 63);
    if (dropped > 0 && dropped < 64) {
        size = high << (64 - dropped) | size >> dropped | (size << (64 - dropped) != 0);
        exponent += dropped;
    }
#endif
    const Bits sign = is_negative ? SIGN_BIT : 0;
    return scales > NO_SCALE / 2 ? REAL_NAN
           : size == 0           ? 0
                                 : real_of(sign | rounded_bits(size, exponent));
}

#endif
