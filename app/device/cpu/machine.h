// The state of the CPU's interpreter, shared by interpreter.c and lookups.c.
#pragma once
#include "device/cpu/bytecode.h"

// Where an array lies during one run. Element e of the run's lane l is `origin + e * scale +
// l * lane_stride` elements from the base.
typedef struct ArrayPlace {
    char *base;
    int64_t origin, scale, lane_stride;
} ArrayPlace;

// A block's elements in memory.
typedef struct Brick {
    char *at;
    int64_t strides[DIMENSIONS];
} Brick;

typedef struct Rectangle {
    int64_t row, col, rows, cols;
} Rectangle;

typedef struct Machine {
    const Bytecode *code;
    char *workspace;
    void **values;      // of the stage's operations, after a spare entry for NO_OPERAND
    ArrayPlace *places; // of the kernel's arrays
    int64_t rounds[MAX_LOOP_DEPTH], first_trial;
    bool any_order; // as in a Launch

    // The run.
    int64_t tile, tiles; // the first, and how many are merged
    Rectangle bounds;    // of a rectangular tile, or of the whole stage

    // The block.
    const BlockStage *stage;
    int64_t corner[DIMENSIONS], sizes[DIMENSIONS];
    int64_t counts[DIMENSION_SETS]; // elements of a value that varies in those dimensions
} Machine;

static inline const Routines *routines_for(const Machine *machine, const BlockOp *op) {
    return machine->code->routines[op->type];
}

static inline Brick brick_at(const Machine *machine, const View *view, Type type, int64_t row,
                             int64_t col) {
    const ArrayPlace *place = &machine->places[view->array];
    int64_t element = view->offset + row * view->row_stride + col * view->col_stride;
    return (Brick){
        place->base + (place->origin + element * place->scale) * type_size(type),
        {view->row_stride * place->scale, view->col_stride * place->scale, place->lane_stride}};
}

static inline Brick dense_brick(const Machine *machine, void *at, int varies) {
    return (Brick){at,
                   {varies & BY_ROW ? machine->counts[varies & ~BY_ROW] : 0,
                    varies & BY_COL ? machine->counts[varies & BY_LANE] : 0,
                    varies & BY_LANE ? 1 : 0}};
}

// The matrix that two dimensions of a brick span, at `index` along the third.
static inline MatrixRef plane_of(const Brick *brick, Type type, Dimension down, Dimension across,
                                 int64_t index) {
    const int third = DIMENSION_ROW + DIMENSION_COL + DIMENSION_LANE - down - across;
    return (MatrixRef){brick->at + index * brick->strides[third] * type_size(type),
                       brick->strides[down], brick->strides[across]};
}

// lookups.c. The first two write their dense value to `to`, and give that.
void *run_sparse(const Machine *machine, const BlockOp *op, void *to);
void *run_merge(const Machine *machine, const BlockOp *op, void *to);
void run_scatter(const Machine *machine, const BlockOp *op);
