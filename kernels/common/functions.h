// exp, log, sinpi and cospi of the float type T. Every bit of their results is part of the format,
// so no operation here may change. docs/functions.md explains the methods, and
// app/codegen/arithmetic.c writes the same steps for GPUs.
//
// They use neither division nor sqrt, which OpenCL leaves optional, and no branch or table.
#ifndef COMMON_FUNCTIONS_H
#define COMMON_FUNCTIONS_H
#include "common/floats.h"

#include "common/coefficients.h"

// clang-format off
// Horner's rule.
#define FIRST(coefficient) T sum = REAL(coefficient);
#define NEXT(coefficient) sum = FMA(sum, x, REAL(coefficient));
FUNCTION T exp_polynomial(T x) { EXP_TERMS return sum; }
FUNCTION T log_polynomial(T x) { LOG_TERMS return sum; }
FUNCTION T sine_polynomial(T x) { SINE_TERMS return sum; }
FUNCTION T cosine_polynomial(T x) { COSINE_TERMS return sum; }
#undef FIRST
#undef NEXT
// clang-format on

// Adding this to a small number rounds it to an integer, which lands in the sum's lowest bits.
#define ROUNDER (REAL(1.5) * POWER_OF_TWO(FRACTION_BITS))

FUNCTION T scalar_exp(T x) {
    // Beyond these the result is 0 or infinite anyway. A NaN passes both.
    x = x < (T)EXP_LOWEST ? (T)EXP_LOWEST : x;
    x = x > (T)EXP_HIGHEST ? (T)EXP_HIGHEST : x;

    T shifted = FMA(x, LOG2_E, ROUNDER);
    T n = shifted - ROUNDER;
    T r = FMA(n, -LN2_LOW, FMA(n, -LN2_HIGH, x));
    T near_one = FMA(FMA(exp_polynomial(r), r, (T)1), r, (T)1);

    // 2^n may be out of range, so it is applied as two factors. Only the second can round.
    Bits both = bits_of(shifted) - bits_of(ROUNDER) + 2 * EXPONENT_BIAS;
    Bits first = both >> 1;
    return near_one * real_of(first << FRACTION_BITS) * real_of((both - first) << FRACTION_BITS);
}

// log(x / 2^scale), for a positive, finite x that is not subnormal.
FUNCTION T log_of_scaled(T x, Bits scale) {
    // x = 2^e (1 + f), with 1 + f within a factor sqrt(2) of 1.
    Bits exponent_field = (bits_of(x) - bits_of(ROOT_OF_HALF)) & ~FRACTION_MASK;
    T f = real_of(bits_of(x) - exponent_field) - (T)1;
    T near_zero = FMA(log_polynomial(f) * f, f, f);

    // e is converted where it lies in the top 32 bits, and the constant makes up for that.
    const int below = 8 * ELEMENT_BYTES - 32;
    i32 shifted_e = (i32)(u32)((exponent_field - (scale << FRACTION_BITS)) >> below);
    return FMA((T)shifted_e, LN2_HIGH * POWER_OF_TWO(below - FRACTION_BITS), near_zero);
}

FUNCTION T scalar_log(T x) {
    T lifted = x < POWER_OF_TWO(1 - EXPONENT_BIAS) ? x * POWER_OF_TWO(FRACTION_BITS) : x;
    Bits scale = x < POWER_OF_TWO(1 - EXPONENT_BIAS) ? FRACTION_BITS : 0;
    T result = log_of_scaled(lifted, scale);
    result = x < REAL_INFINITY ? result : x;
    result = x < (T)0 ? REAL_NAN : result;
    return x == (T)0 ? -REAL_INFINITY : result;
}

// sinpi and cospi of an x of magnitude up to 2. Every zero comes out as +0.
FUNCTION void sinpi_cospi_of_small(T x, T *sine, T *cosine) {
    // x = n / 2 + r exactly, with |r| <= 1/4.
    T shifted = FMA(x, (T)2, ROUNDER);
    T r = FMA(shifted - ROUNDER, REAL(-0.5), x);
    T square = r * r;
    T odd = FMA(r, PI_HIGH, r * FMA(sine_polynomial(square), square, PI_LOW));
    T even = FMA(cosine_polynomial(square), square, (T)1);

    // Turns by n quarters. Subtracting from 0, unlike negating, leaves +0 as it is.
    Bits n = bits_of(shifted);
    T s = (n & 1) != 0 ? even : odd;
    T c = (n & 1) != 0 ? (T)0 - odd : even;
    *sine = (n & 2) != 0 ? (T)0 - s : s;
    *cosine = (n & 2) != 0 ? (T)0 - c : c;
}

// |x| less the nearest even integer, exactly. An infinity gives NaN.
FUNCTION T within_one_turn(T x) {
    const T all_even = POWER_OF_TWO(FRACTION_BITS + 1);
    T size = real_abs(x);
    return size - (size < all_even ? (size + all_even) - all_even : size);
}

FUNCTION T scalar_sinpi(T x) {
    T sine;
    T cosine;
    sinpi_cospi_of_small(within_one_turn(x), &sine, &cosine);
    return real_of(bits_of(sine) ^ (bits_of(x) & SIGN_BIT));
}

FUNCTION T scalar_cospi(T x) {
    T sine;
    T cosine;
    sinpi_cospi_of_small(within_one_turn(x), &sine, &cosine);
    return cosine;
}

#endif
