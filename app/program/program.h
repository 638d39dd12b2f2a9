// A lowered workunit: a flat array of operations on numbered buffers. It knows no device.
//
// Trials run in batches, side by side; each trial of a batch is a lane. The engine chooses how many
// lanes a batch has, up to `most_lanes`, which is what the buffers have room for.
#pragma once
#include "program/row_work.h"

#include <stdio.h>

enum { NONE = -1 };

typedef enum OpKind { OP_KERNEL, OP_PRODUCT, OP_ROWS, OP_LOOP, OP_END } OpKind;

// How many rounds one pass through a loop's operations does.
typedef enum LoopKind {
    LOOP_FIXED,     // `stride`, which divides the count
    LOOP_OF_TRIALS, // the lanes of the batch
    LOOP_IN_KERNEL, // as many as the engine likes: the body is one kernel, with a `launch_loop`
} LoopKind;

typedef struct Op {
    OpKind kind;
    bool per_lane; // it runs for each lane of the batch; never outside `trials`

    // It destroys a variable of its boundary, or follows an operation that has. Once such an
    // operation has begun, the state is whole again only at the next boundary.
    bool overwrites;
    int32_t boundary;                        // the last one before it
    int32_t first_statement, last_statement; // whose work it does
    union {
        struct {
            const Kernel *kernel; // operations with equal kernels share one
            int32_t *buffers;     // for each of its arrays that is not local
        };
        Product product;
        RowWork rows;
        struct {
            LoopKind kind;
            int64_t count, stride;
            int32_t partner; // the matching OP_END or OP_LOOP
            int depth;       // of the source's loop, so an unrolled loop leaves its depth unused
        } loop;              // for both markers
    };
} Op;

// A place between two statements where the source's whole state lies in buffers, so that a run can
// stop, save a checkpoint and resume. There is one before the first operation and after every loop
// marker; fusion removes many of the others. They are in the order of their operations.
typedef struct Boundary {
    int32_t statement; // the next to run
    int32_t op;        // the next to run, which may be a marker or the end
    int32_t preamble;  // that of the innermost open loop which has one, or NONE

    // A loop's body may stand several times in the program. The source's round at each depth is
    // this plus the round of the OP_LOOP that is open there, if one is.
    int64_t round_offsets[MAX_LOOP_DEPTH];
} Boundary;

// Operations that were hoisted out of a loop. No checkpoint holds their results, so a run that
// resumes inside the loop runs them again, outermost first. They read only what stays live through
// the loop, but may write over any other variable's buffer.
typedef struct Preamble {
    int32_t first_op, end_op; // no marker lies between
    int32_t outer;            // the next preamble further out, or NONE
} Preamble;

// A loop as the source has it, whatever became of it in the program.
typedef struct SourceLoop {
    int32_t statement, end_statement;
    int32_t outer; // or NONE
    int depth;
    int64_t count;
    uint64_t draws_per_round; // 0 for `trials`, as each has a stream of its own
} SourceLoop;

// Every statement of the source has an entry, in order, `lockstep`, `param` and `end` included. A
// call stands written out before the statement that holds it.
typedef struct Statement {
    uint64_t draws; // made in the current stream before it, with every open loop in round 0
    int32_t loop;   // the innermost that is open before it, or NONE
} Statement;

// Data that is in place before the first operation: a loaded file or a literal. Its buffer may be
// reused after its last use.
typedef struct Preset {
    int32_t buffer;
    const Matrix *matrix;      // belongs to the workunit
    const Matrix *placeholder; // in its place, the one that it stands for; see WorkunitOptions
} Preset;

// The window of a load_each: one entry for each of the window's trials.
typedef struct Feed {
    int32_t buffer;
    const struct Entries *entries; // belong to the workunit
    int64_t first_trial;           // whose entry is the first
} Feed;

// A variable's value, as a checkpoint stores it: dense, from the start of its buffer. It is live at
// the boundaries from the first to the last; a variable may have many such spans. Constants, and
// variables that only name a preset, have no entry. Two variables may share a buffer.
typedef struct Variable {
    const char *name;
    int32_t call;      // for a function's own variable, which call it belongs to, from 1; else 0
    int32_t statement; // that assigns it
    Type type;
    int64_t rows, cols;
    bool per_lane; // each lane has its own, and they follow each other without gaps
    int32_t buffer;
    int32_t first_boundary, last_boundary;
} Variable;

