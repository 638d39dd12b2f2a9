// Random draws: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) and the distributions on it.
#ifndef COMMON_RANDOM_H
#define COMMON_RANDOM_H
#include "common/scalar.h"

// Turns the four words of a counter into four random words, in place.
FUNCTION void philox(u64 key, u32 *words) {
    u32 key_low = (u32)key;
    u32 key_high = (u32)(key >> 32);
    UNROLL
    for (int turn = 0; turn < PHILOX_TURNS; turn++) {
        u32 first = words[0];
        u32 second = words[2];
        words[0] = high_product32(PHILOX_MULTIPLIER_1, second) ^ words[1] ^ key_low;
        words[1] = PHILOX_MULTIPLIER_1 * second;
        words[2] = high_product32(PHILOX_MULTIPLIER_0, first) ^ words[3] ^ key_high;
        words[3] = PHILOX_MULTIPLIER_0 * first;
        key_low += PHILOX_KEY_STEP_0;
        key_high += PHILOX_KEY_STEP_1;
    }
}

FUNCTION void random_block(u64 seed, u64 draw, u32 stream, u32 block, u32 *words) {
    words[0] = block;
    words[1] = (u32)draw;
    words[2] = (u32)(draw >> 32);
    words[3] = stream;
    philox(seed, words);
}

// Four 64-bit words, each as its low half and then its high half.
FUNCTION void random_wide_words(u64 seed, u64 draw, u32 stream, u32 group, u32 *halves) {
    random_block(seed, draw, stream, 2 * group, halves);
    random_block(seed, draw, stream, 2 * group + 1, halves + 4);
}

// low + (word * range >> 64). Nothing overflows, as the range is at most 2^32.
FUNCTION T integer_of(const u32 *halves, i64 low, u64 range) {
    u64 above_low = (halves[1] * range + (halves[0] * range >> 32)) >> 32;
    return scalar_from_i64((i64)((u64)low + above_low));
}

FUNCTION void integer_four(u64 seed, u64 draw, u32 stream, u32 group, i64 low, u64 range, T *out) {
    u32 halves[8];
    random_wide_words(seed, draw, stream, group, halves);
    UNROLL
    for (int i = 0; i < 4; i++) {
        out[i] = integer_of(halves + 2 * i, low, range);
    }
}

#if ELEMENT_IS_FLOAT
// From as many words as make an element. Conversions start from i32, the only ones that every
// vector unit has. All are exact.
FUNCTION T uniform_of(const u32 *words) {
#if ELEMENT_BYTES == 4
    return (T)(i32)(words[0] >> 8) * REAL(0x1p-24);
#else
    u32 top_26 = words[1] >> 6;
    u32 next_27 = (words[1] & 63) << 21 | words[0] >> 11;
    return FMA((T)(i32)top_26, REAL(0x1p-26), (T)(i32)next_27 * REAL(0x1p-53));
#endif
}

FUNCTION void uniform_four(u64 seed, u64 draw, u32 stream, u32 group, T *out) {
    u32 words[ELEMENT_BYTES];
#if ELEMENT_BYTES == 4
    random_block(seed, draw, stream, group, words);
#else
    random_wide_words(seed, draw, stream, group, words);
#endif
    UNROLL
    for (int i = 0; i < 4; i++) {
        out[i] = uniform_of(words + i * (ELEMENT_BYTES / 4));
    }
}

// Box and Muller's transform of two uniforms, in place. 1 - u is a normal number and 2 v is below
// 2, so the cores of log, sinpi and cospi give the bits of the whole functions.
FUNCTION void normal_pair(T *pair) {
    T radius = SQRT((T)-2 * log_of_scaled((T)1 - pair[0], 0));
    T sine;
    T cosine;
    sinpi_cospi_of_small((T)2 * pair[1], &sine, &cosine);
    pair[0] = radius * cosine;
    pair[1] = radius * sine;
}
#endif

// Elements 4 * group to 4 * group + 3 of a draw. `low` and `range` serve DRAW_INTEGER alone.
FUNCTION void random_four(int distribution, u64 seed, u64 draw, u32 stream, u32 group, i64 low,
                          u64 range, T *out) {
#if ELEMENT_IS_FLOAT
    if (distribution != DRAW_INTEGER) {
        uniform_four(seed, draw, stream, group, out);
        if (distribution == DRAW_NORMAL) {
            normal_pair(out);
            normal_pair(out + 2);
        }
        return;
    }
#else
    (void)distribution;
#endif
    integer_four(seed, draw, stream, group, low, range, out);
}

#endif
