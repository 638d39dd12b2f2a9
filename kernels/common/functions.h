// exp, log, sinpi and cospi of the float type T. Every bit of their results is part of the format,
// so no operation or coefficient here may change. docs/functions.md explains the methods.
//
// They use neither division nor sqrt, which OpenCL leaves optional, and no branch or table.
#ifndef COMMON_FUNCTIONS_H
#define COMMON_FUNCTIONS_H
#include "common/floats.h"

// Polynomials are listed from the highest power down, as FIRST(c) NEXT(c) NEXT(c) ...
// clang-format off
#if ELEMENT_BYTES == 4
#define LOG2_E 0x1.715476p+0f
#define LN2_HIGH 0x1.62e43p-1f
#define LN2_LOW (-0x1.05c61p-29f)
#define PI_HIGH 0x1.921fb6p+1f
#define PI_LOW (-0x1.777a5cp-24f)
#define ROOT_OF_HALF 0x1.6a09e6p-1f
#define EXP_LOWEST (-104)
#define EXP_HIGHEST 89
#define EXP_TERMS \
    FIRST(0x1.6a4f2p-10) NEXT(0x1.123984p-7) NEXT(0x1.5558aep-5) NEXT(0x1.555492p-3) \
    NEXT(0x1.fffffcp-2)
#define LOG_TERMS \
    FIRST(0x1.65f792p-4) NEXT(-0x1.250e42p-3) NEXT(0x1.317fa6p-3) NEXT(-0x1.535b18p-3) \
    NEXT(0x1.98d32ap-3) NEXT(-0x1.0004acp-2) NEXT(0x1.5556f2p-2) NEXT(-0x1.fffffap-2)
#define SINE_TERMS \
    FIRST(-0x1.2db5a6p-1) NEXT(0x1.465facp+1) NEXT(-0x1.4abbbep+2)
#define COSINE_TERMS \
    FIRST(0x1.d4f7ecp-3) NEXT(-0x1.55b2b6p+0) NEXT(0x1.03c1bp+2) NEXT(-0x1.3bd3ccp+2)
#else
#define LOG2_E 0x1.71547652b82fep+0
#define LN2_HIGH 0x1.62e42fefa39efp-1
#define LN2_LOW 0x1.abc9e3b39803fp-56
#define PI_HIGH 0x1.921fb54442d18p+1
#define PI_LOW 0x1.1a62633145c07p-53
#define ROOT_OF_HALF 0x1.6a09e667f3bcdp-1
#define EXP_LOWEST (-746)
#define EXP_HIGHEST 710
#define EXP_TERMS \
    FIRST(0x1.ad9bf705c7e0bp-26) NEXT(0x1.28ad750026199p-22) NEXT(0x1.71df0f45d7ab5p-19) \
    NEXT(0x1.a01999f8f9ba9p-16) NEXT(0x1.a01a0136d40dap-13) NEXT(0x1.6c16c1843e9d4p-10) \
    NEXT(0x1.1111111124b13p-7) NEXT(0x1.555555555079p-5) NEXT(0x1.555555555550bp-3) \
    NEXT(0x1.000000000000ap-1)
#define LOG_TERMS \
    FIRST(-0x1.8dd96caf72fbfp-6) NEXT(0x1.d2c24fc218f4p-5) NEXT(-0x1.010781c26a60ep-4) \
    NEXT(0x1.bba5fa486f3d8p-5) NEXT(-0x1.b45c34315ba5fp-5) NEXT(0x1.dc98c647aaa86p-5) \
    NEXT(-0x1.00cfe9d6076a6p-4) NEXT(0x1.1169f74bf9b3ap-4) NEXT(-0x1.2489441f071fp-4) \
    NEXT(0x1.3b0d78f1aa389p-4) NEXT(-0x1.5555773f868e8p-4) NEXT(0x1.745d58d5656c3p-4) \
    NEXT(-0x1.99999a9b38bbdp-4) NEXT(0x1.c71c702dc6bbp-4) NEXT(-0x1.fffffff3c80cfp-4) \
    NEXT(0x1.249249275eaf8p-3) NEXT(-0x1.555555556ae55p-3) NEXT(0x1.9999999994d73p-3) \
    NEXT(-0x1.ffffffffffe8p-3) NEXT(0x1.555555555556bp-2) NEXT(-0x1p-1)
#define SINE_TERMS \
    FIRST(0x1.e3fc11fc5fecp-12) NEXT(-0x1.e3009029546e3p-8) NEXT(0x1.50783003bc222p-4) \
    NEXT(-0x1.32d2cce31c4b2p-1) NEXT(0x1.466bc67758c4fp+1) NEXT(-0x1.4abbce625be46p+2)
#define COSINE_TERMS \
    FIRST(-0x1.b034583621ff4p-14) NEXT(0x1.f9c4adb21b531p-10) NEXT(-0x1.a6d1e238e41bep-6) \
    NEXT(0x1.e1f50675b207dp-3) NEXT(-0x1.55d3c7e3bfe56p+0) NEXT(0x1.03c1f081b5a52p+2) \
    NEXT(-0x1.3bd3cc9be45dep+2)
#endif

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
