// The sync modes, the queue's bounds, and faults, on a simulated device and clock.
#include "base/numbers.h"
#include "fake_device.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double KERNEL_LENGTHS[] = {10e-6, 100e-6, 1e-3, 10e-3};

static Settings settings_of(SyncMode mode, double queue_seconds) {
    Settings settings = default_settings;
    settings.sync = mode;
    settings.queue_seconds = queue_seconds;
    return settings;
}

static void reset_to_chain(double kernel_seconds, double total_seconds) {
    char program[32];
    snprintf(program, sizeof program, "%.0f(a)", total_seconds / kernel_seconds);
    fake_reset(program);
    fake.kernels[0] = whole_kernel(kernel_seconds);
}

TEST(blocking_sleeps_and_keeps_the_device_busy) {
    for (int i = 0; i < COUNT_OF(KERNEL_LENGTHS); i++) {
        reset_to_chain(KERNEL_LENGTHS[i], 1.5);
        Statistics statistics = fake_run(&default_settings);
        assert_between(fake.slept / fake.now, 0.99, 1);
        assert_between(fake.busy / fake.now, 0.995, 1);
        assert_between(fake.sleeps, 1, 1.2 * fake.slice_count + 100); // probes take a few
        assert_int_equal(fake.driver_waits + fake.yields, 0);
        assert_between(statistics.compute_cpu_seconds, 0, 0.01 * statistics.compute_seconds);
        assert_between(statistics.busy_seconds / fake.busy, 0.999, 1.001);
    }
}

TEST(blocking_wakes_soon_after_each_kernel_without_a_queue) {
    reset_to_chain(10e-3, 1);
    Settings settings = settings_of(SYNC_BLOCKING, 0);
    fake_run(&settings);
    assert_between(fake.slept / fake.now, 0.99, 1);
    assert_between(fake.busy / fake.now, 0.97, 1);
}

static void advance_for(Execution *execution, double seconds) {
    fake_advance(execution, (Script){REQUEST_BOUNDARY, fake.now + seconds, INFINITY, 0, false});
}

TEST(one_waking_refills_two_slices) {
    reset_to_chain(1e-3, 30);
    fake_run(&default_settings);
    assert_between(fake.sleeps, 0.4 * fake.slice_count, 0.6 * fake.slice_count);
}

TEST(a_thread_that_wakes_late_still_keeps_the_device_busy) {
    reset_to_chain(1e-3, 30);
    fake.oversleep = 0.02;
    fake_run(&default_settings);
    assert_between(fake.busy / fake.now, 0.995, 1);
}

TEST(a_coarse_timer_and_held_launches_leave_the_device_busy) {
    for (int i = 0; i < COUNT_OF(KERNEL_LENGTHS); i++) {
        for (SyncMode mode = 0; mode < SYNC_COUNT; mode++) {
            reset_to_chain(KERNEL_LENGTHS[i],
                           mode == SYNC_BLOCKING ? 150000 * fmin(KERNEL_LENGTHS[i], 1e-4) : 1);
            fake.tick = 15.625e-3;
            fake.holds_launches = true;
            Settings settings = settings_of(mode, default_settings.queue_seconds);
            fake_run(&settings);
            assert_between(fake.now - fake.busy, 0, 3 * fake.tick); // for the first timings
            assert_between(fake.slept / fake.now, mode == SYNC_BLOCKING ? 0.99 : 0, 1);
        }
    }
}

// The slowdowns are too slight to change the forecasts.
TEST(emptying_the_queue_takes_few_looks_and_idles_the_device_little) {
    const double slowdowns[] = {0.85, 1, 1.2};
    for (int i = 0; i < COUNT_OF(slowdowns); i++) {
        reset_to_chain(100e-6, 10);
        Execution *execution = fake_open(&default_settings);
        advance_for(execution, 0.2);
        fake.slowdown = slowdowns[i];
        int sleeps = fake.sleeps;
        double idle = fake.now - fake.busy;
        advance_for(execution, 0.2);
        assert_between(fake.sleeps - sleeps, 1, 10);
        assert_between(fake.now - fake.busy - idle, 0, 1e-3);
        execution_close(execution);
    }
}

TEST(only_blocking_sleeps_only_yield_yields_and_only_driver_waits_in_the_driver) {
    for (SyncMode mode = 0; mode < SYNC_COUNT; mode++) {
        reset_to_chain(1e-3, 0.2);
        Settings settings = settings_of(mode, default_settings.queue_seconds);
        fake_run(&settings);
        assert_int_equal(fake.sleeps > 0, mode == SYNC_BLOCKING);
        assert_int_equal(fake.yields > 0, mode == SYNC_YIELD);
        assert_int_equal(fake.driver_waits, mode == SYNC_DRIVER ? fake.slice_count : 0);
        assert_int_equal(fake.launch_count, 200);
    }
}

