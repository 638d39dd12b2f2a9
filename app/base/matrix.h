// Element types, and dense row-major matrices in host memory.
#pragma once
#include "base/error.h"
#include "common/types.h"

#include <stddef.h>
#include <stdint.h>

#define MAX_DIMENSION INT64_C(2147483647)
#define MAX_ELEMENTS (INT64_C(1) << 32)

typedef struct Matrix {
    Type type;
    int64_t rows, cols;
    void *data;
} Matrix;

static inline int64_t type_size(Type type) {
    return type == TYPE_F32 || type == TYPE_I32 ? 4 : 8;
}

static inline bool type_is_float(Type type) {
    return type == TYPE_F32 || type == TYPE_F64;
}

const char *type_name(Type type);

// Allocates uninitialised data, after refusing shapes beyond the limits or the host's memory.
bool matrix_create(Matrix *matrix, Type type, int64_t rows, int64_t cols, Error *error);
void matrix_free(Matrix *matrix);
size_t matrix_bytes(const Matrix *matrix);

// Rewrites every NaN as the positive quiet NaN. No operation of the language can see a NaN's sign
// or payload, so devices keep their own, and this runs where values are stored or hashed.
void canonicalize_nans(Type type, void *data, int64_t count);
