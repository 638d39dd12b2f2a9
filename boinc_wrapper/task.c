#include "boinc_wrapper/task.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "base/system.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/version.h"
#include "boinc_wrapper/api.h"
#include "boinc_wrapper/assignment.h"
#include "boinc_wrapper/preferences.h"
#include "boinc_wrapper/retry.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECKPOINT_FILE "result.ckpt"
#define FAILURES_FILE "setbacks.json"

// The watchdog ends a process that should exit and does not, because it is held up in a long read
// or in a driver that compiles or hangs. That is safe at any moment: the last checkpoint stands.

// With the 0.1 s that the API takes to see an order, the first two come to less than 2 s.
static const double POLL_SECONDS = 0.2;
static const double UNHEARD_SECONDS = 1.2;
static const double HUNG_SECONDS = 10;

static atomic_bool is_leaving, is_over;
static atomic_int final_code;

static bool must_exit(void) {
    ClientCommand command = api_client_command();
    return is_over || (command != CLIENT_RUN && command != CLIENT_SUSPEND);
}

static void *watch(void *unused) {
    while (!must_exit()) {
        clock_sleep(POLL_SECONDS);
    }
    clock_sleep(UNHEARD_SECONDS);
    if (is_leaving) {
        clock_sleep(HUNG_SECONDS);
    }
    log_note("held up, so exiting at once; the last checkpoint stands");
    process_end_at_once(final_code);
    return unused;
}

static bool watchdog_start(Error *error) {
    static Thread thread; // ends with the process
    return thread_start(&thread, watch, NULL, error);
}

// The job has heard the order to stop, and keeps to its own deadline unless something hangs.
static void watchdog_allow_checkpoint(void) {
    is_leaving = true;
}

// The task is over, but a driver's exit handler could still hold the process for ever.
static void watchdog_expect_exit(int exit_code) {
    final_code = exit_code;
    is_leaving = is_over = true;
}

// The supervisor passes the client's commands to the running job, and its progress to the client.

// Why the task must stop, in words, or NULL.
static const char *reason_to_stop(void) {
    switch (api_client_command()) {
    case CLIENT_QUIT: return "the client asked it to quit";
    case CLIENT_ABORT: return "the client aborted it";
    case CLIENT_GONE: return "the client is gone";
    case CLIENT_RUN:
    case CLIENT_SUSPEND: break;
    }
    return stop_signal() ? "it got a signal" : NULL;
}

