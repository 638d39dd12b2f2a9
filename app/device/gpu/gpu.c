// Turns operations into steps and calls, and keeps the kernels that are loaded.
#include "device/gpu/gpu.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

// A batch should last for many launch overheads, and end in few part-filled waves. Beyond that,
// more lanes only make checkpoints larger.
int64_t gpu_choose_lanes(const Device *device, const Program *program) {
    enum { BYTES_PER_PROCESSOR = 4 << 20, LANES_PER_PROCESSOR = 16384, WHOLE_GROUPS = 128 };
    const int64_t processors = ((const Gpu *)device)->traits.target.processors;
    const int64_t share =
        smaller(LANES_PER_PROCESSOR, BYTES_PER_PROCESSOR / larger(1, program->lane_bytes));
    const int64_t lanes = smaller(program->most_lanes, larger(1, share) * processors);
    if (lanes >= program->trial_count || lanes < processors) {
        return lanes;
    }
    const int64_t multiple =
        processors * (lanes >= 4 * processors * WHOLE_GROUPS ? WHOLE_GROUPS : 1);
    return lanes / multiple * multiple;
}

static bool is_same_kernel(const GpuKernel *a, const GpuKernel *b) {
    return strcmp(a->name, b->name) == 0 && a->type == b->type && a->variant == b->variant &&
           memcmp(a->id, b->id, sizeof a->id) == 0 && a->teams.size == b->teams.size &&
           a->teams.per_group == b->teams.per_group && a->threads == b->threads;
}

static const GpuKernel *find_loaded(const Gpu *gpu, const GpuKernel *wanted) {
    const GpuKernel *kernel = gpu->kernels;
    while (kernel && !is_same_kernel(kernel, wanted)) {
        kernel = kernel->next;
    }
    return kernel;
}

static const GpuKernel *load(Gpu *gpu, GpuKernel wanted, const ThreadCode *code, Error *error) {
    GpuKernel *kernel = allocate(1, sizeof *kernel, error);
    if (!kernel) {
        return NULL;
    }
    *kernel = wanted;
    const double start = clock_seconds();
    const bool loaded = gpu->load(gpu, kernel, code, error);
    gpu->device.build_seconds += clock_seconds() - start;
    if (!loaded) {
        gpu->unload(gpu, kernel);
        free(kernel);
        return NULL;
    }
    kernel->next = gpu->kernels;
    return gpu->kernels = kernel;
}

const GpuKernel *gpu_load_tuned(Gpu *gpu, GpuKernel wanted, Error *error) {
    const GpuKernel *kernel = find_loaded(gpu, &wanted);
    return kernel ? kernel : load(gpu, wanted, NULL, error);
}

const GpuKernel *gpu_load_plain(Gpu *gpu, const char *source, const char *name, Type type,
                                Error *error) {
    for (;; gpu->plain_halvings++) {
        Error failure = {0};
        const GpuKernel wanted = {.name = name,
                                  .source = source,
                                  .type = type,
                                  .threads = gpu->traits.target.group_size >> gpu->plain_halvings};
        const GpuKernel *kernel = gpu_load_tuned(gpu, wanted, &failure);
        if (kernel) {
            return kernel;
        }
        if (failure.cause != CAUSE_UNSUITED || wanted.threads <= SMALLEST_KERNEL_GROUP) {
            *error = failure;
            return NULL;
        }
    }
}

Step gpu_plain_step(const Gpu *gpu, int64_t units, double unit_seconds) {
    enum { RESIDENT_GROUPS = 4 };
    return (Step){.units = units,
                  .grain = (int64_t)gpu->traits.target.processors * RESIDENT_GROUPS,
                  .period = units,
                  .unit_seconds = unit_seconds};
}

static const GpuKernel *load_generated(Gpu *gpu, const PlanRequest *request, const Target *target,
                                       Error *error) {
    const Kernel *source = request->op->kernel;
    GpuKernel wanted = {.name = GENERATED_NAME,
                        .teams = choose_teams(source, target, request->most_lanes)};
    wanted.threads = wanted.teams.size * wanted.teams.per_group;
    memcpy(wanted.id, source->id, sizeof wanted.id);
    const GpuKernel *kernel = find_loaded(gpu, &wanted);
    if (!kernel) {
        ThreadCode code;
        const double start = clock_seconds();
        const bool generated = generate(source, target, wanted.teams, &code, error);
        gpu->device.build_seconds += clock_seconds() - start;
        kernel = generated ? load(gpu, wanted, &code, error) : NULL;
        code_free(&code);
    }
    return kernel;
}

