// Vectors of T, as wide as the instruction set that this file is compiled for.
#pragma once
#include "cpu/dialect.h"

#include "common/scalar.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#define VECTOR_LANES (VECTOR_BYTES / ELEMENT_BYTES)

enum { LINE_BYTES = 64, LINE_ELEMENTS = LINE_BYTES / ELEMENT_BYTES };

// Before a loop whose output is either apart from its inputs or the very same elements.
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define OUT_OF_LINE static __attribute__((noinline))

// Integer lanes are unsigned, so that they wrap.
#if ELEMENT_IS_FLOAT
typedef T Lane;
#else
typedef Bits Lane;
#endif
typedef Lane Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef Bits VectorOfBits __attribute__((vector_size(VECTOR_BYTES)));

FUNCTION Vector vector_load(const T *from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

FUNCTION void vector_store(T *to, Vector vector) {
    memcpy(to, &vector, sizeof vector);
}

// Subtracting +0 changes no value, not even -0, and compiles to nothing.
FUNCTION Vector vector_of(T value) {
    return (Lane)value - (Vector){0};
}

#if ELEMENT_IS_FLOAT && VECTOR_BYTES > 16
#include <immintrin.h>
#endif

FUNCTION Vector vector_multiply_add(Vector a, Vector b, Vector c) {
#if !ELEMENT_IS_FLOAT
    return a * b + c;
#elif VECTOR_BYTES == 64 && ELEMENT_BYTES == 4
    return _mm512_fmadd_ps(a, b, c);
#elif VECTOR_BYTES == 64
    return _mm512_fmadd_pd(a, b, c);
#elif VECTOR_BYTES == 32 && ELEMENT_BYTES == 4
    return _mm256_fmadd_ps(a, b, c);
#elif VECTOR_BYTES == 32
    return _mm256_fmadd_pd(a, b, c);
#else
    T lanes[3][VECTOR_LANES];
    vector_store(lanes[0], a);
    vector_store(lanes[1], b);
    vector_store(lanes[2], c);
    NO_UNROLL // left whole, the loop is vectorised
    for (int lane = 0; lane < VECTOR_LANES; lane++) {
        lanes[2][lane] = FMA(lanes[0][lane], lanes[1][lane], lanes[2][lane]);
    }
    return vector_load(lanes[2]);
#endif
}

// The lanes of two vectors in turn, starting from lane i of each.
#define ZIP_2(i) (i), (i) + VECTOR_LANES
#define ZIP_4(i) ZIP_2(i), ZIP_2((i) + 1)
#define ZIP_8(i) ZIP_4(i), ZIP_4((i) + 2)
#define ZIP_16(i) ZIP_8(i), ZIP_8((i) + 4)
#if VECTOR_LANES == 16
#define ZIP_LANES ZIP_16
#elif VECTOR_LANES == 8
#define ZIP_LANES ZIP_8
#elif VECTOR_LANES == 4
#define ZIP_LANES ZIP_4
#else
#define ZIP_LANES ZIP_2
#endif
#ifdef __clang__
#define ZIP(a, b, i) __builtin_shufflevector(a, b, ZIP_LANES(i))
#else
#define ZIP(a, b, i) __builtin_shuffle(a, b, (VectorOfBits){ZIP_LANES(i)})
#endif

// Transposes VECTOR_LANES rows. Each zip rotates the bits of every element's place by one.
FUNCTION void vectors_transpose(Vector *rows) {
    enum { HALF = VECTOR_LANES / 2 };
    UNROLL
    for (int turn = 0; turn < __builtin_ctz(VECTOR_LANES); turn++) {
        Vector zipped[VECTOR_LANES];
        UNROLL
        for (int i = 0; i < HALF; i++) {
            zipped[2 * i] = ZIP(rows[i], rows[i + HALF], 0);
            zipped[2 * i + 1] = ZIP(rows[i], rows[i + HALF], HALF);
        }
        UNROLL
        for (int i = 0; i < VECTOR_LANES; i++) {
            rows[i] = zipped[i];
        }
    }
}
