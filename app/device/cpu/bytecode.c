// Translates a kernel stage by stage: it finds the dimensions that each value varies in, sorts the
// operations by how often they must run, lets loads and stores work in place, and then chooses the
// largest block whose live values fit the level 1 cache.
#include "device/cpu/bytecode.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "device/cpu/interpreter.h"

#include <assert.h>
#include <stdlib.h>

enum {
    CACHE_LINE = 64,
    LEVEL_1_BYTES = 24 << 10, // for a block's values; the rest of the cache is for its arrays
    LARGEST_BLOCK = 2048,     // elements, lanes included
    SMALLEST_BLOCK = 256,     // below this the interpreter costs more than the level 2 cache
    ALL_ROOMS_BYTES = 96 << 10,

    SMALLEST_GROUP = WIDEST_VECTOR / 4,
    LARGEST_GROUP = 512,
    GROUP_ARRAY_BYTES = 192 << 10, // the most for a group's arrays
    LONGEST_COPIED = 1024,         // elements of a lane's array that a group interleaves

    MERGED_TILES = 64,
    OPS_PER_INSTRUCTION = 8, // a selection may convert its condition, and expand each operand twice
};

// Rough costs on a fast core, in cycles.
static const double CYCLE_SECONDS = 0.3e-9;
static const double DISPATCH_CYCLES = 25; // of an operation, apart from its elements
static const double VECTOR_INSTRUCTION_CYCLES = 1.0 / 8;

// Lane groups

// The times that each stage runs in one round of the launch's loop, found while walking them.
typedef struct Repeats {
    double times[MAX_LOOP_DEPTH + 1];
    int open;
} Repeats;

static double times_of(Repeats *repeats, const Stage *stage) {
    switch (stage->kind) {
    case STAGE_LOOP:
        repeats->times[repeats->open + 1] =
            repeats->times[repeats->open] * (double)larger(1, stage->rounds);
        repeats->open++;
        return 0;
    case STAGE_END: repeats->open--; return 0;
    case STAGE_CODE: break;
    }
    return repeats->times[repeats->open];
}

double kernel_seconds(const Kernel *kernel, int64_t group) {
    Repeats repeats = {{1}, 0};
    double dispatches = 0;
    for (int32_t i = 0; i < kernel->stage_count; i++) {
        dispatches += times_of(&repeats, &kernel->stages[i]) * kernel->stages[i].count;
    }
    return CYCLE_SECONDS *
           (kernel->work * VECTOR_INSTRUCTION_CYCLES +
            dispatches * DISPATCH_CYCLES * (double)kernel_tiles(kernel) / (double)group);
}

static bool is_copied_for_groups(const KernelArray *array) {
    return !array->local && array->per_lane && !array->written && array_length(array) > 1 &&
           array_length(array) <= LONGEST_COPIED;
}

// Cycles that a lane saves on an instruction by running in a group; negative if it loses.
static double gain_of_group(const Kernel *kernel, const Stage *stage,
                            const Instruction *instruction) {
    const double elements = (double)(stage->rows * stage->cols);
    const double words = elements * (double)type_size(instruction->type) / 4;
    const double plain = DISPATCH_CYCLES - words / 16; // a group's values spill from level 1
    switch ((Action)instruction->action) {
    case ACTION_CONSTANT:
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_LANE:
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL: return 0;
    case ACTION_ARITHMETIC:
    case ACTION_CAST:
    case ACTION_SELECT: return plain;
    case ACTION_DRAW:
    case ACTION_REDUCE: return plain + 4 * DISPATCH_CYCLES;
    case ACTION_GATHER: return plain + DISPATCH_CYCLES * (double)stage->rows / 2;
    case ACTION_LOAD:
    case ACTION_STORE: {
        const KernelArray *array = &kernel->arrays[instruction->view.array];
        const bool transposes = array->per_lane && !array->local && !is_copied_for_groups(array);
        return transposes ? DISPATCH_CYCLES - words / 2 : DISPATCH_CYCLES / 2;
    }
    case ACTION_PRODUCT: {
        // A narrow result fills no vectors. A wide one is as fast alone, on less memory.
        const double terms = words * (double)instruction->product.depth;
        return 4 * DISPATCH_CYCLES + (stage->cols < SMALLEST_GROUP ? terms / 4 : -terms / 32);
    }
    }
    return 0;
}

int64_t best_lane_group(const Kernel *kernel) {
    enum { LIVE_VALUES = 4 }; // a guess, beside the arrays
    if (kernel->tiling.kind != TILES_NONE) {
        return 1;
    }
    Repeats repeats = {{1}, 0};
    double gain = 0;
    int64_t value_bytes = 0;
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        const double times = times_of(&repeats, stage);
        for (int32_t i = stage->first; times > 0 && i < stage->first + stage->count; i++) {
            const Instruction *instruction = &kernel->instructions[i];
            gain += times * gain_of_group(kernel, stage, instruction);
            value_bytes =
                larger(value_bytes, stage->rows * stage->cols * type_size(instruction->type));
        }
    }
    int64_t array_bytes = 0;
    for (const KernelArray *array = kernel->arrays; array < kernel->arrays + kernel->array_count;
         array++) {
        if (array->local || is_copied_for_groups(array)) {
            array_bytes += array_length(array) * type_size(array->type);
        }
    }
    if (gain <= 0 || array_bytes * SMALLEST_GROUP > GROUP_ARRAY_BYTES) {
        return 1;
    }
    // The interpreter costs a small group more than the level 2 cache costs a large one.
    int64_t group = LARGEST_GROUP;
    while (group > SMALLEST_GROUP &&
           group * (array_bytes + LIVE_VALUES * value_bytes) >
               (group > 4 * SMALLEST_GROUP ? GROUP_ARRAY_BYTES / 2 : GROUP_ARRAY_BYTES)) {
        group /= 2;
    }
    return group;
}

