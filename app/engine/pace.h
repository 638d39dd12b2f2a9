// How long launches take on this device, learnt from the times of slices.
//
// A back end guesses each step's time for a very slow device. Steps that are alike share a Rate,
// which scales the guess. The first launch at a rate, and any far larger than those before, is a
// probe: it runs alone, so that its time says something about that rate only.
#pragma once
#include "device/device.h"
#include "engine/cursor.h"

typedef struct RateEntry RateEntry;

typedef struct Pace {
    const Program *program;
    const Plan *plans;
    uint64_t *op_keys; // equal for operations that are alike
    RateEntry *rates;  // a hash table
    size_t rate_count, rate_capacity;
    int epoch;       // grows when scales change
    int slow_slices; // in a row
    bool confirmed;  // the last slice took about as long as expected
} Pace;

// The size of one launch.
typedef struct LaunchSize {
    int64_t units, rounds;
    double seconds; // expected; 0 for a probe
    bool is_probe;
} LaunchSize;

// What a slice was expected to take when it was cut.
typedef struct Forecast {
    double seconds;
    int epoch;
    bool is_probe;
} Forecast;

// The plans, one for each operation, are those of a full batch.
bool pace_create(Pace *pace, const Program *program, const Plan *plans, Error *error);
void pace_free(Pace *pace);

// To be called when the plans have been made again for another number of lanes. A batch that is not
// full starts from what full ones have taught, and what it teaches is forgotten when they return,
// as it may leave much of the device idle.
bool pace_change_lanes(Pace *pace, bool was_full, bool is_full, Error *error);

// The launch that starts at the cursor.
LaunchSize pace_next_launch(const Pace *pace, const Cursor *cursor, double kernel_seconds);

// The time from the cursor to the next boundary, without the steps that have never been measured.
double pace_seconds_to_boundary(const Pace *pace, const Cursor *cursor);

void pace_learn(Pace *pace, const Slice *slice, Forecast forecast, double seconds);
