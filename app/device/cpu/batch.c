// More lanes repay launches, the interpreter and the packing of shared factors, and keep all
// workers busy. Fewer stay in the cache, and make shorter checkpoints.
#include "device/cpu/batch.h"

#include "base/numbers.h"
#include "device/cpu/chores.h"
#include "device/cpu/groups.h"
#include "device/cpu/products.h"

enum { MOST_CANDIDATES = 32 };

// Rough times on a fast core.
static const double LAUNCH_SECONDS = 1e-6;          // with the engine's part
static const double BARRIER_SECONDS = 4e-6;         // more, if several workers share a launch
static const double SPILLED_BYTE_SECONDS = 0.03e-9; // to reach a byte beyond the level 2 cache
static const double NEW_BYTE_SECONDS = 1e-9;        // for the system to map a byte

static const double WAITED_SHARE = 0.1;
static const double NEARLY = 1.01;

typedef struct Candidate {
    int64_t lanes;
    double seconds; // for a batch
} Candidate;

// One lane, and then doubling shares for each worker.
static int list_candidates(Candidate *candidates, int64_t most, int workers) {
    int count = 0;
    for (int64_t lanes = 1; lanes < most && count < MOST_CANDIDATES - 1;
         lanes = larger(workers, 2 * lanes)) {
        candidates[count++] = (Candidate){lanes, 0};
    }
    candidates[count] = (Candidate){most, 0};
    return count + 1;
}

// The bytes of a lane's own buffers that an operation goes through.
static double lane_traffic(const Op *op) {
    if (op->kind == OP_PRODUCT) {
        const Product *product = &op->product;
        const int64_t elements = (product->left_stride ? product->rows * product->depth : 0) +
                                 (product->right_stride ? product->depth * product->cols : 0) +
                                 product->rows * product->cols;
        return (double)(elements * type_size(product->type));
    }
    if (op->kind == OP_ROWS) {
        return 2 * (double)(op->rows.rows * op->rows.cols * type_size(op->rows.type));
    }
    int64_t bytes = 0;
    for (int32_t i = 0; i < op->kernel->buffer_count; i++) {
        const KernelArray *array = &op->kernel->arrays[i];
        bytes += array->per_lane ? array_length(array) * type_size(array->type) : 0;
    }
    return (double)bytes;
}

// The time of the worker that has the most to do. Where several share a kernel, the others wait for
// a part of its last task.
static double shared_seconds(const Op *op, const KernelCost *cost, int64_t lanes, int workers) {
    if (op->kind == OP_PRODUCT) {
        const Product work = product_for_lanes(&op->product, lanes);
        return (work.fixed ? fixed_seconds(&work) : product_seconds(&work)) / workers;
    }
    if (op->kind == OP_ROWS) {
        const RowBatch batch = row_batch(&op->rows, lanes);
        return row_seconds(&batch) / (double)smaller(workers, batch.rows * batch.tiles);
    }
    const int64_t group = group_for(cost, divide_up(lanes, workers));
    const int64_t units = divide_up(lanes * kernel_tiles(op->kernel), workers);
    const int64_t task = workers == 1 ? 0 : larger(smaller(group, units), units / TASKS_PER_WORKER);
    return unit_seconds(cost, group) * ((double)units + WAITED_SHARE * (double)task);
}

// A lane's data stays in the cache only if it is small, and one worker has the lane to itself.
static double launch_seconds(double traffic, int64_t lanes, const Workers *workers) {
    const double bytes = traffic * (double)lanes / workers->count;
    const bool spills = lanes < workers->count || bytes > (double)workers->cache_bytes;
    return LAUNCH_SECONDS + (workers->count > 1 ? BARRIER_SECONDS : 0) +
           (spills ? bytes * SPILLED_BYTE_SECONDS : 0);
}

// `launches` and `rounds` are how often the operation runs in a batch.
static void add_op(Candidate *candidates, int count, const Op *op, const Workers *workers,
                   double launches, double rounds) {
    const KernelCost cost = op->kind == OP_KERNEL ? kernel_cost(op->kernel) : (KernelCost){0};
    const double traffic = lane_traffic(op);
    for (Candidate *candidate = candidates; candidate < candidates + count; candidate++) {
        candidate->seconds += launches * launch_seconds(traffic, candidate->lanes, workers) +
                              rounds * shared_seconds(op, &cost, candidate->lanes, workers->count);
    }
}

static void add_ops(Candidate *candidates, int count, const Program *program,
                    const Workers *workers) {
    double launches = 1;
    double rounds = 1;
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        if (op_is_marker(op) && op->loop.kind != LOOP_OF_TRIALS) {
            const bool in_kernel = op->loop.kind == LOOP_IN_KERNEL;
            const int64_t passes = larger(1, op->loop.count / (in_kernel ? 1 : op->loop.stride));
            const double factor = op->kind == OP_LOOP ? (double)passes : 1 / (double)passes;
            rounds *= factor;
            launches *= in_kernel ? 1 : factor;
        } else if (!op_is_marker(op) && op->per_lane) {
            add_op(candidates, count, op, workers, launches, rounds);
        }
    }
}

static double run_seconds(const Program *program, Candidate candidate) {
    return candidate.seconds * (double)program->trial_count / (double)candidate.lanes +
           (double)candidate.lanes * (double)program->lane_bytes * NEW_BYTE_SECONDS;
}

int64_t best_batch(const Program *program, const Workers *workers) {
    Candidate candidates[MOST_CANDIDATES];
    const int count = list_candidates(candidates, program->most_lanes, workers->count);
    add_ops(candidates, count, program, workers);
    const Candidate *best = candidates;
    for (int i = 1; i < count; i++) {
        if (run_seconds(program, candidates[i]) < run_seconds(program, *best)) {
            best = &candidates[i];
        }
    }
    const Candidate *fewest = candidates;
    while (fewest < best && run_seconds(program, *fewest) > NEARLY * run_seconds(program, *best)) {
        fewest++;
    }
    return fewest->lanes;
}
