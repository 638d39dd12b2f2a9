#include "engine/cold_code.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Up to so much code, all of it is compiled: in a second or two.
enum { FEW_KERNELS = 24, FEW_INSTRUCTIONS = 4096 };

enum { SMALL_ARRAY_BYTES = 256 << 10 };

// In machine instructions: what a run on the host costs beyond its work, for draining the queue and
// copying; and the most that all runs of one kernel may cost, which is well below one compile.
static const double RUN_OVERHEAD = 1e5;
static const double MOST_COLD_WORK = 3e7;

typedef struct KernelUse {
    const Kernel *kernel;
    int32_t op;
    double work; // infinite if the operation cannot be cold
} KernelUse;

static bool has_much_code(const Program *program) {
    int64_t instructions = 0;
    for (int32_t i = 0; i < program->kernel_count; i++) {
        instructions += program->kernels[i]->instruction_count;
    }
    return program->kernel_count > FEW_KERNELS || instructions > FEW_INSTRUCTIONS;
}

static bool must_compile_all(void) {
    const char *value = getenv("LOCKSTEP_COMPILE_ALL");
    return value && strcmp(value, "1") == 0;
}

// The OP_LOOP of a kernel's `launch_loop` stands just before it.
static int64_t launch_loop_rounds(const Op *op) {
    return op->kernel->launch_loop == NO_LOOP ? 1 : op[-1].loop.count;
}

static double work_of_one_run(const Program *program, const Op *op, int64_t lanes) {
    for (int32_t i = 0; i < op->kernel->buffer_count; i++) {
        if (array_extent(program, op, i, lanes) > SMALL_ARRAY_BYTES) {
            return INFINITY;
        }
    }
    return RUN_OVERHEAD +
           op_work(op) * (double)(op->per_lane ? lanes : 1) * (double)launch_loop_rounds(op);
}

static int by_kernel(const void *a, const void *b) {
    const uintptr_t left = (uintptr_t)((const KernelUse *)a)->kernel;
    const uintptr_t right = (uintptr_t)((const KernelUse *)b)->kernel;
    return (left > right) - (left < right);
}

static void mark_cold_kernels(KernelUse *uses, size_t count, bool *cold) {
    qsort(uses, count, sizeof *uses, by_kernel);
    for (size_t first = 0, end = 0; first < count; first = end) {
        double work = 0;
        for (; end < count && uses[end].kernel == uses[first].kernel; end++) {
            work += uses[end].work;
        }
        for (size_t i = first; i < end; i++) {
            cold[uses[i].op] = work <= MOST_COLD_WORK;
        }
    }
}

// A tiny operation that follows a cold one stays on the host, however often its kernel is used
// elsewhere, as that costs less than the way to the device and back.
static void extend_cold_stretches(const Program *program, int64_t lanes, bool *cold) {
    for (int32_t i = 1; i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        cold[i] |= cold[i - 1] && op->kind == OP_KERNEL &&
                   work_of_one_run(program, op, lanes) < 2 * RUN_OVERHEAD;
    }
}

static bool mark_cold_ops(const Program *program, int64_t lanes, bool *cold, Error *error) {
    double *executions = count_executions(program, lanes, error);
    KernelUse *uses = executions ? allocate((size_t)program->op_count, sizeof *uses, error) : NULL;
    const bool allocated = uses != NULL;
    size_t count = 0;
    for (int32_t i = 0; allocated && i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        if (op->kind == OP_KERNEL) {
            double work = executions[i] * work_of_one_run(program, op, lanes);
            uses[count++] = (KernelUse){op->kernel, i, work};
        }
    }
    if (allocated) {
        mark_cold_kernels(uses, count, cold);
        extend_cold_stretches(program, lanes, cold);
    }
    free(uses);
    free(executions);
    return allocated;
}

bool *find_cold_ops(const Program *program, const Device *device, int64_t lanes, Error *error) {
    bool *cold = allocate((size_t)program->op_count, sizeof *cold, error);
    if (cold && device->info.backend != &cpu_backend && has_much_code(program) &&
        !must_compile_all() && !mark_cold_ops(program, lanes, cold, error)) {
        free(cold);
        return NULL;
    }
    return cold;
}

bool clear_cold_arrays(const Mirror *mirror, const bool *cold, int64_t lanes, Error *error) {
    const Program *program = mirror->program;
    int64_t *bytes = allocate((size_t)program->buffer_count, sizeof *bytes, error);
    bool cleared = bytes != NULL;
    for (int32_t index = 0; cleared && index < program->op_count; index++) {
        const Op *op = &program->ops[index];
        for (int32_t i = 0; cold[index] && i < op->kernel->buffer_count; i++) {
            if (op->kernel->arrays[i].written) {
                int64_t *most = &bytes[op->buffers[i]];
                *most = larger(*most, array_extent(program, op, i, lanes));
            }
        }
    }
    for (int32_t i = 0; cleared && i < program->buffer_count; i++) {
        cleared = bytes[i] == 0 ||
                  device_clear(mirror->device, mirror->device_buffers[i], bytes[i], error);
    }
    free(bytes);
    return cleared;
}

bool run_cold_op(Mirror *mirror, Cursor *cursor, int64_t first_trial, Error *error) {
    const Program *program = mirror->program;
    const Op *op = &program->ops[cursor->op];
    const int depth = op->kernel->launch_loop;
    cursor->pass_rounds = launch_loop_rounds(op) - (depth == NO_LOOP ? 0 : cursor->rounds[depth]);
    KernelRun run = {.op = op,
                     .lanes = cursor_op_lanes(cursor, program),
                     .first_trial = first_trial,
                     .round_count = cursor->pass_rounds};
    memcpy(run.rounds, cursor->rounds, sizeof run.rounds);
    cursor_enter(cursor, program, cursor->op + 1);
    return mirror_run(mirror, &run, error);
}
