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

// The bits of size * 2^exponent, rounded once. The size is from 2^62 to below 2^63.
FUNCTION Bits rounded_bits(u64 size, int exponent) {
    const int steps = exponent + 62 - FRACTION_BITS - LEAST_EXPONENT; // above the least normal
    if (steps < 0) {
        const int shift = 62 - FRACTION_BITS - steps;
        return shift < 64 ? (Bits)SHIFTED_TO_NEAREST(u64, size, shift) : 0;
    }
    const Bits digits = (Bits)SHIFTED_TO_NEAREST(u64, size, 62 - FRACTION_BITS);
    return steps < 2 * EXPONENT_BIAS ? ((Bits)steps << FRACTION_BITS) + digits
                                     : bits_of(REAL_INFINITY);
}

// An entry, from the dot product of its lines' integers and the sum of their scales.
FUNCTION T fixed_entry(LongSum total, int scales) {
    const u64 signs = 0 - ((ELEMENT_BYTES == 4 ? total.low : total.high) >> 63);
    const u64 low = (total.low ^ signs) - signs;
    const u64 high = ELEMENT_BYTES == 4 ? 0 : (total.high ^ signs) + (signs & (low == 0));
    if (scales > NO_SCALE / 2 || (low | high) == 0) {
        return scales > NO_SCALE / 2 ? REAL_NAN : 0;
    }
    const u64 upper = high != 0 ? high : low;
    const u64 lower = high != 0 ? low : 0;
    const int zeros = (int)leading_zeros64(upper);
    const u64 top = upper << zeros | lower >> 1 >> (63 - zeros);

    // Of the digits that are dropped, rounding needs only to know whether any is set.
    const u64 size = top >> 1 | (top & 1) | (lower << zeros != 0);
    return real_of(((Bits)signs & SIGN_BIT) |
                   rounded_bits(size, (high != 0 ? 65 : 1) - zeros - scales));
}

#endif
