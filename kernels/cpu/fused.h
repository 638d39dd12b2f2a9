// a * b + c with one rounding, for processors without the instruction. The C library's version
// switches rounding modes, which takes about twenty times as long.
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

__attribute__((noinline, unused)) static double fused_f64(double a, double b, double c) {
    if (a == 0 || b == 0) {
        return a * b + c;
    }
    // Near the ends of the range the pieces would overflow or lose bits.
    if (!(fabs(a * b) > 0x1p-900 && fabs(a * b) + fabs(a) + fabs(b) + fabs(c) < 0x1p900)) {
        return fma(a, b, c);
    }
    Exact product = exact_product(a, b);
    Exact sum = exact_sum(c, product.high);
    return sum.high + sum_to_odd(sum.low, product.low);
}
