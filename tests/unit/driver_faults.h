// Runs a workunit on a back end whose driver is a mock, with a fault at each of its calls in turn.
#pragma once
#include "device/cache.h"
#include "engine/selftest.h"
#include "lower/lower.h"
#include "tests/mocks/mock.h"
#include "unit.h"

#include <glob.h>
#include <string.h>
#include <unistd.h>

typedef struct Trial {
    const Backend *backend;
    Settings settings;
    int threads;
    Workunit *workunit;
    Program program;
    uint32_t checksum; // of the outputs
    Statistics statistics;
} Trial;

static inline void trial_open(Trial *trial, const Backend *backend, const char *text) {
    Error error = {0};
    *trial = (Trial){.backend = backend, .settings = default_settings};
    trial->settings.skip_verification = backend == &cuda_backend; // its mock computes nothing
    trial->workunit = workunit_parse("test", text, strlen(text), &(WorkunitOptions){0}, &error);
    if (!trial->workunit ||
        !lower_workunit(trial->workunit, &(LowerOptions){0}, &trial->program, &error)) {
        fail_msg("%s\n", error.message);
    }
}

static inline void trial_close(Trial *trial) {
    program_free(&trial->program);
    workunit_free(trial->workunit);
}

static inline Device *open_first_device(const Backend *backend, int threads, Error *error) {
    static DeviceList list;
    if (!backend->list(&list, error)) {
        return NULL;
    }
    if (list.devices[0].unusable[0]) {
        error_set(error, CAUSE_NO_DEVICE, "%s", list.devices[0].unusable);
        return NULL;
    }
    return device_open(&list.devices[0], threads, error);
}

// From listing the devices to closing one. Whatever happens, the driver gets every object back.
static inline bool trial_run(Trial *trial, Error *error) {
    Device *device = open_first_device(trial->backend, trial->threads, error);
    Execution *execution =
        device ? execution_open(&trial->program, device, &trial->settings, error) : NULL;
    bool ran = execution && execution_advance(execution, NULL, error) &&
               checksum_outputs(execution, &trial->program, &trial->checksum, error);
    if (ran) {
        trial->statistics = *execution_statistics(execution);
    }
    execution_close(execution);
    device_close(device);
    if (mock.live_objects != 0) {
        fail_msg("%ld objects are left after a fault in %s\n", mock.live_objects, mock.failed);
    }
    return ran;
}

// The cache is the folder of that name in the working directory.
static inline void empty_cache(void) {
    glob_t files;
    if (glob("cache/" CACHED_CODE "-*", 0, NULL, &files) == 0) {
        for (size_t i = 0; i < files.gl_pathc; i++) {
            unlink(files.gl_pathv[i]);
        }
        globfree(&files);
    }
}

static inline void keep_cache(void) {}

static inline bool is_among(const char *name, const char *const *parts) {
    while (*parts && !strstr(name, *parts)) {
        parts++;
    }
    return *parts != NULL;
}

// A fault must end the run with a message that names the call. Only in a call whose name holds one
// of `harmless` may it pass, and then the outputs must be `checksum`. Gives the number of calls.
static inline long fail_each_call(Trial *trial, uint32_t checksum, const char *const *harmless,
                                  void (*before_each)(void)) {
    for (long call = 1;; call++) {
        Error error = {0};
        before_each();
        mock = (Mock){.fail_at = call, .lacks_memory = call % 2};
        bool ran = trial_run(trial, &error);
        if (ran) {
            assert_int_equal(trial->checksum, checksum);
        }
        if (!mock.failed) {
            assert_true(ran);
            return call - 1;
        }
        bool is_reported =
            error.cause == CAUSE_NO_DEVICE ||
            (strstr(error.message, mock.failed) &&
             error.cause == (mock.lacks_memory ? CAUSE_NO_MEMORY : CAUSE_DEVICE_FAULT));
        if (ran ? !is_among(mock.failed, harmless) : !is_reported) {
            fail_msg("a fault in %s, call %ld, gave '%s'\n", mock.failed, call, error.message);
        }
    }
}