// Operations

// An i32 that is the row or the column plus an offset, and that modulo a length if one is given.
typedef struct Shift {
    int by; // BY_ROW or BY_COL; 0 for any other value
    int64_t offset, modulus;
} Shift;

// What the translation knows of an operation.
typedef struct OpNotes {
    int32_t expanded; // the latest expansion of its value, or NO_OPERAND
    int32_t position; // after sorting; NO_OPERAND if nothing needs it
    int32_t last_use;
    int32_t next_free; // in a list of operations whose rooms are free
    Shift shift;
    bool is_flag;     // its value is 0 or 1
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

static int32_t emit(Translator *translator, BlockOp op, int32_t a, int32_t b, int32_t c) {
    const int32_t operands[] = {a, b, c};
    for (int i = 0; i < 3; i++) {
        op.operands[i] = operands[i];
        op.operand_varies[i] = operands[i] == NO_OPERAND ? 0 : translator->ops[operands[i]].varies;
        op.varies |= op.operand_varies[i];
    }
    op.store = NO_OPERAND;
    translator->ops[translator->count] = op;
    translator->notes[translator->count] = (OpNotes){.expanded = NO_OPERAND};
    return translator->count++;
}

static int32_t emit_leaf(Translator *translator, BlockOp op) {
    return emit(translator, op, NO_OPERAND, NO_OPERAND, NO_OPERAND);
}

static int32_t emit_constant(Translator *translator, Type type, uint64_t bits) {
    BlockOp op = {.action = BLOCK_CONSTANT, .type = type};
    if (type_size(type) == 4) {
        op.constant.narrow = (uint32_t)bits;
    } else {
        op.constant.wide = bits;
    }
    return emit_leaf(translator, op);
}

static int32_t expanded(Translator *translator, int32_t value, int varies) {
    const BlockOp *op = &translator->ops[value];
    int32_t *known = &translator->notes[value].expanded;
    assert((op->varies & ~varies) == 0);
    if (op->varies == varies) {
        return value;
    }
    if (*known == NO_OPERAND || translator->ops[*known].varies != varies) {
        *known = emit(translator, (BlockOp){BLOCK_EXPAND, op->type, .varies = varies}, value,
                      NO_OPERAND, NO_OPERAND);
    }
    return *known;
}

static int64_t count_of(int varies, int64_t rows, int64_t cols, int64_t lanes) {
    return (varies & BY_ROW ? rows : 1) * (varies & BY_COL ? cols : 1) *
           (varies & BY_LANE ? lanes : 1);
}

static bool all_or_none(int varies, int dimensions) {
    return (varies & dimensions) == 0 || (varies & dimensions) == dimensions;
}

// The longest rows for a sweep over these operands, as a set of dimensions; or -1 if no rows of a
// vector or more suit them all.
static int sweep_rows(const Translator *translator, const int32_t *operands, int count,
                      int varies) {
    const Routines *routines = translator->code->routines[translator->ops[*operands].type];
    for (int inner = varies;; inner &= inner - 1) {
        if (inner != varies && count_of(inner, translator->height, translator->width,
                                        translator->code->group) < routines->vector_length) {
            return -1;
        }
        bool suits = true;
        for (int i = 0; i < count; i++) {
            const int own = translator->ops[operands[i]].varies;
            suits = suits && all_or_none(own, inner) && all_or_none(own, varies & ~inner);
        }
        if (suits) {
            return inner;
        }
    }
}

// Expands operands until a sweep can take them: first along elements alone, which is little work
// for a value that all lanes share. `functions` is indexed by the set of operands that are splats.
static int32_t emit_sweep(Translator *translator, Type type, SweepFunction *const *functions,
                          int32_t a, int32_t b, int32_t c) {
    int32_t operands[] = {a, b, c};
    const int count = c != NO_OPERAND ? 3 : b != NO_OPERAND ? 2 : 1;
    int varies = 0;
    for (int i = 0; i < count; i++) {
        varies |= translator->ops[operands[i]].varies;
    }
    for (int turn = 0; sweep_rows(translator, operands, count, varies) < 0; turn++) {
        assert(turn < 2 * count);
        int32_t *operand = &operands[turn % count];
        const int own = translator->ops[*operand].varies;
        if (turn < count ? own != 0 && !(own & BY_LANE) : own != 0) {
            *operand = expanded(translator, *operand, turn < count ? varies & BY_ELEMENT : varies);
        }
    }
    const int inner = sweep_rows(translator, operands, count, varies);
    int splats = 0;
    for (int i = 0; inner != 0 && i < count; i++) {
        splats |= translator->ops[operands[i]].varies & inner ? 0 : 1 << i;
    }
    assert(functions[splats]);
    return emit(translator, (BlockOp){BLOCK_SWEEP, type, .sweep = {functions[splats], inner}},
                operands[0], operands[1], operands[2]);
}

// A sum that overflows, or that wraps round more than once along the stage, is no shift.
static Shift shift_after(const Translator *translator, Opcode opcode, int32_t a, int32_t b) {
    const bool turned = translator->ops[a].action == BLOCK_CONSTANT &&
                        (opcode == OPCODE_ADD || opcode == OPCODE_AND);
    const BlockOp *other = &translator->ops[turned ? a : b];
    Shift shift = translator->notes[turned ? b : a].shift;
    if (!shift.by || shift.modulus || other->action != BLOCK_CONSTANT) {
        return (Shift){0};
    }
    const int64_t constant = (int32_t)other->constant.narrow;
    const int64_t length =
        shift.by == BY_ROW ? translator->stage->stage.rows : translator->stage->stage.cols;
    if (opcode == OPCODE_ADD || opcode == OPCODE_SUBTRACT) {
        shift.offset += opcode == OPCODE_ADD ? constant : -constant;
        return llabs(shift.offset) + length <= INT32_MAX ? shift : (Shift){0};
    }
    const bool masks = opcode == OPCODE_AND && (constant & (constant + 1)) == 0;
    shift.modulus = masks ? constant + 1 : opcode == OPCODE_MODULO ? constant : 0;
    if (shift.modulus < length) {
        return (Shift){0};
    }
    shift.offset = (shift.offset % shift.modulus + shift.modulus) % shift.modulus;
    return shift;
}

static int32_t emit_arithmetic(Translator *translator, Opcode opcode, Type type, int32_t a,
                               int32_t b) {
    const Routines *routines = translator->code->routines[type];
    SweepFunction *const *plain = routines->arithmetic[opcode];
    SweepFunction *const functions[] = {plain[0], plain[1],
                                        opcode == OPCODE_MODULO ? routines->modulo_by_splat
                                        : opcode == OPCODE_FLOOR_DIVIDE
                                            ? routines->floor_divide_by_splat
                                            : plain[2]};
    const int32_t value =
        emit_sweep(translator, type, functions, a,
                   opcode_rules[opcode].operands > 1 ? b : NO_OPERAND, NO_OPERAND);
    if (opcode_rules[opcode].operands == 2) {
        translator->notes[value].shift = shift_after(translator, opcode, a, b);
    }
    translator->notes[value].is_flag = opcode == OPCODE_LESS || opcode == OPCODE_LESS_EQUAL ||
                                       opcode == OPCODE_GREATER || opcode == OPCODE_GREATER_EQUAL ||
                                       opcode == OPCODE_EQUAL || opcode == OPCODE_NOT_EQUAL;
    return value;
}

// Few vector units convert between floats and i64, so 0 and 1 go by way of i32.
static int32_t emit_cast(Translator *translator, Type type, int32_t value) {
    const bool is_flag = translator->notes[value].is_flag;
    for (Type from; (from = translator->ops[value].type) != type;) {
        const bool is_slow =
            type_is_float(from) != type_is_float(type) && (from == TYPE_I64 || type == TYPE_I64);
        const Type next = is_flag && is_slow ? TYPE_I32 : type;
        value = emit_sweep(translator, next, &translator->code->routines[next]->cast_from[from],
                           value, NO_OPERAND, NO_OPERAND);
        translator->notes[value].is_flag = is_flag;
    }
    return value;
}

// The routine reads the condition as its own type. The bits of 0 and 1 in another type of that
// size are zero and not zero in this one too.
static int32_t emit_select(Translator *translator, Type type, int32_t condition, int32_t chosen,
                           int32_t other) {
    const Type own = translator->ops[condition].type;
    if (own != type && !translator->notes[condition].is_flag) {
        condition = emit_arithmetic(translator, OPCODE_NOT_EQUAL, own, condition,
                                    emit_constant(translator, own, 0));
    }
    if (type_size(own) != type_size(type)) {
        const Type narrow = type_is_float(own) ? TYPE_F32 : TYPE_I32;
        const Type wide = type_is_float(own) ? TYPE_F64 : TYPE_I64;
        condition = emit_cast(translator, own == narrow ? wide : narrow, condition);
    }
    return emit_sweep(translator, type, translator->code->routines[type]->select, condition, chosen,
                      other);
}

static int lanes_of(const Translator *translator, int64_t array) {
    return translator->code->group > 1 && translator->kernel->arrays[array].per_lane ? BY_LANE : 0;
}

static int32_t emit_count(Translator *translator, Dimension dimension) {
    const int present = translator->elements | (translator->code->group > 1 ? BY_LANE : 0);
    const int varies = present & 1 << dimension;
    const int32_t value = emit_leaf(
        translator, (BlockOp){BLOCK_COUNT, TYPE_I32, .varies = varies, .dimension = dimension});
    translator->notes[value].shift.by = varies & BY_ELEMENT;
    return value;
}

// A view as the interpreter addresses it, in the stage's own shape and in a tile's part of an
// array.
static View placed(const Translator *translator, View view) {
    const Kernel *kernel = translator->kernel;
    if (translator->flattened) {
        view.col_stride = view.col_stride != 0 ? view.col_stride : view.row_stride;
    } else if (kernel->tiling.kind == TILES_RECTANGLES && kernel->arrays[view.array].local) {
        view.row_stride = translator->width;
    }
    view.row_stride = translator->elements & BY_ROW ? view.row_stride : 0;
    view.col_stride = translator->elements & BY_COL ? view.col_stride : 0;
    return view;
}

static int32_t emit_load(Translator *translator, Type type, View view) {
    const int varies = (view.row_stride ? BY_ROW : 0) | (view.col_stride ? BY_COL : 0);
    return emit_leaf(translator, (BlockOp){BLOCK_LOAD, type,
                                           .varies = varies | lanes_of(translator, view.array),
                                           .access = {view}});
}

// An index that is a shift becomes a stride, and needs no arithmetic. One that wraps round does so
// only if the other index is a shift too, along the other dimension.
static int32_t emit_gather(Translator *translator, Type type, View source, int32_t a, int32_t b) {
    const int64_t scales[] = {source.row_stride, source.col_stride};
    const Shift shifts[] = {translator->notes[a].shift, translator->notes[b].shift};
    const bool all_shifts = (shifts[0].by || !scales[0]) && (shifts[1].by || !scales[1]) &&
                            (shifts[0].by != shifts[1].by || !scales[0] || !scales[1]);
    int32_t indices[] = {a, b};
    BlockOp op = {BLOCK_LOAD, type, .varies = lanes_of(translator, source.array),
                  .access = {{source.offset, 0, 0, source.array},
                             {scales[0], scales[1]},
                             {INT64_MAX, INT64_MAX}}};
    for (int i = 0; i < 2; i++) {
        const Shift *shift = &shifts[i];
        const bool wraps = shift->modulus != 0 && shift->offset != 0;
        if (scales[i] != 0 && (!shift->by || (wraps && !all_shifts))) {
            op.action = BLOCK_GATHER;
            continue;
        }
        indices[i] = NO_OPERAND;
        if (scales[i] == 0) {
            continue;
        }
        View *view = &op.access.view;
        op.varies |= shift->by;
        view->offset += shift->offset * scales[i];
        *(shift->by == BY_ROW ? &view->row_stride : &view->col_stride) += scales[i];
        if (wraps) {
            const Dimension dimension = shift->by == BY_ROW ? DIMENSION_ROW : DIMENSION_COL;
            op.action = BLOCK_SHIFTED_LOAD;
            op.access.wraps[dimension] = shift->modulus - shift->offset;
            op.access.jumps[dimension] = -shift->modulus * scales[i];
        }
    }
    return emit(translator, op, indices[0], indices[1], NO_OPERAND);
}

static int32_t emit_product(Translator *translator, const Instruction *instruction) {
    const View left = instruction->product.left;
    const View right = instruction->product.right;
    const int lanes = lanes_of(translator, left.array) | lanes_of(translator, right.array);
    translator->scratch_bytes = larger(translator->scratch_bytes, SMALL_GEMM_SCRATCH);
    return emit_leaf(translator, (BlockOp){BLOCK_PRODUCT, instruction->type,
                                           .varies = translator->elements | lanes,
                                           .product = {left, right, instruction->product.depth}});
}

static int32_t emit_reduction(Translator *translator, const Instruction *instruction,
                              int32_t value) {
    const int32_t array = (int32_t)instruction->reduce.array;
    const int varies = translator->elements | lanes_of(translator, array);
    BlockOp op = {BLOCK_REDUCE, instruction->type, .varies = varies,
                  .reduce = {instruction->reduce.reduction, instruction->reduce.axis, array}};
    assert(translator->kernel->tiling.kind != TILES_FLAT || op.reduce.axis == AXIS_ALL);
    value = expanded(translator, emit_cast(translator, op.type, value), varies);
    const int32_t partials = emit(translator, op, value, NO_OPERAND, NO_OPERAND);
    op.action = BLOCK_FINISH;
    return emit(translator, op, partials, NO_OPERAND, NO_OPERAND);
}

static int32_t translate_instruction(Translator *translator, const Instruction *instruction) {
    const Type type = instruction->type;
    int32_t operands[3];
    for (int i = 0; i < 3; i++) {
        const int operand = instruction->operands[i];
        operands[i] = operand == NO_OPERAND ? NO_OPERAND : translator->op_of[operand];
    }
    const int32_t a = operands[0];
    const int32_t b = operands[1];
    switch ((Action)instruction->action) {
    case ACTION_CONSTANT: return emit_constant(translator, type, instruction->bits);
    case ACTION_ROW: return emit_count(translator, DIMENSION_ROW);
    case ACTION_COL: return emit_count(translator, DIMENSION_COL);
    case ACTION_LANE: return emit_count(translator, DIMENSION_LANE);
    case ACTION_ROUND:
        return emit_leaf(translator, (BlockOp){BLOCK_ROUND, type, .depth = instruction->depth});
    case ACTION_FIRST_TRIAL:
        return emit_leaf(translator, (BlockOp){.action = BLOCK_FIRST_TRIAL, .type = type});
    case ACTION_ARITHMETIC: return emit_arithmetic(translator, instruction->opcode, type, a, b);
    case ACTION_CAST: return emit_cast(translator, type, a);
    case ACTION_SELECT: return emit_select(translator, type, a, b, operands[2]);
    case ACTION_LOAD: return emit_load(translator, type, placed(translator, instruction->view));
    case ACTION_GATHER: return emit_gather(translator, type, instruction->view, a, b);
    case ACTION_DRAW: {
        const Draw draw = {.distribution = instruction->draw.distribution,
                           .seed = instruction->draw.seed,
                           .range = instruction->draw.range,
                           .low = instruction->draw.low};
        assert(translator->ops[a].varies == 0 && !(translator->ops[b].varies & BY_ELEMENT));
        return emit(translator,
                    (BlockOp){BLOCK_DRAW, type, .varies = translator->elements, .draw = draw}, a, b,
                    NO_OPERAND);
    }
    case ACTION_PRODUCT: return emit_product(translator, instruction);
    case ACTION_STORE: {
        const View view = placed(translator, instruction->view);
        const int varies = translator->elements | lanes_of(translator, view.array);
        assert((translator->ops[a].varies & ~varies) == 0);
        return emit(
            translator,
            (BlockOp){BLOCK_STORE, translator->ops[a].type, .varies = varies, .access = {view}}, a,
            b, NO_OPERAND);
    }
    case ACTION_REDUCE: return emit_reduction(translator, instruction, a);
    }
    assert(false);
    return NO_OPERAND;
}

// Whether an instruction gives the same if the stage's rows are joined into one.
static bool ignores_rows(const Instruction *instruction, const Stage *stage) {
    switch ((Action)instruction->action) {
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_PRODUCT: return false;
    case ACTION_LOAD:
    case ACTION_STORE:
        return stage->cols == 1 ||
               instruction->view.row_stride == stage->cols * instruction->view.col_stride;
    case ACTION_REDUCE: return instruction->reduce.axis == AXIS_ALL;
    case ACTION_CONSTANT:
    case ACTION_LANE:
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL:
    case ACTION_ARITHMETIC:
    case ACTION_CAST:
    case ACTION_SELECT:
    case ACTION_GATHER:
    case ACTION_DRAW: break;
    }
    return true;
}

static void choose_shape(Translator *translator) {
    const Tiling *tiling = &translator->kernel->tiling;
    Stage *stage = &translator->stage->stage;
    translator->flattened = stage->rows > 1 && tiling->kind != TILES_RECTANGLES;
    for (int32_t i = 0; translator->flattened && i < stage->count; i++) {
        translator->flattened = ignores_rows(&translator->instructions[i], stage);
    }
    if (translator->flattened) {
        stage->cols *= stage->rows;
        stage->rows = 1;
    }
    translator->elements = (stage->rows > 1 ? BY_ROW : 0) | (stage->cols > 1 ? BY_COL : 0);
    translator->height = stage->rows;
    translator->width = stage->cols;
    switch (tiling->kind) {
    case TILES_NONE: break;
    case TILES_FLAT: {
        const int64_t elements = tiling->cols * translator->code->merged_tiles;
        translator->height = smaller(stage->rows, divide_up(elements, stage->cols));
        translator->width = smaller(stage->cols, elements);
        break;
    }
    case TILES_RECTANGLES:
        translator->height = smaller(stage->rows, tiling->rows);
        translator->width = smaller(stage->cols, tiling->cols);
        break;
    }
}

// Order

// A row that is repeated down the first block of a column serves the blocks below, which are no
// higher.
static Cadence cadence_of(const Translator *translator, const BlockOp *op) {
    const bool repeats_a_row = op->action == BLOCK_EXPAND && !(op->operand_varies[0] & BY_ROW);
    if (op->action == BLOCK_FINISH) {
        return AFTER_BLOCKS;
    }
    if (!(op->varies & BY_ELEMENT)) {
        return BEFORE_BLOCKS;
    }
    return (translator->elements & BY_ROW) && (repeats_a_row || !(op->varies & BY_ROW))
               ? FOR_EACH_COLUMN_OF_BLOCKS
               : FOR_EACH_BLOCK;
}

// Copies the operations that a store or a reduction needs into the stage, sorted by cadence.
static bool sort_ops(Translator *translator, Error *error) {
    enum { NEEDED = INT32_MAX };
    BlockStage *stage = translator->stage;
    OpNotes *notes = translator->notes;
    int32_t count = 0;
    for (int32_t i = translator->count - 1; i >= 0; i--) {
        const BlockOp *op = &translator->ops[i];
        if (notes[i].position == NEEDED || op->action == BLOCK_STORE ||
            op->action == BLOCK_FINISH) {
            notes[i].position = NEEDED;
            count++;
            for (int k = 0; k < 3; k++) {
                if (op->operands[k] != NO_OPERAND) {
                    notes[op->operands[k]].position = NEEDED;
                }
            }
        }
    }
    stage->ops = allocate((size_t)count, sizeof *stage->ops, error);
    count = 0;
    for (Cadence cadence = 0; stage->ops && cadence < CADENCES; cadence++) {
        for (int32_t i = 0; i < translator->count; i++) {
            BlockOp op = translator->ops[i];
            if (notes[i].position == NEEDED && cadence_of(translator, &op) == cadence) {
                for (int k = 0; k < 3; k++) {
                    op.operands[k] =
                        op.operands[k] == NO_OPERAND ? NO_OPERAND : notes[op.operands[k]].position;
                }
                notes[i].position = count;
                stage->ops[count++] = op;
            }
        }
        stage->ends[cadence] = count;
    }
    translator->count = count;
    return stage->ops != NULL;
}

// A value that is used at a faster cadence than its own must last through all blocks.
static void find_last_uses(Translator *translator) {
    const BlockOp *ops = translator->stage->ops;
    for (int32_t i = 0; i < translator->count; i++) {
        translator->notes[i] = (OpNotes){.last_use = i};
        for (int k = 0; k < 3; k++) {
            const int32_t operand = ops[i].operands[k];
            if (operand != NO_OPERAND) {
                const bool same =
                    cadence_of(translator, &ops[operand]) == cadence_of(translator, &ops[i]);
                translator->notes[operand].last_use = same ? i : translator->count;
            }
        }
    }
}

// Working in place

// Arrays in buffers may share one, if the load is at the element that the stage is at.
static bool may_overwrite(const Translator *translator, const BlockOp *store, const BlockOp *load) {
    if (store->action != BLOCK_STORE || load->action != BLOCK_LOAD) {
        return false;
    }
    const ArrayHome *written = &translator->code->arrays[store->access.view.array];
    const ArrayHome *read = &translator->code->arrays[load->access.view.array];
    return written == read || (!written->in_workspace && !read->in_workspace &&
                               (load->varies & BY_ELEMENT) == translator->elements);
}

static bool reads_array(const BlockOp *op, int64_t array) {
    return ((op->action == BLOCK_GATHER || op->action == BLOCK_SHIFTED_LOAD) &&
            op->access.view.array == array) ||
           (op->action == BLOCK_PRODUCT &&
            (op->product.left.array == array || op->product.right.array == array));
}

// A value can be written where it will be stored, if nothing reads the old contents after that.
static bool can_store_early(const Translator *translator, int32_t store) {
    const BlockOp *ops = translator->stage->ops;
    const int32_t value = ops[store].operands[0];
    const int64_t array = ops[store].access.view.array;
    if (ops[value].store != NO_OPERAND || ops[value].varies != ops[store].varies ||
        ops[store].operands[1] > value) {
        return false;
    }
    for (int32_t i = 0; i < translator->count; i++) {
        // Only a sweep can write over its own operand.
        const int32_t last_read = translator->notes[i].last_use;
        const bool read_later =
            last_read > value || (last_read == value && ops[value].action != BLOCK_SWEEP);
        if ((may_overwrite(translator, &ops[store], &ops[i]) && read_later) ||
            reads_array(&ops[i], array) ||
            (i != store && ops[i].action == BLOCK_STORE && ops[i].access.view.array == array)) {
            return false;
        }
    }
    return true;
}

static void work_in_place(Translator *translator) {
    BlockOp *ops = translator->stage->ops;
    for (int32_t i = 0; i < translator->count; i++) {
        if (ops[i].action == BLOCK_STORE && can_store_early(translator, i)) {
            ops[ops[i].operands[0]].store = i;
        }
        ops[i].in_place = ops[i].action == BLOCK_LOAD || ops[i].action == BLOCK_SHIFTED_LOAD;
        for (int32_t k = i + 1; ops[i].in_place && k < translator->notes[i].last_use; k++) {
            ops[i].in_place = !may_overwrite(translator, &ops[k], &ops[i]);
        }
    }
}

// Blocks and rooms

static int64_t power_of_two_below(int64_t value) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)larger(1, value)));
}

