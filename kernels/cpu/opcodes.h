// The opcodes that exist for the type T, each as a function apply_NAME(a, b).
#pragma once
#include "cpu/dialect.h"

#include "common/scalar.h"
#include "program/opcodes.h"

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
    IN_##domain(FUNCTION T apply_##name(T a, __attribute__((unused)) T b) { return expression; })
OPCODES(DEFINE_APPLY)
