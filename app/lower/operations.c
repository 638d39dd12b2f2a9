// Turns the schedule into the program's operations, boundaries and variables. Small passes and
// loops that follow each other become one kernel, for as long as they fit. Until buffers.c has run,
// a buffer's number is that of a tenant.
#include "base/numbers.h"
#include "lower/assemble.h"

#include <stdlib.h>
#include <string.h>

// What is known of a storage, by the value that leads it.
typedef struct Storage {
    int32_t tenant;        // plus 1; 0 while it needs no buffer
    int32_t last_boundary; // plus 1, of those so far at which it holds a variable
} Storage;

typedef struct Emitter {
    Compiler *compiler;
    Program *program;
    Assembler assembler;
    Storage *storages;
    int32_t *ops_through; // by place in the schedule: the operations up to its own
    int32_t *preambles;   // by loop: the innermost that its boundaries need, or NONE
    int32_t *loop_ops;    // by loop
    Kernel **table;       // a hash table of the program's kernels
    size_t table_slots;
    int32_t next_holding;
    int32_t preamble_op; // the first since the last that belongs to no preamble
} Emitter;

static int32_t add_tenant(Emitter *emitter, Tenant tenant) {
    tenant.first_op = emitter->program->op_count;
    tenant.end_op = tenant.first_op + 1;
    return APPEND(emitter->compiler, emitter->compiler->tenants, tenant);
}

static int32_t tenant_of(Emitter *emitter, int32_t index) {
    const Compiler *compiler = emitter->compiler;
    const int32_t storage = storage_of(compiler, index);
    const Value *value = value_at(compiler, storage);
    if (emitter->storages[storage].tenant == 0) {
        Tenant tenant = {.bytes = value_elements(value) * type_size(value->is.type),
                         .per_lane = value->per_lane,
                         .scratch_of = NONE};
        if (value->is.kind == VALUE_OUTPUT) {
            const Program *program = emitter->program;
            const int64_t trials = !program->outputs[value->is.output / 2].in_trials ? 1
                                   : program->window ? program->window
                                                     : program->trial_count;
            tenant = (Tenant){.bytes = trials * written_elements(compiler, value) *
                                       type_size(value->is.type),
                              .alone = true,
                              .scratch_of = NONE};
        }
        emitter->storages[storage].tenant = 1 + add_tenant(emitter, tenant);
    }
    return emitter->storages[storage].tenant - 1;
}

static Op *start_op(Emitter *emitter, OpKind kind) {
    Program *program = emitter->program;
    Op *op = &program->ops[program->op_count];
    *op = (Op){.kind = kind, .boundary = program->boundary_count - 1, .first_statement = INT32_MAX};
    op->overwrites = program->op_count > 0 && op[-1].boundary == op->boundary &&
                     op[-1].overwrites && !op_is_marker(op);
    return op;
}

static void note_write(const Emitter *emitter, Op *op, int32_t value) {
    op->overwrites |=
        emitter->storages[storage_of(emitter->compiler, value)].last_boundary > op->boundary;
}

static void note_pass(Op *op, const Pass *pass) {
    op->per_lane = pass->per_lane;
    op->first_statement = (int32_t)smaller(op->first_statement, pass->first_statement);
    op->last_statement = (int32_t)larger(op->last_statement, pass->last_statement);
}

static const Kernel *share_kernel(Emitter *emitter, Kernel *kernel) {
    size_t slot = 0;
    memcpy(&slot, kernel->id, sizeof slot);
    for (;; slot++) {
        Kernel **entry = &emitter->table[slot % emitter->table_slots];
        if (!*entry) {
            return *entry = emitter->program->kernels[emitter->program->kernel_count++] = kernel;
        }
        if (memcmp((*entry)->id, kernel->id, KERNEL_ID_BYTES) == 0) {
            kernel_free(kernel);
            return *entry;
        }
    }
}

