// What the passes of the lowering share. In their order:
//
//   outputs.c               chooses the window of trials, and for the next two describes outputs
//   statements.c, values.c  build a graph of typed values, sharing equal ones and hoisting
//   sequences.c, parts.c    spell out sorts, running sums, joins and assignments for those two
//   loops.c                 chooses which loops move into kernels, or are written out
//   fuse.c                  gathers values into passes over memory
//   code.c, writer.c        write each pass's instructions
//   storage.c               finds each stored value's life, and lets values share storage
//   operations.c            writes the program's operations, with kernels that assemble.c makes
//   buffers.c               packs storages into buffers, and chooses the most lanes
#pragma once
#include "language/contents.h"
#include "lower/lower.h"

typedef enum ValueKind {
    VALUE_CONSTANT,
    VALUE_ROW,    // each element's row, as an i64
    VALUE_COL,    // its column
    VALUE_AFFINE, // a scalar that moves with the loops: an index, a draw's number
    VALUE_DRAW,   // operands: its number and its stream
    VALUE_ARITHMETIC,
    VALUE_CAST,
    VALUE_SELECT,
    VALUE_VIEW,    // a transpose, flip, slice or diagonal
    VALUE_RESHAPE, // of a stored value
    VALUE_GATHER,  // operands: the source, then indices of rows and of columns, which wrap
    VALUE_REDUCE,  // one level of a reduction, which may leave partial results
    VALUE_PRODUCT,
    VALUE_SPARSE,  // operands: a sparse matrix's structure and values, and the right factor
    VALUE_MERGE,   // of the runs in its operand's rows, as ACTION_MERGE
    VALUE_ROWS,    // the result of a RowWork, whose one or two inputs are its operands
    VALUE_SCATTER, // operands: a copy that it changes where that lies, the values, their places
    VALUE_COPY,    // its operand, in a storage of its own
    VALUE_OUTPUT,  // writes its first operand into an output, at the offset that is its second

    // These are never computed: they are found in memory.
    VALUE_PRESET,
    VALUE_CARRIED, // a variable at the start of a round. Its operand is the copy that starts it.
    VALUE_EXIT,    // its operand, after the end of the loop that made that
} ValueKind;

// Unsigned, as draws' numbers wrap.
typedef struct Affine {
    uint64_t constant;
    uint64_t per_round[MAX_LOOP_DEPTH];
    bool adds_trial; // the number of the lane's trial
    bool adds_slot;  // its place in the window
    bool adds_era;   // the high half of its stream's number, where it lies in that number
} Affine;

// A row or column of an operand, as offset + per_row * i + per_col * j for element (i, j).
typedef struct Linear {
    int32_t offset, per_row, per_col;
} Linear;

// Values with equal definitions are one value. So every byte is set, unused ones to 0.
typedef struct Definition {
    ValueKind kind;
    Type type;
    int32_t rows, cols;
    int32_t operands[3]; // earlier values, or NONE
    int32_t block;
    union {
        struct {
            Linear row, col;
        } view;
        uint64_t bits;    // of a constant
        int32_t affine;   // into the compiler's
        int32_t known;    // of a preset
        int32_t output;   // into the compiler's `output_values`
        int32_t carried;  // of the copy that ends a round: the value that it becomes; else 0
        const Node *draw; // the call
        Opcode opcode;
        int32_t run; // of a merge
        bool adds;   // of a scatter
        bool fixed;  // of a product
        SparseShape sparse;
        RowTask task;
        struct {
            Reduction reduction;
            Axis axis;
            int32_t tiled;
        } reduce;
    };
} Definition;

typedef struct Value {
    Definition is;
    int32_t statement;
    int32_t next;  // in its block
    uint8_t level; // how many of the open loops, from the outermost, can change it
    bool per_lane; // each lane has its own

    // Set by fuse.c.
    bool live;
    bool root;     // some pass must compute it, and not merely as part of another value
    bool stored;   // that pass writes it to memory
    bool pattern;  // a few steps from constants and indices alone, so computed wherever needed
    bool cheap;    // computed again wherever it is needed, within its block
    bool anchored; // only a pass of its own shape can compute it, at the element where that is
    int32_t uses, weight;
    int32_t largest_input; // in elements, of those that computing it reads
    int32_t pass;          // that computes it, or NONE
    int32_t last_reader;   // a pass
    int32_t visit, instruction;

    // Set by storage.c. Pass t reads at the time 2t, and writes at 2t + 1.
    int32_t start, end;
    int32_t storage;     // another value that shares its storage; itself, for the one that leads
    int32_t next_tenant; // of that storage
    int32_t storage_start, storage_end; // for the one that leads: of all its tenants' lives
} Value;

