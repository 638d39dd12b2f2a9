// Stops between all statements, and spoils every buffer that a checkpoint would not bring back.
// The outputs must be those of a straight run.
#include "base/numbers.h"
#include "engine/selftest.h"
#include "language/workunit.h"
#include "program_rules.h"
#include "unit.h"

#include <string.h>

static const char *const texts[] = {
    // Values that trade places, and one that is read only after the loop.
    "lockstep 1\nA = uniform(3, 3)\nB = A\nrepeat 3\nC = A\nA = B + 1\nB = C.T\nD = A @ B\nend\n"
    "output a = A\noutput d = D\n",
    // A literal whose buffer is taken over, and one that an inner loop starts from afresh.
    "lockstep 1\nP = [1, 2]\nQ = P\nX = Q * 2\nrepeat 2 as i\nY = [3, 4]\nrepeat 2\nY = Y + "
    "X\nend\n"
    "X = fliplr(Y) + i\noutput y = Y\nend\n",
    // Read in one inner loop, and replaced in the next.
    "lockstep 1\nX = normal(2, 2)\nrepeat 3\nrepeat 2\nT = X + normal(2, 2)\noutput t = T\nend\n"
    "U = T * 3\nrepeat 2\nX = U @ T\nU = X - 1\nend\nend\n",
    // Kept through all trials, under two names.
    "lockstep 1\nA = uniform(2, 3)\nR = reshape(A, 3, 2)\ntrials 3\ns = f64(0)\nrepeat 2\n"
    "s = s + sum(A @ R)\nend\nA2 = A * s\noutput x = A2\nW = uniform(2, 3)\noutput w = W\nend\n",
};

static Request finish_statement(void *context, double fraction_done) {
    (void)context;
    (void)fraction_done;
    return REQUEST_FINISH_STATEMENT;
}

static bool is_kept(const Program *program, int32_t buffer, int32_t statement) {
    for (int32_t i = 0; i < program->variable_count; i++) {
        const Variable *variable = &program->variables[i];
        if (variable->buffer == buffer && variable->first_statement <= statement &&
            statement <= variable->last_statement) {
            return true;
        }
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        if (program->outputs[i].buffer == buffer) {
            return true;
        }
    }
    return false;
}

static void spoil(Execution *execution, const Program *program) {
    Error error = {0};
    const int32_t statement = execution_position(execution).statement;
    char rubbish[256];
    memset(rubbish, 0x5a, sizeof rubbish);
    for (int32_t i = 0; i < program->buffer_count; i++) {
        assert_in_range(program->buffer_bytes[i], 0, sizeof rubbish);
        assert_true(is_kept(program, i, statement) ||
                    execution_write(execution, i, rubbish, program->buffer_bytes[i], &error));
    }
    for (int32_t i = 0; i < program->preset_count; i++) {
        const Preset *preset = &program->presets[i];
        assert_true(is_kept(program, preset->buffer, statement) ||
                    execution_write(execution, preset->buffer, preset->matrix->data,
                                    (int64_t)matrix_bytes(preset->matrix), &error));
    }
}

static uint32_t run(const Program *program, Device *device, const Watcher *watcher) {
    Error error = {0};
    Execution *execution = execution_open(program, device, &default_settings, &error);
    assert_non_null(execution);
    int stretches = 0;
    for (; !execution_finished(execution); stretches++) {
        spoil(execution, program);
        assert_true(execution_advance(execution, watcher, &error));
    }
    assert_true(watcher ? stretches > 10 : stretches == 1);
    uint32_t checksum = 0;
    assert_true(checksum_outputs(execution, program, &checksum, &error));
    execution_close(execution);
    return checksum;
}

TEST(live_variables_are_all_that_a_run_needs) {
    static DeviceList list;
    Error error = {0};
    assert_true(cpu_backend.list(&list, &error));
    Device *device = device_open(&list.devices[0], 1, &error);
    assert_non_null(device);
    for (int i = 0; i < COUNT_OF(texts); i++) {
        Workunit *workunit =
            workunit_parse("test.wu", texts[i], strlen(texts[i]), &(WorkunitOptions){0}, &error);
        Program program = {0};
        assert_true(workunit && lower_workunit(workunit, &(LowerOptions){0}, &program, &error));
        assert_null(judge_program(&program));
        assert_int_equal(run(&program, device, &(Watcher){finish_statement, NULL}),
                         run(&program, device, NULL));
        program_free(&program);
        workunit_free(workunit);
    }
    device_close(device);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(live_variables_are_all_that_a_run_needs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
