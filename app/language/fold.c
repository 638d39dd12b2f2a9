// Constant folding. Floats go through the kernels' own arithmetic, so a constant has the bits that
// a device gives.
#include "language/checker.h"

#include <math.h>

static const char DIVISION_BY_ZERO[] = "division by zero in a constant";

static Number apply(Form form, Number a, Number b) {
    Opcode opcode = form == FORM_PRODUCT ? OPCODE_MULTIPLY : form_rules[form].opcode;
    return number_of_bits(a.type, opcode_apply(opcode, a.type, number_bits(a), number_bits(b)));
}

static const char *fold_floats(Form form, double a, double b, double *result) {
    if (form == FORM_DIVIDE && b == 0) {
        return DIVISION_BY_ZERO;
    }
    // A product adds its term to +0, so a factor of zero never gives -0.
    bool is_zero = form == FORM_PRODUCT && (a == 0 || b == 0);
    *result = is_zero ? 0 : apply(form, float_number(a), float_number(b)).real;
    if (isfinite(*result)) {
        return NULL;
    }
    return form == FORM_SQRT  ? "the square root of a negative constant"
           : form == FORM_LOG ? "the logarithm of a constant that is not positive"
                              : "this constant overflows f64";
}

// Whether the language's arithmetic would wrap round.
static bool overflows(Form form, int64_t a, int64_t b) {
    int64_t result = 0;
    if (form == FORM_NEGATE || form == FORM_ABS) {
        return a == INT64_MIN;
    }
    if (form == FORM_MULTIPLY || form == FORM_PRODUCT) {
        return __builtin_mul_overflow(a, b, &result);
    }
    return (form == FORM_ADD && __builtin_add_overflow(a, b, &result)) ||
           (form == FORM_SUBTRACT && __builtin_sub_overflow(a, b, &result)) ||
           (form == FORM_FLOOR_DIVIDE && a == INT64_MIN && b == -1);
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
    *result = apply(form, a, b);
    return overflows(form, a.integer, b.integer)
               ? "this constant overflows i64; write a float, such as 2.0, to work in f64"
               : NULL;
}
