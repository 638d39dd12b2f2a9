// Single numbers on the host: constants, and what casts make of them.
#pragma once
#include "base/matrix.h"

// An i32 is held in `integer` and an f32 in `real`, exactly.
typedef struct Number {
    Type type;
    union {
        int64_t integer;
        double real;
    };
} Number;

static inline Number integer_number(int64_t value) {
    return (Number){.type = TYPE_I64, .integer = value};
}

static inline Number float_number(double value) {
    return (Number){.type = TYPE_F64, .real = value};
}

// By the language's rules: floats truncate and saturate, integers wrap.
Number number_cast(Number number, Type type);
bool number_is_zero(Number number);

// Whether a cast of an i64 or finite f64 at most rounds or truncates it: it does not wrap,
// saturate, overflow to infinity or underflow to 0.
bool number_in_range(Number number, Type type);

// The bit pattern; 32-bit types use the low half.
uint64_t number_bits(Number number);
Number number_of_bits(Type type, uint64_t bits);

// Text that a workunit reads back as the same i64 or finite f64, in every locale.
typedef struct NumberText {
    char text[32];
} NumberText;
NumberText number_text(Number number);

// An element of an array.
static inline Number number_at(Type type, const void *data, int64_t index) {
    Number number = {.type = type};
    if (type_is_float(type)) {
        number.real =
            type == TYPE_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
    } else {
        number.integer =
            type == TYPE_I32 ? ((const int32_t *)data)[index] : ((const int64_t *)data)[index];
    }
    return number;
}
