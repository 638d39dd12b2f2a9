#include "cli/values.h"

#include "formats/decimal.h"
#include "formats/long_decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

double value_at(const Array *array, int64_t index) {
    switch (array->type) {
    case TYPE_F32: return ((const float *)array->data)[index];
    case TYPE_F64: return ((const double *)array->data)[index];
    case TYPE_I32: return ((const int32_t *)array->data)[index];
    case TYPE_I64:
    case TYPE_COUNT: break;
    }
    return (double)((const int64_t *)array->data)[index];
}

ShortText exact_text(const Array *array, int64_t index) {
    ShortText exact;
    double value = value_at(array, index);
    if (!type_is_float(array->type)) {
        snprintf(exact.text, sizeof exact.text, "%" PRId64,
                 array->type == TYPE_I64 ? ((const int64_t *)array->data)[index] : (int64_t)value);
        return exact;
    }
    bool single = array->type == TYPE_F32;
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(exact.text, sizeof exact.text, "%s", real_text(value, digits).text);
        Decimal read;
        decimal_parse((Span){exact.text, exact.text + strlen(exact.text)}, 0, &read);
        double back = read.value;
        if (isnan(value) || (single ? (float)back : back) == value) {
            break;
        }
    }
    return exact;
}

int64_t trials_of(const Archive *result, const Array *array) {
    const json_t *per_trial = json_object_get(result->manifest, "per_trial");
    return array->rank > 0 && json_is_true(json_object_get(per_trial, array->name))
               ? array->shape[0]
               : 0;
}

// In long double, so that neither the sum nor the squares of large values overflow.
Average average_at(const Array *array, int64_t index) {
    int64_t trials = array->shape[0];
    int64_t stride = array_elements(array) / trials;
    long double sum = 0;
    for (int64_t trial = 0; trial < trials; trial++) {
        sum += value_at(array, index + trial * stride);
    }
    long double mean = sum / trials;
    long double squares = 0;
    for (int64_t trial = 0; trial < trials; trial++) {
        long double deviation = value_at(array, index + trial * stride) - mean;
        squares += deviation * deviation;
    }
    return (Average){(double)mean, (double)sqrtl(squares / (trials - 1) / trials)};
}
