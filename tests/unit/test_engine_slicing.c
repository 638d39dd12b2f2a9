// How the engine cuts a program into launches and slices, and where it stops, on a simulated
// device.
#include "base/numbers.h"
#include "fake_device.h"

#include <math.h>
#include <stdlib.h>

// 160 ms of tiles, 132 at a time, as a large product has.
static const FakeKernel LARGE = {1, 16384, 132, 16384, 10e-6, 200};

static Settings with_kernel_ms(double milliseconds) {
    Settings settings = default_settings;
    settings.kernel_seconds = milliseconds / 1000;
    return settings;
}

static double longest_launch(int from, int to) {
    double longest = 0;
    for (int i = from; i < to; i++) {
        longest = fmax(longest, fake.launches[i].seconds);
    }
    return longest;
}

static const FakeLaunch *expect_step(const FakeLaunch *launch, int32_t op, int step,
                                     int64_t moving) {
    const FakeKernel *kernel = &fake.kernels[fake.program.ops[op].cols - 1000];
    int64_t unit = 0;
    for (; unit < kernel->units; unit += launch++->count) {
        assert_true(launch < fake.launches + fake.launch_count);
        assert_int_equal(launch->op, op);
        assert_int_equal(launch->step, step);
        assert_int_equal(launch->moving, moving);
        assert_int_equal(launch->first, unit);
        assert_true(launch->count > 0);
        assert_int_equal(unit / kernel->period, (unit + launch->count - 1) / kernel->period);
    }
    assert_int_equal(unit, kernel->units);
    return launch;
}

// Walks the operations `from` to `to` by plain recursion, and demands the same of the launches.
static const FakeLaunch *expect_ops(const FakeLaunch *launch, int32_t from, int32_t to,
                                    int64_t moving, int64_t weight) {
    for (int32_t at = from; at < to; at++) {
        const Op *op = &fake.program.ops[at];
        if (op->kind == OP_LOOP) {
            for (int64_t round = 0; round < op->loop.count; round++) {
                launch = expect_ops(launch, at + 1, op->loop.partner, moving + round * weight,
                                    weight * 1000);
            }
            at = op->loop.partner;
            continue;
        }
        for (int step = 0; step < fake.kernels[op->cols - 1000].steps; step++) {
            launch = expect_step(launch, at, step, moving);
        }
    }
    return launch;
}

static void assert_every_unit_ran_once(void) {
    assert_ptr_equal(expect_ops(fake.launches, 0, fake.program.op_count, 0, 1),
                     fake.launches + fake.launch_count);
}

static int by_signature(const void *a, const void *b) {
    uint64_t left = ((const FakeSlice *)a)->signature;
    uint64_t right = ((const FakeSlice *)b)->signature;
    return (left > right) - (left < right);
}

static void assert_same_launches(const FakeSlice *a, const FakeSlice *b) {
    assert_int_equal(a->count, b->count);
    for (int i = 0; i < a->count; i++) {
        const FakeLaunch *left = &fake.launches[a->first_launch + i];
        const FakeLaunch *right = &fake.launches[b->first_launch + i];
        assert_true(left->op == right->op && left->step == right->step &&
                    left->first == right->first && left->count == right->count);
    }
}

// Also demands that equal signatures mean equal launches.
static int count_signatures(void) {
    qsort(fake.slices, (size_t)fake.slice_count, sizeof(FakeSlice), by_signature);
    int distinct = 1;
    for (int i = 1; i < fake.slice_count; i++) {
        if (fake.slices[i].signature == fake.slices[i - 1].signature) {
            assert_same_launches(&fake.slices[i], &fake.slices[i - 1]);
        } else {
            distinct++;
        }
    }
    return distinct;
}

static int64_t random_up_to(int64_t most) {
    return 1 + lrand48() % most;
}

static void reset_to_random_work(int seed) {
    static const char *const programs[] = {"a", "a 5(b 3(c) dE) f", "2(3(2(ab))) 4(c) 1(d)",
                                           "3() a 2(2() b 2(2())) 2()", "7(aB 2(c) 2(d))"};
    srand48(seed);
    fake_reset(programs[seed % COUNT_OF(programs)]);
    for (FakeKernel *kernel = fake.kernels; kernel < fake.kernels + 6; kernel++) {
        int64_t units = random_up_to(1 << random_up_to(12));
        *kernel = (FakeKernel){(int)random_up_to(MAX_STEPS),
                               units,
                               random_up_to(40),
                               seed % 3 ? units : random_up_to(units) + units / 8,
                               pow(10, -7 + 3 * drand48()),
                               pow(10, 3 * drand48())};
    }
}

