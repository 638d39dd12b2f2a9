// Packs tenants into buffers, in one sweep over the operations, and chooses the most lanes that a
// batch may have. A buffer is as large as its largest tenant. Free buffers are listed by size
// class, a power of two, which keeps the sweep linear.
#include "base/numbers.h"
#include "lower/graph.h"

#include <stdlib.h>

enum { SIZE_CLASSES = 64, CANDIDATES = 16, BUFFER_ALIGNMENT = 16 };

// What the lanes beyond the first may take. It fills a large GPU, and fits a small one.
enum { LANE_BUDGET = 512 << 20, MOST_LANES = 1 << 22 };

typedef struct Lease {
    int64_t bytes; // 0 for scratch that is not needed
    int32_t buffer;
    int32_t next_request; // the next tenant of its class
} Lease;

typedef struct Packing {
    Program *program;
    const Tenant *tenants; // in the order of their first operations
    int32_t tenant_count;
    Lease *leases; // by tenant
    int64_t *buffer_bytes;
    int32_t *next_buffer; // after each buffer in its list
    int32_t *freed_at;    // for each operation, the list of buffers that fall free before it
    int32_t free[SIZE_CLASSES];
    int32_t coming[SIZE_CLASSES]; // the first tenant of each class that has no buffer yet
} Packing;

static int size_class(int64_t bytes) {
    return 63 - __builtin_clzll((uint64_t)bytes);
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
    const int64_t *sizes = packing->buffer_bytes;
    int32_t *best = list;
    for (int seen = 0; seen < CANDIDATES && *list != NO_BUFFER; seen++) {
        best = llabs(sizes[*list] - bytes) < llabs(sizes[*best] - bytes) ? list : best;
        list = &packing->next_buffer[*list];
    }
    return pop(packing, best);
}