// How an output reduces each block of trials.
typedef enum Summary {
    SUMMARY_NONE,
    SUMMARY_SUM,
    SUMMARY_MEAN,
    SUMMARY_MIN,
    SUMMARY_MAX,
    SUMMARY_TOP
} Summary;

// As they are typed, and hashed into digests.
extern const char *const summary_words[SUMMARY_TOP + 1];

// An output lies at the start of its buffer, in the layout of the result, from its first value on.
// But with a window, the buffer of one from inside `trials` has what the window's trials wrote.
typedef struct Output {
    const char *name;
    Type type;
    int rank; // one axis for each loop around it, one for `top`, then two unless it is a scalar
    int64_t shape[MAX_LOOP_DEPTH + 2];
    int loop_depth;
    bool in_trials; // then axis 0 is the trial, or for a summary the block
    int32_t buffer;
    int32_t statement;

    Type trial_type; // of what one trial writes; outside `trials`, of the whole
    int64_t trial_elements;
    Summary summary;
    int64_t top; // the trials that it keeps of each block, or 0
    Type score_type;
    int32_t score_buffer;
} Output;

// What OpenCL leaves optional.
typedef enum Ability {
    ABILITY_F64 = 1,
    ABILITY_F32_SUBNORMALS = 2, // needed by all f32 work
    ABILITY_F32_DIVISION = 4, // correctly rounded `/` and sqrt; never needed, as software can do it
} Ability;

static inline unsigned type_abilities(Type type) {
    return type == TYPE_F64 ? ABILITY_F64 : type == TYPE_F32 ? ABILITY_F32_SUBNORMALS : 0;
}

// Names and presets point into the workunit, which must outlive the program.
typedef struct Program {
    Op *ops;
    Kernel **kernels; // the distinct ones
    Boundary *boundaries;
    Preamble *preambles;
    SourceLoop *loops;
    Statement *statements;
    int64_t *buffer_bytes; // each a multiple of 16
    Preset *presets;
    Feed *feeds;
    Variable *variables;
    Output *outputs;
    int32_t op_count, kernel_count, boundary_count, preamble_count, loop_count, statement_count;
    int32_t buffer_count, preset_count, feed_count, variable_count, output_count;

    int32_t trials_op;                // the OP_LOOP of `trials`, or NONE
    int64_t first_trial, trial_count; // 0 and 1 without `trials`
    int64_t block;                    // of `by`, or 1
    int64_t most_lanes;
    int64_t lane_bytes; // of the buffers, for each further lane

    // With summaries, load_each or trials past 2^32, the trials run in windows of at most so many,
    // and the host gathers their outputs. Each starts in round 0, with a first trial of its own.
    int64_t window;             // or 0
    int64_t window_trial_bytes; // of all windows together, for each trial

    unsigned needs;            // abilities
    double flops, trial_flops; // of the whole run, and of one trial
    uint64_t memory_bytes;     // on the device: all buffers, and WORKING_BYTES

    // One more buffer, with the number `buffer_count`, which is every product's `spare`. It makes
    // them faster on some devices, and is left out on others and wherever memory is short.
    int64_t spare_bytes;

    uint64_t output_bytes;
    uint64_t gathered_bytes; // that the host needs for windows, with the outputs of the trials
    uint64_t variable_bytes; // the most that is live at any one boundary, with `most_lanes`
    uint64_t preset_bytes;
} Program;

// Set aside for what a back end needs beyond the buffers, and for the self-test.
#define WORKING_BYTES (UINT64_C(32) << 20)

void program_free(Program *program);

static inline bool op_is_marker(const Op *op) {
    return op->kind == OP_LOOP || op->kind == OP_END;
}

int64_t output_elements(const Output *output);

static inline int64_t output_bytes(const Output *output) {
    return output_elements(output) * type_size(output->type);
}

static inline bool output_has_window(const Program *program, const Output *output) {
    return output->in_trials && program->window > 0;
}

// The most entries, each like one trial's value, that a summary holds of an unfinished block; and
// its scratch beside them.
int64_t summary_room(const Output *output, int64_t block);
enum { SUMMARY_SCRATCH_BYTES = 32 << 10 };

// Roughly the machine instructions of an operation, for one lane and one round. 0 for a marker.
double op_work(const Op *op);

// Prints the operations and their kernels. `lines` gives each statement's line in the source.
void program_explain(const Program *program, const int *lines, FILE *to);
