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

#if defined(__AVX512F__) || defined(__aarch64__)
#define VECTOR_REGISTERS 32
#else
#define VECTOR_REGISTERS 16
#endif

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

// In the body of a loop that is too short or too irregular to gain from being vectorised, or from
// being turned into a call of memcpy.
#define AS_WRITTEN __asm__ volatile("")

#define OUT_OF_LINE static __attribute__((noinline))

// Integer elements are unsigned, so that they wrap.
#if ELEMENT_IS_FLOAT
typedef T Component;
#else
typedef Bits Component;
#endif
typedef Component Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef Bits VectorOfBits __attribute__((vector_size(VECTOR_BYTES)));

// The address is never read, and may lie beyond the edge.
FUNCTION void prefetch_to_level_2(const T *address) {
    enum { FOR_READING = 0, TO_LEVEL_2 = 2 };
    __builtin_prefetch(address, FOR_READING, TO_LEVEL_2);
}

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

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if VECTOR_BYTES == 64
FUNCTION __mmask16 mask_of_first(int64_t count) {
    return (__mmask16)((1U << count * (ELEMENT_BYTES / 4)) - 1);
}
#elif VECTOR_BYTES == 32
FUNCTION __m256i mask_of_first(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count * (ELEMENT_BYTES / 4)),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
#endif

// These touch only the first `count` elements, which are at most a vector's. The rest read as 0.
FUNCTION Vector vector_load_first(const T *from, int64_t count) {
#if VECTOR_BYTES == 64
    return (Vector)_mm512_maskz_loadu_epi32(mask_of_first(count), from);
#elif VECTOR_BYTES == 32
    return (Vector)_mm256_maskload_epi32((const int *)from, mask_of_first(count));
#else
    Vector vector = {0};
    UNROLL
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        vector[i] = i < count ? (Component)from[i] : 0;
    }
    return vector;
#endif
}

FUNCTION void vector_store_first(T *to, Vector vector, int64_t count) {
#if VECTOR_BYTES == 64
    _mm512_mask_storeu_epi32(to, mask_of_first(count), (__m512i)vector);
#elif VECTOR_BYTES == 32
    _mm256_maskstore_epi32((int *)to, mask_of_first(count), (__m256i)vector);
#else
    UNROLL
    for (int i = 0; i < VECTOR_LENGTH; i++) {
        if (i < count) {
            to[i] = (T)vector[i];
        }
    }
#endif
}

enum {
    HAS_MASKS = VECTOR_BYTES > 16,
    WORTH_A_MASK = 3, // fewer elements than this are quicker one by one
};

// Defines `name` of three values, and vector_`name` of three vectors' bits, from an expression of
// the elements a, b and c. They have the type From, which has the size of T.
#define DEFINE_FORMULA(name, From, expression)                                                     \
    FUNCTION T name(From a, __attribute__((unused)) From b, __attribute__((unused)) From c) {      \
        return (expression);                                                                       \
    }                                                                                              \
    FUNCTION Vector vector_##name(Vector a, Vector b, Vector c) {                                  \
        From operands[3][VECTOR_LENGTH];                                                           \
        T results[VECTOR_LENGTH];                                                                  \
        memcpy(operands[0], &a, sizeof a);                                                         \
        memcpy(operands[1], &b, sizeof b);                                                         \
        memcpy(operands[2], &c, sizeof c);                                                         \
        NO_UNROLL /* left whole, the loop is vectorised */                                         \
        for (int i = 0; i < VECTOR_LENGTH; i++) {                                                  \
            results[i] = name(operands[0][i], operands[1][i], operands[2][i]);                     \
        }                                                                                          \
        return vector_load(results);                                                               \
    }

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
#elif defined(__aarch64__) && ELEMENT_BYTES == 4
    return vfmaq_f32(c, a, b);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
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

// Shuffles are cheap within the 16-byte parts of a vector, and dear across them.
enum { PART = 16 / ELEMENT_BYTES };

// A vector whose parts lie `stride` elements apart.
FUNCTION Vector vector_load_parts(const T *from, __attribute__((unused)) int64_t stride) {
#if VECTOR_BYTES == 16
    return vector_load(from);
#else
    __m256i low = _mm256_loadu2_m128i((const void *)(from + stride), (const void *)from);
#if VECTOR_BYTES == 32
    return (Vector)low;
#else
    __m256i high =
        _mm256_loadu2_m128i((const void *)(from + 3 * stride), (const void *)(from + 2 * stride));
    return (Vector)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#endif
#endif
}

// In each part, the elements of two vectors in turn, from element `first` of that part.
#define IN_TURN(i, first) ((i) / PART * PART + (first) + (i) % PART / 2 + (i) % 2 * VECTOR_LENGTH)

// Reads PART neighbours from each of VECTOR_LENGTH lines. Vector k gets element k of every line.
FUNCTION void vectors_load_transposed(Vector *to, const T *from, int64_t line_stride) {
    enum { HALF = PART / 2 };
    UNROLL
    for (int i = 0; i < PART; i++) {
        to[i] = vector_load_parts(from + i * line_stride, PART * line_stride);
    }
    UNROLL
    for (int turn = 0; turn < __builtin_ctz(PART); turn++) {
        Vector zipped[PART];
        UNROLL
        for (int i = 0; i < HALF; i++) {
            zipped[2 * i] = SHUFFLE(to[i], to[i + HALF], IN_TURN, 0);
            zipped[2 * i + 1] = SHUFFLE(to[i], to[i + HALF], IN_TURN, HALF);
        }
        UNROLL
        for (int i = 0; i < PART; i++) {
            to[i] = zipped[i];
        }
    }
}
