// The promises of app/program's headers, checked one by one. Unit tests and the fuzzer hold the
// lowering to them.
#pragma once
#include "base/numbers.h"
#include "program/program.h"

// Every judge gives NULL, or the promise that is broken.
#define DEMAND(promise)                                                                            \
    do {                                                                                           \
        if (!(promise)) {                                                                          \
            return #promise;                                                                       \
        }                                                                                          \
    } while (0)

#define JUDGE(call)                                                                                \
    do {                                                                                           \
        const char *broken = (call);                                                               \
        if (broken) {                                                                              \
            return broken;                                                                         \
        }                                                                                          \
    } while (0)

static inline const char *judge_view(const View *view, int64_t rows, int64_t cols, int64_t length) {
    const int64_t down = (rows - 1) * view->row_stride;
    const int64_t across = (cols - 1) * view->col_stride;
    DEMAND((rows > 1 || view->row_stride == 0) && (cols > 1 || view->col_stride == 0));
    DEMAND(view->offset + smaller(down, 0) + smaller(across, 0) >= 0);
    DEMAND(view->offset + larger(down, 0) + larger(across, 0) < length);
    return NULL;
}

static inline int64_t sink_array(const Instruction *sink) {
    return sink->action == ACTION_STORE    ? sink->view.array
           : sink->action == ACTION_REDUCE ? sink->reduce.array
                                           : sink->scatter.array;
}

// Of the instructions from the first up to the end, the first that writes over an array; or NULL.
static inline const Instruction *find_write(const Op *op, int32_t first, int32_t end,
                                            int64_t array) {
    for (int32_t i = first; i < end; i++) {
        const Instruction *sink = &op->kernel->instructions[i];
        if (instruction_is_sink(sink) && sink_array(sink) == array) {
            return sink;
        }
    }
    return NULL;
}

static inline const char *judge_read(const Op *op, const Stage *stage, Type type, int64_t index,
                                     bool own_element) {
    const Kernel *kernel = op->kernel;
    DEMAND(index >= 0 && index < kernel->array_count);
    const KernelArray *array = &kernel->arrays[index];
    DEMAND(array->type == type && array->read);
    DEMAND(!array->local || find_write(op, 0, stage->first, index));
    DEMAND(own_element || !array->local || array->exchanged);
    DEMAND(own_element || !find_write(op, stage->first, stage->first + stage->count, index));
    DEMAND(own_element || kernel->tiling.kind == TILES_NONE ||
           !find_write(op, 0, kernel->instruction_count, index));
    return NULL;
}

static inline const char *judge_factor(const Op *op, const Stage *stage, Type type,
                                       const View *view, int64_t rows, int64_t cols) {
    JUDGE(judge_read(op, stage, type, view->array, false));
    return judge_view(view, rows, cols, array_length(&op->kernel->arrays[view->array]));
}

static inline const char *judge_load(const Op *op, const Stage *stage, const Instruction *load) {
    const KernelArray *array = &op->kernel->arrays[load->view.array];
    JUDGE(judge_read(op, stage, load->type, load->view.array,
                     view_is_identity(&load->view, array, stage->rows, stage->cols)));
    return judge_view(&load->view, stage->rows, stage->cols, array_length(array));
}

static inline const char *judge_sink(const Op *op, const Stage *stage, const Instruction *sink) {
    const Kernel *kernel = op->kernel;
    DEMAND(sink_array(sink) >= 0 && sink_array(sink) < kernel->array_count);
    const KernelArray *array = &kernel->arrays[sink_array(sink)];
    DEMAND(array->written && array->type == sink->type);
    if (sink->action == ACTION_STORE) {
        DEMAND(!array->local || array->exchanged ||
               view_is_identity(&sink->view, array, stage->rows, stage->cols));
        return judge_view(&sink->view, stage->rows, stage->cols, array_length(array));
    }
    if (sink->action == ACTION_SCATTER) {
        DEMAND(kernel->stage_count == 1 && !array->local);
        DEMAND(!sink->scatter.adds || !type_is_float(sink->type));
        return NULL;
    }
    const Axis axis = sink->reduce.axis;
    const int64_t rows = axis == AXIS_ALONG_ROWS ? stage->rows : kernel->tiling.down;
    const int64_t cols = axis == AXIS_DOWN_COLUMNS ? stage->cols : kernel->tiling.across;
    DEMAND(array->rows == rows && array->cols == cols);
    DEMAND(!array->local || array->exchanged);
    return NULL;
}

// The code is that of the instruction's stage.
static inline bool has_type(const Instruction *code, int operand, Type type) {
    return operand != NO_OPERAND && code[operand].type == type;
}

