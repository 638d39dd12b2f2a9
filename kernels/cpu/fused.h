// a * b + c with one rounding, for processors without the instruction. glibc's version takes about
// twenty times as long, and MinGW's is wrong near the ends of the range.
//
// The method is Boldo and Melquiond's: a sum rounded to odd keeps what a second rounding needs.
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

// A value as `high + low`, exactly.
typedef struct Exact {
    double high, low;
} Exact;

static inline Exact exact_sum(double a, double b) {
    double sum = a + b;
    double from_b = sum - a;
    return (Exact){sum, (a - (sum - from_b)) + (b - from_b)};
}

// Halves of 26 bits, whose products are exact.
static inline Exact exact_halves(double value) {
    double spread = value * (0x1p27 + 1);
    double high = spread - (spread - value);
    return (Exact){high, value - high};
}

static inline Exact exact_product(double a, double b) {
    Exact x = exact_halves(a);
    Exact y = exact_halves(b);
    double product = a * b;
    return (Exact){product,
                   x.high * y.high - product + x.high * y.low + x.low * y.high + x.low * y.low};
}

// The sum if it is a double, or else that of its two neighbours whose last bit is 1.
static inline double sum_to_odd(double a, double b) {
    Exact sum = exact_sum(a, b);
    // The bits 1 or 0, chosen as a double so that SSE2 can vectorise it. An infinite sum gives 0.
    double mark = fabs(sum.low) > 0 ? 0x1p-1074 : 0;
    uint64_t high;
    uint64_t low;
    uint64_t inexact;
    memcpy(&high, &sum.high, sizeof high);
    memcpy(&low, &sum.low, sizeof low);
    memcpy(&inexact, &mark, sizeof inexact);
    high = (high - ((high ^ low) >> 63 & inexact)) | inexact;
    memcpy(&sum.high, &high, sizeof high);
    return sum.high;
}

static inline float fused_f32(float a, float b, float c) {
    return (float)sum_to_odd((double)a * b, c);
}

// In integers, for the ends of the range

__extension__ typedef __int128 WideInteger;

// `mantissa` times two to the `exponent`.
typedef struct Scaled {
    WideInteger mantissa;
    int exponent;
} Scaled;

enum { F64_DIGITS = 53, F64_LEAST_EXPONENT = -1074, F64_GREATEST_EXPONENT = 971 };

// A finite value other than 0, with a mantissa of exactly 53 bits and no sign.
static inline Scaled scaled_size(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    int field = (int)(bits >> 52 & 0x7ff);
    uint64_t mantissa = (bits << 12 >> 12) | (uint64_t)(field > 0) << 52;
    int shift = __builtin_clzll(mantissa) - (64 - F64_DIGITS);
    return (Scaled){mantissa << shift, F64_LEAST_EXPONENT + field - (field > 0) - shift};
}

// The mantissa at another exponent. If bits are lost, its last is set, which is rounding to odd.
static inline WideInteger mantissa_at(Scaled size, int exponent) {
    int shift = exponent - size.exponent;
    if (shift <= 0 || shift >= 127) {
        return shift <= 0 ? size.mantissa << -shift : 1;
    }
    return size.mantissa >> shift | (size.mantissa >> shift << shift != size.mantissa);
}

static inline double round_scaled(Scaled size) {
    uint64_t high = (uint64_t)(size.mantissa >> 64);
    int length = high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)size.mantissa);
    int exponent = size.exponent + length - F64_DIGITS;
    if (exponent > F64_GREATEST_EXPONENT) {
        return INFINITY;
    }
    exponent = exponent < F64_LEAST_EXPONENT ? F64_LEAST_EXPONENT : exponent;
    uint64_t quarters = (uint64_t)mantissa_at(size, exponent - 2);
    // The mantissa's leading bit, and a carry out of it, add to the exponent's field.
    uint64_t bits = ((uint64_t)(exponent - F64_LEAST_EXPONENT) << 52) +
                    ((quarters + 1 + (quarters >> 2 & 1)) >> 2);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

// Neither factor is 0. The larger term gets up to 126 bits, so the smaller loses some only if it is
// too small to cancel much.
static inline double fused_in_integers(double a, double b, double c) {
    if (!isfinite(a) || !isfinite(b) || !isfinite(c)) {
        return isfinite(a) && isfinite(b) ? c : a * b + c;
    }
    if (c == 0) {
        return a * b;
    }
    Scaled x = scaled_size(a), y = scaled_size(b), addend = scaled_size(c);
    Scaled product = {x.mantissa * y.mantissa, x.exponent + y.exponent};
    int for_product = product.exponent - (126 - 2 * F64_DIGITS);
    int for_addend = addend.exponent - (126 - F64_DIGITS);
    int exponent = for_product > for_addend ? for_product : for_addend;
    WideInteger sum = mantissa_at(product, exponent) * ((a < 0) == (b < 0) ? 1 : -1) +
                      mantissa_at(addend, exponent) * (c < 0 ? -1 : 1);
    if (sum == 0) {
        return 0;
    }
    double size = round_scaled((Scaled){sum < 0 ? -sum : sum, exponent});
    return sum < 0 ? -size : size;
}

__attribute__((noinline, unused)) static double fused_f64(double a, double b, double c) {
    if (a == 0 || b == 0) {
        return a * b + c;
    }
    // Near the ends of the range the pieces would overflow or lose bits.
    if (!(fabs(a * b) > 0x1p-900 && fabs(a * b) + fabs(a) + fabs(b) + fabs(c) < 0x1p900)) {
        return fused_in_integers(a, b, c);
    }
    Exact product = exact_product(a, b);
    Exact sum = exact_sum(c, product.high);
    return sum.high + sum_to_odd(sum.low, product.low);
}
