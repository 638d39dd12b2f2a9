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
#define VECTOR_LENGTH (VECTOR_BYTES / ELEMENT_BYTES)

// Vectors of 32-bit words hold a multiple of every type's length.
enum { VECTOR_WORDS = VECTOR_BYTES / 4 };

enum { LINE_BYTES = 64, LINE_ELEMENTS = LINE_BYTES / ELEMENT_BYTES };

// Before a loop whose output is either apart from its inputs or the very same elements.
#ifdef __clang__
#define INDEPENDENT
#define UNROLL_VECTORS
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#define UNROLL_VECTORS _Pragma("GCC unroll 2")
#endif

// In the body of a loop that is too short, or too irregular, to gain from being vectorised.
#define KEEP_SCALAR __asm__ volatile("")

#define OUT_OF_LINE static __attribute__((noinline))

// Integer elements are unsigned, so that they wrap.
#if ELEMENT_IS_FLOAT
typedef T Component;
#else
typedef Bits Component;
#endif
typedef Component Vector __attribute__((vector_size(VECTOR_BYTES)));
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
    return (Component)value - (Vector){0};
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
    T arrays[3][VECTOR_LENGTH];
    vector_store(arrays[0], a);
    vector_store(arrays[1], b);
    vector_store(arrays[2], c);
    NO_UNROLL // left whole, the loop is vectorised
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        arrays[2][i] = FMA(arrays[0][i], arrays[1][i], arrays[2][i]);
    }
    return vector_load(arrays[2]);
#endif
}

// SHUFFLE gives the vector whose element i is element `pick(i, argument)` of a followed by b.
#define PICK_2(pick, i, argument) pick(i, argument), pick((i) + 1, argument)
#define PICK_4(pick, i, argument) PICK_2(pick, i, argument), PICK_2(pick, (i) + 2, argument)
#define PICK_8(pick, i, argument) PICK_4(pick, i, argument), PICK_4(pick, (i) + 4, argument)
#define PICK_16(pick, i, argument) PICK_8(pick, i, argument), PICK_8(pick, (i) + 8, argument)
#if VECTOR_LENGTH == 16
#define PICK_ALL PICK_16
#elif VECTOR_LENGTH == 8
#define PICK_ALL PICK_8
#elif VECTOR_LENGTH == 4
#define PICK_ALL PICK_4
#else
#define PICK_ALL PICK_2
#endif
#ifdef __clang__
#define SHUFFLE(a, b, pick, argument) __builtin_shufflevector(a, b, PICK_ALL(pick, 0, argument))
#else
#define SHUFFLE(a, b, pick, argument)                                                              \
    __builtin_shuffle(a, b, (VectorOfBits){PICK_ALL(pick, 0, argument)})
#endif

// The elements of two vectors in turn, from element `first` of each.
#define IN_TURN(i, first) ((first) + (i) / 2 + (i) % 2 * VECTOR_LENGTH)
#define ZIP(a, b, first) SHUFFLE(a, b, IN_TURN, first)

// Transposes VECTOR_LENGTH rows. Each zip rotates the bits of every element's place by one.
FUNCTION void vectors_transpose(Vector *rows) {
    enum { HALF = VECTOR_LENGTH / 2 };
    UNROLL
    for (int turn = 0; turn < __builtin_ctz(VECTOR_LENGTH); turn++) {
        Vector zipped[VECTOR_LENGTH];
        UNROLL
        for (int i = 0; i < HALF; i++) {
            zipped[2 * i] = ZIP(rows[i], rows[i + HALF], 0);
            zipped[2 * i + 1] = ZIP(rows[i], rows[i + HALF], HALF);
        }
        UNROLL
        for (int i = 0; i < VECTOR_LENGTH; i++) {
            rows[i] = zipped[i];
        }
    }
}