// Of the stretch that was surveyed last.
static void emit_kernel(Emitter *emitter) {
    Compiler *compiler = emitter->compiler;
    Assembler *assembler = &emitter->assembler;
    Kernel *kernel = stretch_writes_buffer(assembler) ? assemble_kernel(assembler) : NULL;
    if (!kernel) {
        return;
    }
    Op *op = start_op(emitter, OP_KERNEL);
    op->kernel = share_kernel(emitter, kernel);
    op->buffers = compiler_allocate(compiler, assembler->buffer_count, sizeof(int32_t));
    for (int32_t i = 0; op->buffers && i < assembler->uses.count; i++) {
        const StorageUse *use = &assembler->uses.at[i];
        if (use->buffer != NONE) {
            op->buffers[use->buffer] = tenant_of(emitter, use->storage);
            if (op->kernel->arrays[use->buffer].written) {
                note_write(emitter, op, use->storage);
            }
        }
    }
    for (int32_t place = assembler->first; place < assembler->end; place++) {
        if (compiler->schedule.at[place].kind == ITEM_PASS) {
            note_pass(op, &compiler->passes.at[compiler->schedule.at[place].index]);
        }
    }
    emitter->program->op_count++;
}

static View operand_view(Emitter *emitter, const Value *value, int place, int64_t *lane_stride) {
    View view = stored_view(emitter->compiler, value->is.operands[place], value->is.block);
    const Value *stored = value_at(emitter->compiler, (int32_t)view.array);
    *lane_stride = stored->per_lane ? value_elements(stored) : 0;
    view.array = tenant_of(emitter, (int32_t)view.array);
    return view;
}

static int32_t add_scratch(Emitter *emitter, ScratchUse use) {
    return add_tenant(emitter, (Tenant){.scratch_of = emitter->program->op_count, .use = use});
}

static void describe_product(Emitter *emitter, int32_t index, Product *product) {
    const Value *value = value_at(emitter->compiler, index);
    *product = (Product){.type = value->is.type,
                         .count = 1,
                         .rows = value->is.rows,
                         .cols = value->is.cols,
                         .depth = value_at(emitter->compiler, value->is.operands[0])->is.cols,
                         .fixed = value->is.fixed};
    product->left = operand_view(emitter, value, 0, &product->left_stride);
    product->right = operand_view(emitter, value, 1, &product->right_stride);
    product->out = tenant_of(emitter, index);
    for (ScratchUse use = 0; use < SCRATCH_COUNT; use++) {
        product->scratch[use].buffer = add_scratch(emitter, use);
    }
}

static void describe_rows(Emitter *emitter, int32_t index, RowWork *work) {
    const Value *value = value_at(emitter->compiler, index);
    const Definition *first = &value_at(emitter->compiler, value->is.operands[0])->is;
    *work = (RowWork){value->is.task, first->type, first->rows, first->cols, .out = NONE};
    for (int i = 0; i < 2; i++) {
        int64_t lane_stride = 0;
        const int place = value->is.operands[i] == NONE ? 0 : i;
        work->inputs[i] = (int32_t)operand_view(emitter, value, place, &lane_stride).array;
        work->shared[i] = lane_stride == 0;
    }
    work->out = tenant_of(emitter, index);
    work->scratch.buffer = add_scratch(emitter, 0);
}

static void emit_tuned(Emitter *emitter, const Pass *pass) {
    const bool multiplies = value_at(emitter->compiler, pass->tuned)->is.kind == VALUE_PRODUCT;
    Op *op = start_op(emitter, multiplies ? OP_PRODUCT : OP_ROWS);
    if (multiplies) {
        describe_product(emitter, pass->tuned, &op->product);
    } else {
        describe_rows(emitter, pass->tuned, &op->rows);
    }
    note_pass(op, pass);
    note_write(emitter, op, pass->tuned);
    emitter->program->op_count++;
}

