// Lowers assignments and outputs: chooses where each value goes, copying only where it must.
#include "base/memory.h"
#include "base/numbers.h"
#include "workunit/lowering.h"

// An operation that overwrites a live value cannot be dropped half done, so a run cannot stop
// during it. A product of more terms than this is worth a copy, to keep stopping prompt.
#define MAX_UNSTOPPABLE_TERMS 1e9

// Beyond any machine, yet small enough that sums of sizes cannot overflow.
#define MAX_OUTPUT_BYTES 0x1p60

// The storage whose whole contents are the value, as they lie, or NO_BUFFER.
static int32_t whole_storage(const Lowering *lowering, const Fused *value) {
    int32_t storage = fused_is_view(value) ? value->inputs[0].buffer : NO_BUFFER;
    return storage != NO_BUFFER && can_map_into(lowering, value, storage) ? storage : NO_BUFFER;
}

// Whether this statement, which is about to replace what a storage holds, has read it.
static bool was_read(const Lowering *lowering, int32_t storage) {
    return lowering->storages[storage].last_reader == lowering->statement;
}

static bool can_write(const Op *op, int32_t storage, bool overwrites) {
    for (int i = 0; i < op->input_count; i++) {
        if (op->inputs[i].buffer == storage) {
            return false;
        }
    }
    return !overwrites || op->kind != OP_PRODUCT ||
           (double)op->rows * (double)op->cols * (double)op->product.depth <= MAX_UNSTOPPABLE_TERMS;
}

// If the last operation has just made the whole value, has it write to `target` instead.
static bool redirect_last_op(Lowering *lowering, const Fused *value, int32_t target) {
    int32_t source = whole_storage(lowering, value);
    if (source == NO_BUFFER || lowering->storages[source].use != USE_TEMPORARY) {
        return false;
    }
    int32_t last = lowering->program->op_count - 1;
    Op *op = &lowering->program->ops[last];
    if (op->out.buffer != source || !can_write(op, target, was_read(lowering, target))) {
        return false;
    }
    op->out.buffer = target;
    op->overwrites = was_read(lowering, target);
    if (lowering->storages[source].first_op == last) {
        lowering->storages[source].use = USE_NONE;
    }
    return true;
}

static bool map_into(Lowering *lowering, const Fused *value, int32_t target) {
    Op map = op_of_code(lowering, OP_MAP, value);
    map.out = dense_view(target, value->type, value->cols);
    map.overwrites = was_read(lowering, target);
    return emit(lowering, &map);
}

static bool store_into(Lowering *lowering, Fused *value, int32_t target) {
    if (whole_storage(lowering, value) == target || redirect_last_op(lowering, value, target)) {
        return true;
    }
    return (can_map_into(lowering, value, target) || materialize(lowering, value)) &&
           map_into(lowering, value, target);
}

// Stores a value that may go anywhere: best where it already lies, and next over an operand.
static bool store_freely(Lowering *lowering, Fused *value, bool carried, int32_t *storage) {
    *storage = whole_storage(lowering, value);
    if (*storage != NO_BUFFER && lowering->storages[*storage].use == USE_VALUE && !carried) {
        return true;
    }
    *storage = find_spent_storage(lowering, value, true);
    if ((*storage == NO_BUFFER && !add_storage(lowering, USE_VALUE, fused_bytes(value), storage)) ||
        !store_into(lowering, value, *storage)) {
        return false;
    }
    lowering->storages[*storage].use = carried ? USE_CARRIED : USE_VALUE;
    return true;
}

static bool add_variable(Lowering *lowering, const Clause *clause, int32_t storage) {
    Program *program = lowering->program;
    if (!reserve(&program->variables, &lowering->variable_capacity,
                 (size_t)program->variable_count + 1, sizeof(Variable), lowering->error)) {
        return false;
    }
    const Shape shape = clause->value->shape;
    program->variables[program->variable_count++] =
        (Variable){clause->name->text,      shape.type,      shape.rows, shape.cols, storage,
                   lowering->statement + 1, clause->last_use};
    return true;
}

