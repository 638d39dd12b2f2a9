#include "engine/pace.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double LAUNCH_SHARE = 0.75; // of the kernel limit: the rest is room for error
static const double PROBE_GROWTH = 16;   // the most by which a probe exceeds the one before
static const double TRUSTED_GROWTH = 4;  // a launch within this factor of a probe is not one
static const double SHORT_OP = 1e-3;     // guessed; shorter operations are told apart by size only

// A run can stop only between two passes through a LOOP_IN_KERNEL.
static const double LONGEST_PASS = 0.1;

// Each launch of a LOOP_IN_KERNEL loads and stores its state. Over so many rounds that is cheap.
enum { AMPLE_ROUNDS = 64 };

// Scales stand still while slices are within this factor of their forecast. The same slices then
// recur, and a back end can replay them.
static const double TOLERANCE = 1.25;

typedef struct Rate {
    double scale;         // measured over guessed, for the lengths of slices
    double cutting_scale; // the same for the lengths of launches, never blurred by other rates
    double largest_probe; // in guessed seconds; 0 until measured
    double share;         // of the slice being learnt from
} Rate;

struct RateEntry {
    uint64_t key; // 0 in a free entry
    Rate rate;
    Rate of_full_batches; // kept while another number of lanes runs
};

static bool has_launch_loop(const Op *op) {
    return op->kind == OP_KERNEL && op->kernel->launch_loop != NO_LOOP;
}

static uint64_t hash_view(uint64_t key, View view) {
    return hash_word(hash_word(key, (uint64_t)view.row_stride), (uint64_t)view.col_stride);
}

static uint64_t hash_product(const Product *product) {
    uint64_t key =
        hash_word(hash_word(product->type + 1, (uint64_t)product->rows), (uint64_t)product->cols);
    key = hash_word(hash_word(key, (uint64_t)product->depth), product->fixed);
    return hash_view(hash_view(key, product->left), product->right);
}

// A long source may have many thousands of short operations, and probing each would be slow.
static uint64_t op_key(const Op *op, const Plan *plan) {
    double guess = 0;
    for (int i = 0; i < plan->step_count; i++) {
        guess += (double)plan->steps[i].units * plan->steps[i].unit_seconds;
    }
    uint64_t key = 0;
    if (guess < SHORT_OP && !has_launch_loop(op)) {
        key = hash_word(op->kind + 1, (uint64_t)ilogb(guess));
    } else if (op->kind == OP_PRODUCT) {
        key = hash_product(&op->product);
    } else if (op->kind == OP_ROWS) {
        key = hash_word(hash_word(op->rows.task + 1, op->rows.type), (uint64_t)op->rows.cols);
    } else {
        memcpy(&key, op->kernel->id, sizeof key);
    }
    return hash_word(key, op->per_lane);
}

// With other lanes a product may get other kernels, whose rates must not be confused.
static uint64_t rate_key(const Pace *pace, int32_t op, int step) {
    const Plan *plan = &pace->plans[op];
    uint64_t key = hash_word(pace->op_keys[op], (uint64_t)plan->variant);
    return hash_word(key, (uint64_t)plan->step_count << 32 | (uint64_t)step) | 1;
}

// The entry with this key, or else the free one where it belongs.
static RateEntry *find_entry(const Pace *pace, uint64_t key) {
    size_t at = (key >> 1) & (pace->rate_capacity - 1);
    while (pace->rates[at].key && pace->rates[at].key != key) {
        at = (at + 1) & (pace->rate_capacity - 1);
    }
    return &pace->rates[at];
}

static Rate *rate_at(const Pace *pace, int32_t op, int step) {
    RateEntry *entry = find_entry(pace, rate_key(pace, op, step));
    assert(entry->key);
    return &entry->rate;
}

static bool grow_table(Pace *pace, Error *error) {
    RateEntry *old = pace->rates;
    const size_t old_capacity = pace->rate_capacity;
    const size_t capacity = old_capacity ? 2 * old_capacity : 16;
    RateEntry *rates = allocate(capacity, sizeof *rates, error);
    if (!rates) {
        return false;
    }
    pace->rates = rates;
    pace->rate_capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].key) {
            *find_entry(pace, old[i].key) = old[i];
        }
    }
    free(old);
    return true;
}

static bool add_missing_rates(Pace *pace, Error *error) {
    const Rate unknown = {.scale = 1, .cutting_scale = 1};
    for (int32_t op = 0; op < pace->program->op_count; op++) {
        for (int step = 0; step < pace->plans[op].step_count; step++) {
            if (2 * pace->rate_count >= pace->rate_capacity && !grow_table(pace, error)) {
                return false;
            }
            uint64_t key = rate_key(pace, op, step);
            RateEntry *entry = find_entry(pace, key);
            if (!entry->key) {
                *entry = (RateEntry){key, unknown, unknown};
                pace->rate_count++;
            }
        }
    }
    return true;
}

bool pace_create(Pace *pace, const Program *program, const Plan *plans, Error *error) {
    *pace = (Pace){.program = program, .plans = plans};
    pace->op_keys = allocate((size_t)program->op_count, sizeof(uint64_t), error);
    for (int32_t op = 0; pace->op_keys && op < program->op_count; op++) {
        if (plans[op].step_count > 0) {
            pace->op_keys[op] = op_key(&program->ops[op], &plans[op]);
        }
    }
    return pace->op_keys && add_missing_rates(pace, error);
}

void pace_free(Pace *pace) {
    free(pace->rates);
    free(pace->op_keys);
}

