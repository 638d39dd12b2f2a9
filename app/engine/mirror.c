#include "engine/mirror.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "engine/queue.h"

#include <assert.h>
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
            free_sparse(mirror->buffers[i], (size_t)mirror->program->buffer_bytes[i]);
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

// A GPU's buffer may be larger than the host's memory, and a sample touches little of it.
char *mirror_address(Mirror *mirror, int32_t buffer, Error *error) {
    if (!mirror->cpu && !open_cpu(mirror, error)) {
        return NULL;
    }
    Memory **memory = &mirror->buffers[buffer];
    if (!*memory) {
        *memory = allocate_sparse((size_t)mirror->program->buffer_bytes[buffer], error);
    }
    return (char *)*memory;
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

typedef struct LaunchList {
    Launch *launches;
    size_t count, capacity;
} LaunchList;

static bool list_launches(LaunchList *list, const KernelRun *run, const Plan *plan, int index,
                          Error *error) {
    const Step *step = &plan->steps[index];
    const int64_t units = run->ends_only ? 1 : step->period;
    const int64_t stride = run->ends_only ? larger(1, step->units - 1) : step->period;
    for (int64_t first = 0; first < step->units; first += stride) {
        if (!reserve(&list->launches, &list->capacity, list->count + 1, sizeof(Launch), error)) {
            return false;
        }
        Launch *launch = &list->launches[list->count++];
        *launch = (Launch){.op = run->op,
                           .plan = plan,
                           .step = index,
                           .first = first,
                           .count = smaller(units, step->units - first),
                           .round_count = run->round_count,
                           .any_order = true};
        memcpy(launch->rounds, run->rounds, sizeof launch->rounds);
    }
    return true;
}

static bool run_launches(const Mirror *mirror, Device *device, const LaunchList *list,
                         int64_t first_trial, Error *error) {
    Slice slice = {.buffers = device == mirror->cpu ? mirror->buffers : mirror->device_buffers,
                   .first_trial = first_trial};
    bool ran = true;
    for (size_t done = 0; ran && done < list->count; done += (size_t)slice.count) {
        slice.launches = list->launches + done;
        slice.count = (int)smaller((int64_t)(list->count - done), device->slice_launches);
        ran = run_slice_alone(device, slice, mirror->settings, error);
    }
    return ran;
}

bool mirror_run_on(const Mirror *mirror, Device *device, const KernelRun *runs, int count,
                   Error *error) {
    assert(count <= MOST_PENDING_RUNS);
    Plan plans[MOST_PENDING_RUNS] = {0};
    LaunchList list = {0};
    bool ran = true;
    for (int i = 0; ran && i < count; i++) {
        const PlanRequest request =
            plan_request(device, mirror->program, runs[i].op, runs[i].lanes, NULL);
        ran = device_plan(device, &request, &plans[i], error);
        for (int step = 0; ran && step < plans[i].step_count; step++) {
            ran = list_launches(&list, &runs[i], &plans[i], step, error);
        }
    }
    ran = ran && run_launches(mirror, device, &list, runs[0].first_trial, error);
    for (int i = 0; i < count; i++) {
        device_discard(device, &plans[i]);
    }
    free(list.launches);
    return ran;
}

static bool run_pending(Mirror *mirror, Error *error) {
    const int count = mirror->pending_count;
    mirror->pending_count = 0;
    return count == 0 || mirror_run_on(mirror, mirror->cpu, mirror->pending, count, error);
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
    return bytes <= valid || device_read(mirror->device, mirror->device_buffers[buffer], valid,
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
    mirror->pending[mirror->pending_count++] = *run;
    return mirror->pending_count < MOST_PENDING_RUNS || run_pending(mirror, error);
}

bool mirror_flush(Mirror *mirror, Error *error) {
    bool done = run_pending(mirror, error);
    while (done && mirror->fetched_count > 0) {
        const int32_t buffer = mirror->fetched[--mirror->fetched_count];
        const int64_t bytes = mirror->states[buffer].changed_bytes;
        mirror->states[buffer] = (MirroredBuffer){0};
        done = bytes == 0 || device_write(mirror->device, mirror->device_buffers[buffer], 0,
                                          mirror->buffers[buffer], bytes, error);
    }
    return done;
}