// The class to take a buffer from, or -1. A larger buffer is only borrowed if no larger tenant can
// want it meanwhile, since that would cost a new large buffer to save a small one.
static int choose_class(const Packing *packing, int32_t tenant) {
    const int own = size_class(packing->leases[tenant].bytes);
    for (int size = own; size < SIZE_CLASSES; size++) {
        int32_t rival = packing->coming[size];
        bool wanted = size > own && rival != NONE &&
                      packing->tenants[rival].first_op < packing->tenants[tenant].end_op;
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

static void place_tenant(Packing *packing, int32_t index) {
    const Tenant *tenant = &packing->tenants[index];
    Lease *lease = &packing->leases[index];
    int size = tenant->alone ? -1 : choose_class(packing, index);
    if (size < 0) {
        lease->buffer = packing->program->buffer_count++;
        packing->buffer_bytes[lease->buffer] = 0;
    } else {
        lease->buffer = take_nearest(packing, &packing->free[size], lease->bytes);
    }
    packing->buffer_bytes[lease->buffer] =
        larger(packing->buffer_bytes[lease->buffer], lease->bytes);
    if (!tenant->alone) {
        packing->coming[size_class(lease->bytes)] = lease->next_request;
        push(packing, &packing->freed_at[tenant->end_op], lease->buffer);
    }
}

static int64_t bytes_for(const Program *program, const Tenant *tenant, int64_t lanes) {
    if (tenant->scratch_of == NONE) {
        return tenant->bytes * (tenant->per_lane ? lanes : 1);
    }
    const Op *op = &program->ops[tenant->scratch_of];
    lanes = op->per_lane ? lanes : 1;
    return op->kind == OP_ROWS ? row_scratch_bytes(&op->rows, lanes)
                               : product_scratch_bytes(&op->product, lanes, tenant->use);
}

static void prepare(Packing *packing, int64_t lanes) {
    Program *program = packing->program;
    program->buffer_count = 0;
    for (int size = 0; size < SIZE_CLASSES; size++) {
        packing->free[size] = NO_BUFFER;
        packing->coming[size] = NONE;
    }
    for (int32_t op = 0; op <= program->op_count + 1; op++) {
        packing->freed_at[op] = NO_BUFFER;
    }
    for (int32_t i = packing->tenant_count - 1; i >= 0; i--) {
        int64_t bytes = round_up(bytes_for(program, &packing->tenants[i], lanes), BUFFER_ALIGNMENT);
        packing->leases[i] = (Lease){bytes, NO_BUFFER, NONE};
        if (bytes > 0 && !packing->tenants[i].alone) {
            packing->leases[i].next_request = packing->coming[size_class(bytes)];
            packing->coming[size_class(bytes)] = i;
        }
    }
}

// Gives the bytes of all buffers.
static int64_t pack(Packing *packing, int64_t lanes) {
    prepare(packing, lanes);
    int32_t op = 0;
    for (int32_t i = 0; i < packing->tenant_count; i++) {
        for (; op <= packing->tenants[i].first_op; op++) {
            while (packing->freed_at[op] != NO_BUFFER) {
                int32_t buffer = pop(packing, &packing->freed_at[op]);
                push(packing, &packing->free[size_class(packing->buffer_bytes[buffer])], buffer);
            }
        }
        if (packing->leases[i].bytes > 0) {
            place_tenant(packing, i);
        }
    }
    int64_t bytes = 0;
    for (int32_t i = 0; i < packing->program->buffer_count; i++) {
        bytes += packing->buffer_bytes[i];
    }
    return bytes;
}

// The cost of a lane is taken from two large batches, as the first lanes may fit in buffers that
// other tenants need anyway.
static void choose_lanes(Packing *packing, const LowerOptions *options) {
    enum { SAMPLE = 1 << 16 };
    Program *program = packing->program;
    program->most_lanes = 1;
    if (program->trial_count > 1) {
        const int64_t more = pack(packing, 2 * SAMPLE) - pack(packing, SAMPLE);
        program->lane_bytes = divide_up(larger(0, more), SAMPLE);
        program->most_lanes =
            options->unfused
                ? 1
                : smaller(1 + LANE_BUDGET / larger(1, program->lane_bytes), MOST_LANES);
    }
    program->most_lanes = smaller(larger(program->most_lanes, options->least_lanes),
                                  program->window ? program->window : program->trial_count);
}

static void renumber_scratch(Scratch *scratch, const Lease *leases) {
    *scratch = (Scratch){leases[scratch->buffer].buffer, leases[scratch->buffer].bytes};
}

static void renumber_rows(RowWork *work, const Lease *leases) {
    work->inputs[0] = leases[work->inputs[0]].buffer;
    work->inputs[1] = leases[work->inputs[1]].buffer;
    work->out = leases[work->out].buffer;
    renumber_scratch(&work->scratch, leases);
}

static void renumber_product(Product *product, const Lease *leases) {
    product->left.array = leases[product->left.array].buffer;
    product->right.array = leases[product->right.array].buffer;
    product->out = leases[product->out].buffer;
    for (ScratchUse use = 0; use < SCRATCH_COUNT; use++) {
        renumber_scratch(&product->scratch[use], leases);
    }
}

static void promise_spare(Program *program, Op *op) {
    const int64_t bytes = product_spare_bytes(&op->product, op->per_lane ? program->most_lanes : 1);
    op->product.spare = (Scratch){bytes > 0 ? program->buffer_count : NO_BUFFER, bytes};
    program->spare_bytes = larger(program->spare_bytes, bytes);
}

static void renumber_program(Program *program, const Lease *leases) {
    for (int32_t at = 0; at < program->op_count; at++) {
        Op *op = &program->ops[at];
        if (op->kind == OP_PRODUCT) {
            renumber_product(&op->product, leases);
            promise_spare(program, op);
        } else if (op->kind == OP_ROWS) {
            renumber_rows(&op->rows, leases);
        }
        for (int32_t i = 0; op->kind == OP_KERNEL && i < op->kernel->buffer_count; i++) {
            op->buffers[i] = leases[op->buffers[i]].buffer;
        }
    }
    for (int32_t i = 0; i < program->preset_count; i++) {
        program->presets[i].buffer = leases[program->presets[i].buffer].buffer;
    }
    for (int32_t i = 0; i < program->variable_count; i++) {
        program->variables[i].buffer = leases[program->variables[i].buffer].buffer;
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        program->outputs[i].buffer = leases[program->outputs[i].buffer].buffer;
        program->outputs[i].score_buffer = leases[program->outputs[i].score_buffer].buffer;
    }
    for (int32_t i = 0; i < program->feed_count; i++) {
        program->feeds[i].buffer = leases[program->feeds[i].buffer].buffer;
    }
}

void assign_buffers(Compiler *compiler) {
    Program *program = compiler->program;
    const int32_t count = compiler->tenants.count;
    program->buffer_bytes = compiler_allocate(compiler, count, sizeof(int64_t));
    Packing packing = {.program = program,
                       .tenants = compiler->tenants.at,
                       .tenant_count = count,
                       .leases = compiler_allocate(compiler, count, sizeof(Lease)),
                       .buffer_bytes = program->buffer_bytes,
                       .next_buffer = compiler_allocate(compiler, count, sizeof(int32_t)),
                       .freed_at =
                           compiler_allocate(compiler, program->op_count + 2, sizeof(int32_t))};
    if (!compiler->failed) {
        choose_lanes(&packing, compiler->options);
        program->memory_bytes = WORKING_BYTES + (uint64_t)pack(&packing, program->most_lanes);
        renumber_program(program, packing.leases);
    }
    free(packing.leases);
    free(packing.next_buffer);
    free(packing.freed_at);
}
