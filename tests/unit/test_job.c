// Jobs under a scripted supervisor, on the CPU.
#include "unit.h"

#include "base/file.h"
#include "base/log.h"
#include "engine/selftest.h"
#include "engine/verify.h"
#include "job/supervision.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Outputs before, in, between and after loops; variables that are carried, overwritten and dead.
static const char WORKUNIT[] = "lockstep 1\n"
                               "param scale = 3\n"
                               "A = uniform(5, 5, f32)\n"
                               "output before = A * scale\n"
                               "repeat 2 as i\n"
                               "  A = A @ A.T / 5\n"
                               "  output setup = trace(A) + f32(i)\n"
                               "end\n"
                               "L = [[1, 2], [3, 4]]\n"
                               "trials 3 from 7 as t\n"
                               "  K = randint(2, 2, 0, 9) + L\n"
                               "  repeat 2\n"
                               "    repeat 3 as j\n"
                               "      K = K * 3 + j\n"
                               "      output inner = K\n"
                               "    end\n"
                               "    output between = sum(A * uniform(5, 5, f32), axis=0)\n"
                               "    B = uniform(66, 9, f32)\n"
                               "    output large = sum(B @ B.T * exp(A[0, 0] / 9))\n"
                               "    repeat 2\n"
                               "      output sibling = sum(K) + t\n"
                               "    end\n"
                               "  end\n"
                               "  output last = sqrt(f64(K) - 1e9)\n"
                               "end\n";

static struct Script {
    Order order; // given from ask number `order_at` on, `order_length` times
    int order_at, order_length;
    bool always_due;
    int failing_test; // 1 is the first self-test; 0 for none
    bool wrong_kernel;

    int asks, tests, dues, ends, saves;
    double first_fraction, last_fraction;
} script;

static char folder[32];
static char *straight;
static size_t straight_size;
static Job job;
static Report report;
static Error error;

// These two stand in for the library's, to fail on cue.
bool self_test(Device *device, const Program *program, const Settings *settings, Error *failure) {
    (void)device, (void)program, (void)settings;
    return ++script.tests != script.failing_test ||
           fail(failure, CAUSE_DEVICE_FAULT, "wrong answer");
}

bool verify_kernels(Mirror *mirror, const Plan *plans, Error *failure) {
    (void)mirror, (void)plans;
    return !script.wrong_kernel || fail(failure, CAUSE_DEVICE_FAULT, "wrong kernel");
}

static Order ask(void *context, double fraction) {
    (void)context;
    script.first_fraction = script.asks ? script.first_fraction : fraction;
    script.last_fraction = fraction;
    int turn = script.asks++ - script.order_at;
    return turn >= 0 && turn < script.order_length ? script.order : ORDER_CONTINUE;
}

static bool checkpoint_due(void *context) {
    (void)context;
    assert_int_equal(script.dues, script.ends);
    script.dues += script.always_due;
    return script.always_due;
}

static void checkpoint_ended(void *context, bool saved) {
    (void)context;
    script.ends++;
    script.saves += saved;
}

static bool run(struct Script next) {
    script = next;
    return job_run(&job, &report, &error);
}

static void run_until(Order order, int ask_number) {
    assert_true(run((struct Script){.order = order, .order_at = ask_number, .order_length = 1}));
}

static void assert_straight_result(void) {
    size_t size = 0;
    char *bytes = file_read("result", 1 << 20, &size, &error);
    assert_true(report.finished && bytes);
    assert_int_equal(size, straight_size);
    assert_memory_equal(bytes, straight, size);
    assert_false(file_exists("checkpoint") || file_exists("checkpoint.prev"));
    free(bytes);
}

