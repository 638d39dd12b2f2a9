#include "device/driver_watch.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdatomic.h>

// Time is counted in ticks, so a process that is stopped or starved does not seem hung.
static const double TICK = 0.5;
static const double GRACE = 2; // for a short deadline on a busy host

static struct {
    double deadline_seconds;
    HangHandler *handler;
    void *context;
    bool running;

    atomic_uint edges; // beginnings and ends of calls: odd during one
    _Atomic double expected;
    const char *_Atomic what;
} watch;

static void *watch_calls(void *unused) {
    unsigned seen = 0;
    for (double waited = 0;; clock_sleep(TICK)) {
        const unsigned edges = watch.edges;
        waited = edges == seen && edges % 2 == 1 ? waited + TICK : 0;
        seen = edges;
        if (waited >= watch.deadline_seconds + watch.expected + GRACE) {
            Error hang;
            error_set(&hang, CAUSE_DEVICE_FAULT, "the GPU has hung: %s did not return in %.3g s",
                      watch.what, waited);
            watch.handler(watch.context, &hang);
            return unused;
        }
    }
}

void driver_watch_enable(double deadline_seconds, HangHandler *handler, void *context) {
    watch.deadline_seconds = deadline_seconds;
    watch.handler = handler;
    watch.context = context;
}

// The thread starts at the first call, as `sync-bench` must have none when it forks. If it cannot,
// the call goes unwatched and the next one tries again.
void driver_call_begin(const DeviceInfo *info, const char *what, double expected) {
    static Thread thread; // ends with the process
    if (!info->is_gpu || !watch.handler) {
        return;
    }
    if (!watch.running) {
        Error ignored;
        watch.running = thread_start(&thread, watch_calls, NULL, &ignored);
    }
    watch.what = what;
    watch.expected = expected;
    watch.edges++;
}

void driver_call_end(const DeviceInfo *info) {
    if (info->is_gpu && watch.handler) {
        watch.edges++;
    }
}
