// The tiled product kernel.
//
// A tile's block of the right operand is packed into panels that stay in the level 2 cache, and
// serves all tiles below it. The micro-kernel keeps a few rows by a few vectors of the result in
// registers. Lanes are different entries, and a chain that a tile's depth cuts goes on from its
// stored value, so every entry is the one chain that the language defines. Depth is never padded.
#pragma once
#include "cpu/copy.h"

#if VECTOR_BYTES == 64
enum { MICRO_ROWS = 6, MICRO_VECTORS = 4, TILE_ROWS = 48, TILE_DEPTH = 384 };
#elif VECTOR_BYTES == 32
enum { MICRO_ROWS = 6, MICRO_VECTORS = 2, TILE_ROWS = 48, TILE_DEPTH = 256 };
#else
enum { MICRO_ROWS = 4, MICRO_VECTORS = 2, TILE_ROWS = 16, TILE_DEPTH = 64 };
#endif

enum {
    MICRO_COLS = MICRO_VECTORS * VECTOR_LANES,
    LEFT_STRIDE = TILE_DEPTH + LINE_ELEMENTS, // the extra line spreads rows over the cache's sets
};

typedef struct PackedLeft {
    T rows[TILE_ROWS][LEFT_STRIDE];
} PackedLeft;

typedef struct Packed {
    PackedLeft left;
    T right[]; // panels of terms x MICRO_COLS
} Packed;

// Where a patch's chains are kept.
typedef struct Chains {
    T *at;
    int64_t stride;
    bool begun;
} Chains;

OUT_OF_LINE void multiply_micro(const T *left, const T *right, int64_t terms, Chains chains) {
    Vector sums[MICRO_ROWS][MICRO_VECTORS];
    UNROLL
    for (int i = 0; i < MICRO_ROWS; i++) {
        UNROLL
        for (int j = 0; j < MICRO_VECTORS; j++) {
            const T *stored = chains.at + i * chains.stride + j * VECTOR_LANES;
            sums[i][j] = chains.begun ? vector_load(stored) : (Vector){0};
        }
    }
    for (int64_t k = 0; k < terms; k++) {
        UNROLL
        for (int i = 0; i < MICRO_ROWS; i++) {
            Vector a = vector_of(left[i * LEFT_STRIDE + k]);
            UNROLL
            for (int j = 0; j < MICRO_VECTORS; j++) {
                Vector b = vector_load(right + k * MICRO_COLS + j * VECTOR_LANES);
                sums[i][j] = vector_multiply_add(a, b, sums[i][j]);
            }
        }
    }
    UNROLL
    for (int i = 0; i < MICRO_ROWS; i++) {
        UNROLL
        for (int j = 0; j < MICRO_VECTORS; j++) {
            vector_store(chains.at + i * chains.stride + j * VECTOR_LANES, sums[i][j]);
        }
    }
}

static void multiply_edge(const T *left, const T *right, int64_t terms, Chains chains,
                          int64_t height, int64_t width) {
    _Alignas(LINE_BYTES) T whole[MICRO_ROWS * MICRO_COLS];
    if (chains.begun) {
        memset(whole, 0, sizeof whole);
        copy_patch(whole, MICRO_COLS, (Strided){chains.at, chains.stride, 1}, height, width);
    }
    multiply_micro(left, right, terms, (Chains){whole, MICRO_COLS, chains.begun});
    copy_patch(chains.at, chains.stride, (Strided){whole, MICRO_COLS, 1}, height, width);
}

// Entries beyond the edges are never stored. Their operands are zeroed all the same, as leftovers
// might be subnormal, which is slow.
static void pack_left(Packed *packed, const Work *work, const Tile *tile) {
    int64_t height = tile->patch.height;
    Strided from = strided_at(work, &work->op->inputs[0], tile->patch.row, tile->first_term);
    copy_patch(packed->left.rows[0], LEFT_STRIDE, from, height, tile->terms);
    for (int64_t row = height; row % MICRO_ROWS != 0; row++) {
        fill(packed->left.rows[row], 0, tile->terms);
    }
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

static void multiply_packed(const Packed *packed, const Tile *tile, Chains chains) {
    for (int64_t row = 0; row < tile->patch.height; row += MICRO_ROWS) {
        int64_t height = smaller(MICRO_ROWS, tile->patch.height - row);
        for (int64_t col = 0; col < tile->patch.width; col += MICRO_COLS) {
            int64_t width = smaller(MICRO_COLS, tile->patch.width - col);
            const T *left = packed->left.rows[row];
            const T *right = packed->right + col * tile->terms;
            Chains part = {chains.at + row * chains.stride + col, chains.stride, chains.begun};
            if (height == MICRO_ROWS && width == MICRO_COLS) {
                multiply_micro(left, right, tile->terms, part);
            } else {
                multiply_edge(left, right, tile->terms, part, height, width);
            }
        }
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

static void multiply_tile(const Work *work, const Packed *packed, const Tile *tile) {
    const Op *op = work->op;
    Patch patch = tile->patch;
    int64_t run = tile->first_term / PRODUCT_RUN;
    T *totals = layer_of(work, run) + patch.row * op->cols + patch.col;
    Chains chains = {totals, op->cols, tile->first_term % PRODUCT_RUN != 0};
    if (run == 0 || work->layout.layers > 1) {
        multiply_packed(packed, tile, chains);
        return;
    }
    // Later runs need room beside the totals. The left scratch is longer than a strip is wide.
    chains.stride = smaller(op->cols, PRODUCT_RUN);
    chains.at = (T *)work->buffers[op->product.scratch[SCRATCH_LEFT]] + patch.row * chains.stride +
                (patch.col - tile->strip_col);
    multiply_packed(packed, tile, chains);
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
        pack_left(packed, work, &tile);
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
