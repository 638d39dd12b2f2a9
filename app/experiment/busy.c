#include "experiment/busy.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

struct BusyThreads {
    atomic_bool stopping;
    atomic_llong units;
    double since;
    int count;
    Thread threads[];
};

static void *compute(void *argument) {
    enum { UNIT = 50000 }; // about 0.1 ms, so that the threads seldom meet at the counter
    BusyThreads *busy = argument;
    volatile uint64_t kept = 1;
    while (!busy->stopping) {
        uint64_t hash = kept;
        for (uint64_t step = 0; step < UNIT; step++) {
            hash = hash_word(hash, step);
        }
        kept = hash;
        busy->units++;
    }
    return NULL;
}

BusyThreads *busy_start(int count, Error *error) {
    BusyThreads *busy = allocate(1, sizeof *busy + (size_t)count * sizeof(Thread), error);
    if (!busy) {
        return NULL;
    }
    for (busy->since = clock_seconds(); busy->count < count; busy->count++) {
        if (!thread_start(&busy->threads[busy->count], compute, busy, error)) {
            busy_stop(busy);
            return NULL;
        }
    }
    return busy;
}

void busy_stop(BusyThreads *busy) {
    busy->stopping = true;
    for (int thread = 0; thread < busy->count; thread++) {
        thread_join(busy->threads[thread]);
    }
    free(busy);
}

double busy_rate(BusyThreads *busy) {
    double now = clock_seconds();
    double rate = (double)atomic_exchange(&busy->units, 0) / (now - busy->since);
    busy->since = now;
    return rate;
}