static void add_variable(Emitter *emitter, const Holding *holding) {
    Compiler *compiler = emitter->compiler;
    const int32_t home = value_home(compiler, holding->value);
    const Value *value = value_at(compiler, home);
    const Cut *last = &compiler->cuts.at[holding->end_cut - 1];
    const Name *name = compiler->workunit->syntax.clauses[holding->assignment].name;
    const Variable variable = {.name = name->text,
                               .call = name->call,
                               .statement = holding->assignment,
                               .type = value->is.type,
                               .rows = value->is.rows,
                               .cols = value->is.cols,
                               .per_lane = value->per_lane,
                               .buffer = tenant_of(emitter, home),
                               .first_boundary = compiler->cuts.at[holding->first_cut].number,
                               .last_boundary = last->number + last->kept - 1};
    emitter->program->variables[emitter->program->variable_count++] = variable;
    Storage *storage = &emitter->storages[storage_of(compiler, home)];
    storage->last_boundary = (int32_t)larger(storage->last_boundary, variable.last_boundary + 1);
}

static void emit_boundary(Emitter *emitter, int32_t index) {
    const Compiler *compiler = emitter->compiler;
    Program *program = emitter->program;
    const Cut *cut = &compiler->cuts.at[index];
    Boundary *boundary = &program->boundaries[program->boundary_count++];
    *boundary = cut->boundary;
    boundary->op = program->op_count;
    boundary->preamble = cut->loop == NONE ? NONE : emitter->preambles[cut->loop];
    for (; emitter->next_holding < compiler->holdings.count &&
           compiler->holdings.at[emitter->next_holding].first_cut <= index;
         emitter->next_holding++) {
        const Holding *holding = &compiler->holdings.at[emitter->next_holding];
        if (holding_is_kept(compiler, holding)) {
            add_variable(emitter, holding);
        }
    }
}

static void emit_marker(Emitter *emitter, Item item) {
    Program *program = emitter->program;
    const Loop *loop = &emitter->compiler->loops.at[item.index];
    Op *op = start_op(emitter, item.kind == ITEM_LOOP ? OP_LOOP : OP_END);
    op->first_statement = op->last_statement = loop->statement;
    op->loop.kind = loop->is_trials               ? LOOP_OF_TRIALS
                    : loop->mode == MODE_LAUNCHED ? LOOP_IN_KERNEL
                                                  : LOOP_FIXED;
    op->loop.count = loop->count;
    op->loop.stride = loop->stride;
    op->loop.depth = loop->depth;
    if (item.kind == ITEM_LOOP) {
        emitter->loop_ops[item.index] = program->op_count;
        program->trials_op = loop->is_trials ? program->op_count : program->trials_op;
    } else {
        op->loop.partner = emitter->loop_ops[item.index];
        program->ops[op->loop.partner].loop.partner = program->op_count;
    }
    program->op_count++;
}

static void end_preamble(Emitter *emitter, int32_t index) {
    Program *program = emitter->program;
    const Loop *loop = &emitter->compiler->loops.at[index];
    const int32_t outer = loop->outer == NONE ? NONE : emitter->preambles[loop->outer];
    emitter->preambles[index] = outer;
    if (emitter->preamble_op < program->op_count) {
        emitter->preambles[index] = program->preamble_count;
        program->preambles[program->preamble_count++] =
            (Preamble){emitter->preamble_op, program->op_count, outer};
    }
}

// Whether a place belongs to a preamble that a resumed run may have to run on its own.
static bool is_in_preamble(const Compiler *compiler, int32_t place) {
    const Item item = compiler->schedule.at[place];
    if (item.kind != ITEM_PASS) {
        return false;
    }
    int32_t loop = compiler->blocks.at[compiler->passes.at[item.index].block].preamble_of;
    return loop != NONE && compiler->loops.at[loop].mode != MODE_WHOLE;
}

// The end of the small pass or the whole loop at a place; or that place, if it holds neither.
static int32_t end_of_small_item(const Emitter *emitter, int32_t place) {
    const Compiler *compiler = emitter->compiler;
    if (place == compiler->schedule.count) {
        return place;
    }
    const Item item = compiler->schedule.at[place];
    if (item.kind == ITEM_LOOP && compiler->loops.at[item.index].mode == MODE_WHOLE) {
        return compiler->loops.at[item.index].end + 1;
    }
    const Pass *pass = item.kind == ITEM_PASS ? &compiler->passes.at[item.index] : NULL;
    return place + (pass && (pass_is_empty(&emitter->assembler, pass) ||
                             (!pass->tiled && pass->tuned == NONE && !pass->scatters)));
}

