// How the engine drives a device. None of it changes a result.
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef enum SyncMode { SYNC_BLOCKING, SYNC_SPIN, SYNC_YIELD, SYNC_DRIVER, SYNC_COUNT } SyncMode;

typedef struct Settings {
    SyncMode sync;
    double queue_seconds;    // work kept queued; 0 waits after every launch
    double kernel_seconds;   // the longest that a launch should take
    double deadline_seconds; // a slice this much overdue has hung
    const char *variant;     // forces kernel variants of this name, or NULL
    int64_t lanes; // of a full batch, if the program allows so many; 0 lets the device choose

    // For tests. A simulated device may compute nothing, and verification fills the buffers, which
    // hides reads of uninitialised memory.
    bool skip_verification;
} Settings;

extern const Settings default_settings;

const char *sync_name(SyncMode mode);

// In any case of letters. An unknown name is an error that lists the modes.
bool sync_parse(const char *name, SyncMode *mode, Error *error);
