#include "base/matrix.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

const char *type_name(Type type) {
    static const char *const names[TYPE_COUNT] = {"f32", "f64", "i32", "i64"};
    return names[type];
}

bool matrix_create(Matrix *matrix, Type type, int64_t rows, int64_t cols, Error *error) {
    *matrix = (Matrix){.type = type, .rows = rows, .cols = cols};
    if (rows < 1 || cols < 1 || rows > MAX_DIMENSION || cols > MAX_DIMENSION ||
        rows * cols > MAX_ELEMENTS) {
        return fail(error, CAUSE_INPUT,
                    "a %" PRId64 " x %" PRId64 " matrix is beyond the limits: 1 to 2^31-1 rows and "
                    "columns, and 2^32 elements",
                    rows, cols);
    }
    if (matrix_bytes(matrix) > host_memory_limit()) {
        return fail(error, CAUSE_NO_MEMORY,
                    "a %" PRId64 " x %" PRId64 " %s matrix needs %s, but the memory here is %s",
                    rows, cols, type_name(type), size_text((double)matrix_bytes(matrix)).text,
                    size_text((double)host_memory_limit()).text);
    }
    matrix->data = allocate_bulk(matrix_bytes(matrix), error);
    return matrix->data != NULL;
}

void matrix_free(Matrix *matrix) {
    free_bulk(matrix->data);
    matrix->data = NULL;
}

size_t matrix_bytes(const Matrix *matrix) {
    return (size_t)(matrix->rows * matrix->cols * type_size(matrix->type));
}

void canonicalize_nans(Type type, void *data, int64_t count) {
    float *singles = data;
    double *doubles = data;
    for (int64_t i = 0; type == TYPE_F32 && i < count; i++) {
        if (isnan(singles[i])) {
            singles[i] = NAN;
        }
    }
    for (int64_t i = 0; type == TYPE_F64 && i < count; i++) {
        if (isnan(doubles[i])) {
            doubles[i] = NAN;
        }
    }
}
