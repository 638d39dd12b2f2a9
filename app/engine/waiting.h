// The sync modes: how the host waits for a fence, on every back end.
#pragma once
#include "device/device.h"
#include "engine/settings.h"

typedef struct Wait {
    int fence;
    double first_look; // the clock time before which `blocking` does not bother to ask
    double interval;   // between its later looks, at first
    double patience;   // seconds after which a GPU counts as hung
} Wait;

// Returns when the fence is done, with the seconds that its slice took, and the last clock time at
// which it was seen unfinished, if it was.
bool wait_for_fence(Device *device, SyncMode mode, const Wait *wait, double *seconds,
                    double *last_seen_busy, Error *error);
