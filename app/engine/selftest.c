#include "engine/selftest.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "lower/lower.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

// clang-format off
// Each is one small kernel, as each costs a compile. `tiny` and `huge` square to a subnormal and to
// infinity. The casts meet NaN, infinities and numbers beyond the integers' ranges. The
// reductions meet subnormals, both zeros and NaN.
#define FLOAT_WORKUNIT(type, tiny, huge) \
    "lockstep 1\n" \
    "A = uniform(5, 13, " type ") - 0.5\n" \
    "zero = A * 0\n" \
    "infinite = A * " huge " * " huge "\n" \
    "odd = where(abs(A) < 0.25, A * 3e19, infinite - abs(infinite))\n" \
    "output zeros = where(A < 0.2, minimum(zero, -zero), maximum(zero, -0.0))\n" \
    "output nans = maximum(odd, A) + (odd == odd)\n" \
    "output subnormals = A * " tiny " * " tiny "\n" \
    "output casts = " type "(i64(odd) + i64(i32(odd * 5e-10)))\n" \
    "output rounded = fma(floor(9 * A) + ceil(odd), A, rint(floor(8 * A) / 2))\n" \
    "output total = sum(exp(9 * A))\n" \
    "output subnormal_total = sum(A * " tiny " * " tiny ")\n" \
    "output greatest_zero = max(zero)\n" \
    "output greatest_nan = max(odd)\n"
#define INTEGER_WORKUNIT(type) \
    "lockstep 1\n" \
    "A = randint(5, 13, -2000000000, 2000000000, " type ")\n" \
    "B = A % 7 - 3\n" \
    "output wrapped = A * A * A + abs(A) // B + A % B\n" \
    "output casts = i64(i32(A * A))\n" \
    "output bits = (A << 11 * B ^ A >> 23 * B | ~A & B) + bit_count(A) * bit_length(A)\n" \
    "output residues = mulmod(A * A, A * 77777777, A * A * B)\n" \
    "output total = sum(minimum(A, B))\n"
// Few numbers, so that they tie and their places meet. Floats have both zeros.
#define ORDER_WORKUNIT(type) \
    "lockstep 1\n" \
    "A = randint(9, 4, -2, 3, " type ") * randint(9, 4, -1, 2, " type ")\n" \
    "output order = argsort(A, axis=1)\n" \
    "output sorted = sort(A, axis=1)\n" \
    "A[randint(1, 4, 0, 3), 1] = A[8, :] + 5\n" \
    "output assigned = A\n"
// Integers are added in any order, by many threads at once.
#define SUMS_WORKUNIT(type) \
    "lockstep 1\n" \
    "A = zeros(1, 3, " type ")\n" \
    "A[0, randint(5, 130, 0, 3)] += randint(5, 130, -2000000000, 2000000000, " type ")\n" \
    "output sums = A\n"
// For the tuned kernels: rows of which a tile holds many, and rows of several tiles.
#define ROWS_WORKUNIT(type, function) \
    "lockstep 1\n" \
    "A = randint(1, 12870, -99, 99, " type ") * randint(1, 12870, -9999999, 9999999, " type ")\n" \
    "output short = " function "(reshape(A, 390, 33), axis=1)\n" \
    "output long = " function "(A)\n"
#define FOURIER_WORKUNIT(type) \
    "lockstep 1\n" \
    "x, y = fft(uniform(9, 512, " type "), uniform(9, 512, " type "))\n" \
    "output real = x\n" \
    "output imaginary = y\n"
// clang-format on

// The checksums are of all outputs in order. They hold on every device, and the tests hold every
// device to an evaluator of their own.
typedef enum Subject {
    SUBJECT_ARITHMETIC,
    SUBJECT_ORDER,
    SUBJECT_SUMS,
    SUBJECT_LONG_SORTS, // from here on they are tested only for a job that needs them
    SUBJECT_RUNNING_SUMS,
    SUBJECT_FOURIER,
    SUBJECT_COUNT
} Subject;
static const char *const subject_names[] = {"element-wise arithmetic", "sorting and assignment",
                                            "sums by index",           "large sorts",
                                            "large running sums",      "large Fourier transforms"};
