// The tiled product kernel.
//
// A tile's block of the right operand is packed into panels that stay in the level 2 cache, and
// serves all tiles below it. The micro-kernel keeps a few rows by a few vectors of the result in
// registers. Lanes are different entries, and a chain that a tile's depth cuts goes on from its
// stored value, so every entry is the one chain that the language defines. Depth is never padded.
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
    MICRO_COLS = MICRO_VECTORS * VECTOR_LANES,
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

_Static_assert(sizeof(Packed) + sizeof(T[TILE_DEPTH][MICRO_COLS]) <= SMALLEST_WORKSPACE,
               "one panel must fit every workspace");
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
            sums[i][j] = vector_multiply_add(a, vector_load(right + j * VECTOR_LANES), sums[i][j]);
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
            const T *stored = chains.at + i * chains.stride + j * VECTOR_LANES;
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
            vector_store(micro->chains.at + i * micro->chains.stride + j * VECTOR_LANES,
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

static void pack_right(Packed *packed, const Work *work, const Tile *tile) {
    int64_t width = tile->patch.width;
    int64_t terms = tile->terms;
    Strided from = strided_at(work, &work->op->inputs[1], tile->first_term, tile->patch.col);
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
static void multiply_patch(const Work *work, Packed *packed, const Tile *tile, Chains chains) {
    Patch patch = tile->patch;
    Strided left = strided_at(work, &work->op->inputs[0], patch.row, tile->first_term);
    bool in_place = left.col_stride == 1;
    if (!in_place) {
        left = pack_left(&packed->left, left, patch.height, tile->terms);
    }
    for (int64_t row = 0; row < patch.height; row += MICRO_ROWS) {
        int64_t height = smaller(MICRO_ROWS, patch.height - row);
        Strided rows = strided_moved(left, row, 0);
        if (in_place && height < MICRO_ROWS) {
            rows = pack_left(&packed->left, rows, height, tile->terms);
        }
        Micro micro = {.left = rows.at,
                       .right = packed->right,
                       .left_stride = rows.row_stride,
                       .terms = tile->terms,
                       .chains = {chains.at + row * chains.stride, chains.stride, chains.begun},
                       .next_left = strided_moved(left, row + MICRO_ROWS, 0)};
        multiply_band(micro, height, patch.width);
    }
}

OUT_OF_LINE void add_to(T *restrict totals, const T *restrict more, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        totals[i] = scalar_add(totals[i], more[i]);
    }
}

// The result itself if the product is not layered.
static T *layer_of(const Work *work, int64_t layer) {
    const Op *op = work->op;
    if (work->layout.layers == 1) {
        return output_of(work);
    }
    return (T *)work->buffers[op->product.scratch[SCRATCH_RUNS]] + layer * op->rows * op->cols;
}

static void multiply_tile(const Work *work, Packed *packed, const Tile *tile) {
    const Op *op = work->op;
    Patch patch = tile->patch;
    int64_t run = tile->first_term / PRODUCT_RUN;
    T *totals = layer_of(work, run) + patch.row * op->cols + patch.col;
    Chains chains = {totals, op->cols, tile->first_term % PRODUCT_RUN != 0};
    if (run == 0 || work->layout.layers > 1) {
        multiply_patch(work, packed, tile, chains);
        return;
    }
    // Later runs need room beside the totals. The left scratch is longer than a strip is wide.
    chains.stride = smaller(op->cols, PRODUCT_RUN);
    chains.at = (T *)work->buffers[op->product.scratch[SCRATCH_LEFT]] + patch.row * chains.stride +
                (patch.col - tile->strip_col);
    multiply_patch(work, packed, tile, chains);
    int64_t end = tile->first_term + tile->terms;
    if (end % PRODUCT_RUN == 0 || end == op->product.depth) {
        for (int64_t row = 0; row < patch.height; row++) {
            add_to(totals + row * op->cols, chains.at + row * chains.stride, patch.width);
        }
    }
}

static void multiply_tiles(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    Packed *packed = workspace->memory;
    for (int64_t unit = first; unit < first + count; unit++) {
        Tile tile = layout_tile(&work->layout, work->op, unit);
        if (tile.terms == 0) {
            continue; // the last layer's run is short
        }
        if (workspace->packed_serial != work->serial || workspace->packed_col != tile.patch.col ||
            workspace->packed_term != tile.first_term) {
            pack_right(packed, work, &tile);
            *workspace = (Workspace){packed, work->serial, tile.first_term, tile.patch.col};
        }
        multiply_tile(work, packed, &tile);
    }
}

static void add_layers(const Work *work, Workspace *workspace, int64_t first, int64_t count) {
    (void)workspace;
    int64_t end = smaller((first + count) * BLOCK, work->op->rows * work->op->cols);
    for (int64_t at = first * BLOCK; at < end; at += BLOCK) {
        int64_t elements = smaller(BLOCK, end - at);
        T *totals = output_of(work) + at;
        memcpy(totals, layer_of(work, 0) + at, (size_t)elements * sizeof(T));
        for (int64_t layer = 1; layer < work->layout.layers; layer++) {
            add_to(totals, layer_of(work, layer) + at, elements);
        }
    }
}