enum { MOST_ITEMS = 48 };

// Lists where the small items from a place on end, and gives their number.
static int list_small_items(const Emitter *emitter, int32_t first, int32_t ends[MOST_ITEMS]) {
    const Compiler *compiler = emitter->compiler;
    int count = 1;
    ends[0] = end_of_small_item(emitter, first);
    for (; count < MOST_ITEMS && !compiler->options->unfused; count++) {
        const int32_t place = ends[count - 1];
        ends[count] = end_of_small_item(emitter, place);
        if (ends[count] == place ||
            is_in_preamble(compiler, place) != is_in_preamble(compiler, first)) {
            break;
        }
    }
    return count;
}

// Takes all the items if they fit a kernel, and else bisects. Gives the place after the kernel.
static int32_t emit_small_items(Emitter *emitter, int32_t first) {
    Compiler *compiler = emitter->compiler;
    int32_t ends[MOST_ITEMS];
    int fitting = 0;
    int too_many = list_small_items(emitter, first, ends) + 1;
    for (int count = too_many - 1; count > fitting; count = (fitting + too_many) / 2) {
        const bool fits = survey_stretch(&emitter->assembler, first, ends[count - 1], NULL);
        *(fits ? &fitting : &too_many) = count;
    }
    if (fitting == 0) {
        const Loop *loop = &compiler->loops.at[compiler->schedule.at[first].index];
        compiler->advice[loop->statement].not_whole = compiler->must_retry = true;
        return ends[0];
    }
    if (emitter->assembler.end != ends[fitting - 1]) {
        survey_stretch(&emitter->assembler, first, ends[fitting - 1], NULL);
    }
    emit_kernel(emitter);
    return ends[fitting - 1];
}

// The loop's first place is its marker, and the second its boundary. Gives the place of its end.
static int32_t emit_launched_body(Emitter *emitter, const Loop *loop) {
    Compiler *compiler = emitter->compiler;
    emit_boundary(emitter, compiler->schedule.at[loop->start + 1].index);
    if (survey_stretch(&emitter->assembler, loop->start + 2, loop->end, loop) &&
        stretch_writes_buffer(&emitter->assembler)) {
        emit_kernel(emitter);
    } else {
        compiler->advice[loop->statement].not_launched = compiler->must_retry = true;
    }
    return loop->end;
}

static void emit_large_pass(Emitter *emitter, const Pass *pass, int32_t place) {
    if (pass->tuned != NONE) {
        emit_tuned(emitter, pass);
    } else {
        survey_stretch(&emitter->assembler, place, place + 1, NULL);
        emit_kernel(emitter);
    }
}

// Gives the next place to emit.
static int32_t emit_item(Emitter *emitter, int32_t place) {
    const Compiler *compiler = emitter->compiler;
    const Item item = compiler->schedule.at[place];
    if (end_of_small_item(emitter, place) > place) {
        return emit_small_items(emitter, place);
    }
    switch (item.kind) {
    case ITEM_PASS: emit_large_pass(emitter, &compiler->passes.at[item.index], place); break;
    case ITEM_CUT: emit_boundary(emitter, item.index); break;
    case ITEM_LOOP:
        end_preamble(emitter, item.index);
        emit_marker(emitter, item);
        if (compiler->loops.at[item.index].mode == MODE_LAUNCHED) {
            return emit_launched_body(emitter, &compiler->loops.at[item.index]);
        }
        break;
    case ITEM_END: emit_marker(emitter, item); break;
    case ITEM_BLOCK: break;
    }
    return place + 1;
}

static void emit_preset(Program *program, const Known *known, int32_t buffer) {
    if (known->series) {
        program->feeds[program->feed_count++] =
            (Feed){buffer, &known->series->entries, known->series->first};
    } else {
        program->presets[program->preset_count++] =
            (Preset){buffer, &known->matrix, known->placeholder};
        program->preset_bytes += matrix_bytes(&known->matrix);
    }
}

