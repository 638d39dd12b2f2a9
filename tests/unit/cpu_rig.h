// Runs single operations on the CPU back end, without the language or the engine.
#pragma once
#include "base/numbers.h"
#include "device/device.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

enum { RIG_BUFFERS = 12, SKETCH_LENGTH = 48 };

typedef struct Rig {
    Device *device;
    Memory *buffers[RIG_BUFFERS];
    int buffer_count;
    int64_t lanes;
    int64_t launch_units; // the most in one launch; 0 for whole steps
} Rig;

static inline Rig rig_open(int threads) {
    static DeviceList list;
    Error error = {0};
    assert_true(cpu_backend.list(&list, &error));
    Rig rig = {.device = cpu_backend.open(&list.devices[0], threads, &error), .lanes = 1};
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
    assert_true(!data || cpu_backend.write(rig->device, memory, 0, data, bytes, &error));
    rig->buffers[rig->buffer_count] = memory;
    return rig->buffer_count++;
}

static inline Plan rig_plan(Rig *rig, const Op *op, int variant) {
    Error error = {0};
    Plan plan;
    assert_true(device_plan(rig->device, &(PlanRequest){op, rig->lanes, rig->lanes, variant, false},
                            &plan, &error));
    return plan;
}

static inline void rig_run(Rig *rig, const Op *op, int variant) {
    Error error = {0};
    Plan plan = rig_plan(rig, op, variant);
    assert_int_equal(plan.variant, variant);
    for (int step = 0; step < plan.step_count; step++) {
        int64_t units = plan.steps[step].units;
        int64_t most = rig->launch_units ? rig->launch_units : units;
        for (int64_t first = 0; first < units; first += most) {
            Launch launch = {op, &plan, step, first, smaller(most, units - first), {0}, 1, false};
            Slice slice = {.buffers = rig->buffers, .launches = &launch, .count = 1};
            assert_true(cpu_backend.submit(rig->device, &slice, 0, &error));
            assert_true(cpu_backend.wait(rig->device, 0, &error));
        }
    }
    device_discard(rig->device, &plan);
}

static inline void rig_read(Rig *rig, int32_t buffer, void *to, int64_t bytes) {
    Error error = {0};
    assert_true(cpu_backend.read(rig->device, rig->buffers[buffer], 0, to, bytes, &error));
}

// A kernel that is written by hand. Instructions go to its last stage.
typedef struct Sketch {
    Kernel kernel;
    Op op;
    Stage stages[RIG_BUFFERS];
    Instruction instructions[SKETCH_LENGTH];
    KernelArray arrays[RIG_BUFFERS];
    int32_t buffers[RIG_BUFFERS];
} Sketch;

static inline void sketch_stage(Sketch *sketch, int64_t rows, int64_t cols) {
    sketch->stages[sketch->kernel.stage_count++] =
        (Stage){.rows = rows, .cols = cols, .first = sketch->kernel.instruction_count};
}

static inline void sketch_start(Sketch *sketch, int64_t rows, int64_t cols, Tiling tiling) {
    memset(sketch, 0, sizeof *sketch);
    sketch->kernel = (Kernel){sketch->stages, sketch->instructions, sketch->arrays,
                              .tiling = tiling, .launch_loop = NO_LOOP};
    sketch_stage(sketch, rows, cols);
}

static inline Tiling no_tiles(void) {
    return (Tiling){.down = 1, .across = 1};
}

// Gives the array's own view. A local array has NO_BUFFER, and comes after all others.
static inline View sketch_array(Sketch *sketch, int32_t buffer, Type type, int64_t rows,
                                int64_t cols, bool per_lane) {
    const int32_t index = sketch->kernel.array_count++;
    sketch->arrays[index] = (KernelArray){rows, cols, (uint8_t)type, .local = buffer == NO_BUFFER,
                                          .per_lane = per_lane};
    sketch->buffers[index] = buffer;
    sketch->kernel.buffer_count += buffer != NO_BUFFER;
    return (View){0, rows == 1 ? 0 : cols, cols == 1 ? 0 : 1, index};
}

static inline int sketch_add(Sketch *sketch, Instruction instruction, int a, int b, int c) {
    assert_in_range(sketch->kernel.instruction_count, 0, SKETCH_LENGTH - 1);
    memcpy(instruction.operands, (int16_t[]){(int16_t)a, (int16_t)b, (int16_t)c},
           sizeof instruction.operands);
    sketch->instructions[sketch->kernel.instruction_count++] = instruction;
    return sketch->stages[sketch->kernel.stage_count - 1].count++;
}

static inline int sketch_leaf(Sketch *sketch, Instruction instruction) {
    return sketch_add(sketch, instruction, NO_OPERAND, NO_OPERAND, NO_OPERAND);
}

static inline int sketch_constant(Sketch *sketch, Type type, uint64_t bits) {
    return sketch_leaf(sketch, (Instruction){ACTION_CONSTANT, type, .bits = bits});
}

static inline int sketch_apply(Sketch *sketch, Opcode opcode, Type type, int a, int b) {
    return sketch_add(sketch, (Instruction){ACTION_ARITHMETIC, type, .opcode = opcode}, a, b,
                      NO_OPERAND);
}

static inline int sketch_load(Sketch *sketch, View view) {
    sketch->arrays[view.array].read = true;
    return sketch_leaf(sketch,
                       (Instruction){ACTION_LOAD, sketch->arrays[view.array].type, .view = view});
}

static inline void sketch_store(Sketch *sketch, View view, int value) {
    sketch->arrays[view.array].written = true;
    sketch_add(sketch, (Instruction){ACTION_STORE, sketch->arrays[view.array].type, .view = view},
               value, NO_OPERAND, NO_OPERAND);
}

static inline const Op *sketch_finish(Sketch *sketch) {
    kernel_finish(&sketch->kernel);
    sketch->op = (Op){.kind = OP_KERNEL, .kernel = &sketch->kernel, .buffers = sketch->buffers};
    return &sketch->op;
}

// Test data that is the same in every run.
static inline uint64_t next_word(void) {
    static uint64_t count;
    return hash_word(hash_word(hash_word(1, ++count), 2), 3);
}
