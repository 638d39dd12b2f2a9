// The steps of tuned work other than plain products: each is some units that do not depend on each
// other.
#pragma once
#include "device/cpu/workers.h"
#include "program/bands.h"

typedef struct Chore Chore;
struct Chore {
    void (*run)(const Chore *chore, Memory *const *buffers, int64_t unit, void *workspace);
    int64_t units;
    double seconds; // for all units: a rough guess for one fast core
    const Routines *routines;
    union {
        struct {
            RowBatch batch;
            int byte; // of the keys, by which a sort's step goes
        } rows;
        struct {
            Product product;
            Band band;
            int64_t right_planes;
            int step; // of the band
        } fixed;
    };
};

// Rough guesses for one fast core.
double row_seconds(const RowBatch *batch);
double fixed_seconds(const Product *product);

// Each sets a step of its work, or gives false after the last. A step may have no units.
bool row_chore(const RowBatch *batch, int step, Chore *chore);
bool fixed_chore(const Product *product, int64_t step, Chore *chore);
