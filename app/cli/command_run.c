// `lockstep run`: a job with the terminal as its supervisor.
#include "base/clock.h"
#include "base/log.h"
#include "base/path.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/display.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "job/job.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { CHECKPOINT_SECONDS, RESTART };

static const double DEFAULT_PERIOD = 60;

typedef struct Terminal {
    const Options *options;
    bool started;
    Progress progress;
    double period, next_checkpoint;
} Terminal;

static const char *sync_source(const Options *options) {
    return options->sync_source ? options->sync_source : "default";
}

static Order ask(void *context, double fraction_done) {
    Terminal *terminal = context;
    // An earlier signal waits for the start, so that it too leaves a checkpoint.
    if (terminal->started && stop_signal()) {
        progress_end(&terminal->progress);
        return ORDER_STOP;
    }
    progress_update(&terminal->progress, fraction_done);
    return ORDER_CONTINUE;
}

static void started(void *context, const Report *report) {
    Terminal *terminal = context;
    const Options *options = terminal->options;
    terminal->started = true;
    stop_signals_wait_for_work();
    log_note("sync mode %s (%s%s)", sync_name(options->run.settings.sync),
             options->sync_source ? "from " : "", sync_source(options));
    terminal->next_checkpoint = clock_seconds() + terminal->period;
    if (!options->quiet) {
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
    terminal->next_checkpoint = clock_seconds() + terminal->period;
}

static void inspect(void *context, const Archive *result) {
    Terminal *terminal = context;
    progress_end(&terminal->progress);
    if (!terminal->options->json && !terminal->options->quiet) {
        Values values = values_in_memory();
        display_outputs(result, &values, DETAIL_SMALL);
    }
}

static void log_ending(const Job *job, const Report *report) {
    fflush(stdout); // the outputs come first, also where both streams share a file
    if (!report->finished) {
        log_note("stopped with %.1f%% saved in %s; the same command resumes",
                 100 * report->saved_fraction, job->checkpoint_path);
        return;
    }
    double flops = report->flops * (1 - report->resumed_fraction);
    double seconds = report->seconds.compute;
    log_note("wrote %s in %s, computing at %sflop/s", job->result_path,
             duration_text(report->seconds.total).text,
             metric_text(seconds > 0 ? flops / seconds : 0).text);
}

static int run_to(const char *result, const char *checkpoint, Terminal *terminal, Error *error) {
    const Options *options = terminal->options;
    const Job job = {.workunit_path = options->operands[0],
                     .result_path = result,
                     .checkpoint_path = checkpoint,
                     .resuming = options->own[RESTART] ? RESUME_NEVER : RESUME_OR_REFUSE,
                     .overwrite = options->overwrite,
                     .options = options->run,
                     .supervisor = {ask, started, checkpoint_due, checkpoint_ended, terminal,
                                    .patient = true,
                                    .spares_disk = !options->own[CHECKPOINT_SECONDS]},
                     .inspect = inspect,
                     .inspect_context = terminal};
    Report report;
    bool ran = job_run(&job, &report, error);
    progress_end(&terminal->progress);
    if (!ran ||
        (options->json && !print_json(report_json(&job, &report, options->sync_source), error))) {
        return error_exit_code(error);
    }
    log_ending(&job, &report);
    return report.finished ? 0 : 128 + stop_signal();
}

// By default in the current folder, as the workunit's own may be read-only.
static char *result_path(const Options *options, Error *error) {
    if (options->output) {
        return format_text(error, "%s", options->output);
    }
    const char *name = path_name(options->operands[0]);
    const char *extension = strrchr(name, '.');
    size_t length =
        extension && strcasecmp(extension, ".wu") == 0 ? (size_t)(extension - name) : strlen(name);
    return format_text(error, "%.*s.npz", (int)length, name);
}

static int run(const Options *options, Error *error) {
    Terminal terminal = {.options = options, .period = DEFAULT_PERIOD};
    const char *period = options->own[CHECKPOINT_SECONDS];
    if ((period &&
         !option_number("checkpoint-seconds", period, 0, 1e18, &terminal.period, error)) ||
        !stop_signals_watch(error)) {
        return error_exit_code(error);
    }
    char *result = result_path(options, error);
    char *checkpoint = result ? format_text(error, "%s.ckpt", result) : NULL;
    int code = checkpoint ? run_to(result, checkpoint, &terminal, error) : error_exit_code(error);
    free(checkpoint);
    free(result);
    return code;
}

const Command run_command = {
    .name = "run",
    .operands = "FILE.wu",
    .summary = "Run a workunit, and print its small outputs.\n"
               "The result goes to FILE.npz in the current folder, unless -o names another.\n"
               "Checkpoints go to RESULT.npz.ckpt, and the same command resumes from them.",
    .examples = "lockstep run examples/wigner.wu\n"
                "lockstep run examples/wigner.wu --set n=2048 -o large.npz --backend cpu",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_DEVICE | OPTIONS_WAITING | OPTIONS_WORKUNIT | OPTIONS_JSON | OPTIONS_OUTPUT |
              OPTIONS_FORCE | OPTIONS_FUSION,
    .own_options = {[CHECKPOINT_SECONDS] = {"checkpoint-seconds", "S",
                                            "time between checkpoints (default 60, more if large)"},
                    [RESTART] = {"restart", NULL, "discard any checkpoint, even another job's"}},
    .run = run,
};
