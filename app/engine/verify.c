#include "engine/verify.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A larger array is filled and compared only at its front and its back: one tile each.
enum { WINDOW_BYTES = TILE_ELEMENTS * 8 };

// The lanes of a sample fill no warp or vector evenly, and its work takes the interpreter about a
// millisecond.
enum { MANY_LANES = 67, FEW_LANES = 3, MOST_TILES = 4, SAMPLE_ROUNDS = 2, FIRST_TRIAL = 7 };
static const double SAMPLE_WORK = 4e6;

// One NaN makes a whole sum NaN, which hides any other fault. So each kernel runs twice: on
// positive numbers in the first rounds of its loops, then on all kinds of value in the last rounds.
typedef enum Values { VALUES_TAME, VALUES_WILD } Values;

typedef struct Window {
    int64_t offset, bytes;
} Window;

typedef struct KernelSample {
    Mirror *mirror;
    KernelRun run;
    Values values;
    uint64_t random;
} KernelSample;

static uint64_t next_random(KernelSample *sample) {
    sample->random += 0x9e3779b97f4a7c15U;
    return hash_word(hash_word(0, sample->random), sample->random >> 32);
}

// An array of `length` elements gets a special value or two in each lane, if it is not tiny.
static bool is_special(KernelSample *sample, int64_t length) {
    return sample->values == VALUES_WILD && next_random(sample) % larger(8, length / 2) == 0;
}

static double float_value(KernelSample *sample, Type type, int64_t length) {
    const bool is_f32 = type == TYPE_F32;
    const double specials[] = {NAN, 0, INFINITY, is_f32 ? FLT_MAX : DBL_MAX, 1, 0x1p31, 0x1p63};
    const double subnormal = is_f32 ? FLT_MIN / 4 : DBL_MIN / 4;
    const uint64_t bits = next_random(sample);
    const double ordinary = 0.25 + (double)(bits >> 11) * 0x1p-52;
    if (sample->values == VALUES_TAME) {
        return ordinary;
    }
    const double sign = bits & 1 ? -1 : 1;
    if (is_special(sample, length)) {
        return sign * specials[(bits >> 1) % COUNT_OF(specials)];
    }
    // Zeros and subnormals do no harm to sums, and so can be common.
    const uint64_t kind = (bits >> 1) % 16;
    return sign * (kind == 0 ? 0 : kind == 1 ? ordinary * subnormal : ordinary);
}

static int64_t integer_value(KernelSample *sample, Type type, int64_t length) {
    const bool is_i32 = type == TYPE_I32;
    const uint64_t bits = next_random(sample);
    const int64_t specials[] = {is_i32 ? INT32_MIN : INT64_MIN, is_i32 ? INT32_MAX : INT64_MAX, -1,
                                0};
    if (is_special(sample, length)) {
        return specials[bits % COUNT_OF(specials)];
    }
    // Wild ones have every magnitude.
    return sample->values == VALUES_TAME ? (int64_t)(bits >> 54) : (int64_t)bits >> (bits & 63);
}

static void fill_values(KernelSample *sample, const KernelArray *array, void *to, int64_t count) {
    const Type type = array->type;
    const int64_t length = smaller(array_length(array), count);
    for (int64_t i = 0; i < count; i++) {
        switch (type) {
        case TYPE_F32: ((float *)to)[i] = (float)float_value(sample, type, length); break;
        case TYPE_F64: ((double *)to)[i] = float_value(sample, type, length); break;
        case TYPE_I32: ((int32_t *)to)[i] = (int32_t)integer_value(sample, type, length); break;
        case TYPE_I64: ((int64_t *)to)[i] = integer_value(sample, type, length); break;
        case TYPE_COUNT: break;
        }
    }
}

static int64_t extent_of(const KernelSample *sample, int32_t array) {
    return array_extent(sample->mirror->program, sample->run.op, array, sample->run.lanes);
}

