#include "cli/values.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/decimal.h"
#include "formats/long_decimal.h"
#include "job/result.h"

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
    free_bulk(values->window);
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

static int64_t integer_at(Values *values, int64_t index) {
    const void *at = address_of(values, index);
    return values->array->type == TYPE_I64 ? *(const int64_t *)at : *(const int32_t *)at;
}

ShortText exact_text(Values *values, int64_t index) {
    const Array *array = values->array;
    ShortText exact;
    double value = value_at(values, index);
    if (!type_is_float(array->type)) {
        snprintf(exact.text, sizeof exact.text, "%" PRId64, integer_at(values, index));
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
    return array->rank > 0 && result_is_per_trial(result, array) ? array->shape[0] : 0;
}

Summary summary_of(const Archive *result, const Array *array) {
    const char *word = array->rank > 0 ? result_summary(result, array) : NULL;
    Summary summary = word ? SUMMARY_TOP : SUMMARY_NONE;
    while (summary != SUMMARY_NONE && strcmp(word, summary_words[summary]) != 0) {
        summary--;
    }
    return summary;
}

Nans count_nans(Values *values) {
    const int64_t count = type_is_float(values->array->type) ? array_elements(values->array) : 0;
    Nans nans = {0};
    for (int64_t i = 0; i < count; i++) {
        if (isnan(value_at(values, i)) && nans.count++ == 0) {
            nans.first_row = values->array->rank > 0 ? i / (count / values->array->shape[0]) : 0;
        }
    }
    return nans;
}

int64_t trial_of_row(const Archive *result, const Array *array, int64_t row) {
    const json_t *trials = json_object_get(result->manifest, "trials");
    return (int64_t)((uint64_t)json_integer_value(json_object_get(trials, "first")) +
                     (uint64_t)row * (uint64_t)result_trials_per_row(result, array));
}

static void combine(Values *values, Summary summary, int64_t index, bool is_first, Average *total) {
    if (type_is_float(values->array->type)) {
        const double value = value_at(values, index);
        const bool replaces = is_first || isnan(value) ||
                              (summary == SUMMARY_MIN ? value < total->sum : value > total->sum);
        total->sum = summary == SUMMARY_SUM ? (is_first ? 0 : total->sum) + value
                     : replaces             ? value
                                            : total->sum;
        return;
    }
    const int64_t value = integer_at(values, index);
    total->integer = is_first ? value
                     : summary == SUMMARY_SUM
                         ? (int64_t)((uint64_t)total->integer + (uint64_t)value)
                     : summary == SUMMARY_MIN ? smaller(total->integer, value)
                                              : larger(total->integer, value);
}

void values_combine(Values *values, Summary summary, Average *totals, int64_t count) {
    const int64_t blocks = values->array->shape[0];
    const int64_t stride = array_elements(values->array) / blocks;
    for (int64_t block = 0; block < blocks; block++) {
        for (Average *total = totals; total < totals + count; total++) {
            combine(values, summary, block * stride + total->index, block == 0, total);
        }
    }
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
