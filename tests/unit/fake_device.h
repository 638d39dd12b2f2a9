// A simulated GPU and clock, on which the engine's timing can be tested exactly and in no time.
// Linking this replaces base/clock.c.
#pragma once
#include "engine/execution.h"
#include "unit.h"

enum { FAKE_MAX_OPS = 64, FAKE_MAX_LAUNCHES = 200000, FAKE_SLICE_LAUNCHES = 256, NEVER = -1 };

// What an operation is to the device. Its guess is `pessimism` times too long.
typedef struct FakeKernel {
    int steps;
    int64_t units, grain, period;   // the units are for each lane
    double unit_seconds, pessimism; // for one round
} FakeKernel;

typedef struct FakeLaunch {
    int32_t op;
    int step;
    int64_t first, count, lanes;
    int64_t rounds[MAX_LOOP_DEPTH], round_count;
    double seconds;
} FakeLaunch;

typedef struct FakeSlice {
    uint64_t signature;
    int first_launch, count;
} FakeSlice;

typedef struct Fake {
    Device device;
    Program program;

    // For a test to set. Faults name a slice, counted from 0.
    FakeKernel kernels[26]; // by letter
    int64_t lanes;          // that the device chooses
    double slowdown, oversleep;
    double tick;         // if set, a sleep ends only at a multiple of it
    bool holds_launches; // until the driver is next asked about a fence
    int fails_to_submit, fails_at_fence, hangs_at;

    double now, slept, busy;
    int sleeps, yields, polls, driver_waits, live_buffers, plans_made, live_plans;
    double most_seconds_queued;
    int most_launches_queued, most_slices_queued;
    FakeLaunch launches[FAKE_MAX_LAUNCHES];
    FakeSlice slices[FAKE_MAX_LAUNCHES];
    int launch_count, slice_count;
} Fake;

extern Fake fake;

// Starts afresh with a program such as "a 5(b 3(c)) dE". A letter is an operation, by default one
// launch of 1 ms; a capital has no boundary before it, and overwrites. A number opens a loop:
// 5(...) is fixed, 6/2(...) has a stride of 2, 5{...} is `trials`, and 5[a] runs in its kernel.
void fake_reset(const char *program);

const FakeKernel *fake_kernel_of(int32_t op);

// A kernel that cannot be cut.
FakeKernel whole_kernel(double seconds);

Execution *fake_open(const Settings *settings);

// Answers `request` from clock time `from` to `until`, and notes the progress that it is told.
typedef struct Script {
    Request request;
    double from, until, fraction;
    bool refuses_to_save;
} Script;

void fake_advance(Execution *execution, Script script);

// Runs the program to its end, which must succeed, and closes it.
Statistics fake_run(const Settings *settings);

// cmocka's own range check is for integers.
#define assert_between(value, low, high)                                                           \
    do {                                                                                           \
        double seen = (value);                                                                     \
        if (!(seen >= (low) && seen <= (high))) {                                                  \
            fail_msg("%s is %g, not from %g to %g\n", #value, seen, 1.0 * (low), 1.0 * (high));    \
        }                                                                                          \
    } while (0)
