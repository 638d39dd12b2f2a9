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

bool queue_create(Queue *queue, Error *error) {
    static atomic_uint_fast64_t created;
    queue->identity = ++created << 40;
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

bool queue_wants_more(const Queue *queue) {
    if (queue->count == 0) {
        return true;
    }
    int most = queue->device->most_in_flight ? queue->device->most_in_flight : MAX_FENCES;
    // What follows a probe is cut by the probe's time.
    return queue->count < most && !flight_at(queue, queue->count - 1)->forecast.is_probe &&
           seconds_behind_oldest(queue) < queue_seconds(queue) / 2;
}

bool queue_submit(Queue *queue, Cursor *cursor, int64_t first_trial, bool one_statement,
                  Error *error) {
    Device *device = queue->device;
    int fence = (queue->oldest + queue->count) % MAX_FENCES;
    Flight *flight = &queue->flights[fence];
    bool classic = queue_seconds(queue) == 0;
    Budget budget = {queue_seconds(queue) / 3, queue->settings->kernel_seconds,
                     classic ? 1 : device->slice_launches, one_statement, device->slice_repeats};
    Launch *launches = queue->launches + (size_t)fence * (size_t)device->slice_launches;

    flight->slice = (Slice){.buffers = queue->buffers, .signature = queue->identity};
    flight->forecast =
        slice_cut(&flight->slice, launches, cursor, queue->pace, first_trial, &budget);
    flight->slice.untimed = classic && !flight->forecast.is_probe &&
                            flight->forecast.seconds < SHORT_LAUNCH &&
                            queue->statistics->slices % TIMED_ONE_IN != 0;
    flight->end = *cursor;
    if (!device->info.backend->submit(device, &flight->slice, fence, error)) {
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

// With work queued behind the slice, look late: when a quarter of a full queue is left. Waking is
// dear, and one look then retires two slices. With none the device would stand idle, so look early
// and often.
static Wait plan_wait(const Queue *queue, double start) {
    const Flight *flight = flight_at(queue, 0);
    bool is_known = repeats_last_timed(queue, &flight->slice);
    double expected = is_known ? queue->last_timed.seconds : flight->forecast.seconds;
    double behind = queue->pace->confirmed ? seconds_behind_oldest(queue) : 0;
    double slack = fmax(behind / 4, behind - queue_seconds(queue) / 4);
    double trust = 1;
    if (slack == 0 && flight->slice.count > 1) {
        trust = is_known ? 0.97 : queue->pace->confirmed ? 0.75 : 0.25;
    }
    return (Wait){.fence = queue->oldest,
                  .first_look = start + expected * trust + slack,
                  .interval = fmax(SHORTEST_SLEEP, fmax(behind / 8, expected / 64)),
                  .patience = queue->settings->deadline_seconds + 10 * expected};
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
