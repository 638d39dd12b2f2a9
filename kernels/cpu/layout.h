// How the CPU kernels cut an operation into units. It decides the speed, and never a bit.
#pragma once
#include "workunit/program.h"

enum {
    BLOCK = 1024,     // elements that are worked on at once; a power of two, as sums need
    SQUARE = 32,      // the side of a block of work that reads across an input's rows
    DOWN_WIDTH = 256, // columns that are reduced at once
    THIN_WIDTH = 16,  // a thin product's unit, along its long side
    SMALLEST_WORKSPACE = 256 << 10,
};

typedef enum KernelName {
    KERNEL_MAP,          // a unit is a block of neighbours
    KERNEL_MAP_SQUARES,  // a square
    KERNEL_REDUCE_ALONG, // a partial result
    KERNEL_REDUCE_DOWN,  // `width` partial results
    KERNEL_RANDOM,       // a block
    KERNEL_GATHER,       // a patch
    KERNEL_THIN,         // THIN_WIDTH rows or columns of a layer
    KERNEL_PRODUCT,      // a Tile
    KERNEL_ADD_LAYERS,   // a block
    KERNEL_COUNT,
} KernelName;

// The shape of a product kernel.
typedef struct Blocking {
    int micro_rows, micro_cols; // the entries that it keeps in registers
    int rows, depth;            // the most in a tile
    int left_bytes;             // of the workspace, for a tile's packed left operand
} Blocking;

typedef struct Team {
    int workers;
    int64_t workspace_bytes; // each worker's own; at least SMALLEST_WORKSPACE
    int64_t cache_bytes;     // what a worker can expect to keep in its level 2 cache
} Team;

typedef struct Layout {
    KernelName kernel;
    int64_t units;
    double seconds; // for all units: a rough guess for one fast core

    int64_t height, width, depth; // of a unit, where the kernel leaves a choice
    int64_t down, across;         // units in the result's height and width
    int64_t layers;               // runs that are worked out side by side, in SCRATCH_RUNS; or 1
    int64_t passes, run_passes;   // tiles in a layer's depth, and in a whole run's
} Layout;

// A rectangle of a matrix.
typedef struct Patch {
    int64_t row, col, height, width;
} Patch;

// Some terms, all of one run, of a patch of a product.
typedef struct Tile {
    Patch patch;
    int64_t first_term, terms;
    int64_t strip_col;    // where its strip of at most PRODUCT_RUN columns starts
    int64_t left_in_pass; // units from this one on that do not depend on each other
} Tile;

int layout_step_count(const Op *op);
Layout layout_of(const Op *op, int step, const Blocking *blocking, const Team *team);
Tile layout_tile(const Layout *layout, const Op *product, int64_t unit);

// How many of the `count` units from `first` on may run side by side.
int64_t layout_independent(const Layout *layout, const Op *op, int64_t first, int64_t count);
