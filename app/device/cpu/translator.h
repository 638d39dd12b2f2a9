// The passes that translate one stage of a kernel to bytecode, and the state that they share.
#pragma once
#include "base/numbers.h"
#include "device/cpu/bytecode.h"

enum {
    CACHE_LINE = 64,
    OPS_PER_INSTRUCTION = 8, // a selection may convert its condition, and expand each operand twice
};

// An i32 that is the row or the column plus an offset, and that modulo a length if one is given.
typedef struct Shift {
    int by; // BY_ROW or BY_COL; 0 for any other value
    int64_t offset, modulus;
} Shift;

// What the translation knows of an operation.
typedef struct OpNotes {
    int32_t expanded; // the latest expansion of its value, or NO_OPERAND
    int32_t position; // after sorting
    int32_t last_use;
    int32_t next_free; // in a list of operations whose rooms are free
    int32_t level;     // operations of one level are neighbours after sorting
    Shift shift;
    bool is_needed;
    bool is_flag;     // its value is 0 or 1
    bool is_internal; // it is a fused sweep, whose value only those that it is fused with need
    bool spares_room; // it is expected to leave its room untouched
} OpNotes;

typedef struct Translator {
    const Kernel *kernel;
    Bytecode *code;
    int64_t arrays_end;    // in the workspace
    int64_t rooms_end;     // the most of any stage
    int64_t scratch_bytes; // the same

    // The stage.
    const Instruction *instructions;
    BlockStage *stage;
    bool flattened;
    int elements;          // the dimensions that it has
    int64_t height, width; // of a tile's rectangles, at most
    int32_t *op_of;        // for each instruction
    BlockOp *ops;          // in the order of the instructions
    OpNotes *notes;        // for those at first, and then for the sorted ones
    int32_t count;
} Translator;

// The passes, in their order.

// Turns the instructions into operations, and finds the dimensions that each value varies in.
void select_ops(Translator *translator);

// Gives the stage the operations that it needs, sorted by how often they must run, and lets loads
// and stores work in place.
bool schedule_ops(Translator *translator, Error *error);

// Turns neighbouring sweeps into threaded code.
bool fuse_sweeps(Translator *translator, Error *error);

// Chooses the largest block whose live values fit the level 1 cache, and gives each value its room.
void choose_blocks(Translator *translator);

static inline int64_t count_of(int varies, int64_t rows, int64_t cols, int64_t lanes) {
    return (varies & BY_ROW ? rows : 1) * (varies & BY_COL ? cols : 1) *
           (varies & BY_LANE ? lanes : 1);
}

// Whether two operations could be fused, if they were neighbours.
static inline bool are_fusible(const BlockOp *a, const BlockOp *b) {
    return a->action == BLOCK_SWEEP && b->action == BLOCK_SWEEP && a->sweep.steps &&
           b->sweep.steps && a->varies == b->varies && type_size(a->type) == type_size(b->type);
}

// The extra line keeps rooms of a power of two from falling into the same sets of the cache.
static inline int64_t take_bytes(int64_t *end, int64_t bytes) {
    const int64_t start = *end;
    *end += round_up(bytes, CACHE_LINE) + (bytes >= 4 * CACHE_LINE ? CACHE_LINE : 0);
    return start;
}
