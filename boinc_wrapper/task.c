#include "boinc_wrapper/task.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/terminal.h"
#include "base/version.h"
#include "boinc_wrapper/api.h"
#include "boinc_wrapper/assignment.h"
#include "boinc_wrapper/choices.h"
#include "boinc_wrapper/setbacks.h"
#include "boinc_wrapper/supervisor.h"
#include "boinc_wrapper/watchdog.h"

#include <stdio.h>
#include <string.h>

#define CHECKPOINT_FILE "result.ckpt"
#define SETBACKS_FILE "setbacks.json"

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
    choose_from_preferences(task);
    task->job.supervisor = client_supervisor(task);
    return choose_backend(&task->job.options.device, error) &&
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
    int delay = setback_delay(SETBACKS_FILE, failure->cause, report->saved_fraction);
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
        remove(SETBACKS_FILE);
        api_finish(0);
        return 0;
    }
    log_note("stopped with %.3f%% saved, as %s", 100 * report->saved_fraction, reason_to_stop());
    return stop_signal() ? 128 + stop_signal() : 0;
}
