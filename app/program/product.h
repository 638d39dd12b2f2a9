// A matrix product that is too large for a generated kernel, and runs on a device's tuned kernels.
#pragma once
#include "program/kernel.h"

enum {
    NO_BUFFER = -1,
    THIN_LIMIT = 8, // a product with so few rows or columns must read its factors where they lie
};

// Memory that a back end may use as it likes during one product. How much is a promise of the
// program, the same for every device, so that `check` can foretell it.
typedef enum ScratchUse {
    SCRATCH_LEFT,  // a copy of the left factor with both sizes rounded up to 4, at the least
    SCRATCH_RIGHT, // the same of the right one, unless that is of floats in aligned rows
    SCRATCH_RUNS,  // a small result once for each run of terms, to work those out side by side
    SCRATCH_FIXED, // in place of the first two, for a fixed product; see bands.h
    SCRATCH_COUNT,
} ScratchUse;

typedef struct Scratch {
    int32_t buffer; // or NO_BUFFER
    int64_t bytes;
} Scratch;

// `count` products of rows x depth by depth x cols. Their results follow each other in `out`, dense
// and row-major. No factor lies in that buffer.
typedef struct Product {
    Type type;
    int64_t count, rows, cols, depth;
    View left, right;
    int64_t left_stride, right_stride; // from one product's factor to the next; 0 if it is shared
    int32_t out;
    Scratch scratch[SCRATCH_COUNT];
    Scratch spare; // for planes, if there is memory for it; see Program
    bool fixed;    // by the arithmetic of `fixed_product`
} Product;

// The work of an operation's product, whose count is 1, for so many lanes. Where the lanes share a
// factor, they become the rows of one tall product if they can, which has the same bits.
Product product_for_lanes(const Product *product, int64_t lanes);

// The scratch that the operation's product is promised, for any number of lanes up to this.
int64_t product_scratch_bytes(const Product *product, int64_t lanes, ScratchUse use);
int64_t product_spare_bytes(const Product *product, int64_t lanes);

// The type whose kernel variants serve it. A fixed product is one of wide integers.
static inline Type product_variant_type(const Product *product) {
    return product->fixed ? TYPE_I64 : product->type;
}

bool product_is_thin(const Product *product);

// Whether SCRATCH_RUNS has room for all the runs of a product that has more than one.
bool product_has_room_for_runs(const Product *product);

// Whether every row of a factor starts on 16 bytes and runs on without gaps, in every lane.
bool factor_has_aligned_rows(Type type, View view, int64_t stride);

View view_transposed(View view);