bool pace_change_lanes(Pace *pace, bool was_full, bool is_full, Error *error) {
    for (size_t i = 0; i < pace->rate_capacity; i++) {
        RateEntry *entry = &pace->rates[i];
        if (was_full) {
            entry->of_full_batches = entry->rate;
        } else if (is_full) {
            entry->rate = entry->of_full_batches;
        }
    }
    pace->confirmed = false;
    return add_missing_rates(pace, error);
}

// Fewer units than run side by side are no faster. That matters where rounds make up the rest of a
// launch, which would otherwise grow far too long.
static double guess_of(const Op *op, const Step *step, int64_t units, int64_t rounds) {
    units = has_launch_loop(op) ? larger(units, step->grain) : units;
    return (double)units * (double)rounds * step->unit_seconds;
}

// Cuts what is left into equal parts of whole grains, each within `most` if it can be.
static int64_t even_cut(int64_t left, int64_t grain, double most) {
    if ((double)left <= most) {
        return left;
    }
    int64_t grains = divide_up(left, grain);
    int64_t parts = divide_up(grains, larger(1, (int64_t)most / grain));
    return smaller(left, divide_up(grains, parts) * grain);
}

// The longest launch at a rate, in guessed seconds.
static double allowed_guess(const Rate *rate, double kernel_seconds) {
    double allowed = kernel_seconds * LAUNCH_SHARE / rate->cutting_scale;
    return rate->largest_probe > 0 ? fmin(allowed, PROBE_GROWTH * rate->largest_probe) : allowed;
}

// As many rounds as one launch of all units can hold. If those are few, more of them, for which the
// units are cut into several launches.
static int64_t choose_rounds(const Pace *pace, const Cursor *cursor, double kernel_seconds) {
    const Op *op = &pace->program->ops[cursor->op];
    const Op *loop = op - 1;
    assert(loop->kind == OP_LOOP && loop->loop.kind == LOOP_IN_KERNEL);
    const Plan *plan = &pace->plans[cursor->op];
    double most = INFINITY;
    double round_seconds = 0;
    for (int i = 0; i < plan->step_count; i++) {
        const Step *step = &plan->steps[i];
        const Rate *rate = rate_at(pace, cursor->op, i);
        double allowed = allowed_guess(rate, kernel_seconds);
        double of_all_units = guess_of(op, step, step->units, 1);
        double when_cut = fmin(AMPLE_ROUNDS, allowed / guess_of(op, step, 1, 1));
        most = fmin(most, fmax(allowed / of_all_units, when_cut));
        round_seconds += of_all_units * rate->cutting_scale;
    }
    return even_cut(loop->loop.count - cursor->rounds[loop->loop.depth], 1,
                    fmin(most, LONGEST_PASS / round_seconds));
}

LaunchSize pace_next_launch(const Pace *pace, const Cursor *cursor, double kernel_seconds) {
    const Op *op = &pace->program->ops[cursor->op];
    const Step *step = &pace->plans[cursor->op].steps[cursor->step];
    const Rate *rate = rate_at(pace, cursor->op, cursor->step);
    int64_t rounds = !has_launch_loop(op)      ? 1
                     : cursor->pass_rounds > 0 ? cursor->pass_rounds
                                               : choose_rounds(pace, cursor, kernel_seconds);
    int64_t left = smaller(step->units - cursor->unit, step->period - cursor->unit % step->period);
    double most = allowed_guess(rate, kernel_seconds) / (step->unit_seconds * (double)rounds);
    int64_t units = even_cut(left, step->grain, most);
    double guess = guess_of(op, step, units, rounds);
    bool is_probe = guess > TRUSTED_GROWTH * rate->largest_probe;
    return (LaunchSize){units, rounds, is_probe ? 0 : guess * rate->scale, is_probe};
}

double pace_seconds_to_boundary(const Pace *pace, const Cursor *cursor) {
    const Program *program = pace->program;
    const int32_t boundary = program->ops[cursor->op].boundary;
    double seconds = 0;
    for (int32_t op = cursor->op; op < program->op_count && program->ops[op].boundary == boundary;
         op++) {
        const Plan *plan = &pace->plans[op];
        for (int i = op == cursor->op ? cursor->step : 0; i < plan->step_count; i++) {
            const Rate *rate = rate_at(pace, op, i);
            int64_t done = op == cursor->op && i == cursor->step ? cursor->unit : 0;
            double guess = guess_of(&program->ops[op], &plan->steps[i], plan->steps[i].units - done,
                                    larger(1, cursor->pass_rounds));
            seconds += rate->largest_probe > 0 ? guess * rate->scale : 0;
        }
    }
    return seconds;
}

static Rate *rate_of(const Pace *pace, const Launch *launch) {
    return rate_at(pace, (int32_t)(launch->op - pace->program->ops), launch->step);
}

static double guess_of_launch(const Launch *launch) {
    return guess_of(launch->op, &launch->plan->steps[launch->step], launch->count,
                    launch->round_count);
}

static bool is_near_one(double ratio) {
    return ratio < TOLERANCE && ratio * TOLERANCE > 1;
}

static void learn_from_launch(Pace *pace, const Launch *launch, bool is_probe, double seconds) {
    Rate *rate = rate_of(pace, launch);
    double guess = guess_of_launch(launch);
    // The short end of a step runs at a worse rate than its bulk, and would mislead.
    if (guess * 2 < rate->largest_probe && seconds / guess > rate->scale &&
        seconds < rate->largest_probe * rate->scale) {
        return;
    }
    const double measured_scale = seconds / guess;
    if (!is_near_one(measured_scale / rate->scale)) {
        // Slices under way were forecast at the old scale, and would correct it a second time.
        pace->epoch++;
    }
    rate->scale = measured_scale;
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
        rate->share += guess_of_launch(launch) * rate->scale / forecast_seconds;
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
