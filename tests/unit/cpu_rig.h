// Runs single operations on the CPU back end, without the language or the engine.
#pragma once
#include "base/numbers.h"
#include "device/device.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

enum { RIG_BUFFERS = 12 };

typedef struct Rig {
    Device *device;
    Memory *buffers[RIG_BUFFERS];
    int buffer_count;
    int64_t moving[MAX_MOVING];
    int64_t launch_units; // the most in one launch; 0 for whole steps
} Rig;

static inline Rig rig_open(int threads) {
    static DeviceList list;
    Error error = {0};
    assert_true(cpu_backend.list(&list, &error));
    Rig rig = {.device = cpu_backend.open(&list.devices[0], threads, &error)};
    assert_non_null(rig.device);
    return rig;
}

static inline void rig_clear(Rig *rig) {
    while (rig->buffer_count > 0) {
        cpu_backend.release(rig->device, rig->buffers[--rig->buffer_count]);
    }
}

static inline void rig_close(Rig *rig) {
    rig_clear(rig);
    cpu_backend.close(rig->device);
}

// A buffer of exactly that size, so that a sanitizer sees any step beyond it. `data` may be NULL.
static inline int32_t rig_buffer(Rig *rig, const void *data, int64_t bytes) {
    Error error = {0};
    assert_in_range(rig->buffer_count, 0, RIG_BUFFERS - 1);
    Memory *memory = cpu_backend.allocate(rig->device, bytes, &error);
    assert_non_null(memory);
    assert_true(!data || cpu_backend.write(rig->device, memory, data, bytes, &error));
    rig->buffers[rig->buffer_count] = memory;
    return rig->buffer_count++;
}

static inline View dense_view(int32_t buffer, Type type, int64_t cols) {
    return (View){0, cols, 1, buffer, NOT_MOVING, (uint8_t)type};
}

static inline void rig_run(Rig *rig, const Op *op, int variant) {
    Error error = {0};
    Plan plan = {0};
    assert_true(cpu_backend.plan(rig->device, op, variant, &plan, &error));
    assert_int_equal(plan.variant, variant);
    for (int step = 0; step < plan.step_count; step++) {
        int64_t units = plan.steps[step].units;
        int64_t most = rig->launch_units ? rig->launch_units : units;
        for (int64_t first = 0; first < units; first += most) {
            Launch launch = {op, variant, step, first, smaller(most, units - first), {0}, {0}};
            memcpy(launch.moving, rig->moving, sizeof launch.moving);
            Slice slice = {.buffers = rig->buffers, .launches = &launch, .count = 1};
            assert_true(cpu_backend.submit(rig->device, &slice, 0, &error));
            assert_true(cpu_backend.wait(rig->device, 0, &error));
        }
    }
}

static inline void rig_read(Rig *rig, int32_t buffer, void *to, int64_t bytes) {
    Error error = {0};
    assert_true(cpu_backend.read(rig->device, rig->buffers[buffer], to, bytes, &error));
}

// Test data that is the same in every run.
static inline uint64_t next_word(void) {
    static uint64_t count;
    return hash_word(hash_word(hash_word(1, ++count), 2), 3);
}
