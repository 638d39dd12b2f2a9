// `lockstep sync-bench`: the sync-mode experiment.
#include "base/file.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/options.h"
#include "experiment/chart.h"
#include "experiment/experiment.h"
#include "experiment/report.h"

#include <stdlib.h>
#include <string.h>

// Factors come first: each takes a list, and the experiment crosses them.
enum { SYNC, QUEUE, LENGTH, TASKS, BUSY, PIN, BACKENDS, KERNEL, SECONDS, REPEATS, CSV, SVG, FROM };

extern const Command sync_bench_command;

static bool parse_backend(const char *text, double *value, Error *error) {
    for (int at = 0; at < BACKEND_COUNT; at++) {
        if (backends[at] == backend_named(text)) {
            *value = at;
            return true;
        }
    }
    return fail(error, CAUSE_INPUT, "--backends takes cuda, opencl and cpu, not '%.40s'", text);
}

static bool parse_value(int option, const char *text, double *value, Error *error) {
    static const struct {
        double low, high;
        bool is_whole, in_ms;
    } ranges[] = {[QUEUE] = {0, 800, .in_ms = true},
                  [LENGTH] = {0.001, 1000, .in_ms = true},
                  [TASKS] = {1, MAX_TASKS, .is_whole = true},
                  [BUSY] = {0, MAX_BUSY_THREADS, .is_whole = true},
                  [PIN] = {0, 1023, .is_whole = true},
                  [KERNEL] = {0.001, 1e6, .in_ms = true},
                  [SECONDS] = {0.001, 3600},
                  [REPEATS] = {1, MAX_REPEATS, .is_whole = true}};
    const char *name = sync_bench_command.own_options[option].name;
    if (option == BACKENDS) {
        return parse_backend(text, value, error);
    }
    if (option == SYNC) {
        SyncMode mode = SYNC_BLOCKING;
        bool known = sync_parse(text, &mode, error);
        *value = mode;
        return known;
    }
    if (ranges[option].is_whole) {
        int64_t whole = UNPINNED;
        bool valid = (option == PIN && strcmp(text, "none") == 0) ||
                     option_integer(name, text, (int64_t)ranges[option].low,
                                    (int64_t)ranges[option].high, &whole, error);
        *value = (double)whole;
        return valid;
    }
    bool valid = option_number(name, text, ranges[option].low, ranges[option].high, value, error);
    *value /= ranges[option].in_ms ? 1e3 : 1;
    return valid;
}

static bool add_choice(int option, const char *text, Choices *choices, Error *error) {
    const char *name = sync_bench_command.own_options[option].name;
    double value = 0;
    if (!parse_value(option, text, &value, error)) {
        return false;
    }
    for (int at = 0; at < choices->count; at++) {
        if (choices->values[at] == value) {
            return fail(error, CAUSE_INPUT, "--%s lists %.40s twice", name, text);
        }
    }
    if (choices->count == MAX_CHOICES) {
        return fail(error, CAUSE_INPUT, "--%s takes at most %d values", name, MAX_CHOICES);
    }
    choices->values[choices->count++] = value;
    return true;
}

// Both leave the default in place if the option is absent.
static bool read_list(const Options *options, int option, Choices *choices, Error *error) {
    if (!options->own[option]) {
        return true;
    }
    char *list = format_text(error, "%s", options->own[option]);
    bool ok = list != NULL;
    choices->count = 0;
    for (char *rest = list; ok && rest;) {
        ok = add_choice(option, strsep(&rest, ","), choices, error);
    }
    free(list);
    return ok;
}

static bool read_number(const Options *options, int option, double *value, Error *error) {
    return !options->own[option] || parse_value(option, options->own[option], value, error);
}

static bool read_devices(const Options *options, Experiment *experiment, Error *error) {
    Choices chosen = {0};
    if (options->own[BACKENDS] && options->run.device.backend) {
        return fail(error, CAUSE_INPUT, "give --backend or --backends, not both");
    }
    if (!read_list(options, BACKENDS, &chosen, error)) {
        return false;
    }
    experiment->devices[0] = options->run.device;
    experiment->device_count = (int)larger(chosen.count, 1);
    for (int at = 0; at < chosen.count; at++) {
        experiment->devices[at] = options->run.device;
        experiment->devices[at].backend = backends[(int)chosen.values[at]];
    }
    return true;
}

