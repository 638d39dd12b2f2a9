// Packs storages into buffers, in one sweep over the operations. A buffer is as large as its
// largest tenant. Free buffers are listed by size class, a power of two, which keeps the sweep
// linear.
#include "base/memory.h"
#include "base/numbers.h"
#include "workunit/lowering.h"

#include <stdlib.h>

enum { SIZE_CLASSES = 64, CANDIDATES = 16, BUFFER_ALIGNMENT = 16 };

typedef struct Packing {
    Program *program;
    Storage *storages;
    int32_t *next_buffer;  // after each buffer in its list
    int32_t *freed_at;     // for each operation, the list of buffers that fall free before it
    int32_t *next_request; // after each storage, the next of its class
    int32_t free[SIZE_CLASSES];
    int32_t coming[SIZE_CLASSES]; // the first storage of each class that has no buffer yet
} Packing;

static int size_class(int64_t bytes) {
    return 63 - __builtin_clzll((uint64_t)round_up(bytes, BUFFER_ALIGNMENT));
}

static bool is_shared(const Storage *storage) {
    return storage->use != USE_NONE && storage->use != USE_OUTPUT;
}

static void push(Packing *packing, int32_t *list, int32_t buffer) {
    packing->next_buffer[buffer] = *list;
    *list = buffer;
}

static int32_t pop(Packing *packing, int32_t *list) {
    int32_t buffer = *list;
    *list = packing->next_buffer[buffer];
    return buffer;
}

static int32_t take_nearest(Packing *packing, int32_t *list, int64_t bytes) {
    const int64_t *sizes = packing->program->buffer_bytes;
    int32_t *best = list;
    for (int seen = 0; seen < CANDIDATES && *list != NO_BUFFER; seen++) {
        best = llabs(sizes[*list] - bytes) < llabs(sizes[*best] - bytes) ? list : best;
        list = &packing->next_buffer[*list];
    }
    return pop(packing, best);
}

// The class to take a buffer from, or -1. A larger buffer is only borrowed if no larger storage can
// want it meanwhile, since that would cost a new large buffer to save a small one.
static int choose_class(const Packing *packing, const Storage *storage) {
    const int own = size_class(storage->bytes);
    for (int size = own; size < SIZE_CLASSES; size++) {
        int32_t rival = packing->coming[size];
        bool wanted =
            size > own && rival != NONE && packing->storages[rival].first_op < storage->end_op;
        if (packing->free[size] != NO_BUFFER && !wanted) {
            return size;
        }
    }
    int size = own - 1;
    while (size >= 0 && packing->free[size] == NO_BUFFER) {
        size--;
    }
    return size;
}

static void place_storage(Packing *packing, int32_t index) {
    Program *program = packing->program;
    Storage *storage = &packing->storages[index];
    int64_t bytes = round_up(storage->bytes, BUFFER_ALIGNMENT);
    int size = is_shared(storage) ? choose_class(packing, storage) : -1;
    storage->buffer =
        size < 0 ? program->buffer_count++ : take_nearest(packing, &packing->free[size], bytes);
    program->buffer_bytes[storage->buffer] = larger(program->buffer_bytes[storage->buffer], bytes);
    if (is_shared(storage)) {
        packing->coming[size_class(bytes)] = packing->next_request[index];
        push(packing, &packing->freed_at[storage->end_op], storage->buffer);
    }
}

// A value is kept to the end of the last statement that needs it, so that this can start again.
static void prepare(Packing *packing, int32_t storage_count) {
    const Program *program = packing->program;
    for (int size = 0; size < SIZE_CLASSES; size++) {
        packing->free[size] = NO_BUFFER;
        packing->coming[size] = NONE;
    }
    for (int32_t op = 0; op <= program->op_count + 1; op++) {
        packing->freed_at[op] = NO_BUFFER;
    }
    for (int32_t i = storage_count - 1; i >= 0; i--) {
        Storage *storage = &packing->storages[i];
        int32_t after = storage->last_statement + 1;
        storage->end_op = (int32_t)larger(storage->end_op, after < program->statement_count
                                                               ? program->statements[after].first_op
                                                               : program->op_count);
        if (is_shared(storage)) {
            packing->next_request[i] = packing->coming[size_class(storage->bytes)];
            packing->coming[size_class(storage->bytes)] = i;
        }
    }
}

// Storages are numbered in the order of their first operations.
static void pack(Packing *packing, int32_t storage_count) {
    int32_t op = 0;
    for (int32_t i = 0; i < storage_count; i++) {
        for (; op <= packing->storages[i].first_op; op++) {
            while (packing->freed_at[op] != NO_BUFFER) {
                int32_t buffer = pop(packing, &packing->freed_at[op]);
                int size = size_class(packing->program->buffer_bytes[buffer]);
                push(packing, &packing->free[size], buffer);
            }
        }
        if (packing->storages[i].use != USE_NONE) {
            place_storage(packing, i);
        }
    }
}

static void renumber(const Storage *storages, int32_t *place) {
    *place = *place == NO_BUFFER ? NO_BUFFER : storages[*place].buffer;
}

static void renumber_program(Program *program, const Storage *storages) {
    for (int32_t at = 0; at < program->op_count; at++) {
        Op *op = &program->ops[at];
        renumber(storages, &op->out.buffer);
        for (int i = 0; i < op->input_count; i++) {
            renumber(storages, &op->inputs[i].buffer);
        }
        for (int i = 0; op->kind == OP_PRODUCT && i < SCRATCH_COUNT; i++) {
            renumber(storages, &op->product.scratch[i]);
        }
    }
    for (int32_t i = 0; i < program->preset_count; i++) {
        renumber(storages, &program->presets[i].buffer);
    }
    for (int32_t i = 0; i < program->variable_count; i++) {
        renumber(storages, &program->variables[i].buffer);
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        renumber(storages, &program->outputs[i].buffer);
    }
}

bool assign_buffers(Lowering *lowering) {
    Program *program = lowering->program;
    Error *error = lowering->error;
    size_t count = (size_t)lowering->storage_count;
    program->buffer_bytes = allocate(count, sizeof(int64_t), error);
    Packing packing = {.program = program,
                       .storages = lowering->storages,
                       .next_buffer = allocate(count, sizeof(int32_t), error),
                       .freed_at = allocate((size_t)program->op_count + 2, sizeof(int32_t), error),
                       .next_request = allocate(count, sizeof(int32_t), error)};
    bool allocated =
        program->buffer_bytes && packing.next_buffer && packing.freed_at && packing.next_request;
    if (allocated) {
        prepare(&packing, lowering->storage_count);
        pack(&packing, lowering->storage_count);
        renumber_program(program, lowering->storages);
    }
    free(packing.next_buffer);
    free(packing.freed_at);
    free(packing.next_request);
    return allocated;
}