// The second is empty where the first holds the whole array.
static Window window_of(const KernelSample *sample, int32_t array, bool at_back) {
    const int64_t extent = extent_of(sample, array);
    const int64_t front = smaller(extent, WINDOW_BYTES);
    const int64_t back = smaller(extent - front, WINDOW_BYTES);
    return at_back ? (Window){extent - back, back} : (Window){0, front};
}

// A gather may read anywhere, so what lies between the windows must be equal too.
static bool clear_if_read(KernelSample *sample, int32_t array, Error *error) {
    Mirror *mirror = sample->mirror;
    const int32_t buffer = sample->run.op->buffers[array];
    const int64_t extent = extent_of(sample, array);
    if (!sample->run.op->kernel->arrays[array].read || extent <= 2 * (int64_t)WINDOW_BYTES) {
        return true;
    }
    char *address = mirror_address(mirror, buffer, error);
    if (address) {
        clear_sparse(address, (size_t)extent);
    }
    return address && device_clear(mirror->device, mirror->device_buffers[buffer], extent, error);
}

static bool fill_window(KernelSample *sample, int32_t array, Window window, Error *error) {
    Mirror *mirror = sample->mirror;
    const KernelArray *shape = &sample->run.op->kernel->arrays[array];
    const int32_t buffer = sample->run.op->buffers[array];
    char *address = mirror_address(mirror, buffer, error);
    if (!address || window.bytes == 0) {
        return address != NULL;
    }
    fill_values(sample, shape, address + window.offset, window.bytes / type_size(shape->type));
    return device_write(mirror->device, mirror->device_buffers[buffer], window.offset,
                        address + window.offset, window.bytes, error);
}

// Arrays that are read come last, as one may share its buffer with one that is written.
static bool fill_arrays(KernelSample *sample, bool those_read, Error *error) {
    const Kernel *kernel = sample->run.op->kernel;
    bool filled = true;
    for (int32_t i = 0; filled && i < kernel->buffer_count; i++) {
        filled = kernel->arrays[i].read != those_read ||
                 (fill_window(sample, i, window_of(sample, i, false), error) &&
                  fill_window(sample, i, window_of(sample, i, true), error));
    }
    return filled;
}

static bool compare_window(KernelSample *sample, int32_t array, Window window, Error *error) {
    Mirror *mirror = sample->mirror;
    Device *device = mirror->device;
    const Op *op = sample->run.op;
    const Type type = op->kernel->arrays[array].type;
    if (window.bytes == 0) {
        return true;
    }
    char *expected = mirror_address(mirror, op->buffers[array], error);
    char *found = expected ? allocate_bulk((size_t)window.bytes, error) : NULL;
    bool same = found && device_read(device, mirror->device_buffers[op->buffers[array]],
                                     window.offset, found, window.bytes, error);
    if (same) {
        canonicalize_nans(type, expected + window.offset, window.bytes / type_size(type));
        canonicalize_nans(type, found, window.bytes / type_size(type));
        same = memcmp(expected + window.offset, found, (size_t)window.bytes) == 0 ||
               fail(error, CAUSE_DEVICE_FAULT,
                    "%s failed its self-test: wrong answer in %s from a generated kernel",
                    device->info.name, type_name(type));
    }
    free_bulk(found);
    return same;
}

static bool run_sample(KernelSample *sample, Error *error) {
    Mirror *mirror = sample->mirror;
    const Kernel *kernel = sample->run.op->kernel;
    bool same = true;
    reset_float_modes();
    for (int32_t i = 0; same && i < kernel->buffer_count; i++) {
        same = clear_if_read(sample, i, error);
    }
    same = same && fill_arrays(sample, false, error) && fill_arrays(sample, true, error) &&
           mirror_run_on(mirror, mirror->device, &sample->run, 1, error);
    reset_float_modes();
    same = same && mirror_run_on(mirror, mirror->cpu, &sample->run, 1, error);
    for (int32_t i = 0; same && i < kernel->buffer_count; i++) {
        same = !kernel->arrays[i].written ||
               (compare_window(sample, i, window_of(sample, i, false), error) &&
                compare_window(sample, i, window_of(sample, i, true), error));
    }
    return same;
}