static bool stage_has(const Translator *translator, BlockAction action) {
    for (int32_t i = 0; i < translator->count; i++) {
        if (translator->stage->ops[i].action == action) {
            return true;
        }
    }
    return false;
}

// A block is part of one row, or whole rows. A side that cuts a reduction is a power of two.
static void shape_block(Translator *translator, int64_t elements) {
    BlockStage *stage = translator->stage;
    const int64_t per_lane = larger(1, elements / translator->code->group);
    const int64_t rows = larger(1, per_lane / translator->width);
    stage->block_cols =
        translator->width <= per_lane ? translator->width : power_of_two_below(per_lane);
    stage->block_rows = rows >= translator->height            ? translator->height
                        : stage_has(translator, BLOCK_REDUCE) ? power_of_two_below(rows)
                                                              : rows;
}

static int64_t block_count(const Translator *translator, int varies) {
    return count_of(varies, translator->stage->block_rows, translator->stage->block_cols,
                    translator->code->group);
}

// Whether an array's part of a whole block will lie as a value does. It is only a forecast.
static bool will_be_dense(const Translator *translator, const BlockOp *access) {
    const View *view = &access->access.view;
    const ArrayHome *home = &translator->code->arrays[view->array];
    const int64_t cols = block_count(translator, access->varies & BY_COL);
    return (!(access->varies & BY_LANE) || home->in_workspace || array_length(&home->array) == 1) &&
           (cols == 1 || view->col_stride == 1) &&
           (block_count(translator, access->varies & BY_ROW) == 1 || view->row_stride == cols);
}

