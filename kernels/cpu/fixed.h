// A tile of a fixed product, from the panels of its rows and columns.
#pragma once
#include "cpu/panels.h"

enum {
    TILE_LINES = TILE_PANELS * PANEL_LINES,
    PATCH_ROWS = VECTOR_BYTES == 64 ? 8 : 4,

    // Two strips of so many words stay in the level 1 cache, and their residues' products in an
    // i32.
    CHUNK_WORDS = 96,
};

typedef Word TileTotals[PLANES][TILE_LINES][TILE_LINES];
_Static_assert(sizeof(TileTotals) <= FIXED_SCRATCH, "the totals fit the scratch");

#if ELEMENT_BYTES == 4

FUNCTION Words add_products(Words totals, Word left, Words right, bool has_vnni) {
    (void)has_vnni;
#if VECTOR_BYTES == 64
    return _mm512_fmadd_pd(_mm512_set1_pd(left), right, totals);
#elif VECTOR_BYTES == 32
    return _mm256_fmadd_pd(_mm256_set1_pd(left), right, totals);
#elif defined(__aarch64__)
    return vfmaq_n_f64(totals, right, left);
#else
    return totals + left * right; // exact, fused or not
#endif
}

FUNCTION Words reduced(Words totals, int plane) {
    (void)plane;
    return totals;
}

#else

typedef i32 SignedWords __attribute__((vector_size(VECTOR_BYTES)));

// Each word gains the two products of its halves. VNNI does that in one instruction.
FUNCTION Words add_products(Words totals, Word left, Words right, bool has_vnni) {
    const Words lefts = left - (Words){0};
    (void)has_vnni;
#if VECTOR_BYTES == 64
    if (has_vnni) {
        __asm__("vpdpwssd %2, %1, %0" : "+v"(totals) : "v"(lefts), "v"(right));
        return totals;
    }
    return totals + (Words)_mm512_madd_epi16((__m512i)lefts, (__m512i)right);
#elif VECTOR_BYTES == 32
    return totals + (Words)_mm256_madd_epi16((__m256i)lefts, (__m256i)right);
#elif defined(__x86_64__)
    return totals + (Words)_mm_madd_epi16((__m128i)lefts, (__m128i)right);
#elif defined(__aarch64__)
    const int16x8_t a = (int16x8_t)lefts, b = (int16x8_t)right;
    return totals +
           (Words)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
#else
    return totals + (Words)(((SignedWords)lefts >> 16) * ((SignedWords)right >> 16)) +
           (Words)(((SignedWords)(lefts << 16) >> 16) * ((SignedWords)(right << 16) >> 16));
#endif
}

// To a little over the modulus at most, of either sign.
FUNCTION Words reduced(Words totals, int plane) {
    typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
    const Floats quotients =
        __builtin_convertvector((SignedWords)totals, Floats) * (1 / (float)wide_moduli[plane]);
    return totals - (Words) __builtin_convertvector(quotients, SignedWords) * wide_moduli[plane];
}

#endif

// A chunk of the terms, for PATCH_ROWS rows by a strip's columns.
typedef struct Patch {
    const Word *left, *right;
    Word *totals;
    int64_t words;
    int plane;
    bool begun;
} Patch;

FUNCTION void multiply_patch_with(const Patch *patch, bool has_vnni) {
    Words sums[PATCH_ROWS][2];
    UNROLL
    for (int i = 0; i < 2 * PATCH_ROWS; i++) {
        const Words *stored = (const Words *)(patch->totals + i / 2 * TILE_LINES) + i % 2;
        sums[i / 2][i % 2] = patch->begun ? *stored : (Words){0};
    }
    const Word *left = patch->left;
    const Words *right = (const Words *)patch->right;
    UNROLL_TWICE
    for (int64_t word = patch->words; word > 0; word--, left += STRIP_LINES, right += 2) {
        UNROLL
        for (int i = 0; i < 2 * PATCH_ROWS; i++) {
            sums[i / 2][i % 2] =
                add_products(sums[i / 2][i % 2], left[i / 2], right[i % 2], has_vnni);
        }
    }
    UNROLL
    for (int i = 0; i < 2 * PATCH_ROWS; i++) {
        ((Words *)(patch->totals + i / 2 * TILE_LINES))[i % 2] =
            reduced(sums[i / 2][i % 2], patch->plane);
    }
}

OUT_OF_LINE void multiply_patch(const Patch *patch) {
#if VECTOR_BYTES == 64 && ELEMENT_BYTES == 8
    if (__builtin_cpu_supports("avx512vnni")) {
        multiply_patch_with(patch, true);
        return;
    }
#endif
    multiply_patch_with(patch, false);
}

FUNCTION const PanelData *panel_of(const PanelProduct *tile, const void *panels, int64_t line) {
    return (const PanelData *)((const char *)panels + line / PANEL_LINES * tile->panel_bytes);
}

FUNCTION const Word *word_of(const PanelProduct *tile, const void *panels, int plane, int64_t line,
                             int64_t word) {
    const int64_t strip = line % PANEL_LINES / STRIP_LINES * STRIP_LINES;
    return panel_of(tile, panels, line)->words + strip_start(tile->depth, plane, strip) +
           word * STRIP_LINES + line % STRIP_LINES;
}

