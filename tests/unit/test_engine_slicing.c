// How the engine cuts a program into launches and slices, and where it stops, on a simulated
// device.
#include "base/numbers.h"
#include "fake_device.h"

#include <math.h>
#include <stdio.h>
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

// What a plain walk of the program expects of the next launch.
typedef struct Walk {
    const FakeLaunch *launch;
    int64_t rounds[MAX_LOOP_DEPTH], round_count, lanes;
} Walk;

static void expect_step(Walk *walk, int32_t op, int step) {
    const FakeKernel *kernel = fake_kernel_of(op);
    const int64_t units = kernel->units * walk->lanes;
    const int64_t period = kernel->period == kernel->units ? units : kernel->period;
    int64_t unit = 0;
    for (; unit < units; unit += walk->launch++->count) {
        const FakeLaunch *launch = walk->launch;
        assert_true(launch < fake.launches + fake.launch_count);
        assert_true(launch->op == op && launch->step == step && launch->lanes == walk->lanes);
        assert_memory_equal(launch->rounds, walk->rounds, sizeof walk->rounds);
        assert_int_equal(launch->round_count, walk->round_count);
        assert_int_equal(launch->first, unit);
        assert_true(launch->count > 0);
        assert_int_equal(unit / period, (unit + launch->count - 1) / period);
    }
    assert_int_equal(unit, units);
}

static int64_t begin_pass(Walk *walk, const Op *op) {
    const int64_t left = op->loop.count - walk->rounds[op->loop.depth];
    switch (op->loop.kind) {
    case LOOP_FIXED: return op->loop.stride;
    case LOOP_OF_TRIALS: return walk->lanes = smaller(fake.lanes, left);
    case LOOP_IN_KERNEL: break;
    }
    assert_in_range(walk->launch->round_count, 1, left);
    return walk->round_count = walk->launch->round_count;
}

static void expect_ops(Walk *walk, int32_t from, int32_t to) {
    for (int32_t at = from; at < to; at++) {
        const Op *op = &fake.program.ops[at];
        if (op->kind == OP_LOOP) {
            int64_t *round = &walk->rounds[op->loop.depth];
            while (*round < op->loop.count) {
                int64_t rounds = begin_pass(walk, op);
                expect_ops(walk, at + 1, op->loop.partner);
                *round += rounds;
            }
            *round = 0;
            walk->round_count = 1;
            at = op->loop.partner;
            continue;
        }
        for (int step = 0; step < fake_kernel_of(at)->steps; step++) {
            expect_step(walk, at, step);
        }
    }
}

static void assert_every_unit_ran_once(void) {
    Walk walk = {.launch = fake.launches, .round_count = 1, .lanes = 1};
    expect_ops(&walk, 0, fake.program.op_count);
    assert_ptr_equal(walk.launch, fake.launches + fake.launch_count);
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
                    left->first == right->first && left->count == right->count &&
                    left->lanes == right->lanes && left->round_count == right->round_count);
        for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
            assert_int_equal(left->rounds[depth] - left[-i].rounds[depth],
                             right->rounds[depth] - right[-i].rounds[depth]);
        }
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
    static const char *const programs[] = {"a",
                                           "a 5(b 3(c) dE) f",
                                           "2(3(2(ab))) 4(c) 1(d)",
                                           "3() a 2(2() b 2(2())) 2()",
                                           "7(aB 2(c) 2(d))",
                                           "a 7{b 6/2(c dE) f}",
                                           "9[a] 5{20[b] 2(c 3[d])}"};
    srand48(seed);
    fake_reset(programs[seed % COUNT_OF(programs)]);
    fake.lanes = random_up_to(4);
    for (FakeKernel *kernel = fake.kernels; kernel < fake.kernels + 6; kernel++) {
        int64_t units = random_up_to(1 << random_up_to(12));
        *kernel = (FakeKernel){(int)random_up_to(4),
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
    const char *const programs[] = {"30000(abc)",           "20(a 900(bc) a)", "900(a 9(b 2(c)))",
                                    "a 12(700(2(ab) c)) b", "90000/3(abc)",    "100001{ab 5[c]}"};
    for (int i = 0; i < COUNT_OF(programs); i++) {
        fake_reset(programs[i]);
        fake.device.slice_repeats = 31;
        fake.lanes = 3;
        fake.kernels[0] = fake.kernels[1] = fake.kernels[2] = (FakeKernel){1, 1, 3, 1, 1e-6, 100};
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
    assert_true(
        execution_advance(execution, &(Watcher){slow_down_half_way, &change, NULL}, &error));
    execution_close(execution);
    assert_between(longest_launch(change, change + 10), 0.02, 0.06);
    assert_between(longest_launch(change + 10, fake.launch_count), 0.01, 0.02);
    assert_every_unit_ran_once();
}

// Half of the time other programs share the device, which is then up to 16 times slower.
static Request share_the_device(void *unused, double fraction_done) {
    (void)unused, (void)fraction_done;
    fake.slowdown = drand48() < 0.5 ? 1 : (double)random_up_to(16);
    return REQUEST_CONTINUE;
}

TEST(a_slow_spell_that_has_passed_does_not_lengthen_launches) {
    for (int seed = 0; seed < 200; seed++) {
        srand48(seed);
        fake_reset("2000[a]");
        const double unit_seconds = 2e-6 + 0.1e-6 * seed;
        fake.kernels[0] = (FakeKernel){1, 160, 1, 160, unit_seconds, 30};
        Error error = {0};
        Execution *execution = fake_open(&default_settings);
        assert_true(execution_advance(execution, &(Watcher){share_the_device, NULL, NULL}, &error));
        execution_close(execution);
        for (int i = 0; i < fake.launch_count; i++) {
            const FakeLaunch *launch = &fake.launches[i];
            assert_between((double)(launch->count * launch->round_count) * unit_seconds, 0, 0.02);
        }
    }
}

TEST(returning_at_boundaries_loses_and_repeats_nothing) {
    for (int seed = 0; seed < 50; seed++) {
        reset_to_random_work(seed);
        Execution *execution = fake_open(&default_settings);
        for (int stops = 0; !execution_finished(execution); stops++) {
            assert_in_range(stops, 0, 300);
            fake_advance(execution,
                         (Script){.request = seed % 2 ? REQUEST_BOUNDARY : REQUEST_END_OF_BATCH,
                                  .until = INFINITY});
        }
        execution_close(execution);
        assert_every_unit_ran_once();
    }
}

TEST(a_stop_is_prompt_and_goes_back_to_the_last_boundary) {
    fake_reset("3(a bC)");
    fake.kernels[1] = (FakeKernel){1, 1000, 1, 1000, 1e-3, 10};
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){REQUEST_STOP, 1.5, INFINITY, 0, false});
    assert_between(fake.now, 1.5, 1.6);
    Position position = execution_position(execution);
    assert_int_equal(position.statement, 2);
    assert_int_equal(position.rounds[0], 1);
    execution_close(execution);
}

