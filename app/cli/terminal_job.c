#include "cli/terminal_job.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/display.h"
#include "cli/printing.h"
#include "cli/progress.h"
#include "cli/report.h"

#include <stdlib.h>

typedef struct Terminal {
    const RunRequest *request;
    const TerminalJob *job;
    bool started;
    Progress progress;
    double next_checkpoint;
} Terminal;

// An earlier signal waits for the start, so that it too leaves a checkpoint.
static Order ask(void *context, double fraction_done) {
    Terminal *terminal = context;
    if (!terminal->started) {
        return ORDER_CONTINUE;
    }
    const Order further = terminal->job->ask ? terminal->job->ask() : ORDER_CONTINUE;
    if (stop_signal() || further == ORDER_STOP) {
        progress_end(&terminal->progress);
        return ORDER_STOP;
    }
    progress_update(&terminal->progress, fraction_done);
    return take_checkpoint_signal() ? ORDER_SAVE : further;
}

static void started(void *context, const Report *report) {
    Terminal *terminal = context;
    const Options *options = terminal->request->options;
    terminal->started = true;
    stop_signals_wait_for_work();
    log_status("sync mode %s (%s%s)", sync_name(options->run.settings.sync),
               options->sync_source ? "from " : "",
               options->sync_source ? options->sync_source : "default");
    terminal->next_checkpoint = clock_seconds() + terminal->request->period;
    if (!options->quiet && !options->all_devices) { // several bars would share one line
        progress_start(&terminal->progress, report->resumed_fraction);
    }
}

static bool checkpoint_due(void *context) {
    const Terminal *terminal = context;
    return clock_seconds() >= terminal->next_checkpoint;
}

static void checkpoint_ended(void *context, bool saved) {
    (void)saved;
    Terminal *terminal = context;
    terminal->next_checkpoint = clock_seconds() + terminal->request->period;
}

static void inspect(void *context, const Archive *result) {
    Terminal *terminal = context;
    const Options *options = terminal->request->options;
    progress_end(&terminal->progress);
    if (terminal->job->prints_outputs && !options->json && !options->quiet) {
        Values values = values_in_memory();
        display_outputs(result, &values, DETAIL_SMALL);
    }
}

bool run_in_terminal(const RunRequest *request, const TerminalJob *own, Report *report,
                     Error *error) {
    Terminal terminal = {.request = request, .job = own};
    char *checkpoint = format_text(error, "%s.ckpt", own->result);
    Job job = {.workunit_path = own->workunit,
               .result_path = own->result,
               .checkpoint_path = own->checkpoint ? own->checkpoint : checkpoint,
               .resuming = request->restart ? RESUME_NEVER : RESUME_OR_REFUSE,
               .overwrite = request->options->overwrite,
               .keep_result = own->keep_result,
               .options = request->options->run,
               .supervisor = {ask, started, checkpoint_due, checkpoint_ended, &terminal,
                              .patient = true, .spares_disk = !request->period_given},
               .inspect = inspect,
               .inspect_context = &terminal};
    job.options.lowering.first_trial = own->lowering.first_trial;
    job.options.lowering.trial_count = own->lowering.trial_count;
    const bool ran = checkpoint && job_run(&job, report, error);
    progress_end(&terminal.progress);
    free(checkpoint);
    return ran;
}

static void log_ending(const char *result, const Report *report) {
    fflush(stdout); // the outputs come first, also where both streams share a file
    if (!report->finished) {
        log_status("stopped with %.1f%% saved in %s.ckpt; the same command resumes",
                   100 * report->saved_fraction, result);
        return;
    }
    double flops = report->flops * (1 - report->resumed_fraction);
    double seconds = report->seconds.compute;
    log_status("wrote %s in %s, computing at %sflop/s", result,
               duration_text(report->seconds.total).text,
               metric_text(seconds > 0 ? flops / seconds : 0).text);
}

int conclude_run(const RunRequest *request, const char *result, const Report *report,
                 Error *error) {
    const Options *options = request->options;
    const Job job = {.result_path = result, .options = options->run};
    if (options->json && !print_json(report_json(&job, report, options->sync_source), error)) {
        return error_exit_code(error);
    }
    if (report->device.backend) {
        log_ending(result, report);
    }
    return report->finished ? 0 : 128 + stop_signal();
}