// The extra line keeps rooms of a power of two from falling into the same sets of the cache.
static int64_t take_bytes(int64_t *end, int64_t bytes) {
    const int64_t start = *end;
    *end += round_up(bytes, CACHE_LINE) + (bytes >= 4 * CACHE_LINE ? CACHE_LINE : 0);
    return start;
}

static bool has_room(const BlockOp *op) {
    switch (op->action) {
    case BLOCK_CONSTANT:
    case BLOCK_ROUND:
    case BLOCK_FIRST_TRIAL:
    case BLOCK_STORE:
    case BLOCK_SWAP:
    case BLOCK_REDUCE:
    case BLOCK_FINISH: return false;
    case BLOCK_COUNT:
    case BLOCK_SWEEP:
    case BLOCK_EXPAND:
    case BLOCK_LOAD:
    case BLOCK_SHIFTED_LOAD:
    case BLOCK_GATHER:
    case BLOCK_DRAW:
    case BLOCK_PRODUCT: break;
    }
    return true;
}

// Rooms are reused among values of one size. Those that are seldom touched are kept apart, so that
// the others stay in the cache.
typedef struct Rooms {
    int32_t first_free[DIMENSION_SETS][2][2]; // by dimensions, wide type, and being spared
    int64_t end, busy_bytes;
} Rooms;