// A strip serves TILE_LINES / PATCH_ROWS patches, and each fetches a share of its next chunk.
FUNCTION void prefetch_next_chunk(const Word *strip, int64_t patch) {
    enum { CHUNK = CHUNK_WORDS * STRIP_LINES, SHARE = CHUNK * PATCH_ROWS / TILE_LINES };
    for (int64_t word = 0; word < SHARE; word += LINE_BYTES / sizeof(Word)) {
        prefetch_to_level_2((const T *)(strip + CHUNK + patch * SHARE + word));
    }
}

static void multiply_chunk(const PanelProduct *tile, int plane, int64_t first, int64_t words) {
    TileTotals *totals = tile->scratch;
    for (int64_t col = 0; col < tile->cols; col += STRIP_LINES) {
        const Word *right = word_of(tile, tile->right, plane, col, first);
        for (int64_t row = 0; row < tile->rows; row += PATCH_ROWS) {
            const Word *left = word_of(tile, tile->left, plane, row, first);
            prefetch_next_chunk(right, row / PATCH_ROWS);
            prefetch_next_chunk(left - row % STRIP_LINES, (col + row % STRIP_LINES) / PATCH_ROWS);
            multiply_patch(
                &(Patch){left, right, &(*totals)[plane][row][col], words, plane, first > 0});
        }
    }
}

FUNCTION int scale_at(const PanelProduct *tile, const void *panels, int64_t line) {
    return panel_of(tile, panels, line)->scales[line % PANEL_LINES];
}

#if ELEMENT_BYTES == 4

FUNCTION double inverse_power(int scale) {
    return scale == NO_SCALE ? NAN : two_to(-scale);
}

// The total and both powers are exact in f64, and so is their product.
static void store_tile(const PanelProduct *tile) {
    const TileTotals *totals = tile->scratch;
    double of_cols[TILE_LINES];
    for (int64_t col = 0; col < tile->cols; col++) {
        of_cols[col] = inverse_power(scale_at(tile, tile->right, col));
    }
    for (int64_t row = 0; row < tile->rows; row++) {
        const double of_row = inverse_power(scale_at(tile, tile->left, row));
        T *to = (T *)tile->to.at + row * tile->to.row_stride;
        for (int64_t col = 0; col < tile->cols; col++) {
            const T entry = (T)((*totals)[0][row][col] * of_row * of_cols[col]);
            to[col] = tile->adds ? to[col] + entry : entry;
        }
    }
}

#else

typedef unsigned __int128 u128;

// With M the product of the moduli, weight i is the multiple of M / m_i that is 1 modulo m_i. A
// total is the sum of its residues times their weights, less the nearest multiple of M.
typedef struct Weights {
    u128 product, of[WIDE_MODULI];
    double fractions[WIDE_MODULI]; // of M
} Weights;

// By Euler, for a prime or a power of two.
static u32 inverse_modulo(u32 value, u32 modulus) {
    u32 power = 1;
    for (u32 exponent = modulus % 2 ? modulus - 2 : modulus / 2 - 1; exponent > 0;
         exponent /= 2, value = value * value % modulus) {
        power = exponent % 2 ? power * value % modulus : power;
    }
    return power;
}

static Weights find_weights(void) {
    Weights weights = {.product = 1};
    for (int i = 0; i < WIDE_MODULI; i++) {
        weights.product *= wide_moduli[i];
    }
    for (int i = 0; i < WIDE_MODULI; i++) {
        const u32 modulus = wide_moduli[i];
        const u128 others = weights.product / modulus;
        const u32 inverse = inverse_modulo((u32)(others % modulus), modulus);
        weights.of[i] = others * inverse;
        weights.fractions[i] = (double)inverse / modulus;
    }
    return weights;
}

FUNCTION LongSum total_at(const TileTotals *totals, const Weights *weights, int64_t row,
                          int64_t col) {
    u128 total = 0;
    double quotient = 0.5;
    UNROLL
    for (int i = 0; i < WIDE_MODULI; i++) {
        const u32 residue = (*totals)[i][row][col] + 2 * wide_moduli[i]; // positive
        total += weights->of[i] * residue;
        quotient += weights->fractions[i] * residue;
    }
    total -= weights->product * (u32)(i32)quotient;
    return (LongSum){(u64)total, (u64)(total >> 64)};
}

static void store_tile(const PanelProduct *tile) {
    const Weights weights = find_weights();
    for (int64_t row = 0; row < tile->rows; row++) {
        const int of_row = scale_at(tile, tile->left, row);
        T *to = (T *)tile->to.at + row * tile->to.row_stride;
        for (int64_t col = 0; col < tile->cols; col++) {
            const T entry = fixed_entry(total_at(tile->scratch, &weights, row, col),
                                        of_row + scale_at(tile, tile->right, col));
            to[col] = tile->adds ? to[col] + entry : entry;
        }
    }
}

#endif

static void multiply_panels(const PanelProduct *tile) {
    const int64_t words = divide_up(tile->depth, WORD_TERMS);
    for (int plane = 0; plane < PLANES; plane++) {
        for (int64_t first = 0; first < words; first += CHUNK_WORDS) {
            multiply_chunk(tile, plane, first, smaller(CHUNK_WORDS, words - first));
        }
    }
    store_tile(tile);
}