static int set_up(void **state) {
    (void)state;
    log_set_quiet(true);
    snprintf(folder, sizeof folder, "/tmp/lockstep-job-XXXXXX");
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    assert_true(file_write("workunit", WORKUNIT, strlen(WORKUNIT), &error));
    job = (Job){"workunit", "result", "checkpoint",
                .options = {.device = {&cpu_backend, .threads = 1},
                            .settings = default_settings,
                            .pin = NOT_PINNED},
                .supervisor = {.ask = ask,
                               .checkpoint_due = checkpoint_due,
                               .checkpoint_ended = checkpoint_ended}};
    job.options.settings.queue_seconds = 0; // so that the supervisor is asked after every launch
    job.options.lowering.unfused = true;    // and there are many
    assert_true(run((struct Script){0}));
    straight = file_read("result", 1 << 20, &straight_size, &error);
    return remove("result");
}

static int tear_down(void **state) {
    (void)state;
    free(straight);
    remove("workunit");
    remove("result");
    remove("checkpoint");
    remove("checkpoint.prev");
    return rmdir(folder); // fails if a job left anything else
}

TEST(a_job_stopped_again_and_again_gives_the_straight_result) {
    int stops = 0;
    for (int asks = 2; !file_exists("result"); stops++) {
        double saved = stops ? report.saved_fraction : 0;
        run_until(ORDER_STOP, asks);
        assert_int_equal(report.resumed, stops > 0);
        assert_true(script.first_fraction == saved && report.saved_fraction >= saved);
        asks = report.saved_fraction > saved ? 2 : asks + 1; // just enough for one statement
    }
    assert_true(stops > 60);
    assert_straight_result();
}

// Stops as soon as a run has saved some more, and gives whether the job is done.
static bool run_a_little(void) {
    double before = 0;
    for (int asks = 2; asks == 2 || (!report.finished && report.saved_fraction == before); asks++) {
        run_until(ORDER_STOP, asks);
        before = report.resumed_fraction;
        assert_true(report.resumed || report.saved_fraction < 0.5);
    }
    return report.finished;
}

TEST(any_program_resumes_the_batch_of_any_other) {
    job.options.settings.kernel_seconds = 1e-9; // one round a launch
    for (int pattern = 0; pattern < 6; pattern++) {
        int stops = 0;
        do {
            job.options.settings.lanes = 1 + (pattern + stops / 7) % 3;
            job.options.lowering.unfused = pattern >= 3 && stops % 3 == 2;
            stops++;
        } while (!run_a_little());
        assert_true(stops > 3);
        assert_straight_result();
        remove("result");
    }
}

TEST(every_checkpoint_called_for_is_tested_and_ends_once) {
    assert_true(run((struct Script){.always_due = true}));
    assert_true(script.saves > 0);
    assert_int_equal(script.ends, script.dues);
    assert_int_equal(script.saves, report.checkpoints);
    assert_true(script.tests >= 1 + script.saves + 1);
    assert_straight_result();
}

// Each run dies, as it were, while the device has gone on past the checkpoint that is being
// written.
TEST(a_checkpoint_is_not_harmed_by_the_work_that_goes_on_meanwhile) {
    for (int asks = 6; !file_exists("result"); asks += report.checkpoints ? 0 : 1) {
        assert_true(run((struct Script){
            .order = ORDER_ABORT, .order_at = asks, .order_length = 1, .always_due = true}));
    }
    assert_straight_result();
}

TEST(large_checkpoints_come_at_a_megabyte_a_second) {
    static const char LARGE[] = "lockstep 1\n"
                                "A = uniform(500, 500)\n"
                                "repeat 40\n"
                                "  A = A * 0.5\n"
                                "end\n"
                                "output total = sum(A)\n";
    assert_true(checkpoint_pause(2000000) == 2 && checkpoint_pause(UINT64_MAX) == 15 * 60);
    assert_true(file_write("workunit", LARGE, strlen(LARGE), &error));
    job.supervisor.spares_disk = true;
    assert_true(run((struct Script){.always_due = true}));
    assert_true(script.dues >= 1 && script.dues <= 2 + report.seconds.total / 2);
}