TEST(slices_cover_every_unit_exactly_once) {
    for (int seed = 0; seed < 300; seed++) {
        reset_to_random_work(seed);
        Settings settings = with_kernel_ms(seed % 4 ? 20 : 0.5);
        settings.queue_seconds = seed % 7 * 0.01;
        Statistics statistics = fake_run(&settings);
        assert_every_unit_ran_once();
        assert_int_equal(statistics.launches, fake.launch_count);
        assert_in_range(count_signatures(), 1, statistics.slices);
    }
}

TEST(repeated_slices_cover_every_round_once_and_are_few) {
    const char *const programs[] = {"30000(abc)", "20(a 900(bc) a)", "900(a 9(b 2(c)))",
                                    "a 12(700(2(ab) c)) b"};
    for (int i = 0; i < COUNT_OF(programs); i++) {
        fake_reset(programs[i]);
        fake.device.slice_repeats = 31;
        fake.kernels[0] = fake.kernels[1] = fake.kernels[2] = whole_kernel(3e-6);
        Statistics statistics = fake_run(&default_settings);
        assert_every_unit_ran_once();
        assert_int_equal(statistics.launches, fake.launch_count);
        assert_in_range(statistics.slices, 1, fake.launch_count / FAKE_SLICE_LAUNCHES / 2);
        assert_between(fake.most_seconds_queued, 0, default_settings.queue_seconds);
        assert_between(fake.busy / fake.now, 0.95, 1);
    }
}

TEST(a_device_may_bound_the_slices_in_flight) {
    fake_reset("30000(a)");
    fake.device.most_in_flight = 3;
    fake.kernels[0] = whole_kernel(10e-6);
    fake_run(&default_settings);
    assert_int_equal(fake.most_slices_queued, 3);
    assert_between(fake.busy / fake.now, 0.99, 1);
}

TEST(loops_without_operations_take_no_time) {
    fake_reset("4000000000000(2000000()) a");
    fake_run(&default_settings);
    assert_int_equal(fake.launch_count, 1);
}

TEST(signatures_recur_across_loop_rounds) {
    const char *const programs[] = {"30000(abc)", "60(a 300(bc) a)", "400(a 20(b 2(c)))",
                                    "100(a d b)"};
    for (int i = 0; i < COUNT_OF(programs); i++) {
        fake_reset(programs[i]);
        fake.kernels[0] = whole_kernel(300e-6);
        fake.kernels[1] = whole_kernel(50e-6);
        fake.kernels[2] = whole_kernel(10e-6);
        fake.kernels[3] = LARGE;
        fake_run(&default_settings);
        assert_between(fake.slice_count, 100, 1000);
        assert_between(count_signatures(), 1, 30);
    }
}

TEST(launches_start_small_and_converge_on_the_limit) {
    const double limits[] = {5, 20, 50};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        fake_reset("4(a)");
        fake.kernels[0] = LARGE;
        Settings settings = with_kernel_ms(limits[i]);
        fake_run(&settings);
        assert_int_equal(fake.launches[0].count, LARGE.grain);
        assert_between(1000 * longest_launch(0, fake.launch_count), limits[i] / 2, limits[i]);
        assert_between(1000 * fake.busy / fake.launch_count, limits[i] / 2, limits[i]);
        assert_between(fake.busy / fake.now, 0.99, 1);
    }
}

TEST(launches_stay_short_on_a_device_as_slow_as_the_guess) {
    fake_reset("a");
    fake.kernels[0] = (FakeKernel){2, 5000, 4, 5000, 1e-3, 1};
    fake_run(&default_settings);
    assert_between(longest_launch(0, fake.launch_count), 0.01, 0.02);
}

static Request slow_down_half_way(void *launches_by_then, double fraction_done) {
    if (fraction_done > 0.5 && fake.slowdown == 1) {
        fake.slowdown = 3;
        *(int *)launches_by_then = fake.launch_count;
    }
    return REQUEST_CONTINUE;
}

