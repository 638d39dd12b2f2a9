// The one cast from a file's own type to the type that a workunit asks for.
#pragma once
#include "base/matrix.h"

#include <math.h>

// Each stores one element, or gives false if an integer type cannot hold the value exactly, or
// f32 would make it infinite.

static inline bool store_integer(Type type, void *data, int64_t index, int64_t value) {
    switch (type) {
    case TYPE_F32: ((float *)data)[index] = (float)value; return true;
    case TYPE_F64: ((double *)data)[index] = (double)value; return true;
    case TYPE_I32: ((int32_t *)data)[index] = (int32_t)value; return value == (int32_t)value;
    case TYPE_I64: ((int64_t *)data)[index] = value; return true;
    case TYPE_COUNT: break;
    }
    return false;
}

static inline bool store_real(Type type, void *data, int64_t index, double value) {
    switch (type) {
    case TYPE_F32:
        ((float *)data)[index] = (float)value;
        return !isinf((float)value) || isinf(value);
    case TYPE_F64: ((double *)data)[index] = value; return true;
    case TYPE_I32:
    case TYPE_I64:
        return value >= -0x1p63 && value < 0x1p63 && (double)(int64_t)value == value &&
               store_integer(type, data, index, (int64_t)value);
    case TYPE_COUNT: break;
    }
    return false;
}

// The type to suggest for a value that `type` cannot hold.
static inline Type wider_type(Type type, bool fits_i64) {
    return type == TYPE_I32 && fits_i64 ? TYPE_I64 : TYPE_F64;
}

// A value of f64 or i64, which between them hold every other type exactly.
typedef union Widest {
    double real;
    int64_t integer;
} Widest;

// Stores a value that the type is known to hold.
static inline void store_exactly(Type type, void *data, int64_t index, Widest value) {
    if (type_is_float(type)) {
        store_real(type, data, index, value.real);
    } else {
        store_integer(type, data, index, value.integer);
    }
}

// Sets the error for a value that the matrix cannot hold at this row-major index, and gives false.
bool refuse_cast(const Matrix *matrix, int64_t index, bool is_real, Widest value, Error *error);

static inline bool store_widest(Matrix *matrix, int64_t index, bool is_real, Widest value,
                                Error *error) {
    return (is_real ? store_real(matrix->type, matrix->data, index, value.real)
                    : store_integer(matrix->type, matrix->data, index, value.integer)) ||
           refuse_cast(matrix, index, is_real, value, error);
}

// Casts a matrix of f64 or i64 where it lies.
bool matrix_cast(Matrix *matrix, Type type, Error *error);
