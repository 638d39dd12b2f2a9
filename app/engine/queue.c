#include "engine/queue.h"

#include "base/clock.h"
#include "base/memory.h"
#include "engine/waiting.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

// What is queued must run before a stop takes effect.
static const double LONGEST_QUEUE = 0.8;
static const double SHORTEST_SLEEP = 20e-6;

// Timing a launch costs a few microseconds, which would slow the classic wait after each short
// kernel and flatter the queue. So only a sample of those is timed.
static const double SHORT_LAUNCH = 0.5e-3;
enum { TIMED_ONE_IN = 17 };

uint64_t new_signature_seed(void) {
    static atomic_uint_fast64_t seeds;
    return ++seeds << 40;
}

bool queue_create(Queue *queue, Error *error) {
    queue->seed = new_signature_seed();
    queue->launches =
        allocate((size_t)queue->device->slice_launches * MAX_FENCES, sizeof(Launch), error);
    return queue->launches != NULL;
}

void queue_free(Queue *queue) {
    Error ignored;
    while (queue->count > 0 && !queue->device->hung) {
        queue_retire(queue, &ignored);
    }
    free(queue->launches);
}

static const Flight *flight_at(const Queue *queue, int age) {
    return &queue->flights[(queue->oldest + age) % MAX_FENCES];
}

static double queue_seconds(const Queue *queue) {
    return fmin(queue->settings->queue_seconds, LONGEST_QUEUE);
}

static double seconds_behind_oldest(const Queue *queue) {
    double seconds = 0;
    for (int age = 1; age < queue->count; age++) {
        seconds += flight_at(queue, age)->forecast.seconds;
    }
    return seconds;
}

double queue_backlog(const Queue *queue) {
    return queue->count ? flight_at(queue, 0)->forecast.seconds + seconds_behind_oldest(queue) : 0;
}

bool queue_wants_more(const Queue *queue) {
    if (queue->count == 0) {
        return true;
    }
    int most = queue->device->most_in_flight ? queue->device->most_in_flight : MAX_FENCES;
    // What follows a probe is cut by the probe's time.
    return queue->count < most && !flight_at(queue, queue->count - 1)->forecast.is_probe &&
           seconds_behind_oldest(queue) < queue_seconds(queue) / 2;
}

bool queue_submit(Queue *queue, Cursor *cursor, int64_t first_trial, Until until, Error *error) {
    Device *device = queue->device;
    int fence = (queue->oldest + queue->count) % MAX_FENCES;
    Flight *flight = &queue->flights[fence];
    bool classic = queue_seconds(queue) == 0;
    Budget budget = {queue_seconds(queue) / 3, queue->settings->kernel_seconds,
                     classic ? 1 : device->slice_launches, device->slice_repeats, until};
    Launch *launches = queue->launches + (size_t)fence * (size_t)device->slice_launches;

    flight->slice =
        (Slice){.buffers = queue->buffers, .first_trial = first_trial, .signature = queue->seed};
    flight->forecast = slice_cut(&flight->slice, launches, cursor, queue->pace, &budget);
    flight->slice.untimed = classic && !flight->forecast.is_probe &&
                            flight->forecast.seconds < SHORT_LAUNCH &&
                            queue->statistics->slices % TIMED_ONE_IN != 0;
    flight->end = *cursor;
    if (!device_submit(device, &flight->slice, fence, error)) {
        return false;
    }
    flight->submitted = clock_seconds();
    queue->count++;
    queue->statistics->slices++;
    queue->statistics->launches += (int64_t)flight->slice.count * (1 + flight->slice.repeats);
    return true;
}

// Forecasts are kept rough, so that slices recur. One that does takes as long as it just took.
static bool repeats_last_timed(const Queue *queue, const Slice *slice) {
    return queue->pace->confirmed && slice->signature == queue->last_timed.signature &&
           slice->repeats == queue->last_timed.repeats;
}

