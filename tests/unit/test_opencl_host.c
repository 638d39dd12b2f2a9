// The OpenCL back end's host code, on PoCL behind a loader that fails on demand.
#include "device/opencl/opencl.h"
#include "driver_faults.h"

#include <stdio.h>
#include <stdlib.h>

static const char WORK[] = "lockstep 1\n"
                           "A = i32([[1, 2], [3, 4]])\n"
                           "repeat 4 as i\n"
                           "A = A * 3 + i32(i)\n"
                           "end\n"
                           "output a = A\n";

// Opens a trial on OpenCL, whose checksum is so far the CPU's.
static void open_after_cpu(Trial *trial, const char *text) {
    Error error = {0};
    mock = (Mock){0};
    if (!opencl_backend.list(&(DeviceList){0}, &error)) {
        skip();
    }
    trial_open(trial, &cpu_backend, text);
    assert_true(trial_run(trial, &error));
    trial->backend = &opencl_backend;
}

static void fail_each_call_with(SyncMode mode, int threads, void (*before_each)(void)) {
    // Those on the way out, those of the cache, and one that passes a platform over.
    static const char *const harmless[] = {
        "Release",      "Finish",       "GetProgramInfo", "WithBinary",
        "BuildProgram", "CreateKernel", "GetDeviceIDs",   NULL};
    Trial trial;
    open_after_cpu(&trial, WORK);
    trial.settings.sync = mode;
    trial.threads = threads;
    assert_true(fail_each_call(&trial, trial.checksum, harmless, before_each) > 100);
    trial_close(&trial);
}

TEST(a_fault_at_any_driver_call_is_reported_and_leaks_nothing) {
    fail_each_call_with(SYNC_BLOCKING, 0, empty_cache);
}

TEST(likewise_with_cached_programs_on_a_sub_device) {
    fail_each_call_with(SYNC_DRIVER, 1, keep_cache);
}

TEST(only_a_choice_between_minus_zero_and_a_one_is_mended) {
    char ptx[] = "selp.f32 %f1, 0fBF800000, 0f80000000, %p1;\n"
                 "selp.f32 %f2, 0f3F800000, 0f00000000, %p1;\n"
                 "selp.f32 %f3, %f9, 0f80000000, %p1;\n"
                 "selp.f32 %f4, 0f80000000, 0f3F800000, %p1;\n";
    assert_true(opencl_mend_selections(ptx));
    assert_string_equal(ptx, "selp.b32 %f1, 0fBF800000, 0f80000000, %p1;\n"
                             "selp.f32 %f2, 0f3F800000, 0f00000000, %p1;\n"
                             "selp.f32 %f3, %f9, 0f80000000, %p1;\n"
                             "selp.b32 %f4, 0f80000000, 0f3F800000, %p1;\n");
    assert_false(opencl_mend_selections(ptx));
}

// Demands the CPU's bits. Gives the number of calls of that function.
static long count_calls(const char *function, const char *text) {
    Trial trial;
    open_after_cpu(&trial, text);
    uint32_t expected = trial.checksum;
    mock = (Mock){.fail_call = function};
    assert_true(trial_run(&trial, &(Error){0}));
    assert_int_equal(trial.checksum, expected);
    trial_close(&trial);
    return mock.calls;
}

// A product keeps the loop out of a kernel, so each round is the same few launches.
static long count_in_rounds(const char *function, int rounds) {
    char text[256];
    snprintf(text, sizeof text,
             "lockstep 1\nA = randint(80, 80, 0, 9, i32)\n"
             "repeat %d as i\nA = A @ A + i32(i)\nend\noutput a = A\n",
             rounds);
    return count_calls(function, text);
}

static long count_in_later_rounds(const char *function) {
    return count_in_rounds(function, 110) - count_in_rounds(function, 10);
}

TEST(a_later_launch_creates_nothing_and_sets_one_argument) {
    enum { LAUNCHES_OF_PROBES = 20 }; // how the first rounds are cut depends on their times
    const long launches = count_in_later_rounds("clEnqueueNDRangeKernel");
    assert_true(launches >= 100);
    assert_int_equal(count_in_later_rounds("clCreateKernel"), 0);
    assert_in_range(count_in_later_rounds("clSetKernelArg"), 100, launches + LAUNCHES_OF_PROBES);
}

TEST(with_nvidia_only_the_ends_of_a_slice_have_events) {
    setenv("MOCK_INFO_102C", "NVIDIA Corporation", true);
    const long events = count_in_rounds("clReleaseEvent", 1000);
    unsetenv("MOCK_INFO_102C");
    assert_in_range(events, 1, 999);
}

TEST(executions_of_one_program_keep_to_their_own_buffers) {
    Trial trial;
    Error error = {0};
    open_after_cpu(&trial, WORK);
    Device *device = open_first_device(&opencl_backend, 0, &error);
    assert_non_null(device);
    Execution *executions[2];
    for (int i = 0; i < 2; i++) {
        executions[i] = execution_open(&trial.program, device, &default_settings, &error);
        assert_true(executions[i] && execution_advance(executions[i], NULL, &error));
    }
    for (int i = 0; i < 2; i++) {
        uint32_t checksum = 0;
        assert_true(checksum_outputs(executions[i], &trial.program, &checksum, &error));
        assert_int_equal(checksum, trial.checksum);
        execution_close(executions[i]);
    }
    device_close(device);
    trial_close(&trial);
}

int main(void) {
    setenv("OCL_ICD_VENDORS", "pocl.icd", true);
    setenv("LOCKSTEP_CACHE", "cache", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_at_any_driver_call_is_reported_and_leaks_nothing),
        cmocka_unit_test(likewise_with_cached_programs_on_a_sub_device),
        cmocka_unit_test(only_a_choice_between_minus_zero_and_a_one_is_mended),
        cmocka_unit_test(a_later_launch_creates_nothing_and_sets_one_argument),
        cmocka_unit_test(with_nvidia_only_the_ends_of_a_slice_have_events),
        cmocka_unit_test(executions_of_one_program_keep_to_their_own_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