static void emit_presets(Emitter *emitter) {
    const Compiler *compiler = emitter->compiler;
    Program *program = emitter->program;
    for (int32_t i = 0; i < compiler->values.count; i++) {
        const Value *value = value_at(compiler, i);
        if (value->is.kind == VALUE_PRESET && value->stored) {
            emit_preset(program, &compiler->workunit->knowns[value->is.known],
                        tenant_of(emitter, i));
        }
    }
}

// A variable's buffer serves no other until the next boundary, so that a stop can go back.
static void end_tenancies(const Emitter *emitter) {
    const Compiler *compiler = emitter->compiler;
    const Program *program = emitter->program;
    for (int32_t i = 0; i < compiler->values.count; i++) {
        const Storage *storage = &emitter->storages[i];
        if (storage->tenant == 0) {
            continue;
        }
        const int32_t place = value_at(compiler, i)->storage_end / 2;
        int64_t end =
            place < compiler->schedule.count ? emitter->ops_through[place] : program->op_count + 1;
        if (storage->last_boundary > 0) {
            end = larger(end, storage->last_boundary < program->boundary_count
                                  ? program->boundaries[storage->last_boundary].op
                                  : program->op_count);
        }
        Tenant *tenant = &compiler->tenants.at[storage->tenant - 1];
        tenant->end_op = (int32_t)larger(tenant->end_op, end);
    }
}

static void emit_program(Emitter *emitter) {
    Compiler *compiler = emitter->compiler;
    Program *program = emitter->program;
    program->boundary_count = 0;
    emit_presets(emitter);
    for (int32_t place = 0; place < compiler->schedule.count && !compiler->failed;) {
        const bool is_hoisted = is_in_preamble(compiler, place);
        for (int32_t next = emit_item(emitter, place); place < next; place++) {
            emitter->ops_through[place] = program->op_count;
        }
        emitter->preamble_op = is_hoisted ? emitter->preamble_op : program->op_count;
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        const int32_t index = 2 * i;
        program->outputs[i].buffer = tenant_of(emitter, compiler->output_values[index]);
        program->outputs[i].score_buffer = tenant_of(emitter, compiler->output_values[index + 1]);
    }
    if (!compiler->failed) {
        end_tenancies(emitter);
    }
}

void write_operations(Compiler *compiler) {
    Program *program = compiler->program;
    const int32_t places = compiler->schedule.count;
    const int32_t loops = compiler->loops.count;
    program->ops = compiler_allocate(compiler, compiler->passes.count + 2 * loops, sizeof(Op));
    program->kernels = compiler_allocate(compiler, compiler->passes.count, sizeof(Kernel *));
    program->boundaries = compiler_allocate(compiler, program->boundary_count, sizeof(Boundary));
    program->preambles = compiler_allocate(compiler, loops, sizeof(Preamble));
    program->variables = compiler_allocate(compiler, compiler->holdings.count, sizeof(Variable));
    program->presets =
        compiler_allocate(compiler, (int64_t)compiler->workunit->known_count, sizeof(Preset));
    program->feeds =
        compiler_allocate(compiler, (int64_t)compiler->workunit->known_count, sizeof(Feed));
    Emitter emitter = {.compiler = compiler,
                       .program = program,
                       .storages =
                           compiler_allocate(compiler, compiler->values.count, sizeof(Storage)),
                       .ops_through = compiler_allocate(compiler, places, sizeof(int32_t)),
                       .preambles = compiler_allocate(compiler, loops, sizeof(int32_t)),
                       .loop_ops = compiler_allocate(compiler, loops, sizeof(int32_t)),
                       .table = compiler_allocate(compiler, 2 * places, sizeof(Kernel *)),
                       .table_slots = 2 * (size_t)places};
    assembler_create(&emitter.assembler, compiler);
    if (!compiler->failed) {
        emit_program(&emitter);
    }
    assembler_free(&emitter.assembler);
    free(emitter.storages);
    free(emitter.ops_through);
    free(emitter.preambles);
    free(emitter.loop_ops);
    free(emitter.table);
}