// Straight-line code.
typedef struct Block {
    int32_t first_value, last_value;
    int32_t loop;        // round it, or NONE
    int32_t preamble_of; // the loop from which its values were hoisted, or NONE
} Block;

typedef enum LoopMode {
    MODE_OPERATIONS, // the engine goes round
    MODE_LAUNCHED,   // the body is one kernel, and each launch does some rounds
    MODE_WHOLE,      // it lies within a kernel, with all its rounds
} LoopMode;

// A loop of the program. An unrolled loop of the source has none.
typedef struct Loop {
    int32_t statement;
    int32_t outer, preamble; // a loop and a block
    int depth;
    int64_t count, stride;
    bool is_trials;
    bool has_large_value;
    LoopMode mode;
    int32_t start, end; // places in the schedule
} Loop;

// A place between statements, which becomes a boundary unless its loop moves into a kernel.
typedef struct Cut {
    Boundary boundary;
    int32_t loop;
    bool kept;
    int32_t number; // among those that are kept; for another, that of the next
    int32_t place;  // in the schedule
} Cut;

// A variable's value over a span of cuts.
typedef struct Holding {
    int32_t assignment, value;
    int32_t first_cut, end_cut;
} Holding;

// Values of one shape that one sweep over the elements computes; or one tuned operation.
typedef struct Pass {
    int32_t rows, cols;
    int32_t block;
    bool per_lane, tiled;
    int32_t tuned;                           // a value, or NONE
    bool scatters;                           // then it does nothing else
    int32_t reduction;                       // one of its tiled reductions, or NONE
    int32_t weight, arrays, exchanged_bytes; // upper bounds
    int32_t first_statement, last_statement;

    // Its views and reductions name values in place of arrays.
    int32_t first_instruction, instruction_count;
    int32_t first_member; // of the values that it computes, linked by `next`
} Pass;

typedef enum ItemKind { ITEM_BLOCK, ITEM_PASS, ITEM_CUT, ITEM_LOOP, ITEM_END } ItemKind;

typedef struct Item {
    ItemKind kind;
    int32_t index;
} Item;

// What an attempt at lowering found out about a loop of the source, for the next attempt.
typedef struct Advice {
    bool not_whole, not_launched; // it did not fit a kernel in that way

    // It ended each round with a copy. With two rounds in its body, the second can write where the
    // first read.
    bool doubled;

    bool unrolled; // it has so few rounds of element-wise work that one pass can do them all
} Advice;

// A storage, or an operation's scratch, that needs a buffer.
typedef struct Tenant {
    int64_t bytes; // for one lane, if it is per lane
    bool per_lane;
    bool alone;               // it never shares its buffer
    int32_t first_op, end_op; // it is occupied from the first up to, but not at, the end
    int32_t scratch_of;       // the operation whose scratch it is, or NONE
    ScratchUse use;
} Tenant;

#define LIST_OF(Item)                                                                              \
    struct {                                                                                       \
        Item *at; /* NOLINT(bugprone-macro-parentheses) */                                         \
        int32_t count;                                                                             \
        size_t capacity;                                                                           \
    }

typedef struct Compiler {
    const Workunit *workunit;
    const LowerOptions *options;
    Program *program;
    Advice *advice;  // by statement
    bool must_retry; // the advice has changed

    // After a failure every list stays as it is, and the pass under way soon returns.
    Error *error;
    bool failed;

    LIST_OF(Value) values;
    LIST_OF(int32_t) copies; // those values, so that no search for them goes through all
    LIST_OF(Affine) affines;
    LIST_OF(Block) blocks;
    LIST_OF(Loop) loops;
    LIST_OF(Cut) cuts;
    LIST_OF(Holding) holdings;
    LIST_OF(Item) outline;  // blocks, cuts and loops in order
    LIST_OF(Item) schedule; // the same with passes for blocks, and only the cuts that are kept
    LIST_OF(Pass) passes;
    LIST_OF(Instruction) instructions;
    LIST_OF(Tenant) tenants;
    int32_t *output_values; // for each output, two that stand for its whole array and its scores
} Compiler;

