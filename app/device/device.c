#include "device/device.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/thread.h"
#include "device/driver_watch.h"
#include "device/tuning.h"

#include <stdlib.h>
#include <string.h>

const Backend *const backends[BACKEND_COUNT] = {&cuda_backend, &opencl_backend, &cpu_backend};

const Backend *backend_named(const char *name) {
    for (int i = 0; i < BACKEND_COUNT; i++) {
        if (strcmp(backends[i]->name, name) == 0) {
            return backends[i];
        }
    }
    return NULL;
}

static const double WAKING_SECONDS = 60; // for a card that was powered down

Device *device_open(const DeviceInfo *info, int threads, Error *error) {
    double start = clock_seconds();
    driver_call_begin(info, "opening it", WAKING_SECONDS);
    Device *device = info->backend->open(info, threads, error);
    driver_call_end(info);
    reset_float_modes();
    if (device) {
        tuning_recall(device);
        device->context_seconds = clock_seconds() - start;
    }
    return device;
}

void device_close(Device *device) {
    if (device && !device->hung) {
        free(device->verified);
        const DeviceInfo info = device->info;
        driver_call_begin(&info, "closing it", 0);
        info.backend->close(device);
        driver_call_end(&info);
    }
}

// At the pace of a host that swaps.
static double transfer_seconds(int64_t bytes) {
    return (double)bytes / 20e6;
}

Memory *device_allocate(Device *device, int64_t bytes, Error *error) {
    driver_call_begin(&device->info, "an allocation", transfer_seconds(bytes));
    Memory *memory = device->info.backend->allocate(device, bytes, error);
    driver_call_end(&device->info);
    return memory;
}

void device_release(Device *device, Memory *memory) {
    if (memory && !device->hung) {
        driver_call_begin(&device->info, "freeing memory", 0);
        device->info.backend->release(device, memory);
        driver_call_end(&device->info);
    }
}

bool device_write(Device *device, Memory *memory, int64_t offset, const void *from, int64_t bytes,
                  Error *error) {
    driver_call_begin(&device->info, "a write", transfer_seconds(bytes));
    bool done = device->info.backend->write(device, memory, offset, from, bytes, error);
    driver_call_end(&device->info);
    return done;
}

bool device_read(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                 Error *error) {
    driver_call_begin(&device->info, "a read", transfer_seconds(bytes));
    bool done = device->info.backend->read(device, memory, offset, to, bytes, error);
    driver_call_end(&device->info);
    return done;
}

bool device_clear(Device *device, Memory *memory, int64_t bytes, Error *error) {
    driver_call_begin(&device->info, "clearing memory", transfer_seconds(bytes));
    bool done = device->info.backend->clear(device, memory, bytes, error);
    driver_call_end(&device->info);
    return done;
}

bool device_submit(Device *device, const Slice *slice, int fence, Error *error) {
    driver_call_begin(&device->info, "queueing a launch", 0);
    bool done = device->info.backend->submit(device, slice, fence, error);
    driver_call_end(&device->info);
    return done;
}

bool device_poll(Device *device, int fence, FenceState *state, Error *error) {
    driver_call_begin(&device->info, "asking about a launch", 0);
    bool done = device->info.backend->poll(device, fence, state, error);
    driver_call_end(&device->info);
    return done;
}

bool device_wait(Device *device, int fence, double expected_seconds, Error *error) {
    driver_call_begin(&device->info, "a launch", expected_seconds);
    bool done = device->info.backend->wait(device, fence, error);
    driver_call_end(&device->info);
    return done;
}

int device_variant(const Device *device, Type type, const char *name) {
    for (int i = 0; name && i < device->variant_count[type]; i++) {
        if (strcmp(device->variants[type][i], name) == 0) {
            return i;
        }
    }
    return ANY_VARIANT;
}

// The value is left out, as it may be a card's serial number and messages get posted.
void mention_hidden_cards(Error *error) {
    if (getenv("CUDA_VISIBLE_DEVICES")) {
        const Error cause = *error;
        error_set(error, cause.cause,
                  "%s; CUDA_VISIBLE_DEVICES is set, and hides the cards that "
                  "it does not list",
                  cause.message);
    }
}

static bool has_abilities(const DeviceInfo *info, unsigned needs, Error *error) {
    static const struct {
        Ability ability;
        const char *name;
    } names[] = {{ABILITY_F64, "f64"},
                 {ABILITY_F32_SUBNORMALS, "IEEE f32 arithmetic with subnormals"}};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (needs & ~info->abilities & names[i].ability) {
            return fail(error, CAUSE_UNSUITED, "%s lacks %s, which this workunit needs", info->name,
                        names[i].name);
        }
    }
    return true;
}

uint64_t largest_buffer_bytes(const Program *program) {
    int64_t largest = 0;
    for (int32_t i = 0; i < program->buffer_count; i++) {
        largest = larger(largest, program->buffer_bytes[i]);
    }
    return (uint64_t)largest;
}

static bool has_memory(const DeviceInfo *info, const Program *program, Error *error) {
    const Cause cause = info->is_gpu ? CAUSE_UNSUITED : CAUSE_NO_MEMORY;
    if (program->memory_bytes > info->memory_bytes) {
        return fail(error, cause, "the workunit needs %s of memory, but %s has %s",
                    size_text((double)program->memory_bytes).text, info->name,
                    size_text((double)info->memory_bytes).text);
    }
    const uint64_t largest = largest_buffer_bytes(program);
    return largest <= info->largest_buffer ||
           fail(error, cause, "the workunit needs %s of memory in one piece, but %s allows %s",
                size_text((double)largest).text, info->name,
                size_text((double)info->largest_buffer).text);
}

bool device_suits(const DeviceInfo *info, const Program *program, Error *error) {
    return has_abilities(info, program->needs, error) && has_memory(info, program, error);
}

// What a job could do without must leave room for the desktop.
static bool has_room_for_spare(const DeviceInfo *info, const Program *program) {
    return program->memory_bytes + (uint64_t)program->spare_bytes <= info->memory_bytes / 4 * 3;
}

PlanRequest plan_request(const Device *device, const Program *program, const Op *op, int64_t lanes,
                         const char *variant) {
    return (PlanRequest){op, op->per_lane ? lanes : 1, op->per_lane ? program->most_lanes : 1,
                         op->kind == OP_PRODUCT
                             ? device_variant(device, product_variant_type(&op->product), variant)
                             : ANY_VARIANT,
                         !has_room_for_spare(&device->info, program)};
}

bool device_plan(Device *device, const PlanRequest *request, Plan *plan, Error *error) {
    *plan = (Plan){.lanes = request->lanes, .variant = ANY_VARIANT};
    return op_is_marker(request->op) || device->info.backend->plan(device, request, plan, error);
}

void device_discard(Device *device, Plan *plan) {
    if (plan->step_count > 0 && !device->hung) {
        device->info.backend->discard(device, plan);
    }
    free(plan->steps);
    *plan = (Plan){0};
}

// The room doubles whenever the count reaches a power of two.
Step *plan_add_step(Plan *plan, Error *error) {
    const int count = plan->step_count;
    if ((count & (count - 1)) == 0) {
        Step *steps = allocate((size_t)larger(1, 2 * (int64_t)count), sizeof *steps, error);
        if (!steps) {
            return NULL;
        }
        for (int i = 0; i < count; i++) {
            steps[i] = plan->steps[i];
        }
        free(plan->steps);
        plan->steps = steps;
    }
    return &plan->steps[plan->step_count++];
}