static Order ask(void *context, double fraction_done) {
    const Task *task = context;
    api_set_fraction_done(fraction_done);
    if (!reason_to_stop()) {
        return api_client_command() == CLIENT_SUSPEND ? ORDER_PAUSE : ORDER_CONTINUE;
    }
    if (task->report.device.backend) {
        watchdog_allow_checkpoint();
    }
    return api_client_command() == CLIENT_ABORT ? ORDER_ABORT : ORDER_STOP;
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

static Supervisor client_supervisor(Task *task) {
    return (Supervisor){.ask = ask,
                        .started = started,
                        .checkpoint_due = checkpoint_due,
                        .checkpoint_ended = checkpoint_ended,
                        .context = task};
}

// Starting and ending the task

static char *locate_input(void *context, const char *name, Error *error) {
    (void)context;
    char path[TASK_PATH_BYTES];
    api_resolve(name, path, sizeof path);
    return format_text(error, "%s", path);
}

static void name_files(Task *task) {
    Job *job = &task->job;
    api_resolve(job->workunit_path, task->workunit_path, sizeof task->workunit_path);
    api_resolve(job->result_path, task->result_path, sizeof task->result_path);
    job->workunit_path = task->workunit_path;
    job->result_path = task->result_path;
    job->checkpoint_path = CHECKPOINT_FILE;
    // A client's slot and result belong to this task. Any other folder may hold the user's files.
    if (api_has_client()) {
        job->resuming = RESUME_OR_REPLACE;
        job->overwrite = OVERWRITE_ALL;
        // A task may be killed between writing its result and saying that it has finished.
        job->keep_result = true;
    }
    job->options.workunit.plain_names = true;
    job->options.workunit.locate = locate_input;
}

// A task may write only to its slot, which is emptied, and to its project's folder.
static void keep_cache_in_project(const InitData *init) {
    static char folder[TASK_PATH_BYTES];
    if (init->project_dir[0]) {
        snprintf(folder, sizeof folder, "%s/lockstep_cache", init->project_dir);
        cache_prefer_folder(folder);
    }
}

// A client restarts a task that a signal has killed, but fails one that exits with 128 + signal.
static bool start_api(InitData *init, Error *error) {
    if (!api_finds_client()) {
        log_note("running as a BOINC task with no client; messages go to stderr.txt");
        if (!stop_signals_watch(error)) {
            return false;
        }
    }
    const char *problem = api_start(init);
    return problem ? fail(error, CAUSE_SYSTEM, "cannot start the BOINC API: %s", problem)
                   : watchdog_start(error);
}

static void log_assignment(const InitData *init) {
    if (!init->present) {
        log_note("version " LOCKSTEP_VERSION ", with no init data");
    } else if (assignment_has_gpu(init)) {
        log_note("version " LOCKSTEP_VERSION ", given %g CPUs and %s GPU %d", init->cpus,
                 init->gpu_type[0] ? init->gpu_type : "declared", init->gpu_number);
    } else {
        log_note("version " LOCKSTEP_VERSION ", given %g CPUs and no GPU", init->cpus);
    }
}

bool task_run(Task *task, Error *error) {
    InitData init = {0};
    if (!start_api(&init, error)) {
        return false;
    }
    log_assignment(&init);
    name_files(task);
    keep_cache_in_project(&init);
    apply_project_preferences(task);
    task->job.supervisor = client_supervisor(task);
    return apply_backend_file(&task->job.options.device, error) &&
           assignment_apply(&init, &task->job.options.device, error) &&
           job_run(&task->job, &task->report, error);
}

static void log_times(const Report *report) {
    const Phases *seconds = &report->seconds;
    if (seconds->compute > 0) {
        log_note("%.2f s in all, with %.2f s of CPU; computed for %.2f s at %.1f%% of a core; "
                 "%d checkpoints took %.2f s",
                 seconds->total, report->cpu_seconds, seconds->compute,
                 100 * report->statistics.compute_cpu_seconds / seconds->compute,
                 report->checkpoints, seconds->checkpoint);
    }
}

// The client reads one line of the reason.
static void postpone(int seconds, const Error *failure) {
    char reason[256];
    snprintf(reason, sizeof reason, "%s", failure->message);
    for (char *newline = reason; (newline = strchr(newline, '\n'));) {
        *newline = ' ';
    }
    log_note("trying again in %d s", seconds);
    api_postpone(seconds, reason);
}

static int end_in_failure(const Report *report, const Error *failure) {
    fprintf(stderr, "lockstep: %s\n", failure->message);
    int delay = retry_delay(FAILURES_FILE, failure->cause, report->saved_fraction);
    if (delay > 0) {
        postpone(delay, failure);
    }
    watchdog_expect_exit(error_exit_code(failure));
    api_finish(error_exit_code(failure));
    return error_exit_code(failure);
}

int task_end(const Task *task, const Error *failure) {
    const Report *report = &task->report;
    watchdog_expect_exit(0);
    log_times(report);
    if (report->checkpoints > 0 && !report->finished) {
        api_report_last_checkpoint(report->saved_fraction);
    }
    if (failure) {
        return end_in_failure(report, failure);
    }
    if (report->finished) {
        file_remove(FAILURES_FILE);
        api_finish(0);
        return 0;
    }
    log_note("stopped with %.3f%% saved, as %s", 100 * report->saved_fraction, reason_to_stop());
    return stop_signal() ? 128 + stop_signal() : 0;
}
