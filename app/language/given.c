#include "language/given.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

Given given_constant(Number number) {
    return (Given){.kind = GIVEN_RANGE, .range = {number, number}, .loop = NONE};
}

Given given_loop_index(const Workunit *workunit, int32_t loop) {
    int64_t first = loop == workunit->trials ? workunit->first_trial : 0;
    int64_t last = first + node_integer(workunit->syntax.clauses[loop].value) - 1;
    return (Given){
        .kind = GIVEN_RANGE, .range = {integer_number(first), integer_number(last)}, .loop = loop};
}

Given given_matrix(const Workunit *workunit, int32_t known) {
    const Matrix *matrix = &workunit->knowns[known].matrix;
    const Series *series = workunit->knowns[known].series;
    if (!matrix->data) {
        return series ? (Given){.kind = GIVEN_RANGE, .range = series->range, .loop = NONE}
                      : (Given){0};
    }
    Submatrix window = {.known = known, .count = {(int32_t)matrix->rows, (int32_t)matrix->cols}};
    return (Given){.kind = GIVEN_WINDOW, .window = window, .loop = NONE};
}

static bool is_below(Number a, Number b) {
    return type_is_float(a.type) ? a.real < b.real : a.integer < b.integer;
}

static Extremes cast_extremes(Extremes extremes, Type type) {
    Number low = number_cast(extremes.low, type);
    Number high = number_cast(extremes.high, type);
    return is_below(high, low) ? (Extremes){high, low} : (Extremes){low, high};
}

Given given_cast(Given given, Type type) {
    if (given.kind == GIVEN_RANGE) {
        given.range = cast_extremes(given.range, type);
    } else if (given.cast_count < MAX_GIVEN_CASTS) {
        given.casts[given.cast_count++] = type;
    } else {
        given.kind = GIVEN_NONE;
    }
    return given;
}

Given given_part(Given whole, int axis, int32_t length, const Node *subscript, Given places) {
    bool is_slice = subscript->form == FORM_SLICE;
    int64_t first = subscript->first;
    int64_t count = shape_elements(subscript->shape);
    if (length == 1 || (is_slice && count == length)) {
        return whole;
    }
    if (whole.kind != GIVEN_WINDOW || whole.reordered) {
        return (Given){0};
    }
    if (!is_slice) {
        // One loop on both axes walks a diagonal, which no window describes.
        if (places.kind != GIVEN_RANGE || (places.loop != NONE && places.loop == whole.loop)) {
            return (Given){0};
        }
        int64_t low = places.range.low.integer;
        first = low < 0 ? low + length : low;
        count = smaller(places.range.high.integer - low + 1, length - first);
        whole.loop = (int32_t)larger(whole.loop, places.loop);
    }
    whole.window.first[axis ^ whole.transposed] += (int32_t)first;
    whole.window.count[axis ^ whole.transposed] = (int32_t)count;
    return whole;
}

static Number element(const Matrix *matrix, int64_t at) {
    return number_at(matrix->type, matrix->data, at);
}

static void take_in(Extremes *extremes, bool *is_empty, Number value) {
    if (*is_empty || is_below(value, extremes->low)) {
        extremes->low = value;
    }
    if (*is_empty || is_below(extremes->high, value)) {
        extremes->high = value;
    }
    *is_empty = false;
}

static struct Scan scan_window(const Matrix *matrix, Submatrix window) {
    Number zero = number_of_bits(matrix->type, 0);
    struct Scan scan = {window, {zero, zero}, {zero, zero}};
    bool is_integer = !type_is_float(matrix->type);
    bool no_value = true;
    bool no_finite_value = true;
    for (int64_t row = window.first[0]; row < window.first[0] + window.count[0]; row++) {
        for (int64_t col = window.first[1]; col < window.first[1] + window.count[1]; col++) {
            Number value = element(matrix, row * matrix->cols + col);
            if (is_integer || !isnan(value.real)) {
                take_in(&scan.all, &no_value, value);
            }
            if (is_integer || isfinite(value.real)) {
                take_in(&scan.finite, &no_finite_value, value);
            }
        }
    }
    return scan;
}

static const struct Scan *cached_scan(const Workunit *workunit, ScanCache *cache,
                                      Submatrix window) {
    uint64_t hash = (uint64_t)window.known;
    for (int axis = 0; axis < 2; axis++) {
        hash = hash_word(hash, (uint64_t)window.first[axis] << 32 | (uint64_t)window.count[axis]);
    }
    struct Scan *scan = &cache->slots[hash % SCAN_CACHE_SLOTS];
    if (memcmp(&scan->window, &window, sizeof window) != 0) {
        *scan = scan_window(&workunit->knowns[window.known].matrix, window);
    }
    return scan;
}

Extremes given_extremes(const Workunit *workunit, ScanCache *cache, Given given, bool finite_only) {
    if (given.kind == GIVEN_RANGE) {
        return given.range;
    }
    const struct Scan *scan = cached_scan(workunit, cache, given.window);
    Extremes extremes = finite_only ? scan->finite : scan->all;
    for (int i = 0; i < given.cast_count; i++) {
        extremes = cast_extremes(extremes, given.casts[i]);
    }
    return extremes;
}
