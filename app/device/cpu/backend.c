// The CPU back end. A leading thread takes slices from a queue and runs them with the crew, so the
// engine's thread is as free as with a GPU.
#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "device/cpu/crew.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLICE_LAUNCHES = 4096 };

// What a launch may take on a very slow processor, however little it does.
static const double LAUNCH_SECONDS = 1e-6;

typedef struct Fence {
    Slice slice;
    FenceState state;
} Fence;

typedef struct CpuDevice {
    Device device;
    const Variant *variants;
    Crew crew;
    Thread leader;

    Monitor monitor; // guards the rest
    Fence fences[MAX_FENCES];
    int queue[MAX_FENCES]; // fences, in the order of their slices
    uint64_t submitted, finished;
    bool closing;
} CpuDevice;

static bool cpu_list(DeviceList *list, Error *error) {
    (void)error;
    int count = 0;
    DeviceInfo *info = &list->devices[0];
    *info = (DeviceInfo){.backend = &cpu_backend,
                         .abilities = ABILITY_F64 | ABILITY_F32_SUBNORMALS | ABILITY_F32_DIVISION,
                         .memory_bytes = host_memory_limit(),
                         .largest_buffer = host_memory_limit()};
    processor_describe(info);
    snprintf(info->driver, sizeof info->driver, "%s", processor_variants(&count)->name);
    list->count = 1;
    return true;
}

static double run_slice(CpuDevice *cpu, const Slice *slice) {
    double start = clock_seconds();
    for (int i = 0; i < slice->count; i++) {
        const Launch *launch = &slice->launches[i];
        const KernelSet *set = cpu->variants[launch->variant].sets[launch->op->type];
        crew_run(&cpu->crew, set, launch, slice->buffers);
    }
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
    crew_free(&cpu->crew);
    monitor_destroy(&cpu->monitor);
    free(cpu);
}

static Device *cpu_open(const DeviceInfo *info, int threads, Error *error) {
    CpuDevice *cpu = allocate(1, sizeof *cpu, error);
    if (!cpu) {
        return NULL;
    }
    int count = 0;
    cpu->variants = processor_variants(&count);
    cpu->device = (Device){.info = *info, .slice_launches = SLICE_LAUNCHES};
    for (Type type = 0; type < TYPE_COUNT; type++) {
        cpu->device.tuned[type] = ANY_VARIANT;
        cpu->device.variant_count[type] = count;
        for (int i = 0; i < count; i++) {
            cpu->device.variants[type][i] = cpu->variants[i].name;
        }
    }
    monitor_create(&cpu->monitor);
    int workers = (int)smaller(threads > 0 ? threads : cpu_count(), MAX_WORKERS);
    if (!crew_create(&cpu->crew, workers, error) || !thread_start(&cpu->leader, lead, cpu, error)) {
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

// A buffer's handle is its address.
static Memory *cpu_allocate(Device *device, int64_t bytes, Error *error) {
    (void)device;
    return allocate_bulk((size_t)bytes, error);
}

static void cpu_release(Device *device, Memory *memory) {
    (void)device;
    free(memory);
}

static bool cpu_write(Device *device, Memory *memory, const void *from, int64_t bytes,
                      Error *error) {
    (void)device, (void)error;
    memcpy(memory, from, (size_t)bytes);
    return true;
}

static bool cpu_read(Device *device, Memory *memory, void *to, int64_t bytes, Error *error) {
    (void)device, (void)error;
    memcpy(to, memory, (size_t)bytes);
    return true;
}

static bool cpu_plan(Device *device, const Op *op, int variant, Plan *plan, Error *error) {
    (void)error;
    const CpuDevice *cpu = (CpuDevice *)device;
    if (variant == ANY_VARIANT && op->kind == OP_PRODUCT) {
        variant = device->tuned[op->type];
    }
    plan->variant = variant == ANY_VARIANT ? 0 : variant;
    plan->step_count = layout_step_count(op);
    const Variant *chosen = &cpu->variants[plan->variant];
    for (int step = 0; step < plan->step_count; step++) {
        Layout layout = layout_of(op, step, &chosen->sets[op->type]->blocking, &cpu->crew.team);
        double seconds = LAUNCH_SECONDS + layout.seconds * chosen->slowness;
        plan->steps[step] = (Step){.units = layout.units,
                                   .grain = cpu->crew.team.workers,
                                   .period = layout.units,
                                   .unit_seconds = seconds / (double)layout.units};
    }
    return true;
}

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

static void *cpu_host_address(Memory *memory) {
    return memory;
}

const Backend cpu_backend = {.name = "cpu",
                             .list = cpu_list,
                             .open = cpu_open,
                             .close = cpu_close,
                             .allocate = cpu_allocate,
                             .release = cpu_release,
                             .write = cpu_write,
                             .read = cpu_read,
                             .plan = cpu_plan,
                             .submit = cpu_submit,
                             .poll = cpu_poll,
                             .wait = cpu_wait,
                             .doze = cpu_doze,
                             .host_address = cpu_host_address};
