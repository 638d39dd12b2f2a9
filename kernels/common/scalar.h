// The language's arithmetic on single values of T, the same to the bit on every target.
#ifndef COMMON_SCALAR_H
#define COMMON_SCALAR_H
#include "common/code.h"
#include "common/element.h"

#if ELEMENT_IS_FLOAT
#include "common/functions.h"

#define SCALAR_HIGHEST REAL_INFINITY
#define SCALAR_LOWEST (-REAL_INFINITY)

FUNCTION T scalar_add(T a, T b) {
    return a + b;
}

FUNCTION T scalar_subtract(T a, T b) {
    return a - b;
}

FUNCTION T scalar_multiply(T a, T b) {
    return a * b;
}

FUNCTION T scalar_multiply_add(T a, T b, T c) {
    return FMA(a, b, c);
}

FUNCTION T scalar_divide(T a, T b) {
    return a / b;
}

FUNCTION T scalar_negate(T a) {
    return -a;
}

FUNCTION T scalar_abs(T a) {
    return real_abs(a);
}

// Where neither is below the other their bits are merged: a NaN stays one, and -0 beats +0.
FUNCTION T scalar_minimum(T a, T b) {
    return real_of(bits_of(a < b ? a : b) | bits_of(b < a ? b : a));
}

FUNCTION T scalar_maximum(T a, T b) {
    return -scalar_minimum(-a, -b);
}

// From 2^FRACTION_BITS on every float is whole, so a sum with that rounds the fraction away.
FUNCTION T scalar_rint(T a) {
    const T size = real_abs(a);
    const T whole = (size + POWER_OF_TWO(FRACTION_BITS)) - POWER_OF_TWO(FRACTION_BITS);
    return size < POWER_OF_TWO(FRACTION_BITS) ? real_of(bits_of(whole) | (bits_of(a) & SIGN_BIT))
                                              : a;
}

FUNCTION T scalar_floor(T a) {
    const T nearest = scalar_rint(a);
    return nearest > a ? nearest - 1 : nearest;
}

FUNCTION T scalar_ceil(T a) {
    return -scalar_floor(-a);
}

FUNCTION T scalar_from_f32(float value) {
    return (T)value;
}

#if HAS_F64
FUNCTION T scalar_from_f64(double value) {
    return (T)value;
}
#endif

FUNCTION T scalar_from_bits(u64 bits) {
    return real_of((Bits)bits);
}

#else

#define SCALAR_HIGHEST ((T)(~(Bits)0 >> 1))
#define SCALAR_LOWEST (-SCALAR_HIGHEST - 1)

FUNCTION T scalar_add(T a, T b) {
    return (T)((Bits)a + (Bits)b);
}

FUNCTION T scalar_subtract(T a, T b) {
    return (T)((Bits)a - (Bits)b);
}

FUNCTION T scalar_multiply(T a, T b) {
    return (T)((Bits)a * (Bits)b);
}

FUNCTION T scalar_multiply_add(T a, T b, T c) {
    return scalar_add(scalar_multiply(a, b), c);
}

FUNCTION T scalar_negate(T a) {
    return scalar_subtract(0, a);
}

FUNCTION T scalar_abs(T a) {
    return a < 0 ? scalar_negate(a) : a;
}

// 0 and -1 are the divisors on which a native division can trap.
FUNCTION T safe_divisor(T b) {
    return b == 0 || b == -1 ? 1 : b;
}

// Whether C's quotient, which rounds toward zero, lies above the floor.
FUNCTION bool rounded_up(T rest, T divisor) {
    return rest != 0 && (rest ^ divisor) < 0;
}

FUNCTION T scalar_divide(T a, T b) {
    T divisor = safe_divisor(b);
    T quotient = a / divisor;
    quotient -= rounded_up(a - quotient * divisor, divisor) ? 1 : 0;
    return divisor == b ? quotient : scalar_multiply(a, b);
}

FUNCTION T scalar_modulo(T a, T b) {
    T divisor = safe_divisor(b);
    T rest = a % divisor;
    return rounded_up(rest, divisor) ? rest + divisor : rest;
}

FUNCTION T scalar_minimum(T a, T b) {
    return a < b ? a : b;
}

FUNCTION T scalar_maximum(T a, T b) {
    return a > b ? a : b;
}

#define scalar_rint(a) (a)
#define scalar_floor(a) (a)
#define scalar_ceil(a) (a)

FUNCTION T scalar_shift_left(T a, T count) {
    return (Bits)count < 8 * ELEMENT_BYTES ? (T)((Bits)a << (count & (8 * ELEMENT_BYTES - 1))) : 0;
}

FUNCTION T scalar_shift_right(T a, T count) {
    return a >> ((Bits)count < 8 * ELEMENT_BYTES ? count : 8 * ELEMENT_BYTES - 1);
}

// Truncates and saturates; a NaN gives 0. The lowest integer is exact in either float type.
#define SATURATED(Real, value)                                                                     \
    ((value) >= -(Real)SCALAR_LOWEST  ? SCALAR_HIGHEST                                             \
     : (value) >= (Real)SCALAR_LOWEST ? (T)(value)                                                 \
     : (value) < (Real)0              ? SCALAR_LOWEST                                              \
                                      : (T)0)

FUNCTION T scalar_from_f32(float value) {
    return SATURATED(float, value);
}

#if HAS_F64
FUNCTION T scalar_from_f64(double value) {
    return SATURATED(double, value);
}
#endif

FUNCTION T scalar_from_bits(u64 bits) {
    return (T)(Bits)bits;
}

#endif

FUNCTION T scalar_from_i32(i32 value) {
    return (T)value;
}

// Every target wraps when it narrows an integer.
FUNCTION T scalar_from_i64(i64 value) {
    return (T)value;
}

// The padding that changes no total. For float sums that is -0, since -0 + +0 is +0.
FUNCTION Total total_identity(int reduction) {
    if (reduction == REDUCE_SUM) {
        return scalar_negate((T)0);
    }
    return reduction == REDUCE_MIN ? SCALAR_HIGHEST : SCALAR_LOWEST;
}

FUNCTION Total total_combine(int reduction, Total a, Total b) {
    if (reduction == REDUCE_SUM) {
#if ELEMENT_IS_FLOAT
        return a + b;
#else
        return (Total)((u64)a + (u64)b);
#endif
    }
    return reduction == REDUCE_MIN ? scalar_minimum((T)a, (T)b) : scalar_maximum((T)a, (T)b);
}

#endif