static const struct {
    const char *text;
    uint32_t checksum;
} workunit_answers[SUBJECT_COUNT][TYPE_COUNT] = {
    [SUBJECT_ARITHMETIC] = {[TYPE_F32] = {FLOAT_WORKUNIT("f32", "1e-20", "1e30"), 0x06589b6a},
                            [TYPE_F64] = {FLOAT_WORKUNIT("f64", "1e-155", "1e200"), 0x85f5002f},
                            [TYPE_I32] = {INTEGER_WORKUNIT("i32"), 0x994dc88a},
                            [TYPE_I64] = {INTEGER_WORKUNIT("i64"), 0x671d733a}},
    [SUBJECT_ORDER] = {[TYPE_F32] = {ORDER_WORKUNIT("f32"), 0x43fffaa9},
                       [TYPE_F64] = {ORDER_WORKUNIT("f64"), 0xd4982ce0},
                       [TYPE_I32] = {ORDER_WORKUNIT("i32"), 0xf3a15d90},
                       [TYPE_I64] = {ORDER_WORKUNIT("i64"), 0x546a41b0}},
    [SUBJECT_SUMS] = {[TYPE_I32] = {SUMS_WORKUNIT("i32"), 0xd8b3789f},
                      [TYPE_I64] = {SUMS_WORKUNIT("i64"), 0x03905dd9}},
    [SUBJECT_LONG_SORTS] = {[TYPE_F32] = {ROWS_WORKUNIT("f32", "argsort"), 0x48c66fb7},
                            [TYPE_F64] = {ROWS_WORKUNIT("f64", "argsort"), 0x83f0b133},
                            [TYPE_I32] = {ROWS_WORKUNIT("i32", "argsort"), 0x6cd46505},
                            [TYPE_I64] = {ROWS_WORKUNIT("i64", "argsort"), 0x6cd46505}},
    [SUBJECT_RUNNING_SUMS] = {[TYPE_F32] = {ROWS_WORKUNIT("f32", "cumsum"), 0x89618f50},
                              [TYPE_F64] = {ROWS_WORKUNIT("f64", "cumsum"), 0x0dd7f0d1},
                              [TYPE_I64] = {ROWS_WORKUNIT("i64", "cumsum"), 0x380e8afd}},
    [SUBJECT_FOURIER] = {[TYPE_F32] = {FOURIER_WORKUNIT("f32"), 0x3287a421},
                         [TYPE_F64] = {FOURIER_WORKUNIT("f64"), 0x73c79e8e}},
};

// Shapes are ragged, so that edges are tested. The plain tiled one holds the largest tile whole.
const ProductAnswer product_answers[PRODUCT_ANSWER_COUNT] = {
    {"products of few rows",
     {1, 3, 35, 141, false},
     {0x22aedabd, 0xbcf5add9, 0xd9f85453, 0xde54aaed}},
    {"products of few columns",
     {1, 35, 3, 141, false},
     {0x3716c8b9, 0x65fa7215, 0xa77f5dab, 0xb122dcb2}},
    {"products", {1, 260, 264, 44, false}, {0x66333bef, 0x8c55d7e3, 0x7987c2d6, 0xb0302887}},
    {"long products of few rows",
     {1, 2, 9, 8201, false},
     {0x27d1df90, 0xe10168b3, 0x95e471a1, 0x538e3536}},
    {"long products of few columns",
     {1, 9, 2, 8201, false},
     {0x89c421f4, 0x11c043bc, 0x626a7170, 0x8968d393}},
    {"long products", {1, 9, 12, 8204, false}, {0x76a39bd4, 0x4e8b39a6, 0x6ed6b1c1, 0x60b1d7f5}},
    {"batched products of few rows",
     {3, 3, 35, 41, false},
     {0xf9edaf41, 0xf1cb53b4, 0xcc85b0ff, 0x5f42c480}},
    {"batched products of few columns",
     {3, 35, 3, 41, false},
     {0xf92552c8, 0xc42f5425, 0xf7f7c590, 0x90ecddfa}},
    {"batched products", {3, 44, 68, 76, false}, {0x193194b6, 0x36946826, 0x063523fe, 0x8f61f6ba}},
    {"fixed products", {1, 260, 264, 44, true}, {0x8726f8ee, 0xb1161298}},
    {"long fixed products", {1, 9, 12, 8204, true}, {0x723e465b, 0x6461f5f1}},
    {"batched fixed products", {3, 44, 68, 76, true}, {0x0466bcd3, 0xce21c2cd}},
};

// A row of that table is the sum of one of each kind. Fixed products have one form.
enum { FEW_ROWS = 0, FEW_COLUMNS = 1, TILED = 2 };
enum { PLAIN = 0, LONG = 3, BATCHED = 6 };
enum { FIRST_FIXED = 9, FORMS = 3 };