TEST(a_pause_is_not_compute_time) {
    assert_true(run((struct Script){.order = ORDER_PAUSE, .order_at = 20, .order_length = 4}));
    assert_true(report.seconds.total - report.seconds.compute > 0.35);
    assert_straight_result();
}

TEST(an_abort_saves_nothing) {
    run_until(ORDER_ABORT, 40);
    assert_true(script.last_fraction > 0);
    assert_false(report.finished || file_exists("checkpoint") || file_exists("result"));
}

TEST(a_stop_before_the_start_leaves_the_device_alone) {
    run_until(ORDER_STOP, 0);
    assert_int_equal(script.tests, 0);
    assert_false(report.finished || report.device.backend);
}

TEST(a_failed_self_test_keeps_doubtful_work_out_of_the_checkpoint) {
    run_until(ORDER_STOP, 40);
    double saved = report.saved_fraction;
    assert_false(run((struct Script){.always_due = true, .failing_test = 2}));
    assert_int_equal(error.cause, CAUSE_DEVICE_FAULT);
    assert_true(script.ends == 1 && script.saves == 0 && report.saved_fraction == saved);
    assert_true(run((struct Script){0}));
    assert_true(saved > 0 && report.resumed_fraction == saved);
    assert_straight_result();
}

TEST(a_failed_self_test_keeps_a_doubtful_result_back) {
    assert_false(run((struct Script){.failing_test = 2}));
    assert_int_equal(error.cause, CAUSE_DEVICE_FAULT);
    assert_false(report.finished || file_exists("result"));
}

TEST(a_device_that_gets_a_generated_kernel_wrong_is_passed_over) {
    assert_false(run((struct Script){.wrong_kernel = true}));
    assert_int_equal(error.cause, CAUSE_NO_DEVICE);
    assert_string_equal(error.message, "no usable device: cpu: wrong kernel");
}

TEST(another_jobs_checkpoint_is_refused_or_replaced) {
    job.options.workunit =
        (WorkunitOptions){.settings = (const char *[]){"scale=4"}, .setting_count = 1};
    run_until(ORDER_STOP, 40);
    job.options.workunit = (WorkunitOptions){0};
    assert_false(run((struct Script){0}));
    assert_int_equal(error.cause, CAUSE_INPUT);
    job.resuming = RESUME_OR_REPLACE;
    assert_true(run((struct Script){0}));
    assert_false(report.resumed);
    assert_straight_result();
}

TEST(a_whole_result_is_kept_and_a_cut_one_computed_again) {
    job.keep_result = true;
    job.overwrite = OVERWRITE_ALL;
    assert_true(file_write("result", straight, straight_size, &error) && run((struct Script){0}));
    assert_int_equal(report.statistics.launches, 0);
    assert_straight_result();
    assert_true(file_write("result", straight, straight_size - 1, &error) &&
                run((struct Script){0}));
    assert_true(report.statistics.launches > 0);
    assert_straight_result();
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_job_stopped_again_and_again_gives_the_straight_result),
        IN_FOLDER(any_program_resumes_the_batch_of_any_other),
        IN_FOLDER(every_checkpoint_called_for_is_tested_and_ends_once),
        IN_FOLDER(a_checkpoint_is_not_harmed_by_the_work_that_goes_on_meanwhile),
        IN_FOLDER(large_checkpoints_come_at_a_megabyte_a_second),
        IN_FOLDER(a_pause_is_not_compute_time),
        IN_FOLDER(an_abort_saves_nothing),
        IN_FOLDER(a_stop_before_the_start_leaves_the_device_alone),
        IN_FOLDER(a_failed_self_test_keeps_doubtful_work_out_of_the_checkpoint),
        IN_FOLDER(a_failed_self_test_keeps_a_doubtful_result_back),
        IN_FOLDER(a_device_that_gets_a_generated_kernel_wrong_is_passed_over),
        IN_FOLDER(another_jobs_checkpoint_is_refused_or_replaced),
        IN_FOLDER(a_whole_result_is_kept_and_a_cut_one_computed_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
