// Instruction selection: chooses the interpreter's operations for a stage's instructions.
#include "device/cpu/translator.h"

#include <assert.h>
#include <stdlib.h>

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
                          StepForms steps, int32_t a, int32_t b, int32_t c) {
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
    const bool fills_a_strip =
        count_of(inner, translator->height, translator->width, translator->code->group) >=
        STRIP_VECTORS * translator->code->routines[type]->vector_length;
    return emit(translator,
                (BlockOp){BLOCK_SWEEP, type,
                          .sweep = {functions[splats], inner, fills_a_strip ? steps : NULL}},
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
    if (shift.modulus <= 0 || shift.modulus < length) {
        return (Shift){0};
    }
    shift.offset = (shift.offset % shift.modulus + shift.modulus) % shift.modulus;
    return shift;
}

static int32_t emit_arithmetic(Translator *translator, Opcode opcode, Type type, int32_t a,
                               int32_t b, int32_t c) {
    const Routines *routines = translator->code->routines[type];
    SweepFunction *const *plain = routines->arithmetic[opcode];
    SweepFunction *const by_splat = opcode == OPCODE_MODULO ? routines->modulo_by_splat
                                    : opcode == OPCODE_FLOOR_DIVIDE
                                        ? routines->floor_divide_by_splat
                                        : NULL;
    SweepFunction *const dividing[] = {plain[0], plain[1], by_splat};
    const int32_t value = emit_sweep(translator, type, by_splat ? dividing : plain,
                                     routines->strips.arithmetic[opcode], a, b, c);
    if (opcode_rules[opcode].operands == 2) {
        translator->notes[value].shift = shift_after(translator, opcode, a, b);
    }
    translator->notes[value].is_flag = opcode == OPCODE_LESS || opcode == OPCODE_LESS_EQUAL ||
                                       opcode == OPCODE_GREATER || opcode == OPCODE_GREATER_EQUAL ||
                                       opcode == OPCODE_EQUAL || opcode == OPCODE_NOT_EQUAL ||
                                       opcode == OPCODE_MATCHES;
    return value;
}

// Few vector units convert between floats and i64, so 0 and 1 go by way of i32.
static int32_t emit_cast(Translator *translator, Type type, int32_t value) {
    const bool is_flag = translator->notes[value].is_flag;
    for (Type from; (from = translator->ops[value].type) != type;) {
        const bool is_slow =
            type_is_float(from) != type_is_float(type) && (from == TYPE_I64 || type == TYPE_I64);
        const Type next = is_flag && is_slow ? TYPE_I32 : type;
        const Routines *routines = translator->code->routines[next];
        value = emit_sweep(translator, next, &routines->cast_from[from],
                           type_size(from) == type_size(next) ? routines->strips.cast : NULL, value,
                           NO_OPERAND, NO_OPERAND);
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
                                    emit_constant(translator, own, 0), NO_OPERAND);
    }
    if (type_size(own) != type_size(type)) {
        const Type narrow = type_is_float(own) ? TYPE_F32 : TYPE_I32;
        const Type wide = type_is_float(own) ? TYPE_F64 : TYPE_I64;
        condition = emit_cast(translator, own == narrow ? wide : narrow, condition);
    }
    const Routines *routines = translator->code->routines[type];
    return emit_sweep(translator, type, routines->select, routines->strips.select, condition,
                      chosen, other);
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

// `array` is the one that may differ between lanes.
static BlockOp lookup_op(const Translator *translator, BlockAction action,
                         const Instruction *instruction, int64_t array) {
    return (BlockOp){action, instruction->type,
                     .varies = translator->elements | lanes_of(translator, array),
                     .lookup = *instruction};
}

static int32_t emit_scatter(Translator *translator, const Instruction *instruction, int32_t value,
                            int32_t place) {
    const BlockOp op =
        lookup_op(translator, BLOCK_SCATTER, instruction, instruction->scatter.array);
    value = expanded(translator, value, op.varies);
    return emit(translator, op, value, expanded(translator, place, op.varies), NO_OPERAND);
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
    case ACTION_ARITHMETIC:
        return emit_arithmetic(translator, instruction->opcode, type, a, b, operands[2]);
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
    case ACTION_SPARSE:
        return emit_leaf(translator, lookup_op(translator, BLOCK_SPARSE, instruction,
                                               instruction->sparse.right.array));
    case ACTION_MERGE:
        return emit_leaf(translator, lookup_op(translator, BLOCK_MERGE, instruction,
                                               instruction->merge.view.array));
    case ACTION_SCATTER: return emit_scatter(translator, instruction, a, b);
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
    case ACTION_SPARSE:
    case ACTION_MERGE:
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
    case ACTION_SCATTER:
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

void select_ops(Translator *translator) {
    translator->count = 0;
    choose_shape(translator);
    for (int32_t i = 0; i < translator->stage->stage.count; i++) {
        translator->op_of[i] = translate_instruction(translator, &translator->instructions[i]);
        assert(translator->count <= (i + 1) * OPS_PER_INSTRUCTION);
    }
}