static int32_t *free_list(Rooms *rooms, const Translator *translator, int32_t index) {
    const BlockOp *op = &translator->stage->ops[index];
    return &rooms->first_free[op->varies][type_size(op->type) == 8]
                             [translator->notes[index].spares_room];
}

static void take_room(Rooms *rooms, Translator *translator, int32_t index) {
    BlockOp *ops = translator->stage->ops;
    BlockOp *op = &ops[index];
    OpNotes *notes = translator->notes;
    notes[index].spares_room =
        (op->action == BLOCK_LOAD && op->in_place && will_be_dense(translator, op)) ||
        (op->store != NO_OPERAND && will_be_dense(translator, &ops[op->store]));
    int32_t *list = free_list(rooms, translator, index);
    if (*list != NO_OPERAND) {
        op->room = ops[*list].room;
        *list = notes[*list].next_free;
        return;
    }
    const int64_t bytes = block_count(translator, op->varies) * type_size(op->type);
    op->room = take_bytes(&rooms->end, bytes);
    rooms->busy_bytes += notes[index].spares_room ? 0 : bytes;
}

static void free_operand_rooms(Rooms *rooms, Translator *translator, int32_t index) {
    const BlockOp *ops = translator->stage->ops;
    const int32_t *operands = ops[index].operands;
    for (int k = 0; k < 3; k++) {
        const int32_t operand = operands[k];
        const bool repeated =
            (k > 0 && operand == operands[0]) || (k > 1 && operand == operands[1]);
        if (operand != NO_OPERAND && !repeated && has_room(&ops[operand]) &&
            translator->notes[operand].last_use == index) {
            int32_t *list = free_list(rooms, translator, operand);
            translator->notes[operand].next_free = *list;
            *list = operand;
        }
    }
}

