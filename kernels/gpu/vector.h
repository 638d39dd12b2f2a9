// Sixteen bytes of elements, which a GPU moves in one access if they are aligned.
#ifndef GPU_VECTOR_H
#define GPU_VECTOR_H
#include "common/scalar.h"
#include "gpu/arguments.h"

#define VECTOR (16 / ELEMENT_BYTES)

#if defined(ELEMENT_F32)
typedef float4 Vector;
#elif defined(ELEMENT_F64)
typedef double2 Vector;
#elif defined(ELEMENT_I32)
typedef int4 Vector;
#else
typedef i64x2 Vector;
#endif

// A loop whose index must be a constant, so that the arrays that it indexes stay in registers.
#define EACH(index, count)                                                                         \
    UNROLL                                                                                         \
    for (int index = 0; (index) < (count); (index)++)

FUNCTION void vector_spread(Vector vector, T *values) {
    values[0] = vector.x;
    values[1] = vector.y;
#if VECTOR == 4
    values[2] = vector.z;
    values[3] = vector.w;
#endif
}

FUNCTION Vector vector_of(const T *values) {
    Vector vector;
    vector.x = values[0];
    vector.y = values[1];
#if VECTOR == 4
    vector.z = values[2];
    vector.w = values[3];
#endif
    return vector;
}

#endif
