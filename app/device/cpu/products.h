// How the CPU cuts a large product into units, and runs them. The cut decides the speed, never a
// bit.
#pragma once
#include "device/cpu/workers.h"

typedef enum ProductMethod {
    PRODUCT_THIN,       // a unit is GEMV_WIDTH rows or columns of a layer
    PRODUCT_TILED,      // a ProductTile
    PRODUCT_ADD_LAYERS, // some neighbouring entries
} ProductMethod;

// One step of a product. A layer is one run of terms, if runs are worked out side by side in
// SCRATCH_RUNS, and else all of them.
typedef struct ProductCut {
    Product product;
    const Routines *routines;
    ProductMethod method;
    int64_t units;
    double seconds; // for all units: a rough guess for one fast core

    int64_t height, width, depth; // of a tile
    int64_t down, across;         // units in a result's height and width
    int64_t layers;
    int64_t together;           // products of the batch that share their passes
    int64_t passes, run_passes; // tiles in a layer's depth, and in a whole run's
} ProductCut;

// Some terms, all of one run, of a rectangle of one product of the batch.
typedef struct ProductTile {
    int64_t member, row, col, rows, cols;
    int64_t first_term, terms;
    int64_t strip_col;    // where its strip of at most PRODUCT_RUN columns starts
    int64_t left_in_pass; // units from this one on that do not depend on each other
} ProductTile;

double product_seconds(const Product *product);
int product_step_count(const Product *product);
ProductCut product_cut(const Product *product, int step, const Routines *routines,
                       const Workers *workers);
ProductTile product_tile(const ProductCut *cut, int64_t unit);

// Returns when `count` units from `first` on are done.
void product_run(Workers *workers, const ProductCut *cut, Memory *const *buffers, int64_t first,
                 int64_t count);
