// The CPU back end. A leading thread takes slices from a queue and runs them with the workers, so
// the engine's thread is as free as with a GPU.
#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "device/cpu/batch.h"
#include "device/cpu/groups.h"
#include "device/cpu/launches.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
    SLICE_LAUNCHES = 4096,
    CACHE_BUCKETS = 1 << 14,
};

// What a launch may take on a very slow processor, however little it does.
static const double LAUNCH_SECONDS = 1e-6;

// A variant of the device.
typedef struct InstructionSet {
    const char *name;
    const Routines *routines[TYPE_COUNT];
    double slowness; // how many times a guess for a fast core it may take on a very slow one
} InstructionSet;

// Plans share the translation of a kernel, and the last to be discarded frees it.
typedef struct SharedBytecode SharedBytecode;
struct SharedBytecode {
    uint8_t id[KERNEL_ID_BYTES];
    int variant;
    int64_t group; // as it was asked for
    Bytecode *code;
    int64_t plans;
    SharedBytecode *next; // in its bucket
};

// A step's call, with what must be released when its plan is discarded.
typedef struct OwnedCall {
    CpuCall call;
    SharedBytecode *shared;
} OwnedCall;

typedef struct Fence {
    Slice slice;
    FenceState state;
} Fence;

typedef struct CpuDevice {
    Device device;
    const InstructionSet *sets;
    SharedBytecode *cache[CACHE_BUCKETS];
    Workers workers;
    Thread leader;

    Monitor monitor; // guards the rest
    Fence fences[MAX_FENCES];
    int queue[MAX_FENCES]; // fences, in the order of their slices
    uint64_t submitted, finished;
    bool closing;
} CpuDevice;

// The processor

#define ROUTINES(set)                                                                              \
    {                                                                                              \
        &cpu_routines_##set##_F32, &cpu_routines_##set##_F64, &cpu_routines_##set##_I32,           \
            &cpu_routines_##set##_I64                                                              \
    }

#ifdef __x86_64__

// A processor without fused multiply-add takes the portable routines, and does it in software.
static const InstructionSet sets[] = {{"avx512", ROUTINES(avx512), 8},
                                      {"avx2", ROUTINES(avx2), 16},
                                      {"portable", ROUTINES(portable), 1000}};

// Those that can run here, the fastest first. There is always one.
static const InstructionSet *usable_sets(int *count) {
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    *count = 1 + avx2 + avx512;
    return sets + COUNT_OF(sets) - *count;
}

static void describe_processor(DeviceInfo *info) {
    unsigned words[13] = {0};
    for (unsigned part = 0; part < 3; part++) {
        unsigned *to = words + 4 * part;
        __get_cpuid(0x80000002 + part, to, to + 1, to + 2, to + 3);
    }
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    int length = (int)strlen(brand);
    while (length > 0 && brand[length - 1] == ' ') {
        length--;
    }
    snprintf(info->name, sizeof info->name, "%.*s", length ? length : 3, length ? brand : "CPU");
    info->vendor = __builtin_cpu_is("intel") ? VENDOR_INTEL
                   : __builtin_cpu_is("amd") ? VENDOR_AMD
                                             : VENDOR_OTHER;
}

#else

static const InstructionSet *usable_sets(int *count) {
#ifdef __aarch64__
    static const InstructionSet only = {"neon", ROUTINES(neon), 50};
#else
    static const InstructionSet only = {"portable", ROUTINES(portable), 100};
#endif
    *count = 1;
    return &only;
}

static void describe_processor(DeviceInfo *info) {
    snprintf(info->name, sizeof info->name, "CPU");
}

#endif

static bool cpu_list(DeviceList *list, Error *error) {
    (void)error;
    int count = 0;
    DeviceInfo *info = &list->devices[0];
    *info = (DeviceInfo){.backend = &cpu_backend,
                         .abilities = ABILITY_F64 | ABILITY_F32_SUBNORMALS | ABILITY_F32_DIVISION,
                         .memory_bytes = host_memory_limit(),
                         .largest_buffer = host_memory_limit()};
    describe_processor(info);
    snprintf(info->driver, sizeof info->driver, "%s", usable_sets(&count)->name);
    list->count = 1;
    return true;
}

