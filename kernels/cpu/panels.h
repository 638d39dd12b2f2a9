// A fixed product's factors as the CPU multiplies them. A panel has the scales of its PANEL_LINES
// lines, and then their integers as [plane][strip][word][line of the strip].
//
// Of f32 there is one plane, and a word is one integer as an f64, in which every sum is exact. Of
// f64 there is a plane for each modulus, and a word is two terms' residues of 16 bits.
#pragma once
#include "cpu/copy.h"

#include "common/fixed.h"

#if ELEMENT_BYTES == 4
typedef double Word;
enum { PLANES = 1, WORD_TERMS = 1 };
#else
typedef u32 Word;
enum { PLANES = WIDE_MODULI, WORD_TERMS = 2 };

// Their product is a little over 2^117. The first may be so large because its totals may wrap.
static const u32 wide_moduli[WIDE_MODULI] = {65536, 6373, 6367, 6361, 6359, 6353, 6343, 6337, 6329};
#endif

typedef Word Words __attribute__((vector_size(VECTOR_BYTES)));

enum {
    WORDS_IN_VECTOR = VECTOR_BYTES / sizeof(Word),
    STRIP_LINES = 2 * WORDS_IN_VECTOR,
    BLOCK_TERMS = 128,
};

typedef struct PanelData {
    i32 scales[PANEL_LINES];
    Word words[];
} PanelData;

// Of the strip that starts with a line.
FUNCTION int64_t strip_start(int64_t depth, int plane, int64_t line) {
    return (plane * PANEL_LINES + line) * divide_up(depth, WORD_TERMS);
}

typedef T Block[BLOCK_TERMS][PANEL_LINES];

// Copies some terms to the scratch, with zeros round them, and gives their number.
static int64_t load_block(const Panel *panel, int64_t first) {
    const int64_t terms = smaller(BLOCK_TERMS, panel->depth - first);
    if (panel->lines < PANEL_LINES || terms % WORD_TERMS != 0) {
        memset(panel->scratch, 0, (size_t)round_up(terms, WORD_TERMS) * sizeof(T[PANEL_LINES]));
    }
    copy_patch(panel->scratch, PANEL_LINES, strided_moved(strided_of(panel->terms), first, 0),
               terms, panel->lines);
    return terms;
}

// Scales

FUNCTION double two_to(int exponent) {
    return f64_of_bits((u64)(1023 + exponent) << 52);
}

FUNCTION int exponent_of(double size) {
    return (int)(bits_of_f64(size) >> 52) - 1023;
}

// For each line, the power of two that brings its largest term near 1.
static void find_shrinks(const Panel *panel, int *shrinks) {
    T largest[PANEL_LINES] = {0};
    for (int64_t first = 0; first < panel->depth; first += BLOCK_TERMS) {
        const int64_t terms = load_block(panel, first);
        for (int64_t term = 0; term < terms; term++) {
            for (int line = 0; line < PANEL_LINES; line++) {
                const T size = real_abs((*(Block *)panel->scratch)[term][line]);
                largest[line] = size > largest[line] ? size : largest[line];
            }
        }
    }
    for (int line = 0; line < PANEL_LINES; line++) {
        shrinks[line] = -(int)smaller(exponent_of(largest[line]), 1022);
    }
}

static void estimate_squares(const Panel *panel, const int *shrinks, double *restrict sums) {
    double factors[PANEL_LINES];
    for (int line = 0; line < PANEL_LINES; line++) {
        factors[line] = two_to(shrinks[line]);
        sums[line] = 0;
    }
    for (int64_t first = 0; first < panel->depth; first += BLOCK_TERMS) {
        const int64_t terms = load_block(panel, first);
        for (int64_t term = 0; term < terms; term++) {
            for (int line = 0; line < PANEL_LINES; line++) {
                const double value = (*(Block *)panel->scratch)[term][line] * factors[line];
                sums[line] += value * value;
            }
        }
    }
}

static bool is_too_large(const Panel *panel, int line, int scale) {
    const Strided terms = strided_moved(strided_of(panel->terms), 0, line);
    LongSum squares = {0, 0};
    for (int64_t term = 0; term < panel->depth; term++) {
        squares =
            long_add(squares, long_square(integer_size(terms.at[term * terms.row_stride], scale)));
    }
    return exceeds_limit(squares);
}

