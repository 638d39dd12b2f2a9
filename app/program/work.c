#include "program/work.h"

#include "base/numbers.h"

// A compromise between CPUs and GPUs; docs/speed.md shows how well it holds for whole jobs.
enum { INSTRUCTION_WORK = 3, BYTE_WORK = 10 };

// Outside `trials` no other lanes share the wait for a stage, however small that is.
static const double STAGE_WORK = 5000;

// No array counts for more than a stage goes through: a gather may take a row of a large one.
static double kernel_bytes(const Op *op) {
    const Kernel *kernel = op->kernel;
    int64_t most = 0;
    for (int32_t i = 0; i < kernel->stage_count; i++) {
        most = larger(most, kernel->stages[i].rows * kernel->stages[i].cols);
    }
    int64_t bytes = 0;
    for (const KernelArray *array = kernel->arrays; array < kernel->arrays + kernel->buffer_count;
         array++) {
        const bool is_cached = op->per_lane && !array->per_lane;
        bytes += is_cached ? 0
                           : smaller(most, array_length(array)) * type_size(array->type) *
                                 (array->read + array->written);
    }
    return (double)bytes;
}

static double product_bytes(const Op *op) {
    const Product *product = &op->product;
    const int64_t rows = op->per_lane && product->left_stride == 0 ? 0 : product->rows;
    const int64_t cols = op->per_lane && product->right_stride == 0 ? 0 : product->cols;
    return (double)((rows + cols) * product->depth + product->rows * product->cols) *
           (double)type_size(product->type);
}

// Of one lane and one round. A loop within a kernel keeps its state out of memory.
static double round_work(const Op *op) {
    switch (op->kind) {
    case OP_KERNEL:
        return INSTRUCTION_WORK * op_work(op) +
               (op->kernel->launch_loop == NO_LOOP ? BYTE_WORK * kernel_bytes(op) : 0);
    case OP_PRODUCT: return 2 * op_work(op) + BYTE_WORK * product_bytes(op);
    case OP_ROWS: return INSTRUCTION_WORK * op_work(op);
    case OP_LOOP:
    case OP_END: break;
    }
    return 0;
}

Work program_work(const Program *program) {
    Work work = {0};
    double rounds[MAX_LOOP_DEPTH + 1] = {1}; // of all the open loops together
    int open = 0;
    bool in_trials = false;
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        if (op->kind == OP_LOOP) {
            const int64_t count = op->loop.kind == LOOP_OF_TRIALS ? 1
                                  : op->loop.kind == LOOP_FIXED   ? op->loop.count / op->loop.stride
                                                                  : op->loop.count;
            rounds[open + 1] = rounds[open] * (double)count;
        }
        if (op_is_marker(op)) {
            open += op->kind == OP_LOOP ? 1 : -1;
            in_trials ^= op->loop.kind == LOOP_OF_TRIALS;
        } else if (in_trials) {
            work.per_trial += rounds[open] * round_work(op);
        } else {
            const int stages = op->kind == OP_KERNEL ? op->kernel->stage_count : 1;
            work.setup += rounds[open] * (round_work(op) + STAGE_WORK * stages);
        }
    }
    return work;
}
