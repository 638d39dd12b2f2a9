// `lockstep run`: a job, more trials of one, or the parts in a folder.
#include "base/file.h"
#include "base/path.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/terminal_job.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { CHECKPOINT_SECONDS, RESTART, EXTEND };

static const double DEFAULT_PERIOD = 60;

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

static int run_workunit(const RunRequest *request, const char *result, Error *error) {
    const Options *options = request->options;
    if (options->all_devices) {
        return run_on_all_cards(request, result, error);
    }
    if (!stop_signals_watch(error)) {
        return error_exit_code(error);
    }
    if (options->own[EXTEND] && !file_is_absent_or_empty(result)) {
        return extend_result(request, result, error);
    }
    const TerminalJob job = {options->operands[0], result, .prints_outputs = true};
    Report report;
    return run_in_terminal(request, &job, &report, error)
               ? conclude_run(request, result, &report, error)
               : error_exit_code(error);
}

static bool check_usage(const Options *options, bool is_folder, Error *error) {
    const WorkunitOptions *workunit = &options->run.workunit;
    if (is_folder &&
        (options->output || options->own[EXTEND] || workunit->setting_count > 0 ||
         workunit->trial_count > 0 || workunit->input_count > 0 || workunit->input_folder)) {
        return fail(error, CAUSE_INPUT,
                    "the parts in a folder have their params, inputs, trials and results fixed, so "
                    "`run DIR` "
                    "takes no --set, --input, --input-folder, --trial-range, --extend or -o");
    }
    return !options->all_devices || !options->own[EXTEND] ||
           fail(error, CAUSE_INPUT,
                "--extend takes one device; run the new --trial-range to a file of its own, and "
                "join the two with `lockstep merge`");
}

static int run(const Options *options, Error *error) {
    const char *period = options->own[CHECKPOINT_SECONDS];
    const bool is_folder = file_is_folder(options->operands[0]);
    RunRequest request = {options, DEFAULT_PERIOD, period != NULL, options->own[RESTART] != NULL};
    if (!check_usage(options, is_folder, error) ||
        (period && !option_number("checkpoint-seconds", period, 0, 1e18, &request.period, error))) {
        return error_exit_code(error);
    }
    if (is_folder) {
        return work_through(&request, options->operands[0], error);
    }
    char *result = result_path(options, error);
    const int code = result ? run_workunit(&request, result, error) : error_exit_code(error);
    free(result);
    return code;
}

const Command run_command = {
    .name = "run",
    .operands = "FILE.wu|DIR",
    .summary = "Run a workunit, and print its small outputs.\n"
               "The result goes to FILE.npz in the current folder, unless -o names another.\n"
               "Checkpoints go to RESULT.npz.ckpt, and the same command resumes from them.\n"
               "Of a split folder, run each part that no other worker has taken.\n"
               "`--device all` uses every card.",
    .examples = "lockstep run examples/wigner.wu\n"
                "lockstep run examples/wigner.wu --set n=2048 -o large.npz --backend cpu\n"
                "lockstep run examples/wigner.wu --trial-range 0:10 --extend",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_DEVICE | OPTIONS_WAITING | OPTIONS_WORKUNIT | OPTIONS_JSON | OPTIONS_OUTPUT |
              OPTIONS_FORCE | OPTIONS_FUSION | OPTIONS_RANGE | OPTIONS_ALL_DEVICES |
              OPTIONS_INPUTS | OPTIONS_SUPERVISED,
    .own_options = {[CHECKPOINT_SECONDS] = {"checkpoint-seconds", "S",
                                            "time between checkpoints (default 60, more if large)"},
                    [RESTART] = {"restart", NULL, "discard any checkpoint, even another job's"},
                    [EXTEND] = {"extend", NULL, "add the trials that the existing result lacks"}},
    .run = run,
};
