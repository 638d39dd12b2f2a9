#include "engine/waiting.h"

#include "base/clock.h"
#include "base/thread.h"

#include <math.h>

static const double LONGEST_SLEEP = 0.1;

// Drivers' own waits may spin, and cannot time out, so `blocking` never calls them. It sleeps for
// the expected time, then looks at intervals that grow with the delay.
static void sleep_once(Device *device, const Wait *wait, double now, double overdue) {
    if (device->info.backend->doze) {
        device->info.backend->doze(device, wait->fence, LONGEST_SLEEP);
        return;
    }
    double seconds =
        now < wait->first_look ? wait->first_look - now : fmax(wait->interval, overdue / 8);
    clock_sleep(fmin(seconds, LONGEST_SLEEP));
}

static bool give_up(Device *device, double waited, Error *error) {
    device->hung = true;
    return fail(error, CAUSE_DEVICE_FAULT, "%s has hung: a launch did not return in %.3g s",
                device->info.name, waited);
}

bool wait_for_fence(Device *device, SyncMode mode, const Wait *wait, double *seconds,
                    double *last_seen_busy, Error *error) {
    if (mode == SYNC_DRIVER && !device_wait(device, wait->fence, wait->patience, error)) {
        return false;
    }
    const double start = clock_seconds();
    double waited = 0;
    for (double before = start;;) {
        FenceState state = {0};
        if (!device_poll(device, wait->fence, &state, error)) {
            return false;
        }
        if (state.done) {
            *seconds = state.seconds;
            return true;
        }
        double now = clock_seconds();
        waited += fmin(now - before, 2 * LONGEST_SLEEP); // time spent stopped does not count
        *last_seen_busy = before = now;
        // A CPU cannot hang, but at BOINC's idle priority it can starve for any length of time.
        if (device->info.is_gpu && waited > wait->patience) {
            return give_up(device, waited, error);
        }
        if (mode == SYNC_BLOCKING) {
            sleep_once(device, wait, now, now - fmax(start, wait->first_look));
        } else if (mode == SYNC_YIELD) {
            thread_yield();
        }
    }
}
