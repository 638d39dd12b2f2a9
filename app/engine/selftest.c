#include "engine/selftest.h"

#include "base/clock.h"
#include "base/memory.h"
#include "engine/execution.h"
#include "engine/known_answers.h"
#include "workunit/workunit.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

// The variants, as a set of bits, with which to run each known answer in each type.
typedef struct Selection {
    unsigned variants[KNOWN_ANSWER_COUNT][TYPE_COUNT];
    unsigned abilities; // tests that need more are left out
} Selection;

// Bit 0 stands for ANY_VARIANT.
static unsigned variant_bit(int variant) {
    return 1U << (variant + 1);
}

static bool select_used(Selection *selection, Device *device, const Program *program,
                        const Settings *settings, Error *error) {
    selection->abilities = program->needs;
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        Plan plan;
        if (!device_plan(device, op, settings->variant, &plan, error)) {
            return false;
        }
        for (int test = 0; test < KNOWN_ANSWER_COUNT; test++) {
            if (known_answers[test].covers(op)) {
                selection->variants[test][op->type] |= variant_bit(plan.variant);
            }
        }
    }
    return true;
}

static void select_all(Selection *selection, const Device *device) {
    selection->abilities = device->info.abilities;
    for (int test = 0; test < KNOWN_ANSWER_COUNT; test++) {
        for (Type type = 0; type < TYPE_COUNT; type++) {
            selection->variants[test][type] = variant_bit(ANY_VARIANT);
        }
    }
}

static Workunit *parse_test(const KnownAnswer *test, Type type, Error *error) {
    char text[2048] = "lockstep 1\n";
    size_t length = strlen(text);
    for (const char *from = test->body; *from; from++) {
        size_t count = *from == '$' ? strlen(type_name(type)) : 1;
        memcpy(text + length, *from == '$' ? type_name(type) : from, count);
        length += count;
    }
    return workunit_parse("self-test", text, length, &(WorkunitOptions){0}, error);
}

static bool add_output(Execution *execution, const Output *output, uint32_t *crc, Error *error) {
    int64_t elements = 1;
    for (int axis = 0; axis < output->rank; axis++) {
        elements *= output->shape[axis];
    }
    int64_t bytes = elements * type_size(output->type);
    void *data = allocate((size_t)bytes, 1, error);
    bool read = data && execution_read(execution, output->buffer, data, bytes, error);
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
        if (!add_output(execution, &program->outputs[i], crc, error)) {
            return false;
        }
    }
    return true;
}

static bool check_answer(Device *device, const Program *program, const KnownAnswer *test, Type type,
                         const Settings *settings, Error *error) {
    uint32_t crc = 0;
    Execution *execution = execution_open(program, device, settings, error);
    bool ran = execution && execution_advance(execution, NULL, error) &&
               checksum_outputs(execution, program, &crc, error);
    execution_close(execution);
    return ran && (crc == test->crc[type] ||
                   fail(error, CAUSE_DEVICE_FAULT,
                        "%s failed its self-test: wrong answer for %s in %s (checksum %08x)",
                        device->info.name, test->name, type_name(type), (unsigned)crc));
}

static bool run_test(Device *device, const Selection *selection, int index, Type type,
                     Settings settings, Error *error) {
    const KnownAnswer *test = &known_answers[index];
    Program program = {0};
    Workunit *workunit = parse_test(test, type, error);
    bool passed = workunit && workunit_lower(workunit, &program, error);
    unsigned variants =
        program.needs & ~selection->abilities ? 0 : selection->variants[index][type];
    for (int variant = ANY_VARIANT; passed && variant < device->variant_count[type]; variant++) {
        if (variants & variant_bit(variant)) {
            settings.variant = variant == ANY_VARIANT ? NULL : device->variants[type][variant];
            passed = check_answer(device, &program, test, type, &settings, error);
        }
    }
    program_free(&program);
    workunit_free(workunit);
    return passed;
}

bool self_test(Device *device, const Program *program, const Settings *settings, Error *error) {
    double start = clock_seconds() - device->build_seconds;
    Selection selection = {0};
    bool passed = true;
    if (program) {
        passed = select_used(&selection, device, program, settings, error);
    } else {
        select_all(&selection, device);
    }
    for (int test = 0; test < KNOWN_ANSWER_COUNT; test++) {
        for (Type type = 0; passed && type < TYPE_COUNT; type++) {
            if (selection.variants[test][type] && known_answers[test].crc[type]) {
                passed = run_test(device, &selection, test, type, *settings, error);
            }
        }
    }
    device->self_test_seconds += clock_seconds() - device->build_seconds - start;
    return passed;
}
