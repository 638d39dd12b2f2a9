// Questions about values and passes that several passes of the lowering ask.
#include "lower/graph.h"

#include "base/memory.h"
#include "base/numbers.h"

bool make_room(Compiler *compiler, void *array_address, size_t *capacity, int32_t count,
               size_t item_size) {
    compiler->failed = compiler->failed || !reserve(array_address, capacity, (size_t)count + 1,
                                                    item_size, compiler->error);
    return !compiler->failed;
}

void *compiler_allocate(Compiler *compiler, int64_t count, size_t item_size) {
    void *memory = compiler->failed ? NULL : allocate((size_t)count, item_size, compiler->error);
    compiler->failed = memory == NULL;
    return memory;
}

int64_t value_cost(const Compiler *compiler, const Value *value) {
    Instruction like = {.type = value->is.type};
    switch (value->is.kind) {
    case VALUE_CONSTANT:
    case VALUE_ROW:
    case VALUE_COL:
    case VALUE_AFFINE:
    case VALUE_VIEW:
    case VALUE_COPY:
    case VALUE_PRESET:
    case VALUE_CARRIED:
    case VALUE_EXIT: return 0;
    case VALUE_DRAW:
        like.action = ACTION_DRAW;
        like.draw.distribution = value->is.draw->form == FORM_NORMAL    ? DRAW_NORMAL
                                 : value->is.draw->form == FORM_UNIFORM ? DRAW_UNIFORM
                                                                        : DRAW_INTEGER;
        break;
    case VALUE_ARITHMETIC:
        // Integer work is mostly on indices, which need only 32 bits.
        like = (Instruction){ACTION_ARITHMETIC, type_is_float(like.type) ? like.type : TYPE_I32,
                             .opcode = value->is.opcode};
        break;
    case VALUE_CAST:
    case VALUE_SELECT: like.action = ACTION_CAST; break;
    case VALUE_RESHAPE:
    case VALUE_GATHER:
    case VALUE_REDUCE:
    case VALUE_OUTPUT: like.action = ACTION_LOAD; break;
    case VALUE_PRODUCT:
        like.action = ACTION_PRODUCT;
        like.product.depth = value_at(compiler, value->is.operands[0])->is.cols;
        break;
    case VALUE_SPARSE:
        like.action = ACTION_SPARSE;
        like.sparse.shape = value->is.sparse;
        break;
    case VALUE_MERGE:
        like.action = ACTION_MERGE;
        like.merge.run = value->is.run;
        break;
    case VALUE_ROWS: {
        const Value *input = value_at(compiler, value->is.operands[0]);
        return row_task_cost(value->is.task, input->is.type, input->is.cols) * input->is.cols /
               value->is.cols;
    }
    case VALUE_SCATTER: like.action = ACTION_SCATTER; break;
    }
    return instruction_cost(&like);
}

const Value *value_domain(const Compiler *compiler, const Value *value) {
    return value->is.kind == VALUE_REDUCE    ? value_at(compiler, value->is.operands[0])
           : value->is.kind == VALUE_SCATTER ? value_at(compiler, value->is.operands[2])
                                             : value;
}

// The number of trials is left out, so that the parts of a job share their kernels.
bool deserves_retry(const Compiler *compiler, const Loop *loop, int64_t elements) {
    enum { LEAST_ELEMENTS = 1 << 16 };
    double total = (double)elements * (double)loop->count;
    while (loop->outer != NONE) {
        loop = &compiler->loops.at[loop->outer];
        total *= loop->is_trials ? LEAST_ELEMENTS : (double)loop->count;
    }
    return total >= LEAST_ELEMENTS;
}

// An entry of a shallow product costs less to compute where it is used than to store and load. The
// limit is higher for lanes, whose narrow results leave most of a tuned kernel's tile empty.
bool is_tuned(const Compiler *compiler, const Value *value) {
    enum { MOST_BYTES = 16 << 10, MOST_TERMS = 64 * 64 * 64, SHALLOW = 4, SHALLOW_IN_LANES = 16 };
    if (value->is.kind != VALUE_PRODUCT) {
        return value->is.kind == VALUE_ROWS;
    }
    int64_t rows = value->is.rows;
    int64_t cols = value->is.cols;
    int64_t depth = value_at(compiler, value->is.operands[0])->is.cols;
    int64_t largest = larger(rows * cols, depth * larger(rows, cols));
    bool is_small =
        largest * type_size(value->is.type) <= MOST_BYTES && rows * cols * depth <= MOST_TERMS;
    bool is_shallow = depth <= (value->per_lane ? SHALLOW_IN_LANES : SHALLOW);
    return compiler->options->unfused || value->is.fixed || !(is_small || is_shallow);
}