// Adds an item to a list, and gives its index. After a failure that is 0.
#define APPEND(compiler, list, ...)                                                                \
    (make_room(compiler, &(list).at, &(list).capacity, (list).count, sizeof *(list).at)            \
         ? ((list).at[(list).count] = (__VA_ARGS__), (list).count++)                               \
         : 0)
bool make_room(Compiler *compiler, void *array_address, size_t *capacity, int32_t count,
               size_t item_size);

// Zeroed memory, or NULL after a failure.
void *compiler_allocate(Compiler *compiler, int64_t count, size_t item_size);

// Whether the job has a trial whose stream's number needs more than 32 bits.
bool has_far_trials(const Compiler *compiler);

// What one trial writes into the array of a VALUE_OUTPUT; outside `trials`, the whole.
int64_t written_elements(const Compiler *compiler, const Value *output);

// Sets the program's window, and after the graph has been built what that costs.
void choose_window(Compiler *compiler);
void measure_windows(Compiler *compiler);

void build_graph(Compiler *compiler);
void choose_loop_modes(Compiler *compiler);
void fuse_values(Compiler *compiler);
void write_code(Compiler *compiler);
void share_storage(Compiler *compiler);
void write_operations(Compiler *compiler);
void assign_buffers(Compiler *compiler);

// An operation that destroys a variable cannot be dropped half done. No more work than this, in
// machine instructions, may lie between its start and the next boundary.
#define MOST_UNSTOPPABLE_WORK 0x1p32

// A GPU thread takes about 16 elements of a small matrix. These limits are on the instructions that
// it runs in one launch, a few milliseconds on a slow card; and on those that must be compiled.
enum { ELEMENTS_PER_THREAD = 16, MOST_THREAD_WORK = 1 << 16, MOST_THREAD_CODE = 6000 };

static inline Value *value_at(const Compiler *compiler, int32_t value) {
    return &compiler->values.at[value];
}

static inline int64_t value_elements(const Value *value) {
    return (int64_t)value->is.rows * value->is.cols;
}

// As in a square. The operand is then read and computed once.
static inline bool has_operand_twice(const Value *value) {
    return value->is.kind == VALUE_ARITHMETIC && value->is.operands[0] == value->is.operands[1] &&
           value->is.operands[2] == NONE;
}

// Whether it reads whole rows or columns of its operands, which must therefore be stored.
static inline bool reads_whole_lines(const Value *value) {
    const ValueKind kind = value->is.kind;
    return kind == VALUE_PRODUCT || kind == VALUE_SPARSE || kind == VALUE_MERGE ||
           kind == VALUE_ROWS;
}

// Roughly the machine instructions for one element of a value, or for one term of a reduction.
int64_t value_cost(const Compiler *compiler, const Value *value);

// The value whose elements a pass goes through to compute this one: a reduction's operand, a
// scatter's places, or itself.
const Value *value_domain(const Compiler *compiler, const Value *value);

// Whether so many elements in each round of a loop are worth a new attempt at lowering.
bool deserves_retry(const Compiler *compiler, const Loop *loop, int64_t elements);

// Whether a value is left to the devices' tuned kernels.
bool is_tuned(const Compiler *compiler, const Value *value);

// The value in whose memory another is found: past the exits of loops.
int32_t value_home(const Compiler *compiler, int32_t value);

// How a product, a merge or a reshape reads an operand: as a view, whose array is a stored value.
View stored_view(const Compiler *compiler, int32_t operand, int32_t block);

// The value that leads those which share this one's storage.
int32_t storage_of(const Compiler *compiler, int32_t value);

// The values that an instruction of a pass reads or writes.
typedef struct Access {
    int32_t value;
    bool writes;
    bool own_element; // only the element that the pass is at
} Access;
int instruction_accesses(const Compiler *compiler, const Pass *pass, const Instruction *instruction,
                         Access accesses[MOST_WHOLE_READS]);

// Whether a kept cut finds the variable live.
bool holding_is_kept(const Compiler *compiler, const Holding *holding);

// Machine instructions for one element of a pass.
int64_t pass_cost(const Compiler *compiler, const Pass *pass);
