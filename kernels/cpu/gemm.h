// The routine for a tile of a large product.
//
// A tile's block of the right operand is packed into panels that stay in the level 2 cache, and
// serves all tiles below it. The micro-kernel keeps a few rows by a few vectors of the result in
// registers. A vector holds different entries, and a chain that a tile's depth cuts goes on from
// its stored value, so every entry is the one chain that the language defines. Depth is never
// padded.
#pragma once
#include "cpu/copy.h"

#if VECTOR_BYTES == 64
enum { MICRO_ROWS = 6, MICRO_VECTORS = 4, TILE_ROWS = 3 * LINE_ELEMENTS, TILE_DEPTH = 384 };
#elif VECTOR_BYTES == 32
enum { MICRO_ROWS = 6, MICRO_VECTORS = 2, TILE_ROWS = 3 * LINE_ELEMENTS, TILE_DEPTH = 256 };
#else
enum { MICRO_ROWS = 4, MICRO_VECTORS = 2, TILE_ROWS = 16, TILE_DEPTH = 64 };
#endif

enum {
    MICRO_COLS = MICRO_VECTORS * VECTOR_LENGTH,
    TERMS_AHEAD = 8, // of the right operand, on their way to the level 1 cache
    LEFT_STRIDE = TILE_DEPTH + LINE_ELEMENTS, // the extra line spreads rows over the cache's sets
};

typedef struct PackedLeft {
    T rows[TILE_ROWS][LEFT_STRIDE];
} PackedLeft;

typedef struct Packed {
    PackedLeft left;
    T right[]; // panels of terms x MICRO_COLS
} Packed;

_Static_assert(TILE_ROWS % MICRO_ROWS == 0, "packed rows are padded to whole micro-kernels");

// Where a patch's chains are kept.
typedef struct Chains {
    T *at;
    int64_t stride;
    bool begun;
} Chains;

// One call of the micro-kernel.
typedef struct Micro {
    const T *left, *right;
    int64_t left_stride, terms;
    Chains chains;

    // Fetched into the level 2 cache meanwhile, without which a large f64 product takes nearly
    // twice as long. They are never read, and may lie beyond the edge.
    const T *next_chains;
    Strided next_left;
    int64_t next_left_rows;
} Micro;

typedef Vector Sums[MICRO_ROWS][MICRO_VECTORS];

FUNCTION void add_term(Sums sums, const T *left, int64_t left_stride, const T *right) {
    UNROLL
    for (int j = 0; j < MICRO_COLS; j += LINE_ELEMENTS) {
        __builtin_prefetch(right + TERMS_AHEAD * MICRO_COLS + j);
    }
    UNROLL
    for (int i = 0; i < MICRO_ROWS; i++) {
        Vector a = vector_of(left[i * left_stride]);
        UNROLL
        for (int j = 0; j < MICRO_VECTORS; j++) {
            sums[i][j] = vector_multiply_add(a, vector_load(right + j * VECTOR_LENGTH), sums[i][j]);
        }
    }
}

// A little for each cache line of terms, as a burst would stall the arithmetic.
FUNCTION void prefetch_share(const Micro *micro, int64_t line) {
    enum { FOR_READING = 0, TO_LEVEL_2 = 2 };
    const T *left = micro->next_left.at + line * LINE_ELEMENTS;
    for (int64_t i = 0; i < micro->next_left_rows; i++) {
        __builtin_prefetch(left + i * micro->next_left.row_stride, FOR_READING, TO_LEVEL_2);
    }
    if (line < MICRO_ROWS) {
        const T *chains = micro->next_chains + line * micro->chains.stride;
        UNROLL
        for (int j = 0; j < MICRO_COLS; j += LINE_ELEMENTS) {
            __builtin_prefetch(chains + j, FOR_READING, TO_LEVEL_2);
        }
    }
}

OUT_OF_LINE void multiply_micro(const Micro *micro) {
    const Chains chains = micro->chains;
    Sums sums;
    UNROLL
    for (int i = 0; i < MICRO_ROWS; i++) {
        UNROLL
        for (int j = 0; j < MICRO_VECTORS; j++) {
            const T *stored = chains.at + i * chains.stride + j * VECTOR_LENGTH;
            sums[i][j] = chains.begun ? vector_load(stored) : (Vector){0};
        }
    }
    const T *left = micro->left;
    const T *right = micro->right;
    int64_t lines = micro->terms / LINE_ELEMENTS;
    for (int64_t line = 0; line < lines; line++) {
        prefetch_share(micro, line);
        UNROLL_TWICE
        for (int k = 0; k < LINE_ELEMENTS; k++, left++, right += MICRO_COLS) {
            add_term(sums, left, micro->left_stride, right);
        }
    }
    NO_UNROLL
    for (int64_t k = 0; k < micro->terms % LINE_ELEMENTS; k++, left++, right += MICRO_COLS) {
        add_term(sums, left, micro->left_stride, right);
    }
    UNROLL
    for (int i = 0; i < MICRO_ROWS; i++) {
        UNROLL
        for (int j = 0; j < MICRO_VECTORS; j++) {
            vector_store(micro->chains.at + i * micro->chains.stride + j * VECTOR_LENGTH,
                         sums[i][j]);
        }
    }
}

