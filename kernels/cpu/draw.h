// The random kernel: Philox on vectors of blocks, then the distribution in loops over its words.
#pragma once
#include "cpu/copy.h"

#include "common/random.h"

enum { WORD_LANES = VECTOR_BYTES / 4, VECTOR_BLOCKS = WORD_LANES / 4 };

typedef struct Drawn {
    u32 words[2 * BLOCK];
    T values[BLOCK]; // for a draw that ends within a pair
} Drawn;

#ifdef __x86_64__
#include <immintrin.h>

// Blocks lie in a vector as they do in memory, so each half of a block is a 64-bit lane.
typedef u64 Halves __attribute__((vector_size(VECTOR_BYTES)));

// Multiplies the low words of the halves, and reverses the four words that each block gets.
FUNCTION Halves reversed_products(Halves a, Halves b) {
#if VECTOR_BYTES == 64
    return (Halves)_mm512_shuffle_epi32(_mm512_mul_epu32((__m512i)a, (__m512i)b), _MM_PERM_ABCD);
#elif VECTOR_BYTES == 32
    return (Halves)_mm256_shuffle_epi32(_mm256_mul_epu32((__m256i)a, (__m256i)b), 0x1b);
#else
    return (Halves)_mm_shuffle_epi32(_mm_mul_epu32((__m128i)a, (__m128i)b), 0x1b);
#endif
}

FUNCTION Halves in_every_block(u64 first, u64 second) {
    Halves halves = {0};
    UNROLL
    for (int i = 0; i < 2 * VECTOR_BLOCKS; i++) {
        halves[i] = i % 2 ? second : first;
    }
    return halves;
}

// The same words as random_block's. Compilers vectorise that to a third of this speed.
static void draw_words(u64 seed, u64 draw, u32 stream, u32 first, int64_t blocks, u32 *to) {
    enum { AT_ONCE = 4 }; // independent chains, to hide the latency
    const Halves multipliers = in_every_block(PHILOX_MULTIPLIER_0, PHILOX_MULTIPLIER_1);
    Halves keys[PHILOX_TURNS];
    for (u32 turn = 0; turn < PHILOX_TURNS; turn++) {
        keys[turn] = in_every_block((u32)seed + turn * PHILOX_KEY_STEP_0,
                                    (u32)(seed >> 32) + turn * PHILOX_KEY_STEP_1);
    }
    Halves counters = in_every_block(draw << 32 | first, (u64)stream << 32 | draw >> 32);
    for (int i = 0; i < VECTOR_BLOCKS; i++) {
        counters[2 * i] += (u64)i;
    }
    for (int64_t block = 0; block < blocks; block += AT_ONCE * VECTOR_BLOCKS) {
        Halves states[AT_ONCE];
        UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            states[i] = counters;
            counters += in_every_block(VECTOR_BLOCKS, 0);
        }
        for (int turn = 0; turn < PHILOX_TURNS; turn++) {
            UNROLL
            for (int i = 0; i < AT_ONCE; i++) {
                states[i] =
                    reversed_products(states[i], multipliers) ^ states[i] >> 32 ^ keys[turn];
            }
        }
        UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            memcpy(to + 4 * block + i * WORD_LANES, &states[i], sizeof states[i]);
        }
    }
}

#else

static void draw_words(u64 seed, u64 draw, u32 stream, u32 first, int64_t blocks, u32 *to) {
    for (int64_t block = 0; block < blocks; block++) {
        random_block(seed, draw, stream, first + (u32)block, to + 4 * block);
    }
}

#endif

// `start` is a multiple of BLOCK, and `count` is even.
OUT_OF_LINE void draw_elements(const Work *work, int64_t start, int64_t count, u32 *restrict words,
                               T *restrict to) {
    const Op *op = work->op;
    bool is_narrow = op->type == TYPE_F32 && op->random.distribution != DRAW_INTEGER;
    int64_t per_block = is_narrow ? 4 : 2;
    draw_words(op->random.seed, (u64)work->moving[0], (u32)work->moving[1],
               (u32)(start / per_block), divide_up(count, per_block), words);
#if ELEMENT_IS_FLOAT
    if (op->random.distribution != DRAW_INTEGER) {
        for (int64_t i = 0; i < count; i++) {
            to[i] = uniform_of(words + i * (ELEMENT_BYTES / 4));
        }
        int64_t pairs = op->random.distribution == DRAW_NORMAL ? count / 2 : 0;
        for (int64_t i = 0; i < pairs; i++) {
            normal_pair(to + 2 * i);
        }
        return;
    }
#endif
    i64 low = op->random.low;
    u64 range = op->random.range;
    for (int64_t i = 0; i < count; i++) {
        to[i] = integer_of(words + 2 * i, low, range);
    }
}

static void draw_blocks(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    Drawn *drawn = workspace->memory;
    int64_t end = smaller((first + count) * BLOCK, work->op->rows * work->op->cols);
    for (int64_t start = first * BLOCK; start < end; start += BLOCK) {
        int64_t elements = smaller(BLOCK, end - start);
        T *out = output_of(work) + start;
        T *to = elements % 2 == 0 ? out : drawn->values;
        draw_elements(work, start, round_up(elements, 2), drawn->words, to);
        if (to != out) {
            memcpy(out, to, (size_t)elements * sizeof(T));
        }
    }
}