static bool names_preset(const Lowering *lowering, const Clause *clause) {
    const Node *value = clause->value;
    return !clause->carried && (value->meaning == MEANING_MATRIX ||
                                (value->meaning == MEANING_VARIABLE &&
                                 lowering->bindings[value->assignment].names_preset));
}

bool lower_assignment(Lowering *lowering, const Clause *clause) {
    if (clause_names_constant(clause)) {
        return true;
    }
    Fused value;
    Binding *binding = &lowering->bindings[lowering->statement];
    const Binding *home =
        &lowering->bindings[assignment_home(&lowering->workunit->syntax, lowering->statement)];
    binding->storage = home->storage;
    if (!lower_expression(lowering, clause->value, &value) ||
        !(home == binding ? store_freely(lowering, &value, clause->carried, &binding->storage)
                          : store_into(lowering, &value, home->storage))) {
        return false;
    }
    Storage *storage = &lowering->storages[binding->storage];
    storage->last_statement = (int32_t)larger(storage->last_statement, home->last_statement);
    binding->names_preset = names_preset(lowering, clause);
    return binding->names_preset || clause->last_use == NONE ||
           add_variable(lowering, clause, binding->storage);
}

// Fills in the shape, and the place in the buffer where each round's value goes.
static bool lay_out_output(Lowering *lowering, const Clause *clause, Output *output, Affine *place,
                           int64_t *bytes) {
    const Shape shape = clause->value->shape;
    Program *program = lowering->program;
    int64_t elements = shape_elements(shape);
    double total = (double)(elements * type_size(shape.type));
    for (int depth = 0; depth < lowering->depth; depth++) {
        output->shape[output->rank++] = program->ops[lowering->loops[depth].op].loop.count;
        total *= (double)output->shape[depth];
    }
    if (total + (double)program->output_bytes > MAX_OUTPUT_BYTES) {
        error_set(lowering->error, CAUSE_NO_MEMORY,
                  "the output '%s' needs %s of memory, as it keeps a value for every round",
                  output->name, size_text(total).text);
        source_locate(&lowering->workunit->source, clause->name_at, lowering->error);
        return false;
    }
    for (int depth = lowering->depth - 1; depth >= 0; depth--) {
        place->per_round[depth] = elements;
        elements *= output->shape[depth];
    }
    if (!shape.scalar) {
        output->shape[output->rank++] = shape.rows;
        output->shape[output->rank++] = shape.cols;
    }
    *bytes = elements * type_size(shape.type);
    program->output_bytes += (uint64_t)*bytes;
    return true;
}

static bool store_round(Lowering *lowering, const Fused *value, int32_t target,
                        const Affine *place) {
    Op map = op_of_code(lowering, OP_MAP, value);
    map.out = dense_view(target, value->type, value->cols);
    map.out.moving = (int16_t)map.moving_count++;
    return add_affine(lowering, place, &map.moving[map.out.moving]) && emit(lowering, &map);
}

bool lower_output(Lowering *lowering, const Clause *clause) {
    Program *program = lowering->program;
    Output output = {.name = clause->name->text,
                     .type = clause->value->shape.type,
                     .loop_depth = lowering->depth,
                     .in_trials = program->trials_op >= 0,
                     .statement = lowering->statement};
    Affine place = {0};
    int64_t bytes = 0;
    Fused value;
    if (!lay_out_output(lowering, clause, &output, &place, &bytes) ||
        !add_storage(lowering, USE_OUTPUT, bytes, &output.buffer) ||
        !reserve(&program->outputs, &lowering->output_capacity, (size_t)program->output_count + 1,
                 sizeof(Output), lowering->error) ||
        !lower_expression(lowering, clause->value, &value)) {
        return false;
    }
    program->outputs[program->output_count++] = output;
    return bytes == fused_bytes(&value) ? store_into(lowering, &value, output.buffer)
                                        : store_round(lowering, &value, output.buffer, &place);
}
