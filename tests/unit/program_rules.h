// The promises of program.h, checked one by one. Unit tests and the fuzzer hold lowering to them.
#pragma once
#include "base/numbers.h"
#include "engine/execution.h"
#include "language/fusion.h"
#include "language/scratch.h"

// Every function here gives NULL, or the promise that is broken.
#define DEMAND(promise)                                                                            \
    do {                                                                                           \
        if (!(promise)) {                                                                          \
            return #promise;                                                                       \
        }                                                                                          \
    } while (0)

typedef struct Walk {
    const Program *program;
    int64_t last_rounds[MAX_LOOP_DEPTH];
} Walk;

static inline const char *judge_view(const Walk *walk, const Op *op, const View *view, int64_t rows,
                                     int64_t cols) {
    DEMAND(view->moving >= NOT_MOVING && view->moving < op->moving_count);
    if (view->buffer == NO_BUFFER) {
        DEMAND(view->type == TYPE_I64);
        return NULL;
    }
    const Program *program = walk->program;
    DEMAND(view->buffer >= 0 && view->buffer < program->buffer_count);
    int64_t down = (rows - 1) * view->row_stride;
    int64_t across = (cols - 1) * view->col_stride;
    int64_t last = view->offset + larger(down, 0) + larger(across, 0);
    if (view->moving != NOT_MOVING) {
        last += affine_value(&program->affines[op->moving[view->moving]], walk->last_rounds, 0);
    }
    DEMAND(view->offset + smaller(down, 0) + smaller(across, 0) >= 0);
    DEMAND((last + 1) * type_size(view->type) <= program->buffer_bytes[view->buffer]);
    return NULL;
}

static inline const char *judge_code(const Op *op) {
    const Code *code = &op->code;
    DEMAND(code->length >= 1 && code->length <= MAX_INSTRUCTIONS);
    int depth = 0;
    for (int i = 0; i < code->length; i++) {
        const Instruction *at = &code->instructions[i];
        DEMAND((at->opcode == CODE_LOAD) == (i == 0));
        DEMAND((at->source == SOURCE_NONE) == (at->opcode >= CODE_NEGATE));
        DEMAND(at->source != SOURCE_INPUT || at->argument < op->input_count);
        DEMAND(at->source != SOURCE_CONSTANT || at->argument < MAX_CONSTANTS);
        DEMAND(type_is_float(op->type) ? at->opcode < CODE_MODULO || at->opcode > CODE_SHIFT_RIGHT
                                       : at->opcode < CODE_SQRT);
        depth +=
            (at->opcode == CODE_PUSH) - (at->source == SOURCE_STACK) - (at->opcode == CODE_SELECT);
        DEMAND(depth >= 0 && depth <= STACK_DEPTH);
    }
    DEMAND(depth == 0);
    return NULL;
}

static inline const char *judge_input(const Walk *walk, const Op *op, int index) {
    const View *view = &op->inputs[index];
    int64_t rows = op->rows;
    int64_t cols = op->cols;
    if (op->kind == OP_PRODUCT || (op->kind == OP_GATHER && index == 0)) {
        DEMAND(view->buffer != NO_BUFFER && view->moving == NOT_MOVING && view->type == op->type);
        rows = op->kind == OP_GATHER ? op->gather.source_rows : index ? op->product.depth : rows;
        cols = op->kind == OP_GATHER ? op->gather.source_cols : index ? cols : op->product.depth;
    }
    DEMAND(view->buffer != op->out.buffer ||
           (op->kind == OP_MAP && view_is_dense(view, rows, cols) &&
            type_size(view->type) == type_size(op->type)));
    return judge_view(walk, op, view, rows, cols);
}

static inline const char *judge_out(const Walk *walk, const Op *op) {
    int64_t rows = op->rows;
    int64_t cols = op->cols;
    if (op->kind == OP_REDUCE && op->direction == ACROSS_ROWS) {
        rows = divide_up(rows, SPAN_DOWN);
    } else if (op->kind == OP_REDUCE) {
        cols = divide_up(op->direction == ACROSS_ALL ? rows * cols : cols, SPAN_ALONG);
        rows = op->direction == ACROSS_ALL ? 1 : rows;
    }
    DEMAND(op->out.buffer != NO_BUFFER && op->out.row_stride == cols && op->out.col_stride == 1);
    DEMAND(op->kind == OP_MAP || view_is_dense(&op->out, rows, cols));
    return judge_view(walk, op, &op->out, rows, cols);
}

static inline bool op_writes(const Op *op, int32_t buffer) {
    for (int i = 0; op->kind == OP_PRODUCT && i < SCRATCH_COUNT; i++) {
        if (op->product.scratch[i] == buffer) {
            return true;
        }
    }
    return op->out.buffer == buffer;
}

static inline const char *judge_scratch(const Program *program, const Op *op) {
    for (Scratch which = 0; which < SCRATCH_COUNT; which++) {
        int32_t buffer = op->product.scratch[which];
        DEMAND((buffer == NO_BUFFER ? 0 : program->buffer_bytes[buffer]) >=
               product_scratch_bytes(op, which));
        DEMAND(buffer != op->out.buffer);
    }
    DEMAND(!op_writes(op, op->inputs[0].buffer) && !op_writes(op, op->inputs[1].buffer));
    return NULL;
}

static inline const char *judge_harm(const Program *program, const Op *op) {
    DEMAND(!op->overwrites || op + 1 == program->ops + program->op_count ||
           op[1].statement != op->statement);
    for (int32_t i = 0; i < program->variable_count; i++) {
        const Variable *live = &program->variables[i];
        if (live->first_statement <= op->statement && op->statement <= live->last_statement) {
            DEMAND(!op_writes(op, live->buffer) ||
                   (op->overwrites && op->statement == live->last_statement));
        }
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        DEMAND(output->statement == op->statement || !op_writes(op, output->buffer));
    }
    return NULL;
}

static inline const char *judge_op(const Walk *walk, const Op *op) {
    DEMAND(op->input_count <= MAX_INPUTS && op->moving_count <= MAX_MOVING);
    const char *broken = judge_out(walk, op);
    for (int i = 0; !broken && i < op->input_count; i++) {
        broken = judge_input(walk, op, i);
    }
    if (!broken && op->kind == OP_PRODUCT) {
        broken = judge_scratch(walk->program, op);
    }
    if (!broken && (op->kind == OP_MAP || op->kind == OP_REDUCE)) {
        broken = judge_code(op);
    }
    return broken ? broken : judge_harm(walk->program, op);
}

static inline const char *judge_program(const Program *program) {
    Walk walk = {.program = program};
    for (int32_t i = 0; i < program->buffer_count; i++) {
        DEMAND(program->buffer_bytes[i] > 0 && program->buffer_bytes[i] % 16 == 0);
    }
    const char *broken = NULL;
    for (int32_t i = 0; !broken && i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        if (op->kind == OP_LOOP || op->kind == OP_END) {
            DEMAND(program->ops[op->loop.partner].loop.partner == i);
            walk.last_rounds[op->loop.depth] = op->kind == OP_LOOP ? op->loop.count - 1 : 0;
        } else {
            broken = judge_op(&walk, op);
        }
    }
    return broken;
}
