// Stops at every boundary, and resumes in a new execution that gets only what a checkpoint holds.
// The outputs must be those of a straight, unfused run. Workunit files may be given as arguments.
#include "base/numbers.h"
#include "engine/selftest.h"
#include "lower/lower.h"
#include "program_rules.h"
#include "unit.h"

#include <stdlib.h>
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
    // A loop that is left with nothing to do.
    "lockstep 1\nA = uniform(1, 4100)\nrepeat 3\nA = A\nend\noutput a = A\n",
    // Values that are hoisted out of each of three loops, and a body that stands twice.
    "lockstep 1\nA = uniform(70, 70)\ntrials 3\nB = normal(70, 70)\nX = B\nrepeat 2 as i\n"
    "repeat 5\nX = X.T * exp(A) + exp(B) - exp(B * f64(i))\nend\nend\noutput x = sum(X)\nend\n",
};

static Device *device;
static char **paths;

// The buffers of a stopped execution, as a checkpoint would give them to the next.
typedef struct Handover {
    const Program *from_program, *to_program;
    Execution *from, *to;
    Position position;
} Handover;

static bool is_live(const Program *program, const Variable *variable, const Position *position) {
    const int32_t boundary = boundary_at(program, position);
    return variable->first_boundary <= boundary && boundary <= variable->last_boundary;
}

static const Variable *saved_variable(const Handover *handover, const char *name) {
    const Program *program = handover->from_program;
    for (const Variable *at = program->variables; at < program->variables + program->variable_count;
         at++) {
        if (is_live(program, at, &handover->position) && strcmp(at->name, name) == 0) {
            return at;
        }
    }
    fail_msg("no checkpoint would hold %s\n", name);
    return NULL;
}

static void restore_variable(const Handover *handover, const Variable *variable) {
    const Variable *saved = saved_variable(handover, variable->name);
    const int64_t bytes = variable->rows * variable->cols * type_size(variable->type);
    const char *from = execution_host_address(handover->from, saved->buffer);
    char *to = execution_host_address(handover->to, variable->buffer);
    for (int64_t lane = 0; lane < (variable->per_lane ? handover->position.lanes : 1); lane++) {
        memcpy(to + lane * bytes, from + (saved->per_lane ? lane * bytes : 0), (size_t)bytes);
    }
}

// Any other output gets its buffer only when it is written.
static bool has_many_rounds(const Output *output) {
    bool many = false;
    for (int depth = 0; depth < output->loop_depth; depth++) {
        many |= output->shape[depth] > 1;
    }
    return many;
}

static bool restore(void *context, Error *error) {
    (void)error;
    const Handover *handover = context;
    const Program *program = handover->to_program;
    for (int32_t i = 0; i < program->variable_count; i++) {
        if (is_live(program, &program->variables[i], &handover->position)) {
            restore_variable(handover, &program->variables[i]);
        }
    }
    for (int32_t i = 0; i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        if (output->statement < handover->position.statement || has_many_rounds(output)) {
            memcpy(
                execution_host_address(handover->to, output->buffer),
                execution_host_address(handover->from, handover->from_program->outputs[i].buffer),
                (size_t)(output_elements(output) * type_size(output->type)));
        }
    }
    return true;
}

static bool is_preset(const Program *program, int32_t buffer) {
    for (int32_t i = 0; i < program->preset_count; i++) {
        if (program->presets[i].buffer == buffer) {
            return true;
        }
    }
    return false;
}

static Execution *open_with_rubbish(const Program *program) {
    Error error = {0};
    Settings settings = default_settings;
    settings.kernel_seconds = 1e-6;
    settings.queue_seconds = 0;
    Execution *execution = execution_open(program, device, &settings, &error);
    assert_non_null(execution);
    for (int32_t i = 0; i < program->buffer_count; i++) {
        if (!is_preset(program, i)) {
            memset(execution_host_address(execution, i), 0x5a, (size_t)program->buffer_bytes[i]);
        }
    }
    return execution;
}

static Program lowered(const Workunit *workunit, LowerOptions options) {
    Error error = {0};
    Program program;
    assert_true(lower_workunit(workunit, &options, &program, &error));
    const char *broken = judge_program(&program);
    if (broken) {
        fail_msg("%s\n", broken);
    }
    return program;
}

static Request stop_at_boundary(void *context, double fraction_done) {
    (void)context;
    (void)fraction_done;
    return REQUEST_BOUNDARY;
}

static uint32_t finish(Execution *execution, Program *program) {
    Error error = {0};
    uint32_t checksum = 0;
    assert_true(execution_finished(execution) || execution_advance(execution, NULL, &error));
    assert_true(checksum_outputs(execution, program, &checksum, &error));
    execution_close(execution);
    program_free(program);
    return checksum;
}

// Only every `period`th stretch is fused. It must then start wherever an unfused one has stopped.
static uint32_t run_with_stops(const Workunit *workunit, int period, int *stops) {
    enum { MOST_STOPS = 40 };
    Error error = {0};
    Program programs[2] = {lowered(workunit, (LowerOptions){0})};
    Execution *execution = open_with_rubbish(&programs[0]);
    int stop = 0;
    for (; stop < MOST_STOPS; stop++) {
        assert_true(execution_advance(execution, &(Watcher){.ask = stop_at_boundary}, &error));
        if (execution_finished(execution)) {
            break;
        }
        const Position position = execution_position(execution);
        Program *next = &programs[(stop + 1) % 2];
        *next = lowered(workunit, (LowerOptions){.unfused = stop % period != period - 1,
                                                 .boundary_statement = position.statement,
                                                 .least_lanes = position.lanes});
        Handover handover = {&programs[stop % 2], next, execution, open_with_rubbish(next),
                             position};
        assert_true(execution_resume(handover.to, &position, restore, &handover, &error));
        execution_close(execution);
        program_free(&programs[stop % 2]);
        execution = handover.to;
    }
    *stops += stop;
    return finish(execution, &programs[stop % 2]);
}

// Gives the number of stops.
static int check_workunit(Workunit *workunit) {
    assert_non_null(workunit);
    Program program = lowered(workunit, (LowerOptions){.unfused = true});
    const uint32_t checksum = finish(open_with_rubbish(&program), &program);
    int stops = 0;
    for (int period = 1; period <= 4; period += period) {
        assert_int_equal(run_with_stops(workunit, period, &stops), checksum);
    }
    workunit_free(workunit);
    return stops;
}

TEST(live_variables_are_all_that_a_run_needs) {
    static DeviceList list;
    Error error = {0};
    assert_true(cpu_backend.list(&list, &error));
    device = device_open(&list.devices[0], 1, &error);
    assert_non_null(device);
    const WorkunitOptions options = {0};
    int stops = 0;
    for (int i = 0; !*paths && i < COUNT_OF(texts); i++) {
        stops +=
            check_workunit(workunit_parse("test.wu", texts[i], strlen(texts[i]), &options, &error));
    }
    assert_true(*paths || stops > 30);
    for (; *paths; paths++) {
        check_workunit(workunit_read(*paths, &options, &error));
    }
    device_close(device);
}

int main(int count, char **arguments) {
    (void)count;
    paths = arguments + 1;
    const struct CMUnitTest tests[] = {cmocka_unit_test(live_variables_are_all_that_a_run_needs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