// The known answers to ask for.
typedef struct Selection {
    bool subjects[SUBJECT_COUNT][TYPE_COUNT];
    unsigned variants[PRODUCT_ANSWER_COUNT][TYPE_COUNT][LAYOUT_COMBINATIONS]; // sets of bits
} Selection;

// Bit 0 stands for ANY_VARIANT.
static unsigned variant_bit(int variant) {
    return 1U << (variant + 1);
}

// Integers that only serve as indices do not count.
static void select_subjects(Selection *selection, const Kernel *kernel) {
    for (int32_t i = 0; i < kernel->array_count; i++) {
        selection->subjects[SUBJECT_ARITHMETIC][kernel->arrays[i].type] = true;
    }
    for (int32_t i = 0; i < kernel->instruction_count; i++) {
        const Instruction *at = &kernel->instructions[i];
        selection->subjects[SUBJECT_ARITHMETIC][at->type] |= type_is_float(at->type);
        if (at->action == ACTION_SCATTER) {
            selection->subjects[at->scatter.adds ? SUBJECT_SUMS : SUBJECT_ORDER][at->type] = true;
        } else if (at->action == ACTION_MERGE) {
            selection->subjects[SUBJECT_ORDER][kernel->arrays[at->merge.view.array].type] = true;
        }
    }
}

static void select_row_subjects(Selection *selection, const Program *program) {
    static const Subject subjects[] = {[ROWS_SORT] = SUBJECT_LONG_SORTS,
                                       [ROWS_ARGSORT] = SUBJECT_LONG_SORTS,
                                       [ROWS_CUMSUM] = SUBJECT_RUNNING_SUMS,
                                       [ROWS_FOURIER] = SUBJECT_FOURIER};
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        if (op->kind == OP_ROWS) {
            selection->subjects[subjects[op->rows.task]][op->rows.type] = true;
        }
    }
}

static int answer_for(const Product *work, int kind) {
    const int form = !product_is_thin(work)    ? TILED
                     : work->rows < work->cols ? FEW_ROWS
                                               : FEW_COLUMNS;
    return work->fixed ? FIRST_FIXED + kind / FORMS : kind + form;
}

static void select_answers(Selection *selection, const Product *work, int variant) {
    const unsigned layout = (work->left.col_stride == 1 ? 0 : LAYOUT_LEFT_TRANSPOSED) |
                            (work->right.col_stride == 1 ? 0 : LAYOUT_RIGHT_TRANSPOSED);
    const int kind = work->count > 1 ? BATCHED : PLAIN;
    selection->variants[answer_for(work, kind)][work->type][layout] |= variant_bit(variant);
    if (work->depth > PRODUCT_RUN) {
        unsigned room = product_has_room_for_runs(work) ? 0 : LAYOUT_NO_ROOM_FOR_RUNS;
        selection->variants[answer_for(work, LONG)][work->type][layout | room] |=
            variant_bit(variant);
    }
}

static bool select_product(Selection *selection, Device *device, PlanRequest request,
                           Error *error) {
    Plan plan;
    bool planned = device_plan(device, &request, &plan, error);
    if (planned) {
        const Product work = product_for_lanes(&request.op->product, request.lanes);
        select_answers(selection, &work, plan.variant);
    }
    request.lacks_spare = true; // as it may turn out to
    const bool has_fallback = plan.uses_spare;
    device_discard(device, &plan);
    return planned && (!has_fallback || select_product(selection, device, request, error));
}

static bool select_products(Selection *selection, Device *device, const Program *program,
                            int64_t lanes, const Settings *settings, Error *error) {
    bool planned = true;
    for (const Op *op = program->ops; planned && op < program->ops + program->op_count; op++) {
        planned =
            op->kind != OP_PRODUCT ||
            select_product(selection, device,
                           plan_request(device, program, op, lanes, settings->variant), error);
    }
    return planned;
}

static bool select_used(Selection *selection, Device *device, const Program *program,
                        const Settings *settings, Error *error) {
    for (int32_t i = 0; i < program->kernel_count; i++) {
        select_subjects(selection, program->kernels[i]);
    }
    if (program->op_count == 0) {
        return true;
    }
    select_row_subjects(selection, program);
    const int64_t lanes = batch_lanes(device, program, settings);
    const int64_t last_lanes = program->trial_count % lanes;
    return select_products(selection, device, program, lanes, settings, error) &&
           (last_lanes == 0 ||
            select_products(selection, device, program, last_lanes, settings, error));
}

