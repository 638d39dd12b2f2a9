// A kernel, translated for the CPU's interpreter. The translation decides the speed, never a bit.
//
// The interpreter takes a stage one block at a time: some rows by some columns by some lanes, few
// enough to stay in the level 1 cache. Each operation is one vectorised loop over the block. A
// value is kept only along the dimensions that it varies in, densely, with the lane changing
// fastest. Large trials run one lane at a time, so that vectors span elements. Small ones run in
// groups of lanes, so that vectors span lanes, and their local arrays then interleave the lanes.
#pragma once
#include "cpu/routines.h"

typedef enum Dimension { DIMENSION_ROW, DIMENSION_COL, DIMENSION_LANE, DIMENSIONS } Dimension;

// A set of dimensions.
enum {
    BY_ROW = 1 << DIMENSION_ROW,
    BY_COL = 1 << DIMENSION_COL,
    BY_LANE = 1 << DIMENSION_LANE,
    BY_ELEMENT = BY_ROW | BY_COL,
    DIMENSION_SETS = 1 << DIMENSIONS,
};

typedef enum BlockAction {
    BLOCK_CONSTANT,
    BLOCK_COUNT, // the row, column or lane
    BLOCK_ROUND,
    BLOCK_FIRST_TRIAL,
    BLOCK_SWEEP,  // arithmetic, a cast or a selection
    BLOCK_EXPAND, // repeats a value along more dimensions
    BLOCK_LOAD,
    BLOCK_SHIFTED_LOAD, // a gather whose indices count up, and wrap round once at most
    BLOCK_GATHER,
    BLOCK_DRAW,
    BLOCK_PRODUCT,
    BLOCK_SPARSE,
    BLOCK_MERGE,
    BLOCK_STORE,
    BLOCK_SCATTER,
    BLOCK_SWAP,   // of two local arrays, in place of a copy from one that is not read again
    BLOCK_REDUCE, // to partial results, which are subtrees of the pairwise sum
    BLOCK_FINISH, // reduces those, and stores the totals
} BlockAction;

enum {
    MOST_FUSED = 60, // sweeps; the places of so many can be numbered in a byte
    MOST_PLACES = 4 * MOST_FUSED,
};

typedef enum PlaceKind { PLACE_OPERAND, PLACE_RESULT, PLACE_SPILL } PlaceKind;

// Where fused sweeps find or leave a value.
typedef struct StripPlace {
    PlaceKind kind;
    int32_t op;
    int32_t strip; // bytes into the scratch: for a spill, or for a result's ragged end
} StripPlace;

// Neighbouring sweeps as threaded code, which keeps their values in registers. A block whose rows
// are shorter than a strip runs the sweeps themselves.
typedef struct FusedSweeps {
    int32_t op_count, place_count;
    int inner; // as for a sweep
    int64_t strip_length;
    StripPlace *places;
    StripStep steps[];
} FusedSweeps;

typedef struct BlockOp {
    BlockAction action;
    Type type;
    int32_t operands[3]; // earlier operations of the stage, or NO_OPERAND
    uint8_t varies, operand_varies[3];

    // A value is written to its room, unless it is a load that can be read in place, or `store` is
    // an operation of the stage whose array can take it directly.
    bool in_place;
    int32_t store;
    int64_t room; // bytes into the workspace
    union {
        union {
            uint32_t narrow;
            uint64_t wide;
        } constant;
        Dimension dimension;
        int depth;
        struct {
            SweepFunction *function;
            uint8_t inner;      // the dimensions that make up a row of the sweep
            StepForms steps;    // NULL if it is never fused
            FusedSweeps *fused; // those that start with this one, or NULL
        } sweep;
        struct {
            View view;
            int64_t scales[2]; // of a gather's operands
            int64_t wraps[2];  // the first row and column of a shifted load that have wrapped round
            int64_t jumps[2];  // what that adds to their place
        } access;
        Instruction lookup; // a sparse product, a merge or a scatter, as the kernel has it
        int32_t swapped[2];
        Draw draw;
        struct {
            View left, right;
            int64_t depth;
        } product;
        struct {
            Reduction reduction;
            Axis axis;
            int32_t array;
            int span_bits;    // a partial result has 2^span_bits terms, or all that are left
            int64_t partials; // bytes into the workspace
        } reduce;
    };
} BlockOp;

// A stage's operations are sorted by how often they run.
typedef enum Cadence {
    ONCE, // for values that always lie at the same address
    BEFORE_BLOCKS,
    FOR_EACH_COLUMN_OF_BLOCKS,
    FOR_EACH_BLOCK,
    AFTER_BLOCKS,
    CADENCES,
} Cadence;

typedef struct BlockStage {
    Stage stage; // its shape is one row, if nothing in it tells rows apart
    int64_t block_rows, block_cols;
    BlockOp *ops;
    int32_t ends[CADENCES];
    int32_t first_value; // its part of the table of addresses, after a spare entry for NO_OPERAND
} BlockStage;

typedef struct ArrayHome {
    KernelArray array;
    bool in_workspace; // a local array, or an interleaved copy of one that is only read
    int64_t room;
} ArrayHome;

typedef struct Bytecode {
    const Routines *const *routines; // for each type
    BlockStage *stages;
    ArrayHome *arrays;
    int32_t stage_count, array_count;
    Tiling tiling;
    int64_t merged_tiles; // the most that run at once, as one larger flat tile
    int64_t group;        // the most lanes that run at once
    int64_t values;       // bytes into the workspace, where the table of values' addresses starts
    int64_t scratch;      // bytes into the workspace, where the routines' scratch starts
    int64_t bytes;        // of the workspace
} Bytecode;

// The result keeps no pointer into the kernel. Its group is smaller if the workspace demands it.
Bytecode *bytecode_create(const Kernel *kernel, const Routines *const *routines, int64_t group,
                          int64_t workspace_bytes, Error *error);
void bytecode_free(Bytecode *code);