// A driver may say, once it has built a kernel, that its groups must be smaller.
static const GpuKernel *load_fitting(Gpu *gpu, const PlanRequest *request, Error *error) {
    for (Target target = gpu->traits.target;; target.group_size /= 2) {
        Error failure = {0};
        const GpuKernel *kernel = load_generated(gpu, request, &target, &failure);
        if (kernel) {
            return kernel;
        }
        if (failure.cause != CAUSE_UNSUITED || target.group_size <= SMALLEST_KERNEL_GROUP) {
            *error = failure;
            return NULL;
        }
    }
}

void gpu_unload_all(Gpu *gpu) {
    for (GpuKernel *kernel; (kernel = gpu->kernels);) {
        gpu->kernels = kernel->next;
        gpu->unload(gpu, kernel);
        free(kernel);
    }
}

bool gpu_add_step(Plan *plan, Step step, const Call *call, Error *error) {
    Step *added = plan_add_step(plan, error);
    step.call = added ? allocate(1, sizeof *call, error) : NULL;
    if (step.call) {
        *(Call *)step.call = *call;
        *added = step;
    }
    return step.call != NULL;
}

static bool plan_kernel(Gpu *gpu, const PlanRequest *request, Plan *plan, Error *error) {
    enum { THREADS_PER_PROCESSOR = 1024 };
    const Kernel *source = request->op->kernel;
    Call call = {.kind = CALL_GENERATED,
                 .kernel = load_fitting(gpu, request, error),
                 .buffer_count = source->buffer_count,
                 .argument_bytes = sizeof(GeneratedArguments),
                 .arguments.generated.lanes = request->lanes};
    if (!call.kernel) {
        return false;
    }
    memcpy(call.buffers, request->op->buffers, (size_t)source->buffer_count * sizeof(int32_t));
    const int per_group = call.kernel->teams.per_group;
    const int64_t units = divide_up(request->lanes, per_group) * kernel_tiles(source);
    const double work = source->work * per_group / (double)kernel_tiles(source);
    const int64_t resident = smaller(16, THREADS_PER_PROCESSOR / call.kernel->threads);
    const Step step = {.units = units,
                       .grain = gpu->traits.target.processors * resident,
                       .period = units,
                       .unit_seconds = 2 * work / SLOW_OPERATIONS_PER_SECOND};
    return gpu_add_step(plan, step, &call, error);
}

bool gpu_plan(Device *device, const PlanRequest *request, Plan *plan, Error *error) {
    Gpu *gpu = (Gpu *)device;
    const OpKind kind = request->op->kind;
    return kind == OP_PRODUCT ? gpu_plan_product(gpu, request, plan, error)
           : kind == OP_ROWS  ? gpu_plan_rows(gpu, request, plan, error)
                              : plan_kernel(gpu, request, plan, error);
}

void gpu_discard(Device *device, Plan *plan) {
    (void)device;
    for (int i = 0; i < plan->step_count; i++) {
        free(plan->steps[i].call);
    }
}

static void aim_generated(GeneratedArguments *arguments, const Slice *slice, const Launch *launch,
                          const int64_t *origin) {
    arguments->first_group = launch->first;
    arguments->first_trial = slice->first_trial;
    arguments->round_count = launch->round_count;
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        arguments->rounds[depth] = launch->rounds[depth] - (origin ? origin[depth] : 0);
    }
}

static void aim_tiles(ProductArguments *product, int64_t first) {
    const int64_t tiles = (int64_t)product->tiles_down * product->tiles_across * product->count;
    product->first_tile = (u32)(first % tiles);
    product->first_run = (u32)(first / tiles);
}

Call *gpu_call(const Slice *slice, const Launch *launch, const int64_t *origin) {
    Call *call = launch->plan->steps[launch->step].call;
    switch (call->kind) {
    case CALL_GENERATED: aim_generated(&call->arguments.generated, slice, launch, origin); break;
    case CALL_TILES: aim_tiles(&call->arguments.product, launch->first); break;
    case CALL_REPACK: call->arguments.repack.first_group = (u32)launch->first; break;
    case CALL_SPLIT_K: call->arguments.split.first_group = (u32)launch->first; break;
    case CALL_SCALES: call->arguments.scales.first_group = (u32)launch->first; break;
    case CALL_BAND: call->arguments.band.first_group = (u32)launch->first; break;
    case CALL_SORT: call->arguments.sort.first_group = (u32)launch->first; break;
    case CALL_ROWS: call->arguments.rows.first_group = (u32)launch->first; break;
    }
    return call;
}
