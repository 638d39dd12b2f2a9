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
#include "boinc_wrapper/links.h"
#include "boinc_wrapper/preferences.h"
#include "boinc_wrapper/retry.h"
#include "device/driver_watch.h"

#include <math.h>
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
    log_status("sync mode %s (%s%s), kernels of %g ms, queue of %g ms", sync_name(settings->sync),
               task->sync_source ? "from " : "default", task->sync_source ? task->sync_source : "",
               1000 * settings->kernel_seconds, 1000 * settings->queue_seconds);
    log_status("computing from %.3f%%", 100 * report->resumed_fraction);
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
                        .context = task,
                        .spares_disk = true};
}

// Starting and ending the task

static char *locate_input(void *context, const char *name, Error *error) {
    const Task *task = context;
    return link_to_input(name, task->init.project_dir, error);
}

static bool name_files(Task *task, Error *error) {
    Job *job = &task->job;
    if (!(task->workunit_path = locate_input(task, job->workunit_path, error)) ||
        !(task->result_path = link_to_output(job->result_path, task->init.project_dir, error))) {
        return false;
    }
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
    job->options.workunit.locate_context = task;
    return true;
}

// A task may write only to its slot, which is emptied, and to its project's folder.
static void keep_cache_in_project(const InitData *init) {
    static char folder[sizeof init->project_dir + sizeof "/lockstep_cache"];
    if (init->project_dir[0]) {
        snprintf(folder, sizeof folder, "%s/lockstep_cache", init->project_dir);
        cache_prefer_folder(folder);
    }
}

// A client restarts a task that a signal has killed, but fails one that exits with 128 + signal.
static bool start_api(InitData *init, Error *error) {
    if (!api_finds_client()) {
        log_status("running as a BOINC task with no client; messages go to stderr.txt");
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
        log_status("version " LOCKSTEP_VERSION ", with no init data");
    } else if (assignment_has_gpu(init)) {
        log_status("version " LOCKSTEP_VERSION ", given %g CPUs and %s GPU %d", init->cpus,
                   init->gpu_type[0] ? init->gpu_type : "declared", init->gpu_number);
    } else {
        log_status("version " LOCKSTEP_VERSION ", given %g CPUs and no GPU", init->cpus);
    }
}

// A CPU that the volunteer named in app_config.xml may be gone, and that would fail every task.
static void drop_impossible_pin(RunOptions *options) {
    Error reason;
    if (api_has_client() && options->pin != NOT_PINNED && !thread_try_pin(options->pin, &reason)) {
        log_note("ignoring --pin: %s", reason.message);
        options->pin = NOT_PINNED;
    }
}

static void end_after_hang(void *task, const Error *hang);

bool task_run(Task *task, Error *error) {
    const InitData *init = &task->init;
    RunOptions *options = &task->job.options;
    if (!start_api(&task->init, error)) {
        return false;
    }
    log_assignment(init);
    notices_log(task->notices);
    keep_cache_in_project(init);
    apply_project_preferences(task);
    drop_impossible_pin(options);
    driver_watch_enable(options->settings.deadline_seconds, end_after_hang, task);
    task->job.supervisor = client_supervisor(task);
    return name_files(task, error) && apply_backend_file(task, error) &&
           assignment_apply(init, &options->device, error) &&
           job_run(&task->job, &task->report, error);
}

static void log_times(const Report *report) {
    const Phases *seconds = &report->seconds;
    if (seconds->compute <= 0) {
        return;
    }
    log_status("%.2f s in all, with %.2f s of CPU; computed for %.2f s at %.1f%% of a core; "
               "%d checkpoints took %.2f s",
               seconds->total, report->cpu_seconds, seconds->compute,
               100 * report->statistics.compute_cpu_seconds / seconds->compute, report->checkpoints,
               seconds->checkpoint);
    const double share = fmax(report->reached_fraction - report->resumed_fraction, 0);
    log_status("did %.3f%% of the task at %.4g Gflop/s, with the device busy %.1f%% of that time",
               100 * share, share * report->flops / seconds->compute / 1e9,
               100 * fmin(report->statistics.busy_seconds / seconds->compute, 1));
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

// The job's own thread is stuck in the driver, so the report stands still.
static void end_after_hang(void *task, const Error *hang) {
    watchdog_expect_exit(0);
    end_in_failure(&((const Task *)task)->report, hang);
}

int task_end(Task *task, const Error *failure) {
    const Report *report = &task->report;
    free(task->workunit_path);
    free(task->result_path);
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
    log_status("stopped with %.3f%% saved, as %s", 100 * report->saved_fraction, reason_to_stop());
    return stop_signal() ? 128 + stop_signal() : 0;
}