// When `blocking` first looks at a slice with nothing queued behind it, as a share of its expected
// time. A late look leaves the device idle, so the less sure the forecast, the earlier.
static const double LOOK_IF_TIMED_BEFORE = 0.97;
static const double LOOK_IF_CONFIRMED = 0.75;
static const double LOOK_IF_UNSURE = 0.25;

// With work behind the slice the device cannot run dry, so the look is late: by this share of that
// work at least, and otherwise until this share of a full queue is left. Each waking costs CPU
// time, and a late look finds two slices done.
static const double LATE_LOOK = 0.25;

// Further looks come so many times in the work behind the slice, or else in its own time.
enum { LOOKS_IN_BACKLOG = 8, LOOKS_IN_SLICE = 64 };

// A slice has hung when it has taken so many times its forecast, and the deadline on top.
enum { FORECASTS_BEFORE_HUNG = 10 };

static Wait plan_wait(const Queue *queue, double start) {
    const Flight *flight = flight_at(queue, 0);
    bool is_known = repeats_last_timed(queue, &flight->slice);
    double expected = is_known ? queue->last_timed.seconds : flight->forecast.seconds;
    double behind = queue->pace->confirmed ? seconds_behind_oldest(queue) : 0;
    double slack = fmax(behind * LATE_LOOK, behind - queue_seconds(queue) * LATE_LOOK);
    double share = 1;
    if (slack == 0 && flight->slice.count > 1) {
        share = is_known                 ? LOOK_IF_TIMED_BEFORE
                : queue->pace->confirmed ? LOOK_IF_CONFIRMED
                                         : LOOK_IF_UNSURE;
    }
    double interval = fmax(behind / LOOKS_IN_BACKLOG, expected / LOOKS_IN_SLICE);
    return (Wait){.fence = queue->oldest,
                  .first_look = start + expected * share + slack,
                  .interval = fmax(SHORTEST_SLEEP, interval),
                  .patience = queue->settings->deadline_seconds + FORECASTS_BEFORE_HUNG * expected};
}

static void account(Queue *queue, const Flight *flight, double seconds) {
    Statistics *statistics = queue->statistics;
    statistics->busy_seconds += seconds;
    if (flight->slice.untimed) {
        return;
    }
    queue->last_timed = (Timing){flight->slice.signature, flight->slice.repeats, seconds};
    if (flight->slice.count == 1) {
        statistics->longest_launch = fmax(statistics->longest_launch, seconds);
    }
    pace_learn(queue->pace, &flight->slice, flight->forecast, seconds);
}

bool queue_retire(Queue *queue, Error *error) {
    const Flight *flight = flight_at(queue, 0);
    double start = fmax(flight->submitted, queue->device_free);
    Wait wait = plan_wait(queue, start);
    double seconds = 0;
    double last_seen_busy = start;
    bool done = wait_for_fence(queue->device, queue->settings->sync, &wait, &seconds,
                               &last_seen_busy, error);
    queue->oldest = (queue->oldest + 1) % MAX_FENCES;
    queue->count--;
    if (done) {
        seconds = flight->slice.untimed ? flight->forecast.seconds : seconds;
        queue->device_free = fmin(fmax(start + seconds, last_seen_busy), clock_seconds());
        queue->done = flight->end;
        account(queue, flight, seconds);
    }
    return done;
}

bool queue_drain(Queue *queue, Error *error) {
    while (queue->count > 0) {
        if (!queue_retire(queue, error)) {
            return false;
        }
    }
    return true;
}

bool run_slice_alone(Device *device, Slice slice, const Settings *settings, Error *error) {
    const Wait wait = {.first_look = clock_seconds(),
                       .interval = SHORTEST_SLEEP,
                       .patience = settings->deadline_seconds};
    double seconds = 0;
    double last_seen_busy = 0;
    slice.signature = new_signature_seed();
    slice.untimed = true;
    return device_submit(device, &slice, wait.fence, error) &&
           wait_for_fence(device, settings->sync, &wait, &seconds, &last_seen_busy, error);
}
