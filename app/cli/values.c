#include "cli/values.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/decimal.h"
#include "formats/long_decimal.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

Values values_in_memory(void) {
    return (Values){0};
}

bool values_in_file(Values *values, ArchiveReader *reader, Error *error) {
    *values =
        (Values){.reader = reader, .error = error, .window = allocate_bulk(ARCHIVE_PIECE, error)};
    return values->window != NULL;
}

void values_free(Values *values) {
    free(values->window);
}

void values_select(Values *values, const Array *array) {
    values->array = array;
    values->first = values->end = 0;
}

static bool slide_window(Values *values, int64_t index) {
    const Array *array = values->array;
    const int64_t size = type_size(array->type);
    if (index < values->first || values->end == 0) {
        values->end = 0;
        if (!archive_seek(values->reader, array->name, values->error)) {
            return false;
        }
    }
    while (index >= values->end) {
        values->first = values->end;
        values->end = smaller(values->first + ARCHIVE_PIECE / size, array_elements(array));
        if (!archive_take(values->reader, values->window,
                          (size_t)((values->end - values->first) * size), values->error)) {
            return false;
        }
    }
    return true;
}

static const void *address_of(Values *values, int64_t index) {
    static const int64_t zero = 0;
    const int64_t size = type_size(values->array->type);
    if (!values->reader) {
        return (const char *)values->array->data + index * size;
    }
    if (!values->failed && (index < values->first || index >= values->end)) {
        values->failed = !slide_window(values, index);
    }
    return values->failed ? (const void *)&zero : values->window + (index - values->first) * size;
}

double value_at(Values *values, int64_t index) {
    const void *at = address_of(values, index);
    switch (values->array->type) {
    case TYPE_F32: return *(const float *)at;
    case TYPE_F64: return *(const double *)at;
    case TYPE_I32: return *(const int32_t *)at;
    case TYPE_I64:
    case TYPE_COUNT: break;
    }
    return (double)*(const int64_t *)at;
}

ShortText exact_text(Values *values, int64_t index) {
    const Array *array = values->array;
    ShortText exact;
    double value = value_at(values, index);
    if (!type_is_float(array->type)) {
        snprintf(exact.text, sizeof exact.text, "%" PRId64,
                 array->type == TYPE_I64 ? *(const int64_t *)address_of(values, index)
                                         : (int64_t)value);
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

void values_average(Values *values, Average *averages, int64_t count) {
    const int64_t trials = values->array->shape[0];
    const int64_t stride = array_elements(values->array) / trials;
    Average *const end = averages + count;
    for (Average *average = averages; average < end; average++) {
        average->sum = average->squares = 0;
    }
    for (int64_t trial = 0; trial < trials; trial++) {
        for (Average *average = averages; average < end; average++) {
            average->sum += value_at(values, trial * stride + average->index);
        }
    }
    for (int64_t trial = 0; trial < trials; trial++) {
        for (Average *average = averages; average < end; average++) {
            long double deviation =
                value_at(values, trial * stride + average->index) - average->sum / trials;
            average->squares += deviation * deviation;
        }
    }
    for (Average *average = averages; average < end; average++) {
        average->mean = (double)(average->sum / trials);
        average->standard_error = (double)sqrtl(average->squares / (trials - 1) / trials);
    }
}
