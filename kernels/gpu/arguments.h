// What the host tells each of the tuned kernels. Wide members come first and sizes are multiples of
// 8, so that C, CUDA and OpenCL C lay these out alike.
#ifndef GPU_ARGUMENTS_H
#define GPU_ARGUMENTS_H
#include "common/code.h"
#include "common/types.h"

enum {
    TUNED_BUFFERS = 3, // the output, and then two inputs; some kernels take a scratch too
    THIN_WIDTH = 8,
    REPACK_SIDE = 32,     // of the block that one group copies
    REPACK_PADDED_TO = 4, // elements in a row of the copy
};

// A factor of a batch of products. Its lines are the left one's rows, or the right one's columns.
typedef struct Factor {
    i64 offset, line_stride, depth_stride;
    i64 member_stride; // from one product of the batch to the next
} Factor;

// A group works out one run of one tile of one member. With a run stride each run has matrices of
// its own, and without one later runs add to the first.
typedef struct ProductArguments {
    Factor left, right;
    i64 run_stride;
    u32 count, rows, cols, depth;
    u32 tiles_down, tiles_across;
    u32 first_tile, first_run; // tiles are counted through all the members
    u32 transposed;            // thin products only: the result is stored transposed
    i32 one;
} ProductArguments;

typedef struct RepackArguments {
    Factor factor;
    u32 lines, depth, line_blocks, depth_blocks;
    u32 is_left; // limbs only
    u32 first_group;
} RepackArguments;

typedef struct SplitArguments {
    u32 count, runs, first_group, unused;
} SplitArguments;

// A line has `lanes` threads. Those are neighbours if the factor lies along its terms.
typedef struct ScaleArguments {
    Factor factor;
    i64 scales; // where the factor's start
    u32 count, lines, depth;
    u32 lanes, along_terms, first_group;
} ScaleArguments;

// One Band of a product by residues. Each offset is that of its first element.
typedef struct BandArguments {
    Factor factor;                   // that is packed
    i64 right_planes, result_planes; // bytes
    i64 left_scales, right_scales, result;
    u32 rows, cols, depth;
    u32 all_rows, all_cols; // of a whole product
    u32 moduli, stack;      // tiles one above another
    u32 is_left, adds, first_group;
} BandArguments;

// The wide members are offsets in the scratch; see SortScratch.
typedef struct SortArguments {
    i64 from, to, tile_counts, tile_starts, segment_counts, row_starts;
    u32 rows, cols, tiles, segments; // the last two of one row
    u32 shift;                       // of the pass's digit
    u32 gives_places, first_group, unused;
} SortArguments;

// See RowBatch.
typedef struct RowArguments {
    u32 rows, cols, periods[2], tiles;
    u32 length_bits; // of the least power of two that holds a row, or ROW_TILE of it
    u32 stride, first_group;
} RowArguments;

#endif