static bool options_suit_workload(const Options *options, Error *error) {
    if (options->operand_count > 0) {
        return !options->own[LENGTH] ||
               fail(error, CAUSE_INPUT,
                    "--length-ms is for the built-in workload; --kernel-ms cuts a workunit's");
    }
    return (!options->own[KERNEL] && options->run.workunit.setting_count == 0) ||
           fail(error, CAUSE_INPUT,
                "--kernel-ms and --set are for a workunit; the built-in workload has --length-ms");
}

static bool design(const Options *options, Experiment *experiment, Error *error) {
    *experiment = (Experiment){.settings = default_settings,
                               .modes = {{SYNC_BLOCKING, SYNC_SPIN, SYNC_YIELD, SYNC_DRIVER}, 4},
                               .queues = {{default_settings.queue_seconds, 0}, 2},
                               .lengths = {{10e-6, 100e-6, 1e-3, 10e-3}, 4},
                               .tasks = {{1}, 1},
                               .busy_threads = {{0}, 1},
                               .pins = {{UNPINNED}, 1},
                               .seconds = 0.4};
    experiment->settings.variant = options->run.settings.variant;
    if (options->operand_count > 0) {
        experiment->lengths = (Choices){{0}, 1};
    }
    double repeats = 3;
    bool ok = options_suit_workload(options, error) && read_devices(options, experiment, error) &&
              read_list(options, SYNC, &experiment->modes, error) &&
              read_list(options, QUEUE, &experiment->queues, error) &&
              read_list(options, LENGTH, &experiment->lengths, error) &&
              read_list(options, TASKS, &experiment->tasks, error) &&
              read_list(options, BUSY, &experiment->busy_threads, error) &&
              read_list(options, PIN, &experiment->pins, error) &&
              read_number(options, KERNEL, &experiment->settings.kernel_seconds, error) &&
              read_number(options, SECONDS, &experiment->seconds, error) &&
              read_number(options, REPEATS, &repeats, error);
    experiment->repeats = (int)repeats;
    return ok;
}

typedef struct Exports {
    OutputFile csv, svg; // each is unused unless its option is given
} Exports;

static bool check_export(const Options *options, int option, const Workunit *workunit,
                         OutputFile *file, Error *error) {
    const char *saved = options->own[FROM];
    return !options->own[option] ||
           (output_find(file, options->own[option], options->overwrite, error) &&
            (workunit ? workunit_protect_files(workunit, &file->destination, error)
                      : protect_any_workunit(&file->destination, error)) &&
            (!saved || destination_protect(&file->destination, saved, "input", error)) &&
            output_claim(file, error));
}

// The locks are let go again, as Ctrl-C ends the measuring at once and would leave their files.
static bool check_exports(const Options *options, const Workunit *workunit, Exports *exports,
                          Error *error) {
    const char *svg = options->own[SVG];
    Destination *csv = &exports->csv.destination, chart = {0};
    bool fit = check_export(options, CSV, workunit, &exports->csv, error) &&
               (!csv->held || !svg ||
                (destination_find(&chart, svg, error) &&
                 (!same_file(chart.aside, csv->aside) ||
                  fail(error, CAUSE_INPUT, "--csv and --svg both name %s", svg)))) &&
               check_export(options, SVG, workunit, &exports->svg, error);
    destination_release(&chart);
    destination_unclaim(csv);
    destination_unclaim(&exports->svg.destination);
    return fit;
}

// The variables change no measurement, but the advice must know what they would do to a task.
static Provenance provenance_with_environment(Options options) {
    take_sync_from_environment(&options, &(Error){0});
    return provenance_here(options.sync_source, options.run.settings.sync);
}