// Whether the instruction may differ between elements; or else, if that is asked, between lanes.
static inline bool varies(const Instruction *code, int place, bool by_lane) {
    const Action action = code[place].action;
    bool found = action == ACTION_ROW || action == ACTION_COL || action >= ACTION_LOAD ||
                 (by_lane && action == ACTION_LANE);
    for (int k = 0; !found && k < 3 && code[place].operands[k] != NO_OPERAND; k++) {
        found = varies(code, code[place].operands[k], by_lane);
    }
    return found;
}

static inline const char *judge_arithmetic(const Instruction *code, const Instruction *at) {
    const OpcodeRule *rule = &opcode_rules[at->opcode];
    for (int k = 0; k < 3; k++) {
        DEMAND(k < rule->operands ? has_type(code, at->operands[k], at->type)
                                  : at->operands[k] == NO_OPERAND);
    }
    DEMAND(rule->domain != (type_is_float(at->type) ? INTEGERS_ONLY : FLOATS_ONLY));
    return NULL;
}

static inline const char *judge_instruction(const Op *op, const Stage *stage,
                                            const Instruction *at) {
    const Instruction *code = &op->kernel->instructions[stage->first];
    const int a = at->operands[0];
    const int b = at->operands[1];
    switch ((Action)at->action) {
    case ACTION_CONSTANT: DEMAND(type_size(at->type) == 8 || at->bits >> 32 == 0); break;
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_LANE: DEMAND(at->type == TYPE_I32); break;
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL: DEMAND(at->type == TYPE_I64); break;
    case ACTION_ARITHMETIC: return judge_arithmetic(code, at);
    case ACTION_CAST: DEMAND(a != NO_OPERAND && code[a].type != at->type); break;
    case ACTION_SELECT:
        DEMAND(has_type(code, b, at->type) && has_type(code, at->operands[2], at->type));
        break;
    case ACTION_LOAD: return judge_load(op, stage, at);
    case ACTION_GATHER:
        DEMAND(has_type(code, a, TYPE_I32) && has_type(code, b, TYPE_I32));
        return judge_read(op, stage, at->type, at->view.array, false);
    case ACTION_DRAW:
        DEMAND(has_type(code, a, TYPE_I64) && has_type(code, b, TYPE_I32));
        DEMAND(!varies(code, a, true) && !varies(code, b, false));
        break;
    case ACTION_PRODUCT:
        DEMAND(at->product.depth <= PRODUCT_RUN);
        JUDGE(judge_factor(op, stage, at->type, &at->product.left, stage->rows, at->product.depth));
        return judge_factor(op, stage, at->type, &at->product.right, at->product.depth,
                            stage->cols);
    case ACTION_SPARSE:
        JUDGE(judge_read(op, stage, TYPE_I32, at->sparse.structure, false));
        JUDGE(judge_read(op, stage, at->type, at->sparse.values, false));
        return judge_factor(op, stage, at->type, &at->sparse.right, at->sparse.shape.depth,
                            stage->cols);
    case ACTION_MERGE:
        DEMAND(at->type == TYPE_I32 && at->merge.run < stage->cols);
        return judge_factor(op, stage, op->kernel->arrays[at->merge.view.array].type,
                            &at->merge.view, stage->rows, stage->cols);
    case ACTION_SCATTER:
        DEMAND(has_type(code, a, at->type) && has_type(code, b, TYPE_I64));
        return judge_sink(op, stage, at);
    case ACTION_STORE:
        DEMAND(has_type(code, a, at->type));
        DEMAND(b == NO_OPERAND || (has_type(code, b, TYPE_I64) && !varies(code, b, true)));
        return judge_sink(op, stage, at);
    case ACTION_REDUCE: return judge_sink(op, stage, at);
    }
    return NULL;
}

static inline const char *judge_code(const Op *op, const Stage *stage, int64_t exchanged_bytes) {
    const Kernel *kernel = op->kernel;
    const bool tiled = kernel->tiling.kind != TILES_NONE;
    const Instruction *code = &kernel->instructions[stage->first];
    DEMAND(tiled || stage->rows * stage->cols <= TILE_ELEMENTS);
    DEMAND(stage->count > 0 && instruction_is_sink(&code[stage->count - 1]));
    for (const Instruction *at = code; at < code + stage->count; at++) {
        for (int k = 0; k < 3; k++) {
            DEMAND(at->operands[k] >= NO_OPERAND && at->operands[k] < at - code);
            DEMAND(at->operands[k] == NO_OPERAND || !instruction_is_sink(&code[at->operands[k]]));
        }
        DEMAND(at == code || instruction_is_sink(at) || !instruction_is_sink(at - 1));
        JUDGE(judge_instruction(op, stage, at));
        if (at->action == ACTION_REDUCE) {
            exchanged_bytes +=
                reduction_bytes(at->reduce.axis, at->type, stage->rows, stage->cols, tiled);
        }
    }
    DEMAND(exchanged_bytes <= EXCHANGED_BYTES);
    return NULL;
}