// The overwriting operation takes a second, and is stopped at `when`.
static Execution *stop_while_overwriting(Request request, double when, bool refuses_to_save) {
    fake_reset("aB c");
    fake.kernels[1] = (FakeKernel){1, 1000, 1, 1000, 1e-3, 10};
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){request, when, INFINITY, 0, refuses_to_save});
    return execution;
}

TEST(a_stop_lets_an_overwriting_operation_finish_if_that_is_near) {
    Execution *execution = stop_while_overwriting(REQUEST_STOP, 0.7, false);
    assert_between(fake.now, 1, 1.1);
    assert_int_equal(execution_position(execution).statement, 1);
    execution_close(execution);
}

TEST(a_stop_abandons_an_overwriting_operation_that_is_long_or_would_not_be_saved) {
    const Script stops[] = {{.request = REQUEST_STOP, .from = 0.2},
                            {.request = REQUEST_STOP, .from = 0.7, .refuses_to_save = true},
                            {.request = REQUEST_ABANDON, .from = 0.7}};
    for (const Script *stop = stops; stop < stops + COUNT_OF(stops); stop++) {
        Execution *execution =
            stop_while_overwriting(stop->request, stop->from, stop->refuses_to_save);
        assert_between(fake.now - stop->from, 0, 0.12);
        assert_false(execution_is_whole(execution));
        execution_close(execution);
    }
}

// A group for each lane, 264 at a time, whose round takes 2 us.
static const FakeKernel TRIAL_LOOP = {1, 1, 264, 1, 2e-6 / 264, 300};

TEST(launches_of_a_loop_keep_to_the_limit_from_the_first) {
    const int64_t lanes[] = {1, 264, 5000, 500000};
    for (int i = 0; i < COUNT_OF(lanes); i++) {
        char program[64];
        snprintf(program, sizeof program, "%d{%d[a]}", (int)(2 * lanes[i] + 1),
                 (int)(250000 / divide_up(lanes[i], 264)));
        fake_reset(program);
        fake.kernels[0] = TRIAL_LOOP;
        fake.lanes = lanes[i];
        Settings settings = with_kernel_ms(5);
        fake_run(&settings);
        assert_every_unit_ran_once();
        assert_between(longest_launch(0, fake.launch_count), 0.0025, 0.005);
        assert_between(fake.busy / fake.now, 0.99, 1);
    }
}

TEST(a_launch_takes_several_rounds_even_if_the_units_must_then_be_cut) {
    fake_reset("1000[a]");
    fake.kernels[0] = (FakeKernel){1, 16384, 264, 16384, 0.5e-6, 300}; // 8 ms a round
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){REQUEST_STOP, 4, INFINITY, 0, false});
    assert_between(fake.now, 4, 4.2);
    assert_between(execution_position(execution).rounds[0], 480, 520);
    execution_close(execution);
    const FakeLaunch *last = &fake.launches[fake.launch_count - 1];
    assert_between(last->round_count, 8, 13);
    assert_between(longest_launch(0, fake.launch_count), 0.01, 0.02);
}

