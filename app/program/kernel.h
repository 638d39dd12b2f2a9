// The kernel IR: what one fused operation computes, in terms of whole matrices. The CPU interprets
// it, and the GPU back ends generate code from it.
//
// A kernel is a list of stages, with loops among them. A stage runs straight-line code once for
// each element of its rows x cols, and ends before the next begins. A kernel runs once for each
// lane, which is one trial of a batch, and each tile. Those runs do not depend on each other.
#pragma once
#include "common/code.h"
#include "program/opcodes.h"

enum {
    MAX_LOOP_DEPTH = 8,
    NO_LOOP = MAX_LOOP_DEPTH, // in place of a depth
    NO_OPERAND = -1,
    TILE_ELEMENTS = 4096,    // the most in a tile; a power of two, as the pairwise sum needs
    SMALLEST_TILE = 256,     // for elements that each are work enough for a GPU thread
    NARROW_COLUMNS = 16,     // a GPU thread can hold whole rows of so many
    MAX_KERNEL_BUFFERS = 60, // OpenCL promises only 1024 bytes of arguments

    // Limits on what one run of a kernel keeps beside its buffers, which every device can meet.
    EXCHANGED_BYTES = 30 << 10, // its exchanged arrays, and the terms of one stage's reductions
    PRIVATE_BYTES = 96 << 10,   // its other local arrays
};

// A dense, row-major matrix that a kernel reads or writes.
typedef struct KernelArray {
    int64_t rows, cols;
    uint8_t type;

    // A local array exists only while the kernel runs, and is always written before it is read.
    // Any other lies at the start of a buffer. Two of those may share a buffer only where one is
    // read and the other written at the element that the stage is at.
    bool local;
    bool per_lane;  // each lane has its own, and in a buffer they follow each other without gaps
    bool exchanged; // local, and read or written at other elements than the one the stage is at
    bool read, written;
    uint8_t unused[2];
} KernelArray;

// Element (i, j) lies at offset + i * row_stride + j * col_stride, counted in elements from the
// start of the lane's own part. Strides may be negative, and are 0 along a dimension of 1.
typedef struct View {
    int64_t offset, row_stride, col_stride;
    int64_t array; // in a kernel one of its arrays, and in a Product a buffer
} View;

typedef enum Axis { AXIS_ALL, AXIS_ALONG_ROWS, AXIS_DOWN_COLUMNS } Axis;

// `a`, `b` and `c` are the instruction's operands.
typedef enum Action {
    ACTION_CONSTANT,
    ACTION_ROW,         // i32: of the element that the stage is at, in the whole matrix
    ACTION_COL,         // i32
    ACTION_LANE,        // i32
    ACTION_ROUND,       // i64: of the loop at `depth`, from 0; for `trials`, that of lane 0
    ACTION_FIRST_TRIAL, // i64: the number of the trial in round 0 of `trials`

    ACTION_ARITHMETIC, // `opcode` of its operands, which have the instruction's type
    ACTION_CAST,       // of a, by the language's rules
    ACTION_SELECT,     // b where a is not 0, and else c; a may have any type

    ACTION_LOAD,    // view(row, col)
    ACTION_GATHER,  // view(a, b), for two i32 values that are within the array
    ACTION_DRAW,    // this element of the draw number a (i64) of the stream b (i32); only b may
                    // differ between lanes, and neither differs between elements
    ACTION_PRODUCT, // entry (row, col) of left @ right, with a depth of at most PRODUCT_RUN
    ACTION_SPARSE,  // entry (row, col) of a sparse matrix @ right; see SparseShape

    // i32: the column from which (row, col) is filled, when each row of a view is taken as sorted
    // runs, and each pair of those is merged. Of equal values, the first run's come first.
    ACTION_MERGE,

    // These give no value. They are a stage's last instructions, and so come after all its reads.
    ACTION_STORE,  // view(row, col) = a; b, if there is one, is an i64 that adds to the offset: a
                   // multiple of the stage's elements, and the same for all elements and lanes
    ACTION_REDUCE, // reduces a over the tile; see Tiling

    // Sets element b (i64) of an array to a, or adds the integer a to it, unless there is no such
    // element. No two elements set the same one. Its kernel has this one stage.
    ACTION_SCATTER,
} Action;

// A sparse matrix lies in two arrays. The i32 `structure` has the first entry of each row and the
// end of the last, and then each entry's column; `values` has the entries. Each of the three lists
// is padded to a multiple of SPARSE_PADDED_TO, so that a GPU can load entries as vectors. Whatever
// they hold, no row takes in more than `longest` entries or reads outside an array.
enum { SPARSE_PADDED_TO = 8 };
typedef struct SparseShape {
    int32_t depth; // its columns
    int32_t longest, mean_length;
    int32_t adds_runs; // a total starts from -0, which changes no term, in place of +0
} SparseShape;

