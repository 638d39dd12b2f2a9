#include "engine/pace.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

static const double LAUNCH_SHARE = 0.75; // of the kernel limit: the rest is room for error
static const double PROBE_GROWTH = 16;
static const double SHORT_STEP = 1e-3; // guessed; shorter steps are told apart by size only

// Scales stand still while slices are within this factor of their forecast. The same slices then
// recur, and a back end can replay them.
static const double TOLERANCE = 1.25;

static uint64_t hash_details(uint64_t key, const Op *op) {
    key = hash_word(hash_word(key, (uint64_t)op->rows), (uint64_t)op->cols);
    for (int i = 0; i < op->input_count; i++) {
        key = hash_word(key, (uint64_t)op->inputs[i].row_stride);
        key = hash_word(key, (uint64_t)op->inputs[i].col_stride);
    }
    if (op->kind == OP_RANDOM) {
        key = hash_word(key, op->random.distribution);
    }
    if (op->kind == OP_REDUCE) {
        key = hash_word(key, op->direction);
    }
    for (int i = 0; (op->kind == OP_MAP || op->kind == OP_REDUCE) && i < op->code.length; i++) {
        key = hash_word(key, op->code.instructions[i].opcode);
        key = hash_word(key, op->code.instructions[i].argument);
    }
    return key;
}

static uint64_t rate_key(const Op *op, const Plan *plan, int step) {
    double guess = (double)plan->steps[step].units * plan->steps[step].unit_seconds;
    uint64_t key = hash_word(hash_word(op->kind + 1, op->type), (uint64_t)step);
    key = hash_word(hash_word(key, (uint64_t)plan->variant), (uint64_t)ilogb(guess));
    return (guess < SHORT_STEP ? key : hash_details(key, op)) | 1;
}

static Rate *find_rate(Rate *rates, size_t count, uint64_t key) {
    size_t at = (key >> 1) % count;
    while (rates[at].key && rates[at].key != key) {
        at = (at + 1) % count;
    }
    rates[at] = (Rate){.key = key, .scale = 1, .cutting_scale = 1};
    return &rates[at];
}

bool pace_create(Pace *pace, const Program *program, const Plan *plans, Error *error) {
    size_t rate_count = 1;
    for (int32_t op = 0; op < program->op_count; op++) {
        rate_count += 2 * (size_t)plans[op].step_count;
    }
    *pace = (Pace){.program = program, .plans = plans};
    pace->rates = allocate(rate_count, sizeof(Rate), error);
    pace->step_rates = allocate((size_t)program->op_count * MAX_STEPS, sizeof(Rate *), error);
    if (!pace->rates || !pace->step_rates) {
        return false;
    }
    for (int32_t op = 0; op < program->op_count; op++) {
        for (int step = 0; step < plans[op].step_count; step++) {
            uint64_t key = rate_key(&program->ops[op], &plans[op], step);
            pace->step_rates[(size_t)op * MAX_STEPS + step] =
                find_rate(pace->rates, rate_count, key);
        }
    }
    return true;
}

void pace_free(Pace *pace) {
    free(pace->rates);
    free(pace->step_rates);
}

// Cuts what is left into equal launches of whole grains, each within `most` units if it can be.
static int64_t even_cut(int64_t left, int64_t grain, double most) {
    if ((double)left <= most) {
        return left;
    }
    int64_t grains = divide_up(left, grain);
    int64_t launches = divide_up(grains, larger(1, (int64_t)most / grain));
    return smaller(left, divide_up(grains, launches) * grain);
}

Piece pace_piece(const Pace *pace, int32_t op, int step, int64_t first, double kernel_seconds) {
    const Step *shape = &pace->plans[op].steps[step];
    const Rate *rate = pace->step_rates[(size_t)op * MAX_STEPS + step];
    double allowed = kernel_seconds * LAUNCH_SHARE / rate->cutting_scale;
    if (rate->largest_probe > 0 && allowed > PROBE_GROWTH * rate->largest_probe) {
        allowed = PROBE_GROWTH * rate->largest_probe;
    }
    int64_t in_period = first == 0 ? shape->period : shape->period - first % shape->period;
    int64_t left = smaller(shape->units - first, in_period);
    int64_t units = even_cut(left, shape->grain, allowed / shape->unit_seconds);
    double guess = (double)units * shape->unit_seconds;
    bool is_probe = guess > 4 * rate->largest_probe;
    return (Piece){units, is_probe ? 0 : guess * rate->scale, is_probe};
}

static Rate *rate_of(const Pace *pace, const Launch *launch) {
    return pace->step_rates[(launch->op - pace->program->ops) * MAX_STEPS + launch->step];
}

static double guess_of(const Pace *pace, const Launch *launch) {
    const Plan *plan = &pace->plans[launch->op - pace->program->ops];
    return (double)launch->count * plan->steps[launch->step].unit_seconds;
}

static bool is_near_one(double ratio) {
    return ratio < TOLERANCE && ratio * TOLERANCE > 1;
}

static void learn_from_launch(Pace *pace, const Launch *launch, bool is_probe, double seconds) {
    Rate *rate = rate_of(pace, launch);
    double guess = guess_of(pace, launch);
    // The short end of a step runs at a worse rate than its bulk, and would mislead.
    if (guess * 2 < rate->largest_probe && seconds / guess > rate->scale &&
        seconds < rate->largest_probe * rate->scale) {
        return;
    }
    rate->scale = seconds / guess;
    if (is_probe || !is_near_one(rate->scale / rate->cutting_scale)) {
        rate->cutting_scale = rate->scale;
    }
    if (is_probe) {
        rate->largest_probe = guess;
        pace->confirmed = false;
    }
}

static void rescale(Pace *pace, const Slice *slice, double forecast_seconds, double ratio) {
    for (const Launch *launch = slice->launches; launch < slice->launches + slice->count;
         launch++) {
        Rate *rate = rate_of(pace, launch);
        rate->share += guess_of(pace, launch) * rate->scale / forecast_seconds;
    }
    for (const Launch *launch = slice->launches; launch < slice->launches + slice->count;
         launch++) {
        Rate *rate = rate_of(pace, launch);
        if (rate->share > 0) {
            rate->scale *= ratio;
            if (rate->share > 0.5) {
                rate->cutting_scale = rate->scale;
            }
            rate->share = 0;
        }
    }
    pace->epoch++;
    pace->slow_slices = 0;
}

void pace_learn(Pace *pace, const Slice *slice, Forecast forecast, double seconds) {
    seconds = fmax(seconds, 1e-6); // a coarse device clock may report 0
    if (!forecast.is_probe) {
        pace->confirmed = is_near_one(seconds / forecast.seconds);
    }
    if (slice->count == 1) {
        learn_from_launch(pace, slice->launches, forecast.is_probe, seconds);
        return;
    }
    if (forecast.epoch != pace->epoch) {
        return;
    }
    // One slow slice may be a hiccup; two are a change.
    bool slow = !pace->confirmed && seconds > forecast.seconds;
    pace->slow_slices = slow ? pace->slow_slices + 1 : 0;
    if (!pace->confirmed && pace->slow_slices != 1) {
        rescale(pace, slice, forecast.seconds / (1 + slice->repeats), seconds / forecast.seconds);
    }
}
