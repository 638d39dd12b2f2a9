// Floats go through the kernels' own arithmetic, so a constant has the bits that a device gives.
#include "workunit/fold.h"

#include "base/numbers.h"
#include "cpu/dialect.h"

#define ELEMENT_F64
#include "common/scalar.h"

static const char DIVISION_BY_ZERO[] = "division by zero in a constant";

// `order` is negative, zero or positive as the left operand is below, at or above the right.
static int compare(Form form, int order) {
    switch (form) {
    case FORM_LESS: return order < 0;
    case FORM_LESS_EQUAL: return order <= 0;
    case FORM_GREATER: return order > 0;
    case FORM_GREATER_EQUAL: return order >= 0;
    case FORM_EQUAL: return order == 0;
    default: return order != 0;
    }
}

static double float_result(Form form, double a, double b) {
    switch (form) {
    case FORM_NEGATE: return scalar_negate(a);
    case FORM_ABS: return scalar_abs(a);
    case FORM_SQRT: return SQRT(a);
    case FORM_EXP: return scalar_exp(a);
    case FORM_LOG: return scalar_log(a);
    case FORM_SINPI: return scalar_sinpi(a);
    case FORM_COSPI: return scalar_cospi(a);
    case FORM_ADD: return scalar_add(a, b);
    case FORM_SUBTRACT: return scalar_subtract(a, b);
    case FORM_MULTIPLY: return scalar_multiply(a, b);
    case FORM_PRODUCT: return scalar_multiply_add(a, b, 0);
    case FORM_DIVIDE: return scalar_divide(a, b);
    case FORM_MINIMUM: return scalar_minimum(a, b);
    case FORM_MAXIMUM: return scalar_maximum(a, b);
    default: return compare(form, (a > b) - (a < b));
    }
}

static const char *fold_floats(Form form, double a, double b, double *result) {
    if (form == FORM_DIVIDE && b == 0) {
        return DIVISION_BY_ZERO;
    }
    *result = float_result(form, a, b);
    if (isfinite(*result)) {
        return NULL;
    }
    return form == FORM_SQRT  ? "the square root of a negative constant"
           : form == FORM_LOG ? "the logarithm of a constant that is not positive"
                              : "this constant overflows f64";
}

// False on overflow.
static bool integer_result(Form form, int64_t a, int64_t b, int64_t *result) {
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    bool above_floor = rest != 0 && (rest ^ b) < 0;
    switch (form) {
    case FORM_NEGATE: return !__builtin_sub_overflow(0, a, result);
    case FORM_ABS: return !__builtin_mul_overflow(a, a < 0 ? -1 : 1, result);
    case FORM_ADD: return !__builtin_add_overflow(a, b, result);
    case FORM_SUBTRACT: return !__builtin_sub_overflow(a, b, result);
    case FORM_MULTIPLY:
    case FORM_PRODUCT: return !__builtin_mul_overflow(a, b, result);
    case FORM_FLOOR_DIVIDE:
        if (b == 0 || (a == INT64_MIN && b == -1)) {
            return false;
        }
        *result = a / b - above_floor;
        return true;
    case FORM_MODULO: *result = above_floor ? rest + b : rest; return true;
    case FORM_MINIMUM: *result = smaller(a, b); return true;
    case FORM_MAXIMUM: *result = larger(a, b); return true;
    default: *result = compare(form, (a > b) - (a < b)); return true;
    }
}

static const char *fold_power(Number base, int64_t exponent, Number *result) {
    *result = number_cast(integer_number(1), base.type);
    const char *problem = NULL;
    for (; exponent > 0 && !problem; exponent--) {
        problem = fold_constants(FORM_MULTIPLY, *result, base, result);
    }
    return problem;
}

const char *fold_constants(Form form, Number a, Number b, Number *result) {
    if (form == FORM_POWER) {
        return fold_power(a, b.integer, result);
    }
    if (a.type == TYPE_F64 || b.type == TYPE_F64 || form_rules[form].domain == FLOATS_ONLY) {
        *result = float_number(0);
        return fold_floats(form, number_cast(a, TYPE_F64).real, number_cast(b, TYPE_F64).real,
                           &result->real);
    }
    if (form_rules[form].domain == INTEGERS_ONLY && b.integer == 0) {
        return DIVISION_BY_ZERO;
    }
    *result = integer_number(0);
    return integer_result(form, a.integer, b.integer, &result->integer)
               ? NULL
               : "this constant overflows i64; write a float, such as 2.0, to work in f64";
}
