#include "boinc_wrapper/supervisor.h"

#include "base/log.h"
#include "base/terminal.h"
#include "boinc_wrapper/api.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { HUNG_AFTER_SECONDS = 20 };

// The API's timer has no context argument.
static atomic_bool is_computing, is_exiting;

static const char *clients_reason(void) {
    switch (api_wish()) {
    case WISH_QUIT: return "the client asked it to quit";
    case WISH_ABORT: return "the client aborted it";
    case WISH_CLIENT_GONE: return "the client is gone";
    default: return NULL;
    }
}

const char *reason_to_stop(void) {
    return stop_signal() ? "it got a signal" : clients_reason();
}

static Order ask(void *context, double fraction_done) {
    (void)context;
    api_set_fraction_done(fraction_done);
    if (reason_to_stop()) {
        return api_wish() == WISH_ABORT ? ORDER_ABORT : ORDER_STOP;
    }
    return api_wish() == WISH_SUSPEND ? ORDER_PAUSE : ORDER_CONTINUE;
}

static void started(void *context, const Report *report) {
    const Task *task = context;
    const Settings *settings = &task->job.settings;
    is_computing = true;
    stop_signals_wait_for_work();
    log_note("sync mode %s (%s%s), kernels of %g ms, queue of %g ms", sync_name(settings->sync),
             task->sync_source ? "from " : "default", task->sync_source ? task->sync_source : "",
             1000 * settings->kernel_seconds, 1000 * settings->queue_seconds);
    log_note("computing from %.3f%%", 100 * report->resumed_fraction);
}

static bool checkpoint_due(void *context) {
    (void)context;
    return api_checkpoint_due();
}

static void checkpoint_ended(void *context, bool saved) {
    (void)context;
    api_checkpoint_ended(saved);
}

Supervisor client_supervisor(Task *task) {
    return (Supervisor){.ask = ask,
                        .started = started,
                        .checkpoint_due = checkpoint_due,
                        .checkpoint_ended = checkpoint_ended,
                        .context = task};
}

// Formatted output would overflow the timer's stack.
static void exit_now(const char *message) {
    fputs(message, stderr);
    _Exit(EXIT_SUCCESS);
}

void enforce_stop(void) {
    static int seconds_waited;
    if (!is_exiting && !clients_reason()) {
        return;
    }
    if (!is_exiting && !is_computing) {
        exit_now("lockstep: told to stop while starting up\n");
    }
    if (++seconds_waited > HUNG_AFTER_SECONDS) {
        exit_now("lockstep: stopping has hung; the last checkpoint stands\n");
    }
}

void expect_exit(void) {
    is_exiting = true;
}
