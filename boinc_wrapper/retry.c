#include "boinc_wrapper/retry.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

enum { RECORD_FORMAT = 1, LONGEST_DELAY = 3600 };

// The delay doubles with each try.
typedef struct RetryPolicy {
    Cause cause;
    const char *name; // as stored
    int tries, first_delay;
} RetryPolicy;

// A device that keeps failing is broken. One that is missing or full may well be back tomorrow.
// One that is unsuited will stay so, and has no policy.
static const RetryPolicy policies[] = {
    {CAUSE_DEVICE_FAULT, "device fault", 5, 30},
    {CAUSE_NO_DEVICE, "no device", 20, 60},
    {CAUSE_NO_MEMORY, "no memory", 20, 60},
    {CAUSE_SYSTEM, "system", 20, 60},
};

// 0 also if the file is missing or damaged: the client's own limit of 100 exits still holds.
static int earlier_failures(const char *path, const RetryPolicy *policy, double saved_fraction) {
    json_t *record = json_load_file(path, 0, NULL);
    int format = 0;
    int count = 0;
    const char *cause = NULL;
    double fraction = 0;
    bool same = json_unpack(record, "{si ss sF si}", "format", &format, "cause", &cause, "fraction",
                            &fraction, "count", &count) == 0 &&
                format == RECORD_FORMAT && strcmp(cause, policy->name) == 0 &&
                saved_fraction <= fraction;
    json_decref(record);
    return same && count > 0 ? (int)smaller(count, policy->tries) : 0;
}

static void store_failures(const char *path, const RetryPolicy *policy, double saved_fraction,
                           int count) {
    json_t *record = json_pack("{si ss sf si}", "format", RECORD_FORMAT, "cause", policy->name,
                               "fraction", saved_fraction, "count", count);
    if (json_dump_file(record, path, 0) != 0) {
        log_note("cannot write %s, so this failure is not counted", path);
    }
    json_decref(record);
}

static int count_and_delay(const char *path, const RetryPolicy *policy, double saved_fraction) {
    int count = earlier_failures(path, policy, saved_fraction) + 1;
    if (count >= policy->tries) {
        log_note("giving up after %d such failures with no progress between them", policy->tries);
        file_remove(path);
        return 0;
    }
    store_failures(path, policy, saved_fraction, count);
    return (int)smaller((int64_t)policy->first_delay << (count - 1), LONGEST_DELAY);
}

int retry_delay(const char *path, Cause cause, double saved_fraction) {
    for (int i = 0; i < COUNT_OF(policies); i++) {
        if (policies[i].cause == cause) {
            return count_and_delay(path, &policies[i], saved_fraction);
        }
    }
    return 0;
}
