// The routine for random draws. Philox runs on many counters at once: consecutive blocks of one
// stream, or one block of many streams. Its output is kept as four planes, one for each word of a
// block, so that the distributions are plain loops over neighbours.
#pragma once
#include "cpu/copy.h"

#include "common/random.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { PLANE = 128 }; // counters in one batch

typedef struct Planes {
    _Alignas(LINE_BYTES) u32 words[4][PLANE];
    T values[4][PLANE]; // a block's elements
} Planes;

// A word of a counter in the low half of each element. The high halves are ignored.
typedef u64 Wide __attribute__((vector_size(VECTOR_BYTES)));

typedef struct RoundKeys {
    Wide low[PHILOX_TURNS], high[PHILOX_TURNS];
} RoundKeys;

FUNCTION Wide wide_of(u32 word) {
    return (Wide){0} + word;
}

FUNCTION Wide wide_product(Wide a, Wide b) {
#if VECTOR_BYTES == 64
    return (Wide)_mm512_mul_epu32((__m512i)a, (__m512i)b);
#elif VECTOR_BYTES == 32
    return (Wide)_mm256_mul_epu32((__m256i)a, (__m256i)b);
#elif defined(__x86_64__)
    return (Wide)_mm_mul_epu32((__m128i)a, (__m128i)b);
#elif defined(__aarch64__)
    return (Wide)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
#else
    return (a & UINT32_MAX) * (b & UINT32_MAX);
#endif
}

FUNCTION void philox_turn(Wide *words, const RoundKeys *keys, int turn) {
    Wide first = wide_product(words[0], wide_of(PHILOX_MULTIPLIER_0));
    Wide second = wide_product(words[2], wide_of(PHILOX_MULTIPLIER_1));
    words[0] = second >> 32 ^ (words[1] ^ keys->low[turn]);
    words[1] = second;
    words[2] = first >> 32 ^ (words[3] ^ keys->high[turn]);
    words[3] = first;
}

// The same words as random_block's, which compilers vectorise to a third of this speed. Word
// `varying` of each counter comes from that plane, and the other words from `counter`.
FUNCTION void philox_planes(Planes *restrict planes, const RoundKeys *restrict keys,
                            const u32 *counter, int varying, int64_t count) {
    const Wide same[4] = {wide_of(counter[0]), wide_of(counter[1]), wide_of(counter[2]),
                          wide_of(counter[3])};
    for (int64_t i = 0; i < count; i += VECTOR_WORDS) {
        Wide even[4] = {same[0], same[1], same[2], same[3]};
        Wide odd[4] = {same[0], same[1], same[2], same[3]};
        memcpy(&even[varying], &planes->words[varying][i], sizeof(Wide));
        odd[varying] = even[varying] >> 32;
        UNROLL
        for (int turn = 0; turn < PHILOX_TURNS; turn++) {
            philox_turn(even, keys, turn);
            philox_turn(odd, keys, turn);
        }
        UNROLL
        for (int word = 0; word < 4; word++) {
            Wide both = (even[word] & UINT32_MAX) | odd[word] << 32;
            memcpy(&planes->words[word][i], &both, sizeof both);
        }
    }
}

FUNCTION int elements_per_block(const Draw *draw) {
    return ELEMENT_IS_FLOAT && ELEMENT_BYTES == 4 && draw->distribution != DRAW_INTEGER ? 4 : 2;
}

FUNCTION int64_t in_whole_vectors(int64_t count) {
    return (count + VECTOR_WORDS - 1) & -VECTOR_WORDS;
}

// Replaces a vector of low halves by their 64-bit words times the range, over 2^64.
FUNCTION void scale_words(u32 *lows, const u32 *highs, u32 range) {
    Wide low;
    Wide high;
    memcpy(&low, lows, sizeof low);
    memcpy(&high, highs, sizeof high);
    const Wide factor = wide_of(range);
    Wide even = wide_product(high, factor) + (wide_product(low, factor) >> 32);
    Wide odd = wide_product(high >> 32, factor) + (wide_product(low >> 32, factor) >> 32);
    Wide both = even >> 32 | (odd & ~(u64)UINT32_MAX);
    memcpy(lows, &both, sizeof both);
}

// Sets element `element` of the first `count` blocks, but for the transform to normal.
FUNCTION void uniform_plane(Planes *planes, const Draw *draw, int element, int64_t count) {
    T *to = planes->values[element];
#if ELEMENT_IS_FLOAT
    if (draw->distribution != DRAW_INTEGER) {
        enum { WORDS = ELEMENT_BYTES / 4 };
        INDEPENDENT
        for (int64_t i = 0; i < in_whole_vectors(count); i++) {
            const u32 words[] = {planes->words[WORDS * element][i],
                                 planes->words[WORDS * element + WORDS - 1][i]};
            to[i] = uniform_of(words);
        }
        return;
    }
#endif
    const i64 low = draw->low;
    const u64 range = draw->range;
    // Most draws take this loop, whose products and conversions every vector unit has.
    if (low >= INT32_MIN && low <= INT32_MAX - (i64)range && range <= UINT32_MAX) {
        for (int64_t i = 0; i < count; i += VECTOR_WORDS) {
            scale_words(&planes->words[2 * element][i], &planes->words[2 * element + 1][i],
                        (u32)range);
        }
        INDEPENDENT
        for (int64_t i = 0; i < in_whole_vectors(count); i++) {
            to[i] = scalar_from_i32((i32)((u32)low + planes->words[2 * element][i]));
        }
        return;
    }
    for (int64_t i = 0; i < in_whole_vectors(count); i++) {
        const u32 halves[] = {planes->words[2 * element][i], planes->words[2 * element + 1][i]};
        to[i] = integer_of(halves, low, range);
    }
}