static void multiply_edge(Micro micro, int64_t height, int64_t width) {
    _Alignas(LINE_BYTES) T whole[MICRO_ROWS * MICRO_COLS];
    Chains chains = micro.chains;
    if (chains.begun) {
        memset(whole, 0, sizeof whole);
        copy_patch(whole, MICRO_COLS, (Strided){chains.at, chains.stride, 1}, height, width);
    }
    micro.chains = (Chains){whole, MICRO_COLS, chains.begun};
    multiply_micro(&micro);
    copy_patch(chains.at, chains.stride, (Strided){whole, MICRO_COLS, 1}, height, width);
}

// Entries beyond the edges are never stored. Their operands are zeroed all the same, as leftovers
// might be subnormal, which is slow.
static Strided pack_left(PackedLeft *packed, Strided from, int64_t height, int64_t terms) {
    copy_patch(packed->rows[0], LEFT_STRIDE, from, height, terms);
    for (int64_t row = height; row % MICRO_ROWS != 0; row++) {
        fill(packed->rows[row], 0, terms);
    }
    return (Strided){packed->rows[0], LEFT_STRIDE, 1};
}

static void pack_right(const Gemm *tile) {
    Packed *packed = tile->scratch;
    int64_t width = tile->cols;
    int64_t terms = tile->depth;
    Strided from = strided_of(tile->right);
    if (width % MICRO_COLS != 0) {
        fill(packed->right + width / MICRO_COLS * MICRO_COLS * terms, 0, MICRO_COLS * terms);
    }
    // A few rows at a time are read from end to end, which the hardware can prefetch.
    int64_t at_once = from.col_stride == 1 ? 8 : terms;
    for (int64_t k = 0; k < terms; k += at_once) {
        for (int64_t col = 0; col < width; col += MICRO_COLS) {
            copy_patch(packed->right + col * terms + k * MICRO_COLS, MICRO_COLS,
                       strided_moved(from, k, col), smaller(at_once, terms - k),
                       smaller(MICRO_COLS, width - col));
        }
    }
}

// One micro-kernel's height of a tile. The calls share out the fetching of the next band's rows.
static void multiply_band(Micro micro, int64_t height, int64_t width) {
    const T *next_band = micro.chains.at + MICRO_ROWS * micro.chains.stride;
    int64_t share = divide_up(MICRO_ROWS, divide_up(width, MICRO_COLS));
    int64_t unfetched = MICRO_ROWS;
    for (int64_t col = 0; col < width; col += MICRO_COLS) {
        micro.next_left_rows = smaller(share, unfetched);
        micro.next_chains = col + MICRO_COLS < width ? micro.chains.at + MICRO_COLS : next_band;
        if (height == MICRO_ROWS && col + MICRO_COLS <= width) {
            multiply_micro(&micro);
        } else {
            multiply_edge(micro, height, smaller(MICRO_COLS, width - col));
        }
        micro.right += MICRO_COLS * micro.terms;
        micro.chains.at += MICRO_COLS;
        micro.next_left = strided_moved(micro.next_left, micro.next_left_rows, 0);
        unfetched -= micro.next_left_rows;
    }
}

// Rows of the left operand that have no gaps are read where they lie.
static void multiply_tile(const Gemm *tile, bool continues) {
    Packed *packed = tile->scratch;
    const Chains chains = {tile->to.at, tile->to.row_stride, continues};
    Strided left = strided_of(tile->left);
    bool in_place = left.col_stride == 1;
    if (!in_place) {
        left = pack_left(&packed->left, left, tile->rows, tile->depth);
    }
    for (int64_t row = 0; row < tile->rows; row += MICRO_ROWS) {
        int64_t height = smaller(MICRO_ROWS, tile->rows - row);
        Strided rows = strided_moved(left, row, 0);
        if (in_place && height < MICRO_ROWS) {
            rows = pack_left(&packed->left, rows, height, tile->depth);
        }
        Micro micro = {.left = rows.at,
                       .right = packed->right,
                       .left_stride = rows.row_stride,
                       .terms = tile->depth,
                       .chains = {chains.at + row * chains.stride, chains.stride, chains.begun},
                       .next_left = strided_moved(left, row + MICRO_ROWS, 0)};
        multiply_band(micro, height, tile->cols);
    }
}