static inline const char *judge_stages(const Op *op, int64_t exchanged_bytes) {
    const Kernel *kernel = op->kernel;
    const Stage *shape = NULL;
    bool has_launch_loop = false;
    for (int32_t i = 0; i < kernel->stage_count; i++) {
        const Stage *stage = &kernel->stages[i];
        if (stage->kind == STAGE_CODE) {
            shape = shape && kernel->tiling.kind != TILES_NONE ? shape : stage;
            DEMAND(stage->rows == shape->rows && stage->cols == shape->cols);
            JUDGE(judge_code(op, stage, exchanged_bytes));
        } else {
            DEMAND(kernel->stages[stage->partner].partner == i);
            DEMAND((stage->rounds == 0) == (stage->depth == kernel->launch_loop));
            has_launch_loop |= stage->rounds == 0;
        }
    }
    DEMAND(shape && has_launch_loop == (kernel->launch_loop != NO_LOOP));
    return NULL;
}

static inline const char *judge_room(const Program *program, int32_t buffer, int64_t bytes,
                                     bool per_lane) {
    DEMAND(buffer >= 0 && buffer < program->buffer_count);
    DEMAND(bytes * (per_lane ? program->most_lanes : 1) <= program->buffer_bytes[buffer]);
    return NULL;
}

// Generated code marks its buffers as `restrict`, and reads those it does not write through a cache
// that writes do not reach.
static inline const char *judge_aliasing(const Op *op) {
    const KernelArray *arrays = op->kernel->arrays;
    for (int32_t a = 0; a < op->kernel->buffer_count; a++) {
        for (int32_t b = 0; b < a; b++) {
            DEMAND(op->buffers[a] != op->buffers[b] || !(arrays[a].written || arrays[b].written));
        }
    }
    return NULL;
}

static inline const char *judge_kernel(const Program *program, const Op *op) {
    const Kernel *kernel = op->kernel;
    const Tiling *tiling = &kernel->tiling;
    const bool tiled = tiling->kind != TILES_NONE;
    int64_t exchanged = 0;
    int64_t private = 0;
    bool writes_buffer = false;
    DEMAND(kernel->buffer_count <= MAX_KERNEL_BUFFERS);
    DEMAND(tiled ? tiling->rows * tiling->cols <= TILE_ELEMENTS : kernel_tiles(kernel) == 1);
    for (int32_t i = 0; i < kernel->array_count; i++) {
        const KernelArray *array = &kernel->arrays[i];
        const int64_t size = type_size(array->type);
        DEMAND(array->local == (i >= kernel->buffer_count));
        if (array->local) {
            DEMAND(!tiled || !array->exchanged);
            *(array->exchanged ? &exchanged : &private) +=
                size * (tiled ? tiling->rows * tiling->cols : array_length(array));
        } else {
            writes_buffer |= array->written;
            DEMAND(op->per_lane || !array->per_lane);
            DEMAND(!op->per_lane || !array->written || array->per_lane);
            JUDGE(judge_room(program, op->buffers[i], size * array_length(array), array->per_lane));
        }
    }
    DEMAND(private <= PRIVATE_BYTES);
    DEMAND(writes_buffer);
    JUDGE(judge_aliasing(op));
    return judge_stages(op, exchanged);
}

static inline bool op_writes(const Op *op, int32_t buffer) {
    for (int32_t i = 0; op->kind == OP_KERNEL && i < op->kernel->buffer_count; i++) {
        if (op->buffers[i] == buffer && op->kernel->arrays[i].written) {
            return true;
        }
    }
    for (int use = 0; op->kind == OP_PRODUCT && use < SCRATCH_COUNT; use++) {
        if (op->product.scratch[use].buffer == buffer) {
            return true;
        }
    }
    if (op->kind == OP_ROWS) {
        return op->rows.out == buffer || op->rows.scratch.buffer == buffer;
    }
    return op->kind == OP_PRODUCT && op->product.out == buffer;
}

static inline const char *judge_large_factor(const Program *program, const Op *op, const View *view,
                                             int64_t rows, int64_t cols, int64_t lane_stride) {
    DEMAND(!op_writes(op, (int32_t)view->array));
    DEMAND(op->per_lane || lane_stride == 0);
    const int64_t length = program->buffer_bytes[view->array] / type_size(op->product.type);
    return judge_view(view, rows, cols, length - (program->most_lanes - 1) * lane_stride);
}