static Rooms assign_rooms(Translator *translator) {
    Rooms rooms = {.end = translator->arrays_end};
    for (int i = 0; i < DIMENSION_SETS * 4; i++) {
        rooms.first_free[i / 4][i / 2 % 2][i % 2] = NO_OPERAND;
    }
    for (int32_t i = 0; i < translator->count; i++) {
        const BlockOp *op = &translator->stage->ops[i];
        if (op->action == BLOCK_SWEEP) {
            free_operand_rooms(&rooms, translator, i);
        }
        if (has_room(op)) {
            take_room(&rooms, translator, i);
        }
        if (op->action != BLOCK_SWEEP) {
            free_operand_rooms(&rooms, translator, i);
        }
    }
    return rooms;
}

// The terms in a partial result: a power of two at whose multiples every block starts.
static int64_t span_of(const Translator *translator, Axis axis) {
    const BlockStage *stage = translator->stage;
    const Tiling *tiling = &translator->kernel->tiling;
    const int64_t cols = stage->stage.cols;
    const bool cuts_rows = stage->block_cols < translator->width;
    const bool cuts_columns = stage->block_rows < translator->height;
    int64_t starts = 0; // has the lowest set bit of any start
    switch (axis) {
    case AXIS_ALONG_ROWS: starts = cuts_rows ? stage->block_cols : 0; break;
    case AXIS_DOWN_COLUMNS: starts = cuts_columns ? stage->block_rows : 0; break;
    case AXIS_ALL:
        starts = cuts_rows      ? stage->block_cols | (stage->stage.rows > 1 ? cols : 0)
                 : cuts_columns ? stage->block_rows * translator->width
                                : 0;
        if (tiling->kind == TILES_FLAT && stage->stage.rows > 1 && tiling->cols % cols != 0) {
            starts |= cols;
        } else if (tiling->kind == TILES_RECTANGLES && tiling->across > 1) {
            starts |= translator->height > 1 ? cols | tiling->cols : 0;
        }
        break;
    }
    starts |= TILE_ELEMENTS;
    return starts & -starts;
}