static KernelRun first_run(const Op *op, int64_t most_lanes) {
    const Kernel *kernel = op->kernel;
    KernelRun run = {.op = op, .lanes = 1, .first_trial = FIRST_TRIAL, .round_count = 1};
    run.ends_only = kernel_tiles(kernel) > MOST_TILES;
    if (!run.ends_only && kernel->work * FEW_LANES <= SAMPLE_WORK) {
        run.lanes = kernel->work * MANY_LANES <= SAMPLE_WORK ? MANY_LANES : FEW_LANES;
        run.lanes = smaller(run.lanes, most_lanes);
    }
    const double round_work = kernel->work / (run.ends_only ? (double)kernel_tiles(kernel) / 2 : 1);
    if (kernel->launch_loop != NO_LOOP && round_work <= SAMPLE_WORK) {
        run.round_count = smaller(SAMPLE_ROUNDS, op[-1].loop.count);
    }
    return run;
}

// Random places would meet, and no order is promised then. Such a kernel only moves values, and
// the self-test has a known answer for it.
static bool sets_stored_places(const Kernel *kernel) {
    const Instruction *last = &kernel->instructions[kernel->instruction_count - 1];
    return last->action == ACTION_SCATTER && !last->scatter.adds;
}

// `open` has the OP_LOOP that is open at each depth, or NULL.
static bool verify_kernel(Mirror *mirror, const Op *op, int64_t most_lanes, const Op *const *open,
                          Error *error) {
    KernelSample sample = {mirror, first_run(op, most_lanes), VALUES_TAME, 0};
    if (!run_sample(&sample, error)) {
        return false;
    }
    const Cursor pass = {.pass_rounds = sample.run.round_count,
                         .lanes = sample.run.lanes,
                         .window = mirror->program->window};
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        if (open[depth]) {
            sample.run.rounds[depth] =
                cursor_loop_count(&pass, open[depth]) - cursor_pass_rounds(&pass, open[depth]);
        }
    }
    sample.values = VALUES_WILD;
    return run_sample(&sample, error);
}

// The generated code may depend on the most lanes as well as on the kernel.
static uint64_t code_key(const Program *program, const Op *op) {
    uint64_t id = 0;
    memcpy(&id, op->kernel->id, sizeof id);
    return hash_word(id, (uint64_t)(op->per_lane ? program->most_lanes : 1));
}

static bool is_verified(const Device *device, uint64_t key) {
    for (size_t i = 0; i < device->verified_count; i++) {
        if (device->verified[i] == key) {
            return true;
        }
    }
    return false;
}

static bool note_verified(Device *device, uint64_t key, Error *error) {
    if (!reserve(&device->verified, &device->verified_capacity, device->verified_count + 1,
                 sizeof key, error)) {
        return false;
    }
    device->verified[device->verified_count++] = key;
    return true;
}

bool verify_kernels(Mirror *mirror, const Plan *plans, Error *error) {
    const Program *program = mirror->program;
    Device *device = mirror->device;
    if (device->info.backend == &cpu_backend) {
        return true;
    }
    const double start = clock_seconds() - device->build_seconds;
    const Op *open[MAX_LOOP_DEPTH] = {0};
    bool passed = true;
    for (int32_t i = 0; passed && i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        if (op_is_marker(op)) {
            open[op->loop.depth] = op->kind == OP_LOOP ? op : NULL;
        } else if (op->kind == OP_KERNEL && plans[i].step_count > 0 &&
                   !sets_stored_places(op->kernel) && !is_verified(device, code_key(program, op))) {
            passed = verify_kernel(mirror, op, plans[i].lanes, open, error) &&
                     note_verified(device, code_key(program, op), error);
        }
    }
    device->self_test_seconds += clock_seconds() - device->build_seconds - start;
    return passed;
}