TEST(no_queue_waits_after_every_kernel) {
    for (SyncMode mode = 0; mode < SYNC_COUNT; mode++) {
        reset_to_chain(100e-6, 0.05);
        Settings settings = settings_of(mode, 0);
        Statistics statistics = fake_run(&settings);
        assert_int_equal(fake.most_launches_queued, 1);
        assert_between(statistics.busy_seconds / fake.busy, 0.99, 1.01);
    }
}

TEST(the_queue_is_bounded_by_time) {
    const double depths[] = {0.005, 0.09, 0.2};
    for (int i = 0; i < COUNT_OF(depths); i++) {
        reset_to_chain(1e-3, 2);
        Settings settings = settings_of(SYNC_BLOCKING, depths[i]);
        fake_run(&settings);
        assert_between(fake.most_seconds_queued, depths[i] / 2, depths[i] * 1.01);
    }
}

TEST(a_huge_queue_setting_cannot_delay_a_stop_for_long) {
    reset_to_chain(10e-3, 20);
    Settings settings = settings_of(SYNC_BLOCKING, 1000);
    fake_run(&settings);
    assert_between(fake.most_seconds_queued, 0.1, 1);
}

TEST(the_queue_is_bounded_by_launches) {
    reset_to_chain(1e-6, 0.1);
    fake_run(&default_settings);
    assert_in_range(fake.most_launches_queued, FAKE_SLICE_LAUNCHES,
                    MAX_FENCES * FAKE_SLICE_LAUNCHES);
}

static Error run_to_failure(const Settings *settings) {
    Error error = {0};
    Execution *execution = fake_open(settings);
    assert_false(execution_advance(execution, NULL, &error));
    assert_int_equal(error.cause, CAUSE_DEVICE_FAULT);
    execution_close(execution);
    return error;
}

TEST(a_failed_fence_ends_the_wait) {
    for (SyncMode mode = 0; mode < SYNC_COUNT; mode++) {
        for (int slice = 0; slice < 4; slice++) {
            reset_to_chain(1e-3, 100);
            fake.fails_at_fence = slice;
            Settings settings = settings_of(mode, default_settings.queue_seconds);
            Error error = run_to_failure(&settings);
            assert_string_equal(error.message, "the launch faulted");
            assert_between(fake.now, 0, 0.2);
            assert_int_equal(fake.live_buffers, 0);
        }
    }
}

TEST(a_refused_launch_ends_the_run_once_the_device_is_idle) {
    reset_to_chain(1e-3, 100);
    fake.fails_to_submit = 3;
    Error error = run_to_failure(&default_settings);
    assert_string_equal(error.message, "the launch was refused");
    assert_int_equal(fake.live_buffers, 0);
}

TEST(a_hung_launch_ends_at_the_deadline) {
    const SyncMode modes[] = {SYNC_BLOCKING, SYNC_SPIN, SYNC_YIELD};
    for (int i = 0; i < COUNT_OF(modes); i++) {
        reset_to_chain(1e-3, 100);
        fake.hangs_at = 2;
        Settings settings = settings_of(modes[i], default_settings.queue_seconds);
        settings.deadline_seconds = 1;
        Error error = run_to_failure(&settings);
        assert_non_null(strstr(error.message, "Fake GPU has hung"));
        assert_between(fake.now, 1, 1.5);
        assert_true(fake.device.hung);
        assert_int_equal(fake.live_buffers, 2); // releasing one would wait for the driver
    }
}

TEST(a_starved_cpu_is_not_taken_for_hung) {
    fake_reset("a");
    fake.device.info.is_gpu = false;
    fake.slowdown = 1e6;
    fake_run(&default_settings);
    assert_between(fake.now, 1000, 1001);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocking_sleeps_and_keeps_the_device_busy),
        cmocka_unit_test(blocking_wakes_soon_after_each_kernel_without_a_queue),
        cmocka_unit_test(one_waking_refills_two_slices),
        cmocka_unit_test(a_thread_that_wakes_late_still_keeps_the_device_busy),
        cmocka_unit_test(a_coarse_timer_and_held_launches_leave_the_device_busy),
        cmocka_unit_test(emptying_the_queue_takes_few_looks_and_idles_the_device_little),
        cmocka_unit_test(
            only_blocking_sleeps_only_yield_yields_and_only_driver_waits_in_the_driver),
        cmocka_unit_test(no_queue_waits_after_every_kernel),
        cmocka_unit_test(the_queue_is_bounded_by_time),
        cmocka_unit_test(a_huge_queue_setting_cannot_delay_a_stop_for_long),
        cmocka_unit_test(the_queue_is_bounded_by_launches),
        cmocka_unit_test(a_failed_fence_ends_the_wait),
        cmocka_unit_test(a_refused_launch_ends_the_run_once_the_device_is_idle),
        cmocka_unit_test(a_hung_launch_ends_at_the_deadline),
        cmocka_unit_test(a_starved_cpu_is_not_taken_for_hung),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
