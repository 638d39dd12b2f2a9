// Which part of a product a group works out, and how it stores that.
#ifndef GPU_TILE_H
#define GPU_TILE_H
#include "gpu/shapes.h"
#include "gpu/vector.h"

// Tiles are numbered down so many rows of tiles before moving right, so that the groups that run
// together share their factors in the cache.
#define BAND_HEIGHT 8

typedef struct Tile {
    u32 member;            // of the batch
    u32 row, col;          // of its first entry
    u32 run, start, depth; // the run, its first term and its length
} Tile;

FUNCTION Tile tile_of_group(const ProductArguments *product, u32 rows, u32 cols, u32 band_height) {
    u32 tiles = product->tiles_down * product->tiles_across;
    u32 number = product->first_tile + group_number();
    u32 run = product->first_run + number / tiles / product->count;
    u32 band = number % tiles / (band_height * product->tiles_across);
    u32 in_band = number % tiles % (band_height * product->tiles_across);
    u32 height = min(band_height, product->tiles_down - band * band_height);
    Tile tile = {number / tiles % product->count,
                 (band * band_height + in_band % height) * rows,
                 in_band / height * cols,
                 run,
                 run * PRODUCT_RUN,
                 min((u32)PRODUCT_RUN, product->depth - run * PRODUCT_RUN)};
    return tile;
}

FUNCTION GLOBAL const T *factor_at(GLOBAL const void *buffer, Factor factor, u32 member, u32 line,
                                   i64 term) {
    return (GLOBAL const T *)buffer + (factor.offset + member * factor.member_stride +
                                       line * factor.line_stride + term * factor.depth_stride);
}

// Lines past the edge are read from the last vector in their place, and their results dropped.
FUNCTION u32 clamped_vector(u32 line, u32 lines) {
    return min(line, (lines - 1) / VECTOR * VECTOR);
}

FUNCTION GLOBAL T *result_of_run(Buffers buffers, const ProductArguments *product, Tile tile) {
    return (GLOBAL T *)buffer_at(buffers, 0) +
           (tile.run * product->run_stride + (i64)tile.member * product->rows * product->cols);
}

FUNCTION bool adds_to_result(const ProductArguments *product, Tile tile) {
    return tile.run > 0 && product->run_stride == 0;
}

// Stores those of VECTOR neighbouring totals that lie within the result.
FUNCTION void store_totals(Buffers buffers, const ProductArguments *product, Tile tile, u32 row,
                           u32 col, T *totals) {
    if (row >= product->rows || col >= product->cols) {
        return;
    }
    GLOBAL T *to = result_of_run(buffers, product, tile) + ((u64)row * product->cols + col);
    bool adds = adds_to_result(product, tile);
    if (product->cols % VECTOR != 0) {
        EACH(i, VECTOR) {
            if (col + i < product->cols) {
                to[i] = adds ? scalar_add(to[i], totals[i]) : totals[i];
            }
        }
        return;
    }
    if (adds) {
        T before[VECTOR];
        vector_spread(*(GLOBAL const Vector *)to, before);
        EACH(i, VECTOR) {
            totals[i] = scalar_add(before[i], totals[i]);
        }
    }
    *(GLOBAL Vector *)to = vector_of(totals);
}

#endif
