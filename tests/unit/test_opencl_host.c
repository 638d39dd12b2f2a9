// The OpenCL back end's host code, on PoCL behind a loader that fails on demand.
#include "driver_faults.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char WORK[] = "lockstep 1\n"
                           "A = i32([[1, 2], [3, 4]])\n"
                           "repeat 4 as i\n"
                           "A = A * 3 + i32(i)\n"
                           "end\n"
                           "output a = A\n";

static void empty_cache(void) {
    glob_t files;
    if (glob("cache/opencl-*", 0, NULL, &files) == 0) {
        for (size_t i = 0; i < files.gl_pathc; i++) {
            unlink(files.gl_pathv[i]);
        }
        globfree(&files);
    }
}

static void keep_cache(void) {}

static void fail_each_call_with(SyncMode mode, int threads, void (*before_each)(void)) {
    // Those on the way out, those of the cache, and one that passes a platform over.
    static const char *const harmless[] = {
        "Release",      "Finish",       "GetProgramInfo", "WithBinary",
        "BuildProgram", "CreateKernel", "GetDeviceIDs",   NULL};
    Trial trial;
    Error error = {0};
    mock = (Mock){0};
    if (!opencl_backend.list(&(DeviceList){0}, &error)) {
        skip();
    }
    trial_open(&trial, &cpu_backend, WORK);
    assert_true(trial_run(&trial, &error));
    trial.backend = &opencl_backend;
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

int main(void) {
    setenv("OCL_ICD_VENDORS", "pocl.icd", true);
    setenv("LOCKSTEP_CACHE", "cache", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_at_any_driver_call_is_reported_and_leaks_nothing),
        cmocka_unit_test(likewise_with_cached_programs_on_a_sub_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
