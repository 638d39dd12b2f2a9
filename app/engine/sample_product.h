// A program of one matrix product, whose factors the host makes up. It tests and times a device's
// product kernels without any generated kernel.
#pragma once
#include "program/program.h"

typedef struct ProductShape {
    int64_t count, rows, cols, depth;
    bool fixed;
} ProductShape;

// Ways to lay out a product that call for other kernels, and change no value.
typedef enum ProductLayout {
    LAYOUT_LEFT_TRANSPOSED = 1,
    LAYOUT_RIGHT_TRANSPOSED = 2,
    LAYOUT_NO_ROOM_FOR_RUNS = 4,
    LAYOUT_COMBINATIONS = 8,
} ProductLayout;

// It points into itself, and so cannot be copied.
typedef struct SampleProduct {
    Program program; // has a trial for each product, to be run as one batch
    Op ops[3];
    Boundary boundaries[3];
    Matrix factors[2];
    Preset presets[2];
    Output output;
    int64_t buffer_bytes[3 + SCRATCH_COUNT];
} SampleProduct;

// The factors are whole numbers of 31 bits, which round in floats and wrap in integers. With
// `subnormals`, one row of each float product is made of and gives those, which is slow on some
// CPUs. The sample is to be freed even after a failure.
bool sample_product_create(SampleProduct *sample, Type type, ProductShape shape, unsigned layout,
                           bool subnormals, Error *error);
void sample_product_free(SampleProduct *sample);
