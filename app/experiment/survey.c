#include "experiment/survey.h"

#include "base/clock.h"
#include "engine/autotune.h"
#include "experiment/task.h"

// Kernels so short that the way of waiting shows on a GPU.
static const double ELEMENTS = 1 << 22;
static const double MODE_SECONDS = 0.3;

static Request until_deadline(void *deadline, double fraction_done) {
    (void)fraction_done;
    return clock_seconds() < *(double *)deadline ? REQUEST_CONTINUE : REQUEST_BOUNDARY;
}

static bool time_mode(Execution *execution, SyncMode mode, ModeSpeed *speed, Error *error) {
    enum { KERNELS_IN_ROUND = 2 };
    Settings settings = default_settings;
    settings.sync = mode;
    execution_configure(execution, &settings);
    const int64_t first_round = execution_position(execution).rounds[0];
    const double cpu_seconds = process_cpu_seconds();
    const double start = clock_seconds();
    double deadline = start + MODE_SECONDS;
    if (!execution_advance(execution, &(Watcher){.ask = until_deadline, .context = &deadline},
                           error)) {
        return false;
    }
    const double seconds = clock_seconds() - start;
    const int64_t rounds = execution_position(execution).rounds[0] - first_round;
    *speed = (ModeSpeed){(double)rounds * KERNELS_IN_ROUND * ELEMENTS / seconds,
                         (process_cpu_seconds() - cpu_seconds) / seconds};
    return true;
}

static bool time_modes(Device *device, Survey *survey, Error *error) {
    Program program = {0};
    Workunit *workunit = built_in_workload(ELEMENTS, &program, error);
    Execution *execution =
        workunit ? execution_open(&program, device, &default_settings, error) : NULL;
    ModeSpeed warming;
    bool timed = execution && time_mode(execution, SYNC_BLOCKING, &warming, error);
    for (SyncMode mode = 0; timed && mode < SYNC_COUNT; mode++) {
        timed = time_mode(execution, mode, &survey->modes[mode], error);
    }
    execution_close(execution);
    program_free(&program);
    workunit_free(workunit);
    return timed;
}

bool survey_device(Device *device, Survey *survey, Error *error) {
    *survey = (Survey){0};
    bool timed = true;
    for (Type type = 0; timed && type < TYPE_COUNT; type++) {
        timed = (type_abilities(type) & ~device->info.abilities) ||
                time_large_product(device, type, &default_settings,
                                   &survey->product_flops_per_second[type], error);
    }
    return timed && time_modes(device, survey, error);
}