// Running slices

static double run_slice(CpuDevice *cpu, const Slice *slice) {
    assert(slice->repeats == 0);
    double start = clock_seconds();
    run_launches(&cpu->workers, slice);
    return clock_seconds() - start;
}

static void *lead(void *argument) {
    CpuDevice *cpu = argument;
    reset_float_modes();
    monitor_lock(&cpu->monitor);
    while (!cpu->closing) {
        if (cpu->finished == cpu->submitted) {
            monitor_wait(&cpu->monitor);
            continue;
        }
        Fence *fence = &cpu->fences[cpu->queue[cpu->finished % MAX_FENCES]];
        monitor_unlock(&cpu->monitor);
        double seconds = run_slice(cpu, &fence->slice);
        monitor_lock(&cpu->monitor);
        fence->state = (FenceState){true, seconds};
        cpu->finished++;
        monitor_wake_all(&cpu->monitor);
    }
    monitor_unlock(&cpu->monitor);
    return NULL;
}

static void free_device(CpuDevice *cpu) {
    workers_free(&cpu->workers);
    monitor_destroy(&cpu->monitor);
    free(cpu);
}

static Device *cpu_open(const DeviceInfo *info, int threads, Error *error) {
    CpuDevice *cpu = allocate(1, sizeof *cpu, error);
    if (!cpu) {
        return NULL;
    }
    int count = 0;
    cpu->sets = usable_sets(&count);
    cpu->device = (Device){.info = *info, .slice_launches = SLICE_LAUNCHES};
    for (Type type = 0; type < TYPE_COUNT; type++) {
        cpu->device.tuned[type] = ANY_VARIANT;
        cpu->device.variant_count[type] = count;
        for (int i = 0; i < count; i++) {
            cpu->device.variants[type][i] = cpu->sets[i].name;
        }
    }
    monitor_create(&cpu->monitor);
    int workers = (int)smaller(threads > 0 ? threads : cpu_count(), MAX_WORKERS);
    if (!workers_create(&cpu->workers, workers, error) ||
        !thread_start(&cpu->leader, lead, cpu, error)) {
        free_device(cpu);
        return NULL;
    }
    return &cpu->device;
}

static void cpu_close(Device *device) {
    CpuDevice *cpu = (CpuDevice *)device;
    monitor_lock(&cpu->monitor);
    cpu->closing = true;
    monitor_wake_all(&cpu->monitor);
    monitor_unlock(&cpu->monitor);
    thread_join(cpu->leader);
    free_device(cpu);
}

// Memory. A buffer's handle is its address.

static Memory *cpu_allocate(Device *device, int64_t bytes, Error *error) {
    (void)device;
    return allocate_bulk((size_t)bytes, error);
}

static void cpu_release(Device *device, Memory *memory) {
    (void)device;
    free_bulk(memory);
}

static bool cpu_write(Device *device, Memory *memory, int64_t offset, const void *from,
                      int64_t bytes, Error *error) {
    (void)device, (void)error;
    memcpy((char *)memory + offset, from, (size_t)bytes);
    return true;
}

static bool cpu_read(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                     Error *error) {
    (void)device, (void)error;
    memcpy(to, (char *)memory + offset, (size_t)bytes);
    return true;
}

static bool cpu_clear(Device *device, Memory *memory, int64_t bytes, Error *error) {
    (void)device, (void)error;
    memset(memory, 0, (size_t)bytes);
    return true;
}

static void *cpu_host_address(Memory *memory) {
    return memory;
}

static int64_t cpu_choose_lanes(const Device *device, const Program *program) {
    return best_batch(program, &((const CpuDevice *)device)->workers);
}

// Plans

static SharedBytecode **bucket_of(CpuDevice *cpu, const uint8_t *id) {
    return &cpu->cache[(id[0] << 8 | id[1]) % CACHE_BUCKETS];
}

