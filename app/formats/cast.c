#include "formats/cast.h"

#include <inttypes.h>
#include <stdio.h>

bool refuse_cast(const Matrix *matrix, int64_t index, bool is_real, Widest value, Error *error) {
    char text[32];
    if (is_real) {
        snprintf(text, sizeof text, "%.17g", value.real);
    } else {
        snprintf(text, sizeof text, "%" PRId64, value.integer);
    }
    return fail(error, CAUSE_INPUT,
                "%s cannot hold %s, in row %" PRId64 " and column %" PRId64 " counting from 1",
                type_name(matrix->type), text, index / matrix->cols + 1, index % matrix->cols + 1);
}

bool matrix_cast(Matrix *matrix, Type type, Error *error) {
    if (matrix->type == type) {
        return true;
    }
    Matrix own = *matrix;
    const Widest *values = own.data;
    bool done = matrix_create(matrix, type, own.rows, own.cols, error);
    for (int64_t i = 0; done && i < own.rows * own.cols; i++) {
        done = store_widest(matrix, i, own.type == TYPE_F64, values[i], error);
    }
    matrix_free(&own);
    return done;
}
