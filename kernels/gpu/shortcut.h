// Runs a Shortcut, on twice as many values as the interpreter takes. More would spill registers.
#ifndef GPU_SHORTCUT_H
#define GPU_SHORTCUT_H
#include "gpu/vector.h"

// A thread's quads lie a whole group of quads apart.
#define WIDE_QUADS (2 * THREAD_BYTES / ELEMENT_BYTES / QUAD)

#define TRIM_CASE(trim, expression)                                                                \
    case trim: {                                                                                   \
        EACH(i, WIDE_QUADS *QUAD) {                                                                \
            T a = values[i];                                                                       \
            values[i] = (T)(expression);                                                           \
        }                                                                                          \
    } break

FUNCTION void keep_input(GLOBAL const T *from, T otherwise, T *values) {
    EACH(i, WIDE_QUADS) {
        T input[QUAD]; // read again, from the cache, as there are no registers to hold it in
        load_aligned_quad(from + i * GROUP_SIZE * QUAD, input);
        EACH(j, QUAD) {
            values[i * QUAD + j] = values[i * QUAD + j] != (T)0 ? input[j] : otherwise;
        }
    }
}

FUNCTION void take_shortcut(const Shortcut *shortcut, GLOBAL const T *from, T *values) {
    EACH(i, WIDE_QUADS) {
        load_aligned_quad(from + i * GROUP_SIZE * QUAD, values + i * QUAD);
    }
    NO_UNROLL
    for (int number = 0; number < shortcut->length; number++) {
        T b = scalar_from_bits(shortcut->constants[number]);
        switch (shortcut->trims[number]) {
            TRIM_CASE(TRIM_ADD, scalar_add(a, b));
            TRIM_CASE(TRIM_SUBTRACT, scalar_subtract(a, b));
            TRIM_CASE(TRIM_MULTIPLY, scalar_multiply(a, b));
            TRIM_CASE(TRIM_LESS, a < b);
            TRIM_CASE(TRIM_LESS_EQUAL, a <= b);
            TRIM_CASE(TRIM_GREATER, a > b);
            TRIM_CASE(TRIM_GREATER_EQUAL, a >= b);
            TRIM_CASE(TRIM_EQUAL, a == b);
            TRIM_CASE(TRIM_NOT_EQUAL, a != b);
#if !ELEMENT_IS_FLOAT
            TRIM_CASE(TRIM_MASK, (a & b));
#endif
            TRIM_CASE(TRIM_ABS, scalar_abs(a));
            TRIM_CASE(TRIM_SQUARE, scalar_multiply(a, a));
        default: keep_input(from, b, values);
        }
    }
}

#undef TRIM_CASE

#endif