// Rounding to integers moves the sum by less than 2^-19 of it, so only a close call needs them.
static int scale_of_line(const Panel *panel, int line, int shrink, double squares) {
    if (squares == 0 || !(squares < INFINITY)) {
        return squares == 0 ? 0 : NO_SCALE;
    }
    const int trial = trial_scale(exponent_of(squares));
    const double excess = squares * two_to(2 * trial - FIXED_BITS) - 1;
    const int scale = trial + shrink;
    return scale - (fabs(excess) < 0x1p-16 ? is_too_large(panel, line, scale) : excess > 0);
}

static void find_scales(const Panel *panel, i32 *scales) {
    int shrinks[PANEL_LINES] = {0};
    double squares[PANEL_LINES];
    if (ELEMENT_BYTES == 8) { // the square of any f32 fits an f64
        find_shrinks(panel, shrinks);
    }
    estimate_squares(panel, shrinks, squares);
    for (int line = 0; line < PANEL_LINES; line++) {
        scales[line] = scale_of_line(panel, line, shrinks[line], squares[line]);
    }
}

// Integers

// 2^scale may be no f64, so it comes as two factors. They are 0 for a line with NO_SCALE.
typedef struct Powers {
    double first[PANEL_LINES], second[PANEL_LINES];
} Powers;

FUNCTION void round_term(double *restrict wholes, const T *values, const Powers *powers) {
    for (int line = 0; line < PANEL_LINES; line++) {
        const double scaled = values[line] * powers->first[line] * powers->second[line];
        wholes[line] = __builtin_rint(scaled == scaled ? scaled : 0);
    }
}

#if ELEMENT_BYTES == 4

FUNCTION void make_words(Word *restrict words, double wholes[WORD_TERMS][PANEL_LINES], int plane) {
    (void)plane;
    memcpy(words, wholes[0], sizeof wholes[0]);
}

#else

// The quotient is off by 0.011 at most, so the residue of a prime lies within 3257 of 0.
FUNCTION u32 residue_of(double whole, double modulus) {
    return (u32)(i32)FMA(-__builtin_rint(whole * (1 / modulus)), modulus, whole);
}

FUNCTION void make_words(Word *restrict words, double wholes[WORD_TERMS][PANEL_LINES], int plane) {
    NO_UNROLL // left whole, the loop is vectorised
    for (int line = 0; line < PANEL_LINES; line++) {
        words[line] = ((residue_of(wholes[0][line], wide_moduli[plane]) & 0xffff) |
                       residue_of(wholes[1][line], wide_moduli[plane]) << 16);
    }
}

#endif

static void pack_block(const Panel *panel, const Powers *powers, int64_t first, int64_t terms) {
    PanelData *data = panel->to;
    for (int64_t term = 0; term < terms; term += WORD_TERMS) {
        double wholes[WORD_TERMS][PANEL_LINES];
        for (int i = 0; i < WORD_TERMS; i++) {
            round_term(wholes[i], (*(Block *)panel->scratch)[term + i], powers);
        }
        Word *to = data->words + (first + term) / WORD_TERMS * STRIP_LINES;
        UNROLL
        for (int plane = 0; plane < PLANES; plane++) {
            Word words[PANEL_LINES];
            make_words(words, wholes, plane);
            for (int line = 0; line < PANEL_LINES; line += STRIP_LINES) {
                memcpy(to + strip_start(panel->depth, plane, line), words + line,
                       sizeof(Word[STRIP_LINES]));
            }
        }
    }
}

static void pack_panel(const Panel *panel) {
    i32 *scales = ((PanelData *)panel->to)->scales;
    Powers powers;
    find_scales(panel, scales);
    for (int line = 0; line < PANEL_LINES; line++) {
        const int scale = scales[line];
        powers.first[line] = scale == NO_SCALE ? 0 : two_to(scale / 2);
        powers.second[line] = scale == NO_SCALE ? 0 : two_to(scale - scale / 2);
    }
    for (int64_t first = 0; first < panel->depth; first += BLOCK_TERMS) {
        pack_block(panel, &powers, first, load_block(panel, first));
    }
}
