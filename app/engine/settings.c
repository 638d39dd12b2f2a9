#include "engine/settings.h"

#include <strings.h>

// Three slices of 30 ms: waking costs the host up to 0.1 ms, and comes once for every two slices.
const Settings default_settings = {
    .sync = SYNC_BLOCKING, .queue_seconds = 0.09, .kernel_seconds = 0.02, .deadline_seconds = 60};

const char *sync_name(SyncMode mode) {
    static const char *const names[SYNC_COUNT] = {"blocking", "spin", "yield", "driver"};
    return names[mode];
}

bool sync_parse(const char *name, SyncMode *mode, Error *error) {
    for (SyncMode candidate = 0; candidate < SYNC_COUNT; candidate++) {
        if (strcasecmp(name, sync_name(candidate)) == 0) {
            *mode = candidate;
            return true;
        }
    }
    return fail(error, CAUSE_INPUT,
                "unknown sync mode '%.40s': the modes are blocking, spin, yield and driver", name);
}
