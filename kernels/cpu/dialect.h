// What the common kernel code needs of C. The compiler must be told not to contract a * b + c.
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef int32_t i32;
typedef uint32_t u32;
typedef int64_t i64;
typedef uint64_t u64;

#define HAS_F64 1
#define FUNCTION static inline __attribute__((always_inline, unused))
#define UNROLL _Pragma("GCC unroll 16")
#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define NO_UNROLL _Pragma("GCC unroll 1")

// Correctly rounded, in the type of the arguments.
#if defined(__x86_64__) && !defined(__FMA__)
#include "cpu/fused.h"
#define FMA(a, b, c) _Generic((a), float : fused_f32, double : fused_f64)(a, b, c)
#else
#define FMA(a, b, c) _Generic((a), float : __builtin_fmaf, double : __builtin_fma)(a, b, c)
#endif
#define SQRT(x) _Generic((x), float : sqrtf, double : sqrt)(x)

FUNCTION u32 high_product32(u32 a, u32 b) {
    return (u32)((u64)a * b >> 32);
}

FUNCTION u64 high_product64(u64 a, u64 b) {
    return (u64)((unsigned __int128)a * b >> 64);
}

// Neither is for 0.
FUNCTION u32 leading_zeros64(u64 x) {
    return (u32)__builtin_clzll(x);
}

FUNCTION u32 leading_zeros32(u32 x) {
    return (u32)__builtin_clz(x);
}

FUNCTION u32 bits_of_f32(float value) {
    u32 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

FUNCTION float f32_of_bits(u32 bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

FUNCTION u64 bits_of_f64(double value) {
    u64 bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

FUNCTION double f64_of_bits(u64 bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
