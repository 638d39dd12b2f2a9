#include "boinc_wrapper/supervisor.h"

#include "base/log.h"
#include "base/terminal.h"
#include "boinc_wrapper/api.h"
#include "boinc_wrapper/watchdog.h"

const char *reason_to_stop(void) {
    switch (api_wish()) {
    case WISH_QUIT: return "the client asked it to quit";
    case WISH_ABORT: return "the client aborted it";
    case WISH_CLIENT_GONE: return "the client is gone";
    case WISH_RUN:
    case WISH_SUSPEND: break;
    }
    return stop_signal() ? "it got a signal" : NULL;
}

static Order ask(void *context, double fraction_done) {
    const Task *task = context;
    api_set_fraction_done(fraction_done);
    if (!reason_to_stop()) {
        return api_wish() == WISH_SUSPEND ? ORDER_PAUSE : ORDER_CONTINUE;
    }
    if (task->report.device.backend) {
        watchdog_allow_checkpoint();
    }
    return api_wish() == WISH_ABORT ? ORDER_ABORT : ORDER_STOP;
}

static void started(void *context, const Report *report) {
    const Task *task = context;
    const Settings *settings = &task->job.options.settings;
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