// Where the columns start in the structure.
static inline int64_t sparse_columns_start(int64_t rows) {
    return (rows + SPARSE_PADDED_TO) / SPARSE_PADDED_TO * SPARSE_PADDED_TO;
}

// Every byte is set, unused ones to 0, so that equal kernels are equal in memory.
typedef struct Instruction {
    uint8_t action, type;
    int16_t operands[3]; // earlier instructions, counted from the stage's first; or NO_OPERAND
    union {
        struct {
            View left, right;
            int64_t depth;
        } product;
        struct {
            View right;
            int64_t structure, values;
            SparseShape shape;
        } sparse;
        struct {
            View view;
            int64_t run; // a power of two, below the stage's columns
        } merge;
        struct {
            int64_t array;
            bool adds;
        } scatter;
        View view;
        uint64_t bits; // of a constant; 32-bit types use the low half
        int depth;
        Opcode opcode;
        struct {
            uint64_t seed;
            int64_t low;
            uint64_t range; // high - low
            Distribution distribution;
        } draw;
        struct {
            int64_t array; // it has the instruction's type, which is i64 for a sum of i32
            Reduction reduction;
            Axis axis;
        } reduce;
    };
} Instruction;

typedef enum StageKind { STAGE_CODE, STAGE_LOOP, STAGE_END } StageKind;

typedef struct Stage {
    int64_t rows, cols;
    int64_t rounds; // of a loop; 0 if the launch says which rounds to run
    StageKind kind;
    int32_t first, count; // instructions
    int32_t depth;        // of a loop, on both its markers
    int32_t partner;      // the other marker
    int32_t unused;
} Stage;

// How the matrix of a large stage is cut. All stages of such a kernel have one shape, and its local
// arrays have that shape and are not exchanged, so a run holds only its tile's part of them.
//
// A reduction gives partial results, which are whole subtrees of the pairwise sum:
//   AXIS_ALL           1 x tiles
//   AXIS_ALONG_ROWS    rows x tiles_across
//   AXIS_DOWN_COLUMNS  tiles_down x cols
typedef enum TileKind {
    TILES_NONE,       // one run takes whole stages, each of at most TILE_ELEMENTS
    TILES_FLAT,       // a tile is `cols` neighbours in row-major order
    TILES_RECTANGLES, // numbered in row-major order
} TileKind;

typedef struct Tiling {
    int64_t rows, cols;   // of a tile; those at the edges may be smaller
    int64_t down, across; // tiles; 1 and 1 for TILES_NONE
    TileKind kind;
    int32_t unused;
} Tiling;

enum { KERNEL_ID_BYTES = 32 };

typedef struct Kernel {
    Stage *stages;
    Instruction *instructions;
    KernelArray *arrays; // those in buffers come first
    int32_t stage_count, instruction_count, array_count, buffer_count;
    Tiling tiling;

    int launch_loop; // the depth of the loop whose rounds a launch chooses, or NO_LOOP
    double work;     // machine instructions for one lane, in one round of that loop; a rough count
    uint8_t id[KERNEL_ID_BYTES]; // a hash of all the rest
} Kernel;

void kernel_free(Kernel *kernel);

// Sets `work` and `id`.
void kernel_finish(Kernel *kernel);

static inline int64_t kernel_tiles(const Kernel *kernel) {
    return kernel->tiling.down * kernel->tiling.across;
}

static inline int64_t array_length(const KernelArray *array) {
    return array->rows * array->cols;
}

// The tiles that a reduction of a large matrix needs.
Tiling tiling_for_reduction(Axis axis, int64_t rows, int64_t cols);
Tiling tiling_flat(int64_t rows, int64_t cols, int64_t tile_elements);
Tiling tiling_rectangles(int64_t rows, int64_t cols, int64_t tile_rows, int64_t tile_cols);

// What a reduction of one tile counts against EXCHANGED_BYTES. `type` is the result's.
int64_t reduction_bytes(Axis axis, Type type, int64_t rows, int64_t cols, bool tiled);

// Whether a stage of this shape, at each element, finds that same element of the array in a view.
bool view_is_identity(const View *view, const KernelArray *array, int64_t rows, int64_t cols);

// Roughly the machine instructions for one element.
int64_t instruction_cost(const Instruction *instruction);

// The same for the length of its code, where a loop counts once.
int64_t instruction_code(const Instruction *instruction);

static inline bool instruction_is_sink(const Instruction *instruction) {
    return instruction->action >= ACTION_STORE;
}

// The arrays of which an instruction reads whole rows or columns: those of a product, a sparse
// product or a merge. Gives their number, and where it holds each.
enum { MOST_WHOLE_READS = 3 };
int instruction_whole_reads(Instruction *instruction, int64_t *arrays[MOST_WHOLE_READS]);
bool instruction_reads_whole(const Instruction *instruction, int64_t array);

// The halvings that find a place among two runs.
static inline int merge_steps(int64_t run) {
    return 1 + __builtin_ctzll((uint64_t)run);
}

bool kernel_has_action(const Kernel *kernel, Action action);