TEST(launches_shrink_when_the_device_slows_down) {
    fake_reset("20(a)");
    fake.kernels[0] = LARGE;
    int change = 0;
    Error error = {0};
    Execution *execution = fake_open(&default_settings);
    assert_true(execution_advance(execution, &(Watcher){slow_down_half_way, &change}, &error));
    execution_close(execution);
    assert_between(longest_launch(change, change + 10), 0.02, 0.06);
    assert_between(longest_launch(change + 10, fake.launch_count), 0.01, 0.02);
    assert_every_unit_ran_once();
}

TEST(finishing_statements_loses_and_repeats_nothing) {
    for (int seed = 0; seed < 50; seed++) {
        reset_to_random_work(seed);
        Execution *execution = fake_open(&default_settings);
        for (int stops = 0; !execution_finished(execution); stops++) {
            assert_in_range(stops, 0, 100);
            fake_advance(execution, (Script){REQUEST_FINISH_STATEMENT, 0, INFINITY, 0});
        }
        execution_close(execution);
        assert_every_unit_ran_once();
    }
}

TEST(a_stop_is_prompt_and_goes_back_to_the_start_of_its_statement) {
    fake_reset("3(a bC)");
    fake.kernels[1] = (FakeKernel){1, 1000, 1, 1000, 1e-3, 10};
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){REQUEST_STOP, 1.5, INFINITY, 0});
    assert_between(fake.now, 1.5, 1.6);
    Position position = execution_position(execution);
    assert_int_equal(position.statement, 2);
    assert_int_equal(position.rounds[0], 1);
    execution_close(execution);
}

TEST(a_stop_lets_an_overwriting_operation_finish) {
    fake_reset("aB c");
    fake.kernels[1] = (FakeKernel){1, 1000, 1, 1000, 1e-3, 10};
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){REQUEST_STOP, 0.5, INFINITY, 0});
    assert_between(fake.now, 1, 1.1);
    assert_int_equal(execution_position(execution).statement, 1);
    execution_close(execution);
}

TEST(a_pause_idles_the_device_and_is_not_compute_time) {
    fake_reset("1000(a)");
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){REQUEST_PAUSE, 0.3, 100, 0});
    assert_between(fake.now, 100.6, 100.9);
    assert_between(execution_statistics(execution)->compute_seconds, 1, 1.05);
    execution_close(execution);
    assert_every_unit_ran_once();
}

TEST(only_positions_of_the_program_can_be_sought) {
    fake_reset("a 3(b) c");
    Error error = {0};
    Execution *execution = fake_open(&default_settings);
    const Position wrong[] = {{-1, {0}}, {6, {0}}, {2, {3}}, {2, {-1}}, {2, {0, 1}}, {4, {1}}};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(execution_seek(execution, &wrong[i], &error));
        assert_int_equal(error.cause, CAUSE_INPUT);
    }
    assert_true(execution_seek(execution, &(Position){2, {2}}, &error));
    assert_true(execution_advance(execution, NULL, &error));
    execution_close(execution);
    assert_int_equal(fake.launch_count, 2);
    assert_int_equal(fake.launches[0].moving, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slices_cover_every_unit_exactly_once),
        cmocka_unit_test(repeated_slices_cover_every_round_once_and_are_few),
        cmocka_unit_test(a_device_may_bound_the_slices_in_flight),
        cmocka_unit_test(loops_without_operations_take_no_time),
        cmocka_unit_test(signatures_recur_across_loop_rounds),
        cmocka_unit_test(launches_start_small_and_converge_on_the_limit),
        cmocka_unit_test(launches_stay_short_on_a_device_as_slow_as_the_guess),
        cmocka_unit_test(launches_shrink_when_the_device_slows_down),
        cmocka_unit_test(finishing_statements_loses_and_repeats_nothing),
        cmocka_unit_test(a_stop_is_prompt_and_goes_back_to_the_start_of_its_statement),
        cmocka_unit_test(a_stop_lets_an_overwriting_operation_finish),
        cmocka_unit_test(a_pause_idles_the_device_and_is_not_compute_time),
        cmocka_unit_test(only_positions_of_the_program_can_be_sought),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
