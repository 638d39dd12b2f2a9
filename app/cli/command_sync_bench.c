// `lockstep sync-bench`: the sync-mode experiment.
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "cli/options.h"
#include "experiment/chart.h"
#include "experiment/records.h"
#include "experiment/tables.h"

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
    if (options->own[BACKENDS] && options->device.backend) {
        return fail(error, CAUSE_INPUT, "give --backend or --backends, not both");
    }
    if (!read_list(options, BACKENDS, &chosen, error)) {
        return false;
    }
    experiment->devices[0] = options->device;
    experiment->device_count = (int)larger(chosen.count, 1);
    for (int at = 0; at < chosen.count; at++) {
        experiment->devices[at] = options->device;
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
    return (!options->own[KERNEL] && options->workunit.setting_count == 0) ||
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
    experiment->settings.variant = options->settings.variant;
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

static bool measure(const Options *options, Findings *findings, Error *error) {
    Experiment experiment;
    if (!design(options, &experiment, error)) {
        return false;
    }
    if (options->operand_count == 0) {
        return experiment_run(&experiment, findings, error);
    }
    Workunit *workunit = workunit_read(options->operands[0], &options->workunit, error);
    if (!workunit) {
        return false;
    }
    experiment.workunit = workunit;
    findings->workunit = printable(path_name(options->operands[0]));
    bool ok = experiment_run(&experiment, findings, error);
    workunit_free(workunit);
    return ok;
}

static bool recall(const Options *options, Findings *findings, Error *error) {
    bool measuring = options->operand_count > 0 || options->device.backend;
    for (int option = 0; option < CSV; option++) {
        measuring = measuring || options->own[option];
    }
    return measuring ? fail(error, CAUSE_INPUT,
                            "--from measures nothing: it goes with --csv, --svg and --json only")
                     : findings_read(options->own[FROM], findings, error);
}

typedef bool (*Writer)(const Findings *findings, FILE *stream, Error *error);

static bool save(const char *path, Writer writer, const Findings *findings, Error *error) {
    if (!path) {
        return true;
    }
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream) {
        return fail_errno(error, CAUSE_SYSTEM, "write", path);
    }
    bool ok = writer(findings, stream, error);
    bool whole = !ferror(stream);
    whole = fclose(stream) == 0 && whole && text;
    ok = ok && (whole || fail(error, CAUSE_NO_MEMORY, "out of memory for %s", path)) &&
         file_write(path, text, size, error);
    free(text);
    return ok;
}

// The screen comes first, so that a file that cannot be written loses no measurement.
static bool report(const Options *options, const Findings *findings, Error *error) {
    if (!options->json) {
        findings_print(findings, stdout);
    }
    return (!options->json || findings_json(findings, stdout, error)) &&
           save(options->own[CSV], findings_csv, findings, error) &&
           save(options->own[SVG], findings_chart, findings, error);
}

static int sync_bench(const Options *options, Error *error) {
    Findings findings = {0};
    bool ok = (options->own[FROM] ? recall : measure)(options, &findings, error) &&
              report(options, &findings, error);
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
    .groups = OPTIONS_DEVICE | OPTIONS_WORKUNIT | OPTIONS_JSON,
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
