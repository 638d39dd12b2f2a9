// Casts, bit patterns and text of single numbers.
#include "language/number.h"

#include "cpu/dialect.h"
#include "formats/decimal.h"
#include "formats/long_decimal.h"

#include <inttypes.h>
#include <stdio.h>

static int64_t saturate(double value, int64_t most) {
    double bound = (double)((uint64_t)most + 1);
    if (isnan(value)) {
        return 0;
    }
    return value >= bound ? most : value <= -bound ? -most - 1 : (int64_t)value;
}

Number number_cast(Number number, Type type) {
    bool from_float = type_is_float(number.type);
    Number cast = {.type = type};
    switch (type) {
    case TYPE_F32: cast.real = from_float ? (float)number.real : (float)number.integer; break;
    case TYPE_F64: cast.real = from_float ? number.real : (double)number.integer; break;
    case TYPE_I32:
        cast.integer = from_float ? saturate(number.real, INT32_MAX) : (int32_t)number.integer;
        break;
    case TYPE_I64:
        cast.integer = from_float ? saturate(number.real, INT64_MAX) : number.integer;
        break;
    case TYPE_COUNT: break;
    }
    return cast;
}

bool number_is_zero(Number number) {
    return type_is_float(number.type) ? number.real == 0 : number.integer == 0;
}

bool number_in_range(Number number, Type type) {
    Number cast = number_cast(number, type);
    if (type_is_float(type)) {
        return isfinite(cast.real) && number_is_zero(cast) == number_is_zero(number);
    }
    if (!type_is_float(number.type)) {
        return cast.integer == number.integer;
    }
    double bound = type == TYPE_I32 ? 0x1p31 : 0x1p63;
    return trunc(number.real) >= -bound && number.real < bound;
}

uint64_t number_bits(Number number) {
    switch (number.type) {
    case TYPE_F32: return bits_of_f32((float)number.real);
    case TYPE_F64: return bits_of_f64(number.real);
    case TYPE_I32: return (uint32_t)number.integer;
    case TYPE_I64:
    case TYPE_COUNT: break;
    }
    return (uint64_t)number.integer;
}

Number number_of_bits(Type type, uint64_t bits) {
    switch (type) {
    case TYPE_F32: return (Number){.type = type, .real = f32_of_bits((uint32_t)bits)};
    case TYPE_F64: return float_number(f64_of_bits(bits));
    case TYPE_I32: return (Number){.type = type, .integer = (int32_t)bits};
    case TYPE_I64:
    case TYPE_COUNT: break;
    }
    return integer_number((int64_t)bits);
}

NumberText number_text(Number number) {
    NumberText result;
    if (!type_is_float(number.type)) {
        snprintf(result.text, sizeof result.text, "%" PRId64, number.integer);
        return result;
    }
    int length = 0;
    for (int digits = 15; digits <= 17; digits++) {
        length =
            snprintf(result.text, sizeof result.text, "%s", real_text(number.real, digits).text);
        Decimal read;
        if (decimal_parse((Span){result.text, result.text + length}, 0, &read) &&
            read.value == number.real) {
            break;
        }
    }
    if (isfinite(number.real) && !strpbrk(result.text, ".e")) {
        snprintf(result.text + length, sizeof result.text - (size_t)length, ".0");
    }
    return result;
}
