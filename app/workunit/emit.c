// Appends operations, affines and storages to the program that is being lowered.
#include "base/memory.h"
#include "base/numbers.h"
#include "workunit/lowering.h"

#include <string.h>

static bool same_affine(const Affine *a, const Affine *b) {
    return a->constant == b->constant && a->adds_first_trial == b->adds_first_trial &&
           memcmp(a->per_round, b->per_round, sizeof a->per_round) == 0;
}

bool add_affine(Lowering *lowering, const Affine *affine, int32_t *index) {
    Program *program = lowering->program;
    *index = program->affine_count - 1;
    if (*index >= 0 && same_affine(&program->affines[*index], affine)) {
        return true;
    }
    if (!reserve(&program->affines, &lowering->affine_capacity, (size_t)program->affine_count + 1,
                 sizeof(Affine), lowering->error)) {
        return false;
    }
    *index = program->affine_count++;
    program->affines[*index] = *affine;
    return true;
}

bool add_storage(Lowering *lowering, Use use, int64_t bytes, int32_t *index) {
    if (!reserve(&lowering->storages, &lowering->storage_capacity,
                 (size_t)lowering->storage_count + 1, sizeof(Storage), lowering->error)) {
        return false;
    }
    int32_t next_op = lowering->program->op_count;
    *index = lowering->storage_count++;
    lowering->storages[*index] = (Storage){bytes, use, next_op, next_op + 1, NONE, NONE, NO_BUFFER};
    return true;
}

bool emit(Lowering *lowering, const Op *op) {
    Program *program = lowering->program;
    if (!reserve(&program->ops, &lowering->op_capacity, (size_t)program->op_count + 1, sizeof(Op),
                 lowering->error)) {
        return false;
    }
    program->ops[program->op_count] = *op;
    program->ops[program->op_count++].statement = lowering->statement;
    for (int i = 0; i <= op->input_count; i++) {
        int32_t storage = i < op->input_count ? op->inputs[i].buffer : op->out.buffer;
        if (storage != NO_BUFFER) {
            lowering->storages[storage].end_op = program->op_count;
        }
    }
    return true;
}

void add_input(const Lowering *lowering, Op *op, View view, int64_t rows, int64_t cols) {
    // A stride along a dimension of 1 is free: choose it so that a dense vector looks dense.
    if (cols == 1 && (rows == 1 || view.row_stride != 0)) {
        view.col_stride = 1;
    }
    if (rows == 1) {
        view.row_stride = cols * view.col_stride;
    }
    if (view.moving != NOT_MOVING) {
        op->moving[op->moving_count] = lowering->loops[view.moving].index;
        view.moving = (int16_t)op->moving_count++;
    }
    op->inputs[op->input_count++] = view;
}

Op op_of_code(const Lowering *lowering, OpKind kind, const Fused *value) {
    Op op = {.kind = kind,
             .type = value->type,
             .rows = value->rows,
             .cols = value->cols,
             .code = value->code};
    for (int i = 0; i < value->input_count; i++) {
        add_input(lowering, &op, value->inputs[i], value->rows, value->cols);
    }
    return op;
}

static bool emit_into(Lowering *lowering, Op *op, View out, int64_t rows, Fused *value) {
    op->out = out;
    *value = fused_view(out, rows, out.row_stride);
    return emit(lowering, op);
}

bool emit_temporary(Lowering *lowering, Op *op, Type type, int64_t rows, int64_t cols,
                    Fused *value) {
    int32_t storage = NO_BUFFER;
    return add_storage(lowering, USE_TEMPORARY, rows * cols * type_size(type), &storage) &&
           emit_into(lowering, op, dense_view(storage, type, cols), rows, value);
}

bool can_map_into(const Lowering *lowering, const Fused *value, int32_t storage) {
    for (const View *view = value->inputs; view < value->inputs + value->input_count; view++) {
        if (view->buffer == storage && (type_size(view->type) != type_size(value->type) ||
                                        !view_is_dense(view, value->rows, value->cols))) {
            return false;
        }
    }
    return lowering->storages[storage].bytes == fused_bytes(value);
}

int32_t find_spent_storage(const Lowering *lowering, const Fused *value, bool last) {
    int32_t dying = NO_BUFFER;
    for (int i = 0; i < value->input_count; i++) {
        int32_t index = value->inputs[i].buffer;
        if (index == NO_BUFFER || !can_map_into(lowering, value, index)) {
            continue;
        }
        if (lowering->storages[index].use == USE_TEMPORARY) {
            return index;
        }
        if (last && lowering->storages[index].last_statement == lowering->statement) {
            dying = index;
        }
    }
    return dying;
}

bool materialize(Lowering *lowering, Fused *value) {
    Op map = op_of_code(lowering, OP_MAP, value);
    int32_t spent = find_spent_storage(lowering, value, false);
    if (spent == NO_BUFFER) {
        return emit_temporary(lowering, &map, map.type, map.rows, map.cols, value);
    }
    return emit_into(lowering, &map, dense_view(spent, map.type, map.cols), map.rows, value);
}