int32_t value_home(const Compiler *compiler, int32_t value) {
    while (value_at(compiler, value)->is.kind == VALUE_EXIT) {
        value = value_at(compiler, value)->is.operands[0];
    }
    return value;
}

static View dense_view(int32_t array, const Value *shape) {
    return (View){0, shape->is.rows == 1 ? 0 : shape->is.cols, shape->is.cols == 1 ? 0 : 1, array};
}

View stored_view(const Compiler *compiler, int32_t operand, int32_t block) {
    const Value *value = value_at(compiler, operand);
    // A checkpoint need not hold what a view from an earlier block looks at, unless that is
    // hoisted.
    bool can_look_through =
        value->is.block == block ||
        (value->is.block != NONE && compiler->blocks.at[value->is.block].preamble_of != NONE);
    if (can_look_through && value->is.kind == VALUE_RESHAPE) {
        return dense_view(value_home(compiler, value->is.operands[0]), value);
    }
    if (!can_look_through || value->is.kind != VALUE_VIEW) {
        return dense_view(value_home(compiler, operand), value);
    }
    const View of = stored_view(compiler, value->is.operands[0], value->is.block);
    const Linear row = value->is.view.row;
    const Linear col = value->is.view.col;
    return (View){of.offset + row.offset * of.row_stride + col.offset * of.col_stride,
                  row.per_row * of.row_stride + col.per_row * of.col_stride,
                  row.per_col * of.row_stride + col.per_col * of.col_stride, of.array};
}

int32_t storage_of(const Compiler *compiler, int32_t value) {
    Value *tenant = value_at(compiler, value);
    while (tenant->storage != value) {
        value = tenant->storage = value_at(compiler, tenant->storage)->storage;
        tenant = value_at(compiler, value);
    }
    return value;
}

static Access view_access(const Compiler *compiler, const Pass *pass, const View *view,
                          bool writes) {
    const Value *value = value_at(compiler, (int32_t)view->array);
    const KernelArray shape = {.rows = value->is.rows, .cols = value->is.cols};
    return (Access){(int32_t)view->array, writes,
                    view_is_identity(view, &shape, pass->rows, pass->cols)};
}

static int whole_accesses(Instruction instruction, Access *accesses) {
    int64_t *arrays[MOST_WHOLE_READS];
    const int count = instruction_whole_reads(&instruction, arrays);
    for (int i = 0; i < count; i++) {
        accesses[i] = (Access){.value = (int32_t)*arrays[i]};
    }
    return count;
}

int instruction_accesses(const Compiler *compiler, const Pass *pass, const Instruction *instruction,
                         Access accesses[MOST_WHOLE_READS]) {
    switch ((Action)instruction->action) {
    case ACTION_CONSTANT:
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_LANE:
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL:
    case ACTION_ARITHMETIC:
    case ACTION_CAST:
    case ACTION_SELECT:
    case ACTION_DRAW: break;
    case ACTION_LOAD:
    case ACTION_STORE:
        accesses[0] =
            view_access(compiler, pass, &instruction->view, instruction->action == ACTION_STORE);
        return 1;
    case ACTION_GATHER: accesses[0] = (Access){.value = (int32_t)instruction->view.array}; return 1;
    case ACTION_REDUCE:
        accesses[0] = (Access){.value = (int32_t)instruction->reduce.array, .writes = true};
        return 1;
    case ACTION_SCATTER: // the elements that it leaves alone count as read
        accesses[0] = (Access){.value = (int32_t)instruction->scatter.array};
        accesses[1] = (Access){.value = (int32_t)instruction->scatter.array, .writes = true};
        return 2;
    case ACTION_PRODUCT:
    case ACTION_SPARSE:
    case ACTION_MERGE: return whole_accesses(*instruction, accesses);
    }
    return 0;
}

int64_t pass_cost(const Compiler *compiler, const Pass *pass) {
    int64_t cost = 0;
    for (int32_t i = 0; i < pass->instruction_count; i++) {
        cost += instruction_cost(&compiler->instructions.at[pass->first_instruction + i]);
    }
    return cost;
}

bool holding_is_kept(const Compiler *compiler, const Holding *holding) {
    if (holding->first_cut == holding->end_cut) {
        return false;
    }
    const Cut *last = &compiler->cuts.at[holding->end_cut - 1];
    return last->number + last->kept > compiler->cuts.at[holding->first_cut].number;
}
