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
#elif VECTOR_REGISTERS == 32
enum { MICRO_ROWS = 4, MICRO_VECTORS = 4, TILE_ROWS = 2 * LINE_ELEMENTS, TILE_DEPTH = 256 };
#else
enum { MICRO_ROWS = 4, MICRO_VECTORS = 2, TILE_ROWS = 16, TILE_DEPTH = 64 };
#endif

enum {
    MICRO_COLS = MICRO_VECTORS * VECTOR_LENGTH,
    TERMS_AHEAD = 8,                     // of the right operand, on their way to the level 1 cache
    PACKED_AHEAD = 4096 / ELEMENT_BYTES, // of the right operand, on their way to be packed
    LEFT_STRIDE = TILE_DEPTH + LINE_ELEMENTS, // the extra line spreads rows over the cache's sets
};

typedef struct PackedLeft {
    T rows[TILE_ROWS][LEFT_STRIDE];
} PackedLeft;

typedef struct Packed {
    PackedLeft left;
    T right[]; // panels of terms x MICRO_COLS
} Packed;

_Static_assert(TILE_ROWS % MICRO_ROWS == 0, "only the lower edge may cut a micro-kernel");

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
    const T *left = micro->next_left.at + line * LINE_ELEMENTS;
    for (int64_t i = 0; i < micro->next_left_rows; i++) {
        prefetch_to_level_2(left + i * micro->next_left.row_stride);
    }
    if (line < MICRO_ROWS) {
        const T *chains = micro->next_chains + line * micro->chains.stride;
        UNROLL
        for (int j = 0; j < MICRO_COLS; j += LINE_ELEMENTS) {
            prefetch_to_level_2(chains + j);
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

// A patch at the lower or right edge, or one whose left factor has gaps in its rows. Its panel of
// the right factor is only as many vectors wide as it needs.
typedef struct Edge {
    Strided left;
    const T *right;
    int64_t height, width, terms;
    Chains chains;
} Edge;

// Rows beyond the edge repeat the last one.
FUNCTION void multiply_edge_of(const Edge *restrict edge, int rows, int vectors) {
    const int64_t last_width = edge->width - (vectors - 1) * VECTOR_LENGTH;
    int64_t lefts[MICRO_ROWS];
    T *chains[MICRO_ROWS];
    Sums sums;
    UNROLL
    for (int i = 0; i < rows; i++) {
        lefts[i] = smaller(i, edge->height - 1) * edge->left.row_stride;
        chains[i] = edge->chains.at + smaller(i, edge->height - 1) * edge->chains.stride;
        UNROLL
        for (int j = 0; j < vectors; j++) {
            const T *stored = chains[i] + j * VECTOR_LENGTH;
            sums[i][j] = !edge->chains.begun ? (Vector){0}
                         : j < vectors - 1   ? vector_load(stored)
                                             : vector_load_first(stored, last_width);
        }
    }
    const T *left = edge->left.at;
    const T *right = edge->right;
    NO_UNROLL
    for (int64_t k = edge->terms; k > 0; k--) {
        UNROLL
        for (int i = 0; i < rows; i++) {
            const Vector a = vector_of(left[lefts[i]]);
            UNROLL
            for (int j = 0; j < vectors; j++) {
                sums[i][j] =
                    vector_multiply_add(a, vector_load(right + j * VECTOR_LENGTH), sums[i][j]);
            }
        }
        left += edge->left.col_stride;
        right += vectors * VECTOR_LENGTH;
    }
    UNROLL
    for (int i = 0; i < rows; i++) {
        UNROLL
        for (int j = 0; j < vectors - 1; j++) {
            vector_store(chains[i] + j * VECTOR_LENGTH, sums[i][j]);
        }
        vector_store_first(chains[i] + (vectors - 1) * VECTOR_LENGTH, sums[i][vectors - 1],
                           last_width);
    }
}

FUNCTION void multiply_edge_rows(const Edge *edge, int rows) {
    switch (divide_up(edge->width, VECTOR_LENGTH)) {
    case 1: multiply_edge_of(edge, rows, 1); break;
#if VECTOR_REGISTERS == 32
    case 2: multiply_edge_of(edge, rows, 2); break;
    case 3: multiply_edge_of(edge, rows, 3); break;
#endif
    default: multiply_edge_of(edge, rows, MICRO_VECTORS); break;
    }
}

// Each shape is long to compile, so only the fastest arithmetic gets the lower ones.
OUT_OF_LINE void multiply_edge(const Edge *edge) {
    const bool has_low_shapes = ELEMENT_IS_FLOAT && VECTOR_BYTES > 16;
    if (has_low_shapes && edge->height <= 2) {
        multiply_edge_rows(edge, 2);
    } else if (has_low_shapes && edge->height <= 4) {
        multiply_edge_rows(edge, 4);
    } else {
        multiply_edge_rows(edge, MICRO_ROWS);
    }
}

// Fills the whole panels from rows without gaps, each of which is read from end to end.
static void pack_rows(T *to, Strided from, int64_t terms, int64_t width) {
    const int64_t ahead = divide_up(PACKED_AHEAD, width) * from.row_stride;
    for (int64_t k = 0; k < terms; k++, to += MICRO_COLS, from.at += from.row_stride) {
        for (int64_t col = 0; col + MICRO_COLS <= width; col += MICRO_COLS) {
            UNROLL
            for (int j = 0; j < MICRO_COLS; j += VECTOR_LENGTH) {
                if (j % LINE_ELEMENTS == 0) {
                    prefetch_to_level_2(from.at + col + j + ahead);
                }
                vector_store(to + col * terms + j, vector_load(from.at + col + j));
            }
        }
    }
}

// Entries beyond the right edge are never stored. Their operands are zeroed all the same, as
// leftovers might be subnormal, which is slow.
static void pack_right(const Gemm *tile) {
    Packed *packed = tile->scratch;
    const int64_t width = tile->cols;
    const int64_t terms = tile->depth;
    const int64_t padded = round_up(width, VECTOR_LENGTH);
    const Strided from = strided_of(tile->right);
    if (padded > width) {
        const int64_t last_panel = width / MICRO_COLS * MICRO_COLS;
        fill(packed->right + last_panel * terms, 0, (padded - last_panel) * terms);
    }
    if (from.col_stride == 1 && width >= MICRO_COLS) {
        pack_rows(packed->right, from, terms, width);
    }
    for (int64_t col = from.col_stride == 1 ? width / MICRO_COLS * MICRO_COLS : 0; col < width;
         col += MICRO_COLS) {
        copy_patch(packed->right + col * terms, smaller(MICRO_COLS, padded - col),
                   strided_moved(from, 0, col), terms, smaller(MICRO_COLS, width - col));
    }
}

// The first `width` columns of one micro-kernel's height of a tile. The calls share out the
// fetching of the next band's rows.
static void multiply_band(Micro micro, int64_t width) {
    const T *next_band = micro.chains.at + MICRO_ROWS * micro.chains.stride;
    const int64_t share = divide_up(MICRO_ROWS, width / MICRO_COLS);
    int64_t unfetched = MICRO_ROWS;
    for (int64_t col = 0; col < width; col += MICRO_COLS) {
        micro.next_left_rows = smaller(share, unfetched);
        micro.next_chains = col + MICRO_COLS < width ? micro.chains.at + MICRO_COLS : next_band;
        multiply_micro(&micro);
        micro.right += MICRO_COLS * micro.terms;
        micro.chains.at += MICRO_COLS;
        micro.next_left = strided_moved(micro.next_left, micro.next_left_rows, 0);
        unfetched -= micro.next_left_rows;
    }
}

static void multiply_bands(const Gemm *tile, Strided left, Chains chains, int64_t rows) {
    const Packed *packed = tile->scratch;
    const int64_t terms = tile->depth;
    for (int64_t row = 0; row < rows; row += MICRO_ROWS, chains.at += MICRO_ROWS * chains.stride) {
        const Strided band = strided_moved(left, row, 0);
        const int64_t height = smaller(MICRO_ROWS, rows - row);
        const int64_t whole =
            height == MICRO_ROWS && left.col_stride == 1 ? tile->cols / MICRO_COLS * MICRO_COLS : 0;
        if (whole > 0) {
            multiply_band((Micro){band.at, packed->right, band.row_stride, terms, chains,
                                  .next_left = strided_moved(band, MICRO_ROWS, 0)},
                          whole);
        }
        for (int64_t col = whole; col < tile->cols; col += MICRO_COLS) {
            multiply_edge(&(Edge){band,
                                  packed->right + col * terms,
                                  height,
                                  smaller(MICRO_COLS, tile->cols - col),
                                  terms,
                                  {chains.at + col, chains.stride, chains.begun}});
        }
    }
}

// The left factor is read where it lies if its rows have no gaps, or if it is read only once and
// its terms lie close together.
static void multiply_tile(const Gemm *tile, bool continues) {
    Packed *packed = tile->scratch;
    const int64_t step = tile->left.col_stride;
    const bool in_place =
        step == 1 || (tile->cols <= MICRO_COLS && step >= 0 && step <= 4 * LINE_ELEMENTS);
    for (int64_t row = 0; row < tile->rows; row += TILE_ROWS) {
        const int64_t rows = smaller(TILE_ROWS, tile->rows - row);
        const int64_t stride = tile->to.row_stride;
        Strided left = strided_moved(strided_of(tile->left), row, 0);
        if (!in_place) {
            copy_patch(packed->left.rows[0], LEFT_STRIDE, left, rows, tile->depth);
            left = (Strided){packed->left.rows[0], LEFT_STRIDE, 1};
        }
        multiply_bands(tile, left, (Chains){(T *)tile->to.at + row * stride, stride, continues},
                       rows);
    }
}