static void assign_partials(Translator *translator, BlockOp *finish, int64_t *end) {
    const Axis axis = finish->reduce.axis;
    const int64_t span = span_of(translator, axis);
    const int64_t height = translator->height;
    const int64_t width = translator->width;
    const int64_t count = axis == AXIS_ALONG_ROWS ? height * divide_up(width, span)
                          : axis == AXIS_DOWN_COLUMNS
                              ? divide_up(height, span) * width
                              : divide_up(smaller(height * width, TILE_ELEMENTS), span);
    const int64_t bytes =
        block_count(translator, finish->varies & BY_LANE) * type_size(finish->type);
    finish->reduce.span_bits = __builtin_ctzll((uint64_t)span);
    finish->reduce.partials = take_bytes(end, count * bytes);
    translator->stage->ops[finish->operands[0]].reduce = finish->reduce;

    // A fold's scratch, and before it the totals of the last one.
    const int64_t terms = larger(block_count(translator, BY_ELEMENT), count + count / 2 + 1);
    translator->scratch_bytes =
        larger(translator->scratch_bytes, 2 * terms * bytes + WIDEST_VECTOR);
}

// A product reuses its factors best when it is worked out whole.
static void choose_blocks(Translator *translator) {
    const bool multiplies = stage_has(translator, BLOCK_PRODUCT);
    Rooms rooms;
    for (int64_t elements = multiplies ? TILE_ELEMENTS : LARGEST_BLOCK;; elements /= 2) {
        shape_block(translator, elements);
        rooms = assign_rooms(translator);
        const bool is_quick =
            multiplies || rooms.busy_bytes <= LEVEL_1_BYTES || elements <= SMALLEST_BLOCK;
        if (elements == 1 || (is_quick && rooms.end - translator->arrays_end <= ALL_ROOMS_BYTES)) {
            break;
        }
    }
    for (int32_t i = translator->stage->ends[FOR_EACH_BLOCK]; i < translator->count; i++) {
        assign_partials(translator, &translator->stage->ops[i], &rooms.end);
    }
    translator->rooms_end = larger(translator->rooms_end, rooms.end);
}

// Kernels

// How many of these stages' instructions read an array, or write it.
static int accesses(const Kernel *kernel, const Stage *first, const Stage *end, int64_t array,
                    bool writes) {
    int count = 0;
    for (const Stage *stage = first; stage < end; stage++) {
        for (int32_t i = 0; stage->kind == STAGE_CODE && i < stage->count; i++) {
            const Instruction *instruction = &kernel->instructions[stage->first + i];
            const Action action = instruction->action;
            if (writes) {
                count += action == ACTION_STORE && instruction->view.array == array &&
                         view_is_identity(&instruction->view, &kernel->arrays[array], stage->rows,
                                          stage->cols);
            } else if (action == ACTION_PRODUCT) {
                count += instruction->product.left.array == array ||
                         instruction->product.right.array == array;
            } else {
                count += (action == ACTION_LOAD || action == ACTION_GATHER) &&
                         instruction->view.array == array;
            }
        }
    }
    return count;
}

// Whether a stage only copies a whole local array to one like it, which nothing else reads and
// which is always written anew before this stage.
static bool is_a_move(const Kernel *kernel, const Stage *stage) {
    const Instruction *load = &kernel->instructions[stage->first];
    const Instruction *store = load + 1;
    if (stage->count != 2 || load->action != ACTION_LOAD || store->action != ACTION_STORE) {
        return false;
    }
    const KernelArray *from = &kernel->arrays[load->view.array];
    const KernelArray *to = &kernel->arrays[store->view.array];
    const Stage *start = stage;
    while (start > kernel->stages && start[-1].kind == STAGE_CODE) {
        start--;
    }
    return from->local && to->local && from->per_lane == to->per_lane &&
           view_is_identity(&load->view, from, stage->rows, stage->cols) &&
           view_is_identity(&store->view, to, stage->rows, stage->cols) &&
           accesses(kernel, start, stage, load->view.array, true) > 0 &&
           accesses(kernel, kernel->stages, kernel->stages + kernel->stage_count, load->view.array,
                    false) == 1;
}

