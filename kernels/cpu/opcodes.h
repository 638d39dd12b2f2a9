// The opcodes that exist for the type T, each as a function apply_NAME(a, b, c).
#pragma once
#include "cpu/dialect.h"

#include "common/scalar.h"
#include "program/opcodes.h"

#if !ELEMENT_IS_FLOAT

// Generated code has its own way to these three, which C leaves to the compiler.
FUNCTION T scalar_bit_count(T a) {
    return __builtin_popcountll((Bits)a);
}

FUNCTION T scalar_bit_length(T a) {
    return a == 0 ? 0 : 64 - __builtin_clzll((Bits)a);
}

FUNCTION T scalar_multiply_modulo(T a, T b, T modulus) {
    const T divisor = safe_divisor(modulus);
    i64 product = 0;
    const T rest = __builtin_mul_overflow((i64)a, (i64)b, &product)
                       ? (T)(__extension__(__int128) a * b % divisor)
                       : (T)(product % divisor);
    return rounded_up(rest, divisor) ? rest + divisor : rest;
}

#endif

// IN_domain(code) keeps the code only if T belongs to that domain.
#define IN_ANY_TYPE(...) __VA_ARGS__
#if ELEMENT_IS_FLOAT
#define IN_FLOATS_ONLY(...) __VA_ARGS__
#define IN_INTEGERS_ONLY(...)
#else
#define IN_FLOATS_ONLY(...)
#define IN_INTEGERS_ONLY(...) __VA_ARGS__
#endif

#define DEFINE_APPLY(name, word, operands, domain, cost, expression)                               \
    IN_##domain(FUNCTION T apply_##name(T a, __attribute__((unused)) T b,                          \
                                        __attribute__((unused)) T c) { return expression; })
OPCODES(DEFINE_APPLY)