static SharedBytecode *share_bytecode(CpuDevice *cpu, const Kernel *kernel, int variant,
                                      int64_t group, Error *error) {
    SharedBytecode **bucket = bucket_of(cpu, kernel->id);
    for (SharedBytecode *shared = *bucket; shared; shared = shared->next) {
        if (memcmp(shared->id, kernel->id, KERNEL_ID_BYTES) == 0 && shared->variant == variant &&
            shared->group == group) {
            shared->plans++;
            return shared;
        }
    }
    Bytecode *code = bytecode_create(kernel, cpu->sets[variant].routines, group,
                                     cpu->workers.workspace_bytes, error);
    SharedBytecode *shared = code ? allocate(1, sizeof *shared, error) : NULL;
    if (!shared) {
        bytecode_free(code);
        return NULL;
    }
    *shared = (SharedBytecode){
        .variant = variant, .group = group, .code = code, .plans = 1, .next = *bucket};
    memcpy(shared->id, kernel->id, KERNEL_ID_BYTES);
    *bucket = shared;
    return shared;
}

static void release_bytecode(CpuDevice *cpu, SharedBytecode *shared) {
    if (!shared || --shared->plans > 0) {
        return;
    }
    SharedBytecode **link = bucket_of(cpu, shared->id);
    while (*link != shared) {
        link = &(*link)->next;
    }
    *link = shared->next;
    bytecode_free(shared->code);
    free(shared);
}

// A further step, with an empty call.
static Step *add_step(Plan *plan, Error *error) {
    Step *step = plan_add_step(plan, error);
    if (step) {
        step->call = allocate(1, sizeof(OwnedCall), error);
    }
    return step && step->call ? step : NULL;
}

static void size_step(Step *step, const InstructionSet *set, int64_t units, int64_t grain,
                      double seconds) {
    step->units = step->period = units;
    step->grain = grain;
    step->unit_seconds = (LAUNCH_SECONDS + seconds * set->slowness) / (double)units;
}

static bool plan_kernel(CpuDevice *cpu, const Kernel *kernel, Plan *plan, Error *error) {
    Step *step = add_step(plan, error);
    if (!step) {
        return false;
    }
    OwnedCall *owned = step->call;
    const KernelCost cost = kernel_cost(kernel);
    const int64_t group = group_for(&cost, divide_up(plan->lanes, cpu->workers.count));
    owned->shared = share_bytecode(cpu, kernel, plan->variant, group, error);
    if (!owned->shared) {
        return false;
    }
    const Bytecode *code = owned->shared->code;
    owned->call.code = code;
    const int64_t units = plan->lanes * kernel_tiles(kernel);
    owned->call.unit_seconds = unit_seconds(&cost, code->group);
    size_step(step, &cpu->sets[plan->variant], units, cpu->workers.count * code->group,
              owned->call.unit_seconds * (double)units);
    return true;
}

static bool plan_product(CpuDevice *cpu, const Product *product, Plan *plan, Error *error) {
    const InstructionSet *set = &cpu->sets[plan->variant];
    const Product work = product_for_lanes(product, plan->lanes);
    for (int i = 0; i < product_step_count(&work); i++) {
        Step *step = add_step(plan, error);
        ProductCut *cut = step ? allocate(1, sizeof *cut, error) : NULL;
        if (!cut) {
            return false;
        }
        ((OwnedCall *)step->call)->call.cut = cut;
        *cut = product_cut(&work, i, set->routines[work.type], &cpu->workers);
        size_step(step, set, cut->units, cpu->workers.count, cut->seconds);
    }
    return true;
}

static bool add_chore(CpuDevice *cpu, const Chore *chore, Plan *plan, Error *error) {
    Step *step = add_step(plan, error);
    Chore *copy = step ? allocate(1, sizeof *copy, error) : NULL;
    if (copy) {
        *copy = *chore;
        ((OwnedCall *)step->call)->call.chore = copy;
        size_step(step, &cpu->sets[plan->variant], chore->units, cpu->workers.count,
                  chore->seconds);
    }
    return copy != NULL;
}

static bool plan_rows(CpuDevice *cpu, const RowWork *work, Plan *plan, Error *error) {
    const RowBatch batch = row_batch(work, plan->lanes);
    Chore chore = {.routines = cpu->sets[plan->variant].routines[work->type]};
    bool planned = true;
    for (int step = 0; planned && row_chore(&batch, step, &chore); step++) {
        planned = add_chore(cpu, &chore, plan, error);
    }
    return planned;
}

