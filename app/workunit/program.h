// A lowered workunit: a flat array of operations on numbered buffers. It knows no device.
#pragma once
#include "base/matrix.h"
#include "common/code.h"

enum { MAX_LOOP_DEPTH = 8, NO_BUFFER = -1, NOT_MOVING = -1 };

// A number that moves as loops go round: an index, a draw number, the place of an output.
typedef struct Affine {
    int64_t constant;
    int64_t per_round[MAX_LOOP_DEPTH]; // times the 0-based round of the loop at each depth
    bool adds_first_trial;
} Affine;

// Element (i, j) lies at offset + i * row_stride + j * col_stride, counted in elements. Strides may
// be 0 or negative. With NO_BUFFER that number itself is the element, an i64, which serves for
// row_index, col_index, slices as indices, and loop indices.
typedef struct View {
    int64_t offset, row_stride, col_stride;
    int32_t buffer;
    int16_t moving; // which of the operation's moving numbers adds to the offset, or NOT_MOVING
    uint8_t type;
} View;

typedef struct Code {
    int length;
    Instruction instructions[MAX_INSTRUCTIONS];
    uint64_t constants[MAX_CONSTANTS]; // bit patterns; 32-bit types use the low half
} Code;

typedef enum Direction {
    ACROSS_ALL,     // in row-major order: 1 x ceil(rows * cols / SPAN_ALONG) partials
    ACROSS_COLUMNS, // along each row: rows x ceil(cols / SPAN_ALONG)
    ACROSS_ROWS,    // down each column: ceil(rows / SPAN_DOWN) x cols
} Direction;

// `out` is dense and row-major. Only a map's may have an offset or move, and only a map may write a
// buffer that it reads, which it then reads at the very element that it writes. Only maps,
// reductions and a gather's two indices take inputs that move or have no buffer.
typedef enum OpKind {
    OP_MAP,     // out = code(inputs)
    OP_REDUCE,  // out = partial reductions of code(inputs); sums of i32 are i64
    OP_PRODUCT, // out = inputs[0] (rows x depth) @ inputs[1] (depth x cols)
    OP_RANDOM,  // moving[0] is the draw and moving[1] the stream
    OP_GATHER,  // out = inputs[0][inputs[1] % source_rows, inputs[2] % source_cols]
    OP_LOOP,
    OP_END,
} OpKind;

typedef enum Scratch { SCRATCH_LEFT, SCRATCH_RIGHT, SCRATCH_RUNS, SCRATCH_COUNT } Scratch;

typedef struct Op {
    OpKind kind;
    Type type;
    int64_t rows, cols; // of `out`, but for a reduction of what is reduced
    View out;
    View inputs[MAX_INPUTS];
    int32_t moving[MAX_MOVING]; // into the program's affines
    int input_count, moving_count;
    int32_t statement;
    bool overwrites; // destroys a value that its statement read; only a statement's last op may
    union {
        struct {
            Code code;
            Reduction reduction;
            Direction direction;
        };
        struct {
            int64_t depth;
            int32_t scratch[SCRATCH_COUNT]; // buffers of product_scratch_bytes(), or NO_BUFFER
        } product;
        struct {
            Distribution distribution;
            uint64_t seed;
            int64_t low;
            uint64_t range; // high - low
        } random;
        struct {
            int64_t source_rows, source_cols;
        } gather;
        struct {
            int64_t count;
            int32_t partner; // the matching OP_END or OP_LOOP
            int depth;       // 0 for an outermost loop
        } loop;              // for both markers
    };
} Op;

// Every statement of the source has an entry, in order, `lockstep`, `param` and `end` included.
typedef struct Statement {
    int32_t first_op; // a statement without operations shares that of the next
    int32_t draws;    // the affine that counts the current stream's draws before this statement
} Statement;

// Data that is in place before the first operation: a loaded file or a literal. Its buffer may be
// reused after its last use.
typedef struct Preset {
    int32_t buffer;
    const Matrix *matrix; // belongs to the workunit
} Preset;

// A variable's value, as a checkpoint stores it: dense, from the start of its buffer. It is live
// before the statements first_statement to last_statement; a variable may have many such spans.
// Nothing that a statement does harms the values live before it, but an op that `overwrites`.
// Constants, and variables that only name a preset, have no entry.
typedef struct Variable {
    const char *name;
    Type type;
    int64_t rows, cols;
    int32_t buffer;
    int32_t first_statement, last_statement;
} Variable;

// An output has a buffer to itself for the whole run, filled from the front.
typedef struct Output {
    const char *name;
    Type type;
    int rank; // one axis for each loop around it, then two unless it is a scalar
    int64_t shape[MAX_LOOP_DEPTH + 2];
    int loop_depth;
    bool in_trials; // then axis 0 is the trial
    int32_t buffer;
    int32_t statement;
} Output;

// What OpenCL leaves optional.
typedef enum Ability {
    ABILITY_F64 = 1,
    ABILITY_F32_SUBNORMALS = 2, // needed by all f32 work
    ABILITY_F32_DIVISION = 4,   // correctly rounded `/` and sqrt; f32 `normal` takes a sqrt
} Ability;

// Names and presets point into the workunit, which must outlive the program.
typedef struct Program {
    Op *ops;
    Affine *affines;
    Statement *statements;
    int64_t *buffer_bytes; // each a multiple of 16
    Preset *presets;
    Variable *variables;
    Output *outputs;
    int32_t op_count, affine_count, statement_count, buffer_count;
    int32_t preset_count, variable_count, output_count;

    int32_t trials_op;                // the OP_LOOP of `trials`, or -1
    int64_t first_trial, trial_count; // 0 and 1 without `trials`

    unsigned needs;            // abilities
    double flops, trial_flops; // of the whole run, and of one round of `trials`
    uint64_t memory_bytes;     // on the device: all buffers, and WORKING_BYTES
    uint64_t output_bytes;
    uint64_t variable_bytes; // the most that is live before any one statement
    uint64_t preset_bytes;
} Program;

// Set aside for what a back end needs beyond the buffers, and for the self-test.
#define WORKING_BYTES (UINT64_C(32) << 20)

void program_free(Program *program);