static bool translate_move(BlockStage *stage, const Instruction *load, Error *error) {
    stage->ops = allocate(1, sizeof *stage->ops, error);
    if (!stage->ops) {
        return false;
    }
    *stage->ops = (BlockOp){BLOCK_SWAP,
                            .swapped = {(int32_t)load[0].view.array, (int32_t)load[1].view.array}};
    for (Cadence cadence = 0; cadence < CADENCES; cadence++) {
        stage->ends[cadence] = 1;
    }
    return true;
}

static bool translate_stage(Translator *translator, BlockStage *stage, Error *error) {
    translator->stage = stage;
    translator->instructions = translator->kernel->instructions + stage->stage.first;
    const Kernel *kernel = translator->kernel;
    if (is_a_move(kernel, &kernel->stages[stage - translator->code->stages])) {
        return translate_move(stage, translator->instructions, error);
    }
    translator->count = 0;
    choose_shape(translator);
    for (int32_t i = 0; i < stage->stage.count; i++) {
        translator->op_of[i] = translate_instruction(translator, &translator->instructions[i]);
        assert(translator->count <= (i + 1) * OPS_PER_INSTRUCTION);
    }
    if (!sort_ops(translator, error)) {
        return false;
    }
    find_last_uses(translator);
    work_in_place(translator);
    choose_blocks(translator);
    return true;
}

static void house_arrays(Translator *translator, int32_t most_ops) {
    const Kernel *kernel = translator->kernel;
    const Tiling *tiling = &kernel->tiling;
    const int64_t group = translator->code->group;
    take_bytes(&translator->arrays_end, interpreter_table_bytes(most_ops, kernel->array_count));
    for (int32_t i = 0; i < kernel->array_count; i++) {
        const KernelArray *array = &kernel->arrays[i];
        ArrayHome *home = &translator->code->arrays[i];
        *home = (ArrayHome){*array, array->local || (group > 1 && is_copied_for_groups(array)), 0};
        if (home->in_workspace) {
            const int64_t elements = tiling->kind == TILES_NONE
                                         ? array_length(array) * (array->per_lane ? group : 1)
                                         : tiling->rows * tiling->cols;
            home->room = take_bytes(&translator->arrays_end, elements * type_size(array->type));
        }
    }
}

static bool translate(Bytecode *code, const Kernel *kernel, Error *error) {
    int32_t longest = 0;
    for (int32_t i = 0; i < kernel->stage_count; i++) {
        longest = (int32_t)larger(longest, kernel->stages[i].count);
    }
    const int32_t most_ops = longest * OPS_PER_INSTRUCTION;
    Translator translator = {.kernel = kernel,
                             .code = code,
                             .op_of = allocate((size_t)longest, sizeof(int32_t), error),
                             .ops = allocate((size_t)most_ops, sizeof(BlockOp), error),
                             .notes = allocate((size_t)most_ops, sizeof(OpNotes), error)};
    code->stages = allocate((size_t)kernel->stage_count, sizeof *code->stages, error);
    code->arrays = allocate((size_t)kernel->array_count, sizeof *code->arrays, error);
    bool done =
        translator.op_of && translator.ops && translator.notes && code->stages && code->arrays;
    if (done) {
        house_arrays(&translator, most_ops);
    }
    while (done && code->stage_count < kernel->stage_count) {
        BlockStage *stage = &code->stages[code->stage_count];
        stage->stage = kernel->stages[code->stage_count++];
        done = stage->stage.kind != STAGE_CODE || translate_stage(&translator, stage, error);
    }
    code->scratch = larger(translator.arrays_end, translator.rooms_end);
    code->bytes = code->scratch + translator.scratch_bytes;
    free(translator.op_of);
    free(translator.ops);
    free(translator.notes);
    return done;
}

// Flat tiles mean nothing to a single stage without reductions, and they cut its rows.
static bool can_merge_tiles(const Kernel *kernel) {
    bool can = kernel->tiling.kind == TILES_FLAT && kernel->stage_count == 1 &&
               kernel->array_count == kernel->buffer_count;
    for (int32_t i = 0; can && i < kernel->instruction_count; i++) {
        can = kernel->instructions[i].action != ACTION_REDUCE;
    }
    return can;
}

Bytecode *bytecode_create(const Kernel *kernel, const Routines *const *routines, int64_t group,
                          int64_t workspace_bytes, Error *error) {
    for (; group > 0; group = group > SMALLEST_GROUP ? group / 2 : group > 1 ? 1 : 0) {
        Bytecode *code = allocate(1, sizeof *code, error);
        if (!code) {
            return NULL;
        }
        *code = (Bytecode){.routines = routines,
                           .array_count = kernel->array_count,
                           .tiling = kernel->tiling,
                           .merged_tiles = can_merge_tiles(kernel) ? MERGED_TILES : 1,
                           .group = group,
                           .unit_seconds =
                               kernel_seconds(kernel, group) / (double)kernel_tiles(kernel)};
        const bool translated = translate(code, kernel, error);
        if (translated && code->bytes <= workspace_bytes) {
            return code;
        }
        bytecode_free(code);
        if (!translated) {
            return NULL;
        }
    }
    error_set(error, CAUSE_NO_MEMORY, "a kernel needs more than the %s that a CPU thread has",
              size_text((double)workspace_bytes).text);
    return NULL;
}

void bytecode_free(Bytecode *code) {
    if (code) {
        for (int32_t i = 0; i < code->stage_count; i++) {
            free(code->stages[i].ops);
        }
        free(code->stages);
        free(code->arrays);
        free(code);
    }
}
