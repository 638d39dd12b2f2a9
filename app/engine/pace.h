// How long launches take on this device, learnt from the times of slices.
//
// A back end guesses each step's time for a very slow device. Steps that are alike share a Rate,
// which scales the guess. The first launch at a rate, and any far larger than those before, is a
// probe: it runs alone, so that its time says something about that rate only.
#pragma once
#include "device/device.h"

typedef struct Rate {
    uint64_t key;
    double scale;         // measured over guessed, for the lengths of slices
    double cutting_scale; // the same for the lengths of launches, never blurred by other rates
    double largest_probe; // in guessed seconds; 0 until measured
    double share;         // of the slice being learnt from
} Rate;

typedef struct Pace {
    const Program *program;
    const Plan *plans;
    Rate *rates;
    Rate **step_rates; // MAX_STEPS for each operation
    int epoch;         // grows when scales change
    int slow_slices;   // in a row
    bool confirmed;    // the last slice took about as long as expected
} Pace;

typedef struct Piece {
    int64_t units;
    double seconds; // expected; 0 for a probe
    bool is_probe;
} Piece;

// What a slice was expected to take when it was cut.
typedef struct Forecast {
    double seconds;
    int epoch;
    bool is_probe;
} Forecast;

bool pace_create(Pace *pace, const Program *program, const Plan *plans, Error *error);
void pace_free(Pace *pace);

// The next launch of a step, from unit `first`.
Piece pace_piece(const Pace *pace, int32_t op, int step, int64_t first, double kernel_seconds);

void pace_learn(Pace *pace, const Slice *slice, Forecast forecast, double seconds);