static inline const char *judge_product(const Program *program, const Op *op) {
    const Product *product = &op->product;
    for (ScratchUse use = 0; use < SCRATCH_COUNT; use++) {
        const Scratch *scratch = &product->scratch[use];
        DEMAND(scratch->buffer != product->out);
        DEMAND(scratch->bytes >=
               product_scratch_bytes(product, op->per_lane ? program->most_lanes : 1, use));
        JUDGE(scratch->bytes ? judge_room(program, scratch->buffer, scratch->bytes, false) : NULL);
    }
    JUDGE(judge_large_factor(program, op, &product->left, product->rows, product->depth,
                             product->left_stride));
    JUDGE(judge_large_factor(program, op, &product->right, product->depth, product->cols,
                             product->right_stride));
    return judge_room(program, product->out,
                      product->rows * product->cols * type_size(product->type), op->per_lane);
}

static inline const char *judge_rows(const Program *program, const Op *op) {
    const RowWork *work = &op->rows;
    const int64_t scratch_bytes = row_scratch_bytes(work, op->per_lane ? program->most_lanes : 1);
    DEMAND(!op_writes(op, work->inputs[0]) && !op_writes(op, work->inputs[1]));
    DEMAND(work->scratch.buffer != work->out);
    DEMAND(op->per_lane == !(work->shared[0] && work->shared[1]));
    JUDGE(scratch_bytes ? judge_room(program, work->scratch.buffer, scratch_bytes, false) : NULL);
    JUDGE(judge_room(program, work->inputs[0], work->rows * work->cols * type_size(work->type),
                     !work->shared[0]));
    return judge_room(program, work->out,
                      work->rows * row_result_cols(work) * type_size(row_result_type(work)),
                      op->per_lane);
}

static inline const char *judge_marker(const Program *program, const Op *op) {
    const Op *partner = &program->ops[op->loop.partner];
    DEMAND(&program->ops[partner->loop.partner] == op && partner->kind != op->kind);
    DEMAND(op->loop.kind != LOOP_FIXED || op->loop.count % op->loop.stride == 0);
    if (op->kind == OP_LOOP && op->loop.kind == LOOP_IN_KERNEL) {
        DEMAND(partner == op + 2 && op[1].kind == OP_KERNEL);
        DEMAND(op[1].kernel->launch_loop == op->loop.depth);
    }
    if (op + 1 < program->ops + program->op_count) {
        DEMAND(op[1].boundary > op->boundary);
    }
    return NULL;
}

static inline const char *judge_op(const Program *program, const Op *op) {
    const int32_t place = (int32_t)(op - program->ops);
    const int32_t trials = program->trials_op;
    DEMAND(program->boundaries[op->boundary].op <= place);
    DEMAND(op->boundary + 1 == program->boundary_count ||
           program->boundaries[op->boundary + 1].op > place);
    DEMAND(!op->per_lane || (trials != NONE && place > trials));
    switch (op->kind) {
    case OP_KERNEL: return judge_kernel(program, op);
    case OP_PRODUCT: return judge_product(program, op);
    case OP_ROWS: return judge_rows(program, op);
    case OP_LOOP:
    case OP_END: break;
    }
    return judge_marker(program, op);
}

static inline const char *judge_variable(const Program *program, const Variable *variable) {
    DEMAND(variable->first_boundary <= variable->last_boundary);
    DEMAND(variable->last_boundary < program->boundary_count);
    for (const Op *op = &program->ops[program->boundaries[variable->first_boundary].op];
         op < program->ops + program->op_count && op->boundary <= variable->last_boundary; op++) {
        DEMAND(op->overwrites || !op_writes(op, variable->buffer));
    }
    return judge_room(program, variable->buffer,
                      variable->rows * variable->cols * type_size(variable->type),
                      variable->per_lane);
}

static inline const char *judge_program(const Program *program) {
    DEMAND(program->boundary_count > 0 && program->boundaries[0].op == 0);
    for (int32_t i = 0; i < program->buffer_count; i++) {
        DEMAND(program->buffer_bytes[i] > 0 && program->buffer_bytes[i] % 16 == 0);
    }
    for (int32_t i = 0; i < program->op_count; i++) {
        JUDGE(judge_op(program, &program->ops[i]));
    }
    for (int32_t i = 0; i < program->preamble_count; i++) {
        for (int32_t op = program->preambles[i].first_op; op < program->preambles[i].end_op; op++) {
            DEMAND(!op_is_marker(&program->ops[op]));
        }
    }
    for (int32_t i = 0; i < program->variable_count; i++) {
        JUDGE(judge_variable(program, &program->variables[i]));
    }
    for (const Output *output = program->outputs; output < program->outputs + program->output_count;
         output++) {
        JUDGE(judge_room(program, output->buffer,
                         output_has_window(program, output)
                             ? program->window * output->trial_elements *
                                   type_size(output->trial_type)
                             : output_bytes(output),
                         false));
        DEMAND(!output_has_window(program, output) || program->most_lanes <= program->window);
    }
    return NULL;
}