static bool plan_fixed_product(CpuDevice *cpu, const PlanRequest *request, Plan *plan,
                               Error *error) {
    Product work = product_for_lanes(&request->op->product, plan->lanes);
    Scratch *planes = &work.scratch[SCRATCH_FIXED];
    const Banding banding =
        choose_banding(&work, cpu_plane_format(work.type), MOST_CPU_PLANE_BYTES);
    plan->uses_spare =
        !request->lacks_spare && smaller(banding.end, work.spare.bytes) > planes->bytes;
    if (plan->uses_spare) {
        *planes = (Scratch){work.spare.buffer, smaller(work.spare.bytes, MOST_CPU_PLANE_BYTES)};
    }
    Chore chore = {.routines = cpu->sets[plan->variant].routines[work.type]};
    bool planned = true;
    for (int64_t step = 0; planned && fixed_chore(&work, step, &chore); step++) {
        planned = chore.units == 0 || add_chore(cpu, &chore, plan, error);
    }
    return planned;
}

static bool cpu_plan(Device *device, const PlanRequest *request, Plan *plan, Error *error) {
    CpuDevice *cpu = (CpuDevice *)device;
    const Op *op = request->op;
    assert(!op_is_marker(op));
    int variant = request->variant;
    if (variant == ANY_VARIANT && op->kind == OP_PRODUCT) {
        variant = device->tuned[op->product.type];
    }
    plan->variant = variant == ANY_VARIANT ? 0 : variant;
    return op->kind == OP_KERNEL ? plan_kernel(cpu, op->kernel, plan, error)
           : op->kind == OP_ROWS ? plan_rows(cpu, &op->rows, plan, error)
           : op->product.fixed   ? plan_fixed_product(cpu, request, plan, error)
                                 : plan_product(cpu, &op->product, plan, error);
}

static void cpu_discard(Device *device, Plan *plan) {
    for (int i = 0; i < plan->step_count; i++) {
        OwnedCall *owned = plan->steps[i].call;
        if (owned) {
            release_bytecode((CpuDevice *)device, owned->shared);
            free(owned->call.cut);
            free(owned->call.chore);
            free(owned);
        }
    }
}

// Fences

static bool cpu_submit(Device *device, const Slice *slice, int fence, Error *error) {
    (void)error;
    CpuDevice *cpu = (CpuDevice *)device;
    monitor_lock(&cpu->monitor);
    cpu->fences[fence] = (Fence){.slice = *slice};
    cpu->queue[cpu->submitted++ % MAX_FENCES] = fence;
    monitor_wake_all(&cpu->monitor);
    monitor_unlock(&cpu->monitor);
    return true;
}

static bool cpu_poll(Device *device, int fence, FenceState *state, Error *error) {
    (void)error;
    CpuDevice *cpu = (CpuDevice *)device;
    monitor_lock(&cpu->monitor);
    *state = cpu->fences[fence].state;
    monitor_unlock(&cpu->monitor);
    return true;
}

static bool cpu_wait(Device *device, int fence, Error *error) {
    (void)error;
    CpuDevice *cpu = (CpuDevice *)device;
    monitor_lock(&cpu->monitor);
    while (!cpu->fences[fence].state.done) {
        monitor_wait(&cpu->monitor);
    }
    monitor_unlock(&cpu->monitor);
    return true;
}

static void cpu_doze(Device *device, int fence, double seconds) {
    CpuDevice *cpu = (CpuDevice *)device;
    monitor_lock(&cpu->monitor);
    if (!cpu->fences[fence].state.done) {
        monitor_wait_at_most(&cpu->monitor, seconds);
    }
    monitor_unlock(&cpu->monitor);
}

const Backend cpu_backend = {.name = "cpu",
                             .list = cpu_list,
                             .open = cpu_open,
                             .close = cpu_close,
                             .allocate = cpu_allocate,
                             .release = cpu_release,
                             .write = cpu_write,
                             .read = cpu_read,
                             .clear = cpu_clear,
                             .choose_lanes = cpu_choose_lanes,
                             .plan = cpu_plan,
                             .discard = cpu_discard,
                             .submit = cpu_submit,
                             .poll = cpu_poll,
                             .wait = cpu_wait,
                             .doze = cpu_doze,
                             .host_address = cpu_host_address};