static bool measure(const Options *options, Exports *exports, Findings *findings, Error *error) {
    Experiment experiment;
    if (!design(options, &experiment, error)) {
        return false;
    }
    Workunit *workunit = NULL;
    if (options->operand_count > 0) {
        workunit = workunit_read(options->operands[0], &options->run.workunit, error);
        if (!workunit) {
            return false;
        }
        findings->workunit = printable(path_name(options->operands[0]));
    }
    experiment.workunit = workunit;
    experiment_serve_if_child(&experiment);
    findings->provenance = provenance_with_environment(*options);
    bool ok = check_exports(options, workunit, exports, error) &&
              experiment_run(&experiment, findings, error);
    workunit_free(workunit);
    return ok;
}

static bool recall(const Options *options, Exports *exports, Findings *findings, Error *error) {
    bool measuring = options->operand_count > 0 || options->run.device.backend;
    for (int option = 0; option < CSV; option++) {
        measuring = measuring || options->own[option];
    }
    return measuring ? fail(error, CAUSE_INPUT,
                            "--from measures nothing: it goes with --csv, --svg and --json only")
                     : findings_read(options->own[FROM], findings, error) &&
                           check_exports(options, NULL, exports, error);
}

static bool print_csv(const void *findings, FILE *stream, Error *error) {
    return findings_csv(findings, stream, error);
}

static bool print_chart(const void *findings, FILE *stream, Error *error) {
    return findings_chart(findings, stream, error);
}

// Every output is tried, so that one that cannot be written loses no measurement.
static bool report(const Options *options, Exports *exports, const Findings *findings,
                   Error *error) {
    bool ok = true;
    if (options->json) {
        ok = findings_json(findings, stdout, error);
    } else {
        findings_print(findings, stdout);
    }
    ok &= !options->own[CSV] || output_print(&exports->csv, print_csv, findings, error);
    ok &= !options->own[SVG] || output_print(&exports->svg, print_chart, findings, error);
    return ok;
}

static int sync_bench(const Options *options, Error *error) {
    Findings findings = {0};
    Exports exports = {0};
    bool ok = (options->own[FROM] ? recall : measure)(options, &exports, &findings, error) &&
              report(options, &exports, &findings, error);
    output_release(&exports.csv);
    output_release(&exports.svg);
    free(findings.rows);
    return ok ? 0 : error_exit_code(error);
}

const Command sync_bench_command = {
    .name = "sync-bench",
    .operands = "[FILE.wu]",
    .summary = "Measure the speed and CPU cost of each way of waiting, and recommend one.",
    .examples = "lockstep sync-bench --svg sync.svg\n"
                "lockstep sync-bench --length-ms 0.1 --tasks 1,2 --busy 0,8\n"
                "lockstep sync-bench examples/ising.wu --sync blocking,spin",
    .max_operands = 1,
    .groups = OPTIONS_DEVICE | OPTIONS_WORKUNIT | OPTIONS_JSON | OPTIONS_FORCE,
    .own_options =
        {
            [SYNC] = {"sync", "MODE,...", "sync modes (default: blocking,spin,yield,driver)"},
            [QUEUE] = {"queue-ms", "N,...", "queue depths (default: that of `run`, and 0)"},
            [LENGTH] = {"length-ms", "N,...", "built-in kernels' lengths (default: 0.01,0.1,1,10)"},
            [TASKS] = {"tasks", "N,...", "processes that share the device (default: 1)"},
            [BUSY] = {"busy", "N,...", "threads that compete for the cores (default: 0)"},
            [PIN] = {"pin", "CPU,...", "CPUs for the waiting thread, or none (default: none)"},
            [BACKENDS] = {"backends", "NAME,...", "several back ends, one after another"},
            [KERNEL] = {"kernel-ms", "N", "the longest launch of a workunit, as for `run`"},
            [SECONDS] = {"seconds", "S", "the length of one measurement (default: 0.4)"},
            [REPEATS] = {"repeats", "N", "measurements of each row (default: 3)"},
            [CSV] = {"csv", "FILE", "also write the rows as CSV"},
            [SVG] = {"svg", "FILE", "also write a chart of throughput against CPU use"},
            [FROM] = {"from", "FILE", "report on the saved output of --json, without measuring"},
        },
    .run = sync_bench,
};