// Turns words into the first `elements` elements of each block.
OUT_OF_LINE void distribute(Planes *planes, const Draw *draw, int elements, int64_t count) {
    const bool in_pairs = draw->distribution == DRAW_NORMAL;
    for (int element = 0; element < elements + (in_pairs ? elements % 2 : 0); element++) {
        uniform_plane(planes, draw, element, count);
    }
#if ELEMENT_IS_FLOAT
    for (int element = 0; in_pairs && element < elements; element += 2) {
        INDEPENDENT
        for (int64_t i = 0; i < in_whole_vectors(count); i++) {
            T pair[] = {planes->values[element][i], planes->values[element + 1][i]};
            normal_pair(pair);
            planes->values[element][i] = pair[0];
            planes->values[element + 1][i] = pair[1];
        }
    }
#endif
}

FUNCTION void interleave(T *restrict to, const Planes *restrict planes, int per_block,
                         int64_t count) {
    for (int64_t i = 0; i < in_whole_vectors(count); i++) {
        for (int element = 0; element < per_block; element++) {
            to[i * per_block + element] = planes->values[element][i];
        }
    }
}

static void draw_one_stream(const Draw *draw, const RoundKeys *keys) {
    const u32 counter[] = {0, (u32)draw->number, (u32)(draw->number >> 32), draw->streams[0]};
    const int per_block = elements_per_block(draw);
    const int shift = per_block / 2;
    Planes planes;
    T ragged[4 * PLANE];
    for (int64_t done = 0; done < draw->count;) {
        const u32 block = (u32)((draw->first + done) >> shift);
        const int64_t skipped = (draw->first + done) & (per_block - 1);
        const int64_t count = smaller(draw->count - done, PLANE * per_block - skipped);
        const int64_t blocks = in_whole_vectors((skipped + count + per_block - 1) >> shift);
        for (i32 i = 0; i < (i32)in_whole_vectors(blocks); i++) {
            planes.words[0][i] = block + (u32)i;
        }
        philox_planes(&planes, keys, counter, 0, blocks);
        distribute(&planes, draw, (int)smaller(per_block, skipped + count), blocks);
        T *to = (T *)draw->to + done;
        if (blocks * per_block > count) {
            to = ragged;
        }
        per_block == 4 ? interleave(to, &planes, 4, blocks) : interleave(to, &planes, 2, blocks);
        if (to == ragged) {
            memcpy((T *)draw->to + done, ragged + skipped, (size_t)count * sizeof(T));
        }
        done += count;
    }
}

static void draw_many_streams(const Draw *draw, const RoundKeys *keys) {
    const int per_block = elements_per_block(draw);
    Planes planes;
    for (int64_t done = 0; done < draw->count;) {
        const u32 counter[] = {(u32)((draw->first + done) >> per_block / 2), (u32)draw->number,
                               (u32)(draw->number >> 32), 0};
        const int skipped = (int)((draw->first + done) & (per_block - 1));
        const int end = (int)smaller(per_block, skipped + draw->count - done);
        for (int64_t first = 0; first < draw->stream_count; first += PLANE) {
            const int64_t count = smaller(PLANE, draw->stream_count - first);
            memset(planes.words[3] + in_whole_vectors(count) - VECTOR_WORDS, 0, VECTOR_BYTES);
            memcpy(planes.words[3], draw->streams + first, (size_t)count * sizeof(u32));
            philox_planes(&planes, keys, counter, 3, count);
            distribute(&planes, draw, end, count);
            for (int element = skipped; element < end; element++) {
                T *to = (T *)draw->to + (done + element - skipped) * draw->stream_count + first;
                copy_row(to, planes.values[element], 1, count);
            }
        }
        done += end - skipped;
    }
}

static void draw_elements(const Draw *draw) {
    RoundKeys keys;
    UNROLL
    for (u32 turn = 0; turn < PHILOX_TURNS; turn++) {
        keys.low[turn] = wide_of((u32)draw->seed + turn * PHILOX_KEY_STEP_0);
        keys.high[turn] = wide_of((u32)(draw->seed >> 32) + turn * PHILOX_KEY_STEP_1);
    }
    (draw->stream_count == 1 ? draw_one_stream : draw_many_streams)(draw, &keys);
}
