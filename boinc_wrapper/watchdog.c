#include "boinc_wrapper/watchdog.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "boinc_wrapper/api.h"

#include <stdatomic.h>
#include <stdlib.h>

// With the 0.1 s that the API takes to see an order, the first two come to less than 2 s.
static const double LOOK_SECONDS = 0.2;
static const double UNHEARD_SECONDS = 1.2;
static const double HUNG_SECONDS = 10;

static atomic_bool is_leaving, is_over;
static atomic_int final_code;

static bool must_go(void) {
    Wish wish = api_wish();
    return is_over || (wish != WISH_RUN && wish != WISH_SUSPEND);
}

static void *watch(void *unused) {
    while (!must_go()) {
        clock_sleep(LOOK_SECONDS);
    }
    clock_sleep(UNHEARD_SECONDS);
    if (is_leaving) {
        clock_sleep(HUNG_SECONDS);
    }
    log_note("held up, so exiting at once; the last checkpoint stands");
    _Exit(final_code);
    return unused;
}

bool watchdog_start(Error *error) {
    static Thread thread; // ends with the process
    return thread_start(&thread, watch, NULL, error);
}

void watchdog_allow_checkpoint(void) {
    is_leaving = true;
}

void watchdog_expect_exit(int exit_code) {
    final_code = exit_code;
    is_leaving = is_over = true;
}