static void select_all(Selection *selection) {
    for (Type type = 0; type < TYPE_COUNT; type++) {
        for (Subject subject = 0; subject < SUBJECT_LONG_SORTS; subject++) {
            selection->subjects[subject][type] = workunit_answers[subject][type].text != NULL;
        }
        for (int answer = 0; answer < FIRST_FIXED; answer++) {
            selection->variants[answer][type][0] = variant_bit(ANY_VARIANT);
        }
    }
}

static bool add_output(Execution *execution, const Program *program, int32_t index, uint32_t *crc,
                       Error *error) {
    const Output *output = &program->outputs[index];
    const int64_t elements = output_elements(output);
    const int64_t bytes = output_bytes(output);
    void *data = allocate((size_t)bytes, 1, error);
    bool read = data && execution_read_output(execution, index, data, error);
    if (read) {
        canonicalize_nans(output->type, data, elements);
        *crc = (uint32_t)crc32_z(*crc, data, (size_t)bytes);
    }
    free(data);
    return read;
}

bool checksum_outputs(Execution *execution, const Program *program, uint32_t *crc, Error *error) {
    *crc = 0;
    for (int32_t i = 0; i < program->output_count; i++) {
        if (!add_output(execution, program, i, crc, error)) {
            return false;
        }
    }
    return true;
}

static bool check_answer(Device *device, const Program *program, const Settings *settings,
                         const char *name, Type type, uint32_t checksum, Error *error) {
    uint32_t crc = 0;
    Execution *execution = execution_open(program, device, settings, error);
    bool ran = execution && execution_advance(execution, NULL, error) &&
               checksum_outputs(execution, program, &crc, error);
    execution_close(execution);
    return ran && (crc == checksum ||
                   fail(error, CAUSE_DEVICE_FAULT,
                        "%s failed its self-test: wrong answer for %s in %s (checksum %08x)",
                        device->info.name, name, type_name(type), (unsigned)crc));
}

static bool test_workunit(Device *device, Subject subject, Type type, const Settings *settings,
                          Error *error) {
    const char *text = workunit_answers[subject][type].text;
    Program program = {0};
    Workunit *workunit =
        workunit_parse("self-test", text, strlen(text), &(WorkunitOptions){0}, error);
    bool passed = workunit && lower_workunit(workunit, &(LowerOptions){0}, &program, error) &&
                  check_answer(device, &program, settings, subject_names[subject], type,
                               workunit_answers[subject][type].checksum, error);
    program_free(&program);
    workunit_free(workunit);
    return passed;
}

static bool test_product(Device *device, const ProductAnswer *answer, Type type, unsigned layout,
                         unsigned variants, Settings settings, Error *error) {
    SampleProduct sample;
    bool passed = sample_product_create(&sample, type, answer->shape, layout, true, error);
    const Type named = product_variant_type(&sample.ops[1].product);
    settings.lanes = answer->shape.count;
    for (int variant = ANY_VARIANT; passed && variant < device->variant_count[named]; variant++) {
        if (variants & variant_bit(variant)) {
            settings.variant = variant == ANY_VARIANT ? NULL : device->variants[named][variant];
            passed = check_answer(device, &sample.program, &settings, answer->name, type,
                                  answer->checksums[type], error);
        }
    }
    sample_product_free(&sample);
    return passed;
}

static bool test_type(Device *device, const Selection *selection, Type type,
                      const Settings *settings, Error *error) {
    bool passed = true;
    for (Subject subject = 0; passed && subject < SUBJECT_COUNT; subject++) {
        passed = !selection->subjects[subject][type] ||
                 test_workunit(device, subject, type, settings, error);
    }
    for (int answer = 0; answer < PRODUCT_ANSWER_COUNT; answer++) {
        for (unsigned layout = 0; passed && layout < LAYOUT_COMBINATIONS; layout++) {
            unsigned variants = selection->variants[answer][type][layout];
            passed = !variants || test_product(device, &product_answers[answer], type, layout,
                                               variants, *settings, error);
        }
    }
    return passed;
}

bool self_test(Device *device, const Program *program, const Settings *settings, Error *error) {
    const double start = clock_seconds() - device->build_seconds - device->self_test_seconds;
    Selection selection = {0};
    bool passed = true;
    if (program) {
        passed = select_used(&selection, device, program, settings, error);
    } else {
        select_all(&selection);
    }
    for (Type type = 0; passed && type < TYPE_COUNT; type++) {
        passed = (type_abilities(type) & ~device->info.abilities) ||
                 test_type(device, &selection, type, settings, error);
    }
    device->self_test_seconds = clock_seconds() - device->build_seconds - start;
    return passed;
}
