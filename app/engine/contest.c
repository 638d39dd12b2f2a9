#include "engine/contest.h"

#include "engine/selftest.h"
#include "workunit/workunit.h"

#include <math.h>
#include <stdio.h>

enum { SMALLEST_SIZE = 256, LARGEST_SIZE = 4096, REPEATS = 3 };

// The product grows until it takes this long, which fills the device and keeps tuning short.
static const double LONG_ENOUGH = 0.02;

typedef struct Course {
    Workunit *workunit;
    Program program;
} Course;

typedef struct Lap {
    double seconds;
    uint32_t checksum;
} Lap;

static bool course_create(Course *course, Type type, int64_t size, Error *error) {
    char text[256];
    const char *name = type_name(type);
    int length = snprintf(text, sizeof text,
                          "lockstep 1\nn = %d\n"
                          "A = randint(n, n, -2000000000, 2000000000, %s)\n"
                          "B = randint(n, n, -2000000000, 2000000000, %s)\n"
                          "trials 1\noutput C = A @ B\nend\n",
                          (int)size, name, name);
    *course =
        (Course){workunit_parse("tune", text, (size_t)length, &(WorkunitOptions){0}, error), {0}};
    return course->workunit && workunit_lower(course->workunit, &course->program, error);
}

static void course_free(Course *course) {
    program_free(&course->program);
    workunit_free(course->workunit);
    *course = (Course){0};
}

static bool run_lap(Device *device, const Program *program, const Settings *settings, Lap *lap,
                    Error *error) {
    Execution *execution = self_test(device, program, settings, error)
                               ? execution_open(program, device, settings, error)
                               : NULL;
    bool ran = execution && execution_advance(execution, NULL, error);
    lap->seconds = INFINITY;
    for (int i = 0; ran && i < REPEATS; i++) {
        double before = execution_statistics(execution)->busy_seconds;
        execution_repeat_trials(execution, 0);
        ran = execution_advance(execution, NULL, error);
        lap->seconds = fmin(lap->seconds, execution_statistics(execution)->busy_seconds - before);
    }
    ran = ran && checksum_outputs(execution, program, &lap->checksum, error);
    execution_close(execution);
    return ran;
}

static void score_variant(Device *device, const Course *course, const Settings *settings,
                          uint32_t checksum, Score *score) {
    Lap lap;
    if (!run_lap(device, &course->program, settings, &lap, &score->failure)) {
        return;
    }
    if (lap.checksum == checksum) {
        score->flops_per_second = course->program.trial_flops / fmax(lap.seconds, 1e-9);
    } else {
        error_set(&score->failure, CAUSE_DEVICE_FAULT, "its bits differ from the untuned kernel's");
    }
}

static bool may_grow(const Device *device, const Course *course, int64_t size, const Lap *lap) {
    return size < LARGEST_SIZE && lap->seconds < LONG_ENOUGH &&
           course->program.memory_bytes * 8 < device->info.memory_bytes;
}

bool contest_run(Device *device, Type type, const Settings *settings, Contest *contest,
                 Error *error) {
    *contest = (Contest){.size = SMALLEST_SIZE, .winner = ANY_VARIANT};
    device->tuned[type] = ANY_VARIANT;
    Settings each = *settings;
    each.variant = NULL;
    Course course;
    Lap untuned = {0};
    bool ready = course_create(&course, type, contest->size, error);
    if (ready && course.program.needs & ~device->info.abilities) {
        contest->size = 0;
        course_free(&course);
        return true;
    }
    ready = ready && run_lap(device, &course.program, &each, &untuned, error);
    while (ready && may_grow(device, &course, contest->size, &untuned)) {
        course_free(&course);
        contest->size *= 2;
        ready = course_create(&course, type, contest->size, error) &&
                run_lap(device, &course.program, &each, &untuned, error);
    }
    double best = 0;
    for (int i = 0; ready && !device->hung && i < device->variant_count[type]; i++) {
        each.variant = device->variants[type][i];
        score_variant(device, &course, &each, untuned.checksum, &contest->scores[i]);
        if (contest->scores[i].flops_per_second > best) {
            best = contest->scores[i].flops_per_second;
            contest->winner = i;
        }
    }
    course_free(&course);
    return ready &&
           (!device->hung || fail(error, CAUSE_DEVICE_FAULT, "%s has hung in the kernel variant %s",
                                  device->info.name, each.variant));
}
