// Writes each pass's instructions: its stored values, and on the way all that they need. A value is
// always computed at some row and column, which views and gathers change on the way down.
#include "base/numbers.h"
#include "lower/writer.h"

#include <assert.h>
#include <stdlib.h>

static int write_value(Writer *writer, int32_t index, Coordinates at);

static int write_scaled(Writer *writer, int sum, int term, int64_t factor) {
    Type type = written(writer, term)->type;
    int product =
        write_arithmetic(writer, OPCODE_MULTIPLY, term, write_integer(writer, type, factor));
    return write_arithmetic(writer, OPCODE_ADD, sum, product);
}

static int write_linear(Writer *writer, Linear linear, Coordinates at) {
    int sum = write_integer(writer, TYPE_I32, linear.offset);
    sum = linear.per_row == 0 ? sum : write_scaled(writer, sum, at.row, linear.per_row);
    return linear.per_col == 0 ? sum : write_scaled(writer, sum, at.col, linear.per_col);
}

static int write_round(Writer *writer, const Loop *loop) {
    Instruction round = instruction_of(ACTION_ROUND, TYPE_I64, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    round.depth = loop->depth;
    // Kernels are the same for any range of near trials, so that the parts of a job share them.
    return write_ranged(writer, round, 0, loop->is_trials ? NEAR_TRIALS : loop->count - 1);
}

static int write_first_trial(Writer *writer) {
    return write_ranged(
        writer, instruction_of(ACTION_FIRST_TRIAL, TYPE_I64, NO_OPERAND, NO_OPERAND, NO_OPERAND), 0,
        has_far_trials(writer->compiler) ? TRIAL_LIMIT : NEAR_TRIALS);
}

// The lane's trial, or its slot.
static int write_trial_number(Writer *writer, const Loop *trials, bool from_first) {
    Instruction source = instruction_of(ACTION_LANE, TYPE_I32, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    int lane = write_cast(writer, write_ranged(writer, source, 0, INT32_MAX), TYPE_I64);
    int first = from_first ? write_first_trial(writer) : write_integer(writer, TYPE_I64, 0);
    first = write_arithmetic(writer, OPCODE_ADD, first, write_round(writer, trials));
    return write_arithmetic(writer, OPCODE_ADD, first, lane);
}

// It is the same for all trials of a window.
static int write_era(Writer *writer) {
    const int first = write_first_trial(writer);
    const int stream =
        write_arithmetic(writer, OPCODE_ADD, first, write_integer(writer, TYPE_I64, 1));
    return write_arithmetic(writer, OPCODE_AND, stream,
                            write_integer(writer, TYPE_I64, ~NEAR_TRIALS));
}

static int write_affine(Writer *writer, const Affine *affine) {
    const Compiler *compiler = writer->compiler;
    int sum = write_integer(writer, TYPE_I64, (int64_t)affine->constant);
    for (int32_t open = compiler->blocks.at[writer->pass->block].loop; open != NONE;
         open = compiler->loops.at[open].outer) {
        const Loop *loop = &compiler->loops.at[open];
        if (affine->per_round[loop->depth] != 0) {
            sum = write_scaled(writer, sum, write_round(writer, loop),
                               (int64_t)affine->per_round[loop->depth]);
        }
        if ((affine->adds_trial || affine->adds_slot) && loop->is_trials) {
            sum = write_arithmetic(writer, OPCODE_ADD, sum,
                                   write_trial_number(writer, loop, affine->adds_trial));
        }
    }
    return affine->adds_era ? write_arithmetic(writer, OPCODE_ADD, sum, write_era(writer)) : sum;
}

// Reads a stored value as a matrix of this value's shape.
static int write_load(Writer *writer, const Value *shape, int32_t stored, Coordinates at) {
    value_at(writer->compiler, stored)->stored = true;
    const int64_t row_stride = shape->is.rows == 1 ? 0 : shape->is.cols;
    const int64_t col_stride = shape->is.cols == 1 ? 0 : 1;
    const Facts row = writer->facts.at[at.row];
    const Facts col = writer->facts.at[at.col];
    if (!row.is_linear || !col.is_linear) {
        Instruction gather =
            instruction_of(ACTION_GATHER, shape->is.type, at.row, at.col, NO_OPERAND);
        gather.view = (View){0, row_stride, col_stride, stored};
        return write_instruction(writer, gather);
    }
    Instruction load =
        instruction_of(ACTION_LOAD, shape->is.type, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    load.view = (View){row.offset * row_stride + col.offset * col_stride,
                       row.per_row * row_stride + col.per_row * col_stride,
                       row.per_col * row_stride + col.per_col * col_stride, stored};
    return write_instruction(writer, load);
}

// An operand that broadcasts.
static int write_operand(Writer *writer, const Value *value, int place, Coordinates at) {
    const int32_t operand = value->is.operands[place];
    if (operand == NONE) {
        return NO_OPERAND;
    }
    const Definition *shape = &value_at(writer->compiler, operand)->is;
    at.row = shape->rows == 1 ? writer->zero : at.row;
    at.col = shape->cols == 1 ? writer->zero : at.col;
    return write_value(writer, operand, at);
}

static int write_wrapped(Writer *writer, int index, int64_t length) {
    int divisor = write_integer(writer, written(writer, index)->type, length);
    return write_cast(writer, write_arithmetic(writer, OPCODE_MODULO, index, divisor), TYPE_I32);
}

static int write_gather(Writer *writer, const Value *value, Coordinates at) {
    const Definition *source = &value_at(writer->compiler, value->is.operands[0])->is;
    const int row = write_wrapped(writer, write_operand(writer, value, 1, at), source->rows);
    const int col = write_wrapped(writer, write_operand(writer, value, 2, at), source->cols);
    return write_value(writer, value->is.operands[0], (Coordinates){row, col});
}

static int write_draw(Writer *writer, const Value *value, Coordinates at) {
    const Node *call = value->is.draw;
    const int number = write_operand(writer, value, 0, at);
    const int stream = write_cast(writer, write_operand(writer, value, 1, at), TYPE_I32);
    Instruction draw = instruction_of(ACTION_DRAW, value->is.type, number, stream, NO_OPERAND);
    draw.draw.seed = (uint64_t)writer->compiler->workunit->seed;
    if (call->form != FORM_RANDINT) {
        draw.draw.distribution = call->form == FORM_UNIFORM ? DRAW_UNIFORM : DRAW_NORMAL;
        return write_instruction(writer, draw);
    }
    const int64_t low = node_integer(node_operand(call, 2));
    const int64_t last = node_integer(node_operand(call, 3)) - 1;
    draw.type = low >= INT32_MIN && last <= INT32_MAX ? TYPE_I32 : TYPE_I64;
    draw.draw.distribution = DRAW_INTEGER;
    draw.draw.low = low;
    draw.draw.range = (uint64_t)last - (uint64_t)low + 1;
    return write_cast(writer, write_ranged(writer, draw, low, last), value->is.type);
}

static int write_select(Writer *writer, const Value *value, Coordinates at) {
    int operands[3];
    for (int place = 0; place < 3; place++) {
        operands[place] = write_operand(writer, value, place, at);
    }
    return write_instruction(writer, instruction_of(ACTION_SELECT, value->is.type, operands[0],
                                                    operands[1], operands[2]));
}

// For tuned work of any kind, the instruction only tells later passes what is read and at what
// cost.
static int write_product(Writer *writer, const Value *value) {
    const Compiler *compiler = writer->compiler;
    const int32_t *operands = value->is.operands;
    Instruction product =
        instruction_of(ACTION_PRODUCT, value->is.type, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    product.product.left = stored_view(compiler, operands[0], value->is.block);
    product.product.right = stored_view(compiler, operands[operands[1] != NONE], value->is.block);
    product.product.depth = value_cost(compiler, value) / (type_size(value->is.type) / 4);
    return write_instruction(writer, product);
}

static int write_sparse(Writer *writer, const Value *value) {
    Instruction sparse =
        instruction_of(ACTION_SPARSE, value->is.type, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    sparse.sparse.structure = value->is.operands[0];
    sparse.sparse.values = value->is.operands[1];
    sparse.sparse.right = stored_view(writer->compiler, value->is.operands[2], value->is.block);
    sparse.sparse.shape = value->is.sparse;
    return write_instruction(writer, sparse);
}

static int write_merge(Writer *writer, const Value *value) {
    Instruction merge = instruction_of(ACTION_MERGE, TYPE_I32, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    merge.merge.view = stored_view(writer->compiler, value->is.operands[0], value->is.block);
    merge.merge.run = value->is.run;
    return write_ranged(writer, merge, 0, value->is.cols - 1);
}

static int write_operation(Writer *writer, const Value *value, Coordinates at) {
    const int a = write_operand(writer, value, 0, at);
    const int b = has_operand_twice(value) ? a : write_operand(writer, value, 1, at);
    const int c = write_operand(writer, value, 2, at);
    return c == NO_OPERAND ? write_arithmetic(writer, value->is.opcode, a, b)
                           : write_ternary(writer, value->is.opcode, a, b, c);
}

static int write_computed(Writer *writer, int32_t index, Coordinates at) {
    const Compiler *compiler = writer->compiler;
    const Value *value = value_at(compiler, index);
    switch (value->is.kind) {
    case VALUE_CONSTANT: return write_constant(writer, value->is.type, value->is.bits);
    case VALUE_ROW: return write_cast(writer, at.row, TYPE_I64);
    case VALUE_COL: return write_cast(writer, at.col, TYPE_I64);
    case VALUE_AFFINE: return write_affine(writer, &compiler->affines.at[value->is.affine]);
    case VALUE_DRAW: return write_draw(writer, value, at);
    case VALUE_ARITHMETIC: return write_operation(writer, value, at);
    case VALUE_CAST: return write_cast(writer, write_operand(writer, value, 0, at), value->is.type);
    case VALUE_SELECT: return write_select(writer, value, at);
    case VALUE_VIEW: {
        int row = write_linear(writer, value->is.view.row, at);
        int col = write_linear(writer, value->is.view.col, at);
        return write_value(writer, value->is.operands[0], (Coordinates){row, col});
    }
    case VALUE_RESHAPE:
        return write_load(writer, value, value_home(compiler, value->is.operands[0]), at);
    case VALUE_GATHER: return write_gather(writer, value, at);
    case VALUE_ROWS:
    case VALUE_PRODUCT: return write_product(writer, value);
    case VALUE_SPARSE: return write_sparse(writer, value);
    case VALUE_MERGE: return write_merge(writer, value);
    case VALUE_SCATTER: return write_operand(writer, value, 1, at);
    case VALUE_REDUCE: // like a scatter, these give what they reduce or store
    case VALUE_COPY:
    case VALUE_OUTPUT: return write_operand(writer, value, 0, at);
    case VALUE_PRESET:
    case VALUE_CARRIED:
    case VALUE_EXIT: break;
    }
    return write_load(writer, value, value_home(compiler, index), at);
}

static int write_value(Writer *writer, int32_t index, Coordinates at) {
    Compiler *compiler = writer->compiler;
    if (compiler->failed) {
        return 0;
    }
    Value *value = value_at(compiler, index);
    const int32_t pass = (int32_t)(writer->pass - compiler->passes.at);
    if (value->pass != NONE && value->pass < pass && !value->pattern) {
        return write_load(writer, value, index, at);
    }
    if (at.row != writer->own.row || at.col != writer->own.col) {
        return write_computed(writer, index, at);
    }
    if (value->visit != pass) {
        value->instruction = write_computed(writer, index, at);
        value->visit = pass;
    }
    return value->instruction;
}

static Instruction sink_for(Writer *writer, int32_t index) {
    const Compiler *compiler = writer->compiler;
    const Value *value = value_at(compiler, index);
    const Coordinates own = writer->own;
    Instruction sink = instruction_of(ACTION_STORE, value->is.type, write_value(writer, index, own),
                                      NO_OPERAND, NO_OPERAND);
    if (value->is.kind == VALUE_REDUCE) {
        sink.action = ACTION_REDUCE;
        sink.reduce.array = index;
        sink.reduce.reduction = value->is.reduce.reduction;
        sink.reduce.axis = value->is.reduce.axis;
        return sink;
    }
    if (value->is.kind == VALUE_SCATTER) {
        sink.action = ACTION_SCATTER;
        sink.operands[1] = (int16_t)write_operand(writer, value, 2, own);
        sink.scatter.array = index;
        sink.scatter.adds = value->is.adds;
        return sink;
    }
    sink.view = (View){0, value->is.rows == 1 ? 0 : value->is.cols, value->is.cols != 1, index};
    if (value->is.kind == VALUE_OUTPUT) {
        sink.view.array = compiler->output_values[value->is.output];
        sink.operands[1] = (int16_t)write_operand(writer, value, 1, own);
    }
    return sink;
}

static void write_pass(Writer *writer, Pass *pass) {
    Compiler *compiler = writer->compiler;
    start_pass(writer, pass);
    Instruction sinks[MAX_KERNEL_BUFFERS];
    int count = 0;
    for (int32_t i = pass->first_member; i != NONE && !compiler->failed;
         i = value_at(compiler, i)->next) {
        if (value_at(compiler, i)->stored) {
            assert(count < MAX_KERNEL_BUFFERS);
            sinks[count++] = sink_for(writer, i);
        }
    }
    for (int i = 0; i < count; i++) {
        write_instruction(writer, sinks[i]);
    }
}

// The last pass comes first, so that each knows which of its values later ones load.
void write_code(Compiler *compiler) {
    Writer *writer = compiler_allocate(compiler, 1, sizeof *writer);
    if (!writer) {
        return;
    }
    writer->compiler = compiler;
    for (int32_t i = compiler->passes.count - 1; i >= 0 && !compiler->failed; i--) {
        write_pass(writer, &compiler->passes.at[i]);
    }
    free(writer->facts.at);
    free(writer);
}
