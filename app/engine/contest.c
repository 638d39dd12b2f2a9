#include "engine/contest.h"

#include "engine/selftest.h"
#include "lower/lower.h"
#include "workunit/workunit.h"

#include <math.h>
#include <stdio.h>

enum { SMALLEST_SIZE = 256, LARGEST_SIZE = 4096, REPEATS = 3 };

// The product grows until it takes this long, which fills the device and keeps tuning short.
static const double LONG_ENOUGH = 0.02;

// Each variant first runs a heat, on a product so many times narrower. One that would be far too
// slow, such as the CPU's without fused multiply-add, is scored by that alone.
enum { HEAT_SHRINK = 8 };
static const double TOO_LONG = 2;

typedef struct Lap {
    double seconds;
    uint32_t checksum;
} Lap;

typedef struct Course {
    Workunit *workunit;
    Program program;
    Lap untuned;
} Course;

static bool course_create(Course *course, Type type, int64_t size, Error *error) {
    char text[256];
    const char *name = type_name(type);
    int length = snprintf(text, sizeof text,
                          "lockstep 1\nn = %d\n"
                          "A = randint(n, n, -2000000000, 2000000000, %s)\n"
                          "B = randint(n, n, -2000000000, 2000000000, %s)\n"
                          "trials 1\noutput C = A @ B\nend\n",
                          (int)size, name, name);
    *course = (Course){
        .workunit = workunit_parse("tune", text, (size_t)length, &(WorkunitOptions){0}, error)};
    return course->workunit && lower_workunit(course->workunit, &(LowerOptions){.unfused = true},
                                              &course->program, error);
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

static bool run_untuned(Device *device, Course *course, Settings settings, Error *error) {
    settings.variant = NULL;
    return run_lap(device, &course->program, &settings, &course->untuned, error);
}

static bool may_grow(const Device *device, const Course *course, int64_t size) {
    return size < LARGEST_SIZE && course->untuned.seconds < LONG_ENOUGH &&
           course->program.memory_bytes * 8 < device->info.memory_bytes;
}

static bool grow(Device *device, Type type, const Settings *settings, Course *course, int64_t *size,
                 Error *error) {
    bool ready = run_untuned(device, course, *settings, error);
    while (ready && may_grow(device, course, *size)) {
        course_free(course);
        *size *= 2;
        ready = course_create(course, type, *size, error) &&
                run_untuned(device, course, *settings, error);
    }
    return ready;
}

// Gives the seconds of the lap, or infinity if the variant failed.
static double score_on(Device *device, const Course *course, const Settings *settings,
                       Score *score) {
    Lap lap;
    score->flops_per_second = 0;
    if (!run_lap(device, &course->program, settings, &lap, &score->failure)) {
        return INFINITY;
    }
    if (lap.checksum != course->untuned.checksum) {
        error_set(&score->failure, CAUSE_DEVICE_FAULT, "its bits differ from the untuned kernel's");
        return INFINITY;
    }
    score->flops_per_second = course->program.trial_flops / fmax(lap.seconds, 1e-9);
    return lap.seconds;
}

static bool score_all(Device *device, Type type, Settings settings, const Course *heat,
                      const Course *course, Contest *contest, Error *error) {
    double best = 0;
    for (int i = 0; i < device->variant_count[type]; i++) {
        Score *score = &contest->scores[i];
        settings.variant = device->variants[type][i];
        if (score_on(device, heat, &settings, score) * pow(HEAT_SHRINK, 3) < TOO_LONG) {
            score_on(device, course, &settings, score);
        }
        if (device->hung) {
            return fail(error, CAUSE_DEVICE_FAULT, "%s has hung in the kernel variant %s",
                        device->info.name, settings.variant);
        }
        if (score->flops_per_second > best) {
            best = score->flops_per_second;
            contest->winner = i;
        }
    }
    return true;
}

bool contest_run(Device *device, Type type, const Settings *settings, Contest *contest,
                 Error *error) {
    *contest = (Contest){.size = SMALLEST_SIZE, .winner = ANY_VARIANT};
    device->tuned[type] = ANY_VARIANT;
    Course course;
    Course heat = {0};
    bool ran = course_create(&course, type, contest->size, error);
    if (course.program.needs & ~device->info.abilities) {
        contest->size = 0;
    } else {
        ran = ran && grow(device, type, settings, &course, &contest->size, error) &&
              course_create(&heat, type, contest->size / HEAT_SHRINK, error) &&
              run_untuned(device, &heat, *settings, error) &&
              score_all(device, type, *settings, &heat, &course, contest, error);
    }
    course_free(&heat);
    course_free(&course);
    return ran;
}