TEST(a_last_batch_is_planned_again_but_not_probed_again) {
    fake_reset("a 205000{b 200[c] d e}");
    fake.lanes = 10000;
    for (int letter = 1; letter < 5; letter++) {
        fake.kernels[letter] = (FakeKernel){1, 1, 264, 1, letter == 2 ? 2e-8 : 2e-7, 300};
    }
    fake.device.slice_repeats = 31;
    fake_run(&default_settings);
    assert_every_unit_ran_once();
    assert_int_equal(fake.plans_made, 5 + 4);
    assert_between(fake.now, 0.9, 1.1);
    assert_between(fake.busy / fake.now, 0.99, 1);
    assert_int_equal(fake.launches[fake.slices[fake.slice_count - 2].first_launch].lanes, 10000);
    assert_between(count_signatures(), 1, 25);
}

TEST(what_one_lane_teaches_does_not_lengthen_the_launches_of_many) {
    fake_reset("1001{9000[a]}");
    fake.kernels[0] = (FakeKernel){1, 1, 1000, 1, 1e-8, 30};
    fake.lanes = 1000;
    Execution *execution = fake_open(&default_settings);
    execution_seek(execution, &(Position){.statement = 2, .lanes = 1});
    fake.slowdown = 0.1; // a lone lane has the device to itself
    fake_advance(execution, (Script){.request = REQUEST_END_OF_BATCH, .until = INFINITY});
    assert_int_equal(execution_position(execution).rounds[0], 1);
    fake.slowdown = 1;
    fake_advance(execution, (Script){0});
    execution_close(execution);
    assert_between(longest_launch(0, fake.launch_count), 0.01, 0.02);
}

static Request compare_with_time(void *largest_gap, double fraction_done) {
    *(double *)largest_gap = fmax(*(double *)largest_gap, fabs(fraction_done - fake.now / 10));
    return REQUEST_CONTINUE;
}

TEST(progress_counts_lanes_and_rounds) {
    fake_reset("25{2000[a] 4000/2(b)}"); // 10 s
    fake.kernels[0] = fake.kernels[1] = whole_kernel(100e-6);
    fake.lanes = 10;
    double largest_gap = 0;
    Error error = {0};
    Execution *execution = fake_open(&default_settings);
    assert_true(
        execution_advance(execution, &(Watcher){compare_with_time, &largest_gap, NULL}, &error));
    execution_close(execution);
    assert_between(largest_gap, 0, 0.02);
}

TEST(a_pause_idles_the_device_and_is_not_compute_time) {
    fake_reset("1000(a)");
    Execution *execution = fake_open(&default_settings);
    fake_advance(execution, (Script){REQUEST_PAUSE, 0.3, 100, 0, false});
    assert_between(fake.now, 100.6, 100.9);
    assert_between(execution_statistics(execution)->compute_seconds, 1, 1.05);
    execution_close(execution);
    assert_every_unit_ran_once();
}

TEST(only_positions_of_the_source_are_valid_and_only_some_have_a_boundary) {
    fake_reset("a 5{b 6/2(c) d}");
    const Position wrong[] = {{-1, {0}, 0},    {8, {0}, 0}, {4, {0, 6}, 1},
                              {4, {0, -1}, 1}, {4, {5}, 1}, {2, {0, 1}, 1},
                              {4, {3, 0}, 3},  {4, {0}, 0}, {1, {0}, 1}};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        assert_false(position_is_valid(&fake.program, &wrong[i]));
    }
    const Position between_strides = {4, {3, 3}, 2};
    assert_true(position_is_valid(&fake.program, &between_strides));
    assert_int_equal(boundary_at(&fake.program, &between_strides), NONE);

    Execution *execution = fake_open(&default_settings);
    execution_seek(execution, &(Position){4, {3, 4}, 2});
    fake_advance(execution, (Script){0});
    execution_close(execution);
    const FakeLaunch *last = &fake.launches[fake.launch_count - 1];
    assert_true(fake.launches[0].rounds[1] == 4 && fake.launches[0].lanes == 2);
    assert_true(last->rounds[0] == 3 && last->first + last->count == 2);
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
        cmocka_unit_test(a_slow_spell_that_has_passed_does_not_lengthen_launches),
        cmocka_unit_test(returning_at_boundaries_loses_and_repeats_nothing),
        cmocka_unit_test(a_stop_is_prompt_and_goes_back_to_the_last_boundary),
        cmocka_unit_test(a_stop_lets_an_overwriting_operation_finish_if_that_is_near),
        cmocka_unit_test(
            a_stop_abandons_an_overwriting_operation_that_is_long_or_would_not_be_saved),
        cmocka_unit_test(launches_of_a_loop_keep_to_the_limit_from_the_first),
        cmocka_unit_test(a_launch_takes_several_rounds_even_if_the_units_must_then_be_cut),
        cmocka_unit_test(a_last_batch_is_planned_again_but_not_probed_again),
        cmocka_unit_test(what_one_lane_teaches_does_not_lengthen_the_launches_of_many),
        cmocka_unit_test(progress_counts_lanes_and_rounds),
        cmocka_unit_test(a_pause_idles_the_device_and_is_not_compute_time),
        cmocka_unit_test(only_positions_of_the_source_are_valid_and_only_some_have_a_boundary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
