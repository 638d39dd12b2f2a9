#include "engine/mirror.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "engine/queue.h"

#include <stdlib.h>
#include <string.h>

// Both count from the start of the buffer.
struct MirroredBuffer {
    int64_t valid_bytes;
    int64_t changed_bytes;
};

static bool open_cpu(Mirror *mirror, Error *error) {
    const size_t count = (size_t)mirror->program->buffer_count;
    DeviceList list = {0};
    return (mirror->buffers = allocate(count, sizeof(Memory *), error)) &&
           (mirror->states = allocate(count, sizeof(MirroredBuffer), error)) &&
           (mirror->fetched = allocate(count, sizeof(int32_t), error)) &&
           cpu_backend.list(&list, error) &&
           (mirror->cpu = cpu_backend.open(&list.devices[0], 1, error));
}

void mirror_free(Mirror *mirror) {
    for (int32_t i = 0; mirror->cpu && i < mirror->program->buffer_count; i++) {
        if (mirror->buffers[i]) {
            cpu_backend.release(mirror->cpu, mirror->buffers[i]);
        }
    }
    device_close(mirror->cpu);
    free(mirror->buffers);
    free(mirror->states);
    free(mirror->fetched);
    *mirror = (Mirror){.program = mirror->program,
                       .device = mirror->device,
                       .device_buffers = mirror->device_buffers,
                       .settings = mirror->settings};
}

char *mirror_address(Mirror *mirror, int32_t buffer, Error *error) {
    if (!mirror->cpu && !open_cpu(mirror, error)) {
        return NULL;
    }
    Memory **memory = &mirror->buffers[buffer];
    if (!*memory) {
        *memory = cpu_backend.allocate(mirror->cpu, mirror->program->buffer_bytes[buffer], error);
    }
    return *memory ? cpu_backend.host_address(*memory) : NULL;
}

// Only the store of an output has an offset that moves with the rounds.
static bool is_stored_by_round(const Kernel *kernel, int32_t array) {
    for (int32_t i = 0; i < kernel->instruction_count; i++) {
        const Instruction *store = &kernel->instructions[i];
        if (store->action == ACTION_STORE && store->view.array == array &&
            store->operands[1] != NO_OPERAND) {
            return true;
        }
    }
    return false;
}

int64_t array_extent(const Program *program, const Op *op, int32_t array, int64_t lanes) {
    const KernelArray *shape = &op->kernel->arrays[array];
    if (shape->written && is_stored_by_round(op->kernel, array)) {
        return program->buffer_bytes[op->buffers[array]];
    }
    return (shape->per_lane ? lanes : 1) * array_length(shape) * type_size(shape->type);
}

static bool launch_units(const Mirror *mirror, Device *device, const KernelRun *run, Launch launch,
                         Error *error) {
    launch.round_count = run->round_count;
    memcpy(launch.rounds, run->rounds, sizeof launch.rounds);
    const Slice slice = {.buffers =
                             device == mirror->cpu ? mirror->buffers : mirror->device_buffers,
                         .first_trial = run->first_trial,
                         .launches = &launch,
                         .count = 1};
    return run_slice_alone(device, slice, mirror->settings, error);
}

static bool run_step(const Mirror *mirror, Device *device, const KernelRun *run, const Plan *plan,
                     int index, Error *error) {
    const Step *step = &plan->steps[index];
    const int64_t count = run->ends_only ? 1 : step->period;
    const int64_t stride = run->ends_only ? larger(1, step->units - 1) : step->period;
    bool ran = true;
    for (int64_t first = 0; ran && first < step->units; first += stride) {
        const Launch launch = {.op = run->op,
                               .plan = plan,
                               .step = index,
                               .first = first,
                               .count = smaller(count, step->units - first)};
        ran = launch_units(mirror, device, run, launch, error);
    }
    return ran;
}

bool mirror_run_on(const Mirror *mirror, Device *device, const KernelRun *run, Error *error) {
    const PlanRequest request = plan_request(device, mirror->program, run->op, run->lanes, NULL);
    Plan plan;
    bool ran = device_plan(device, &request, &plan, error);
    for (int i = 0; ran && i < plan.step_count; i++) {
        ran = run_step(mirror, device, run, &plan, i, error);
    }
    device_discard(device, &plan);
    return ran;
}

static bool fetch(Mirror *mirror, int32_t buffer, int64_t bytes, Error *error) {
    char *address = mirror_address(mirror, buffer, error);
    if (!address) {
        return false;
    }
    const int64_t valid = mirror->states[buffer].valid_bytes;
    if (valid == 0) {
        mirror->fetched[mirror->fetched_count++] = buffer;
    }
    mirror->states[buffer].valid_bytes = larger(valid, bytes);
    return bytes <= valid ||
           mirror->device->info.backend->read(mirror->device, mirror->device_buffers[buffer], valid,
                                              address + valid, bytes - valid, error);
}

// Arrays that are only written are fetched too, as an output is written only in part.
bool mirror_run(Mirror *mirror, const KernelRun *run, Error *error) {
    const Op *op = run->op;
    for (int32_t i = 0; i < op->kernel->buffer_count; i++) {
        const int64_t bytes = array_extent(mirror->program, op, i, run->lanes);
        if (!fetch(mirror, op->buffers[i], bytes, error)) {
            return false;
        }
        MirroredBuffer *state = &mirror->states[op->buffers[i]];
        if (op->kernel->arrays[i].written) {
            state->changed_bytes = larger(state->changed_bytes, bytes);
        }
    }
    return mirror_run_on(mirror, mirror->cpu, run, error);
}

bool mirror_flush(Mirror *mirror, Error *error) {
    bool done = true;
    while (done && mirror->fetched_count > 0) {
        const int32_t buffer = mirror->fetched[--mirror->fetched_count];
        const int64_t bytes = mirror->states[buffer].changed_bytes;
        mirror->states[buffer] = (MirroredBuffer){0};
        done = bytes == 0 || mirror->device->info.backend->write(
                                 mirror->device, mirror->device_buffers[buffer], 0,
                                 cpu_backend.host_address(mirror->buffers[buffer]), bytes, error);
    }
    return done;
}
