#include "formats/cast.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool refuse_cast(const Matrix *matrix, int64_t index, bool is_real, Widest value, Error *error) {
    char text[32];
    if (is_real) {
        snprintf(text, sizeof text, "%.17g", value.real);
    } else {
        snprintf(text, sizeof text, "%" PRId64, value.integer);
    }
    int64_t integer;
    bool fits_i64 = !is_real || store_real(TYPE_I64, &integer, 0, value.real);
    return fail(error, CAUSE_INPUT,
                "%s cannot hold %s, in row %" PRId64 " and column %" PRId64 " counting from 1; "
                "load the file as %s",
                type_name(matrix->type), text, index / matrix->cols + 1, index % matrix->cols + 1,
                type_name(wider_type(matrix->type, fits_i64)));
}

// No type is wider than the old one, so each element lands on some that have been read.
bool matrix_cast(Matrix *matrix, Type type, Error *error) {
    if (matrix->type == type) {
        return true;
    }
    bool is_real = matrix->type == TYPE_F64;
    matrix->type = type;
    for (int64_t i = 0; i < matrix->rows * matrix->cols; i++) {
        Widest value;
        memcpy(&value, (const char *)matrix->data + i * (int64_t)sizeof value, sizeof value);
        if (!store_widest(matrix, i, is_real, value, error)) {
            return false;
        }
    }
    matrix->data = shrink_bulk(matrix->data, matrix_bytes(matrix));
    return true;
}
