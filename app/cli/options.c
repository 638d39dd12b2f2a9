// Reads the options of one command, and writes its help.
#include "cli/parsing.h"

#include "language/lexer.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum Shared {
    OUTPUT,
    FORCE,
    SET,
    INPUT,
    INPUT_FOLDER,
    TRIAL_RANGE,
    NO_FUSION,
    BACKEND,
    DEVICE,
    NTHREADS,
    VARIANT,
    SYNC,
    QUEUE_MS,
    KERNEL_MS,
    DEADLINE_SECONDS,
    PIN,
    JSON,
    SUPERVISED,
    QUIET,
    HELP,
    SHARED_COUNT,
} Shared;

static const struct {
    unsigned group; // 0 for every command
    OwnOption option;
} shared[SHARED_COUNT] = {
    [OUTPUT] = {OPTIONS_OUTPUT, {"output", "PATH", "where to write"}},
    [FORCE] = {OPTIONS_FORCE, {"force", NULL, "replace a file in the way, and keep no copy"}},
    [SET] = {OPTIONS_WORKUNIT, {"set", "NAME=VALUE", "override a param; may be repeated"}},
    [INPUT] = {OPTIONS_INPUTS,
               {"input", "NAME=PATH", "the file that load(\"NAME\") reads; may be repeated"}},
    [INPUT_FOLDER] = {OPTIONS_INPUTS,
                      {"input-folder", "DIR",
                       "where the other inputs are, if not beside the workunit"}},
    [TRIAL_RANGE] = {OPTIONS_RANGE,
                     {"trial-range", "FIRST:END", "these trials, in place of the workunit's"}},
    [BACKEND] = {OPTIONS_DEVICE, {"backend", "NAME", "auto (default), cuda, opencl or cpu"}},
    [NO_FUSION] = {OPTIONS_FUSION,
                   {"no-fusion", NULL, "one trial and one operation at a time, as a cross-check"}},
    [DEVICE] = {OPTIONS_DEVICE, {"device", "N", "its number in `lockstep devices`"}},
    [NTHREADS] = {OPTIONS_DEVICE, {"nthreads", "N", "threads of a CPU device (default all)"}},
    [VARIANT] = {OPTIONS_DEVICE, {"variant", "NAME", "force a kernel variant"}},
    [SYNC] = {OPTIONS_WAITING, {"sync", "MODE", "blocking (default), spin, yield or driver"}},
    [QUEUE_MS] = {OPTIONS_WAITING,
                  {"queue-ms", "N", "work queued ahead; 0 waits after each kernel"}},
    [KERNEL_MS] = {OPTIONS_WAITING, {"kernel-ms", "N", "longest that a launch should take"}},
    [DEADLINE_SECONDS] = {OPTIONS_WAITING,
                          {"deadline-seconds", "S", "a launch or transfer this overdue has hung"}},
    [PIN] = {OPTIONS_WAITING, {"pin", "CPU", "pin the waiting thread"}},
    [JSON] = {OPTIONS_JSON, {"json", NULL, "print one JSON object in place of text"}},
    [SUPERVISED] = {OPTIONS_SUPERVISED,
                    {"supervised", NULL,
                     "for a calling program: tag stderr, stop when stdin ends"}},
    [QUIET] = {0, {"quiet", NULL, "no notices and no progress"}},
    [HELP] = {0, {"help", NULL, "print this help"}},
};

// An option's number is its place among the shared options, followed by the command's own.
enum { OPTION_COUNT = SHARED_COUNT + MAX_OWN_OPTIONS, FIRST_CODE = 256 };
enum { MAX_THREADS = 1024, MAX_CPU = 1023 };

static const OwnOption *option_of(const Command *command, int number) {
    if (number >= SHARED_COUNT) {
        const OwnOption *own = &command->own_options[number - SHARED_COUNT];
        return own->name ? own : NULL;
    }
    unsigned group = shared[number].group;
    return !group || (command->groups & group) ? &shared[number].option : NULL;
}

bool option_number(const char *name, const char *text, double low, double high, double *value,
                   Error *error) {
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= low && number <= high)) {
        return fail(error, CAUSE_INPUT, "--%s takes a number from %g to %g, not '%.40s'",
                    name + strspn(name, "-"), low, high, text);
    }
    *value = number;
    return true;
}

bool option_integer(const char *name, const char *text, int64_t low, int64_t high, int64_t *value,
                    Error *error) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end == text || *end || errno == ERANGE || *value < low || *value > high) {
        return fail(error, CAUSE_INPUT,
                    "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%.40s'",
                    name + strspn(name, "-"), low, high, text);
    }
    return true;
}

static bool take_int(Shared option, const char *text, int low, int high, int *value, Error *error) {
    int64_t wide = 0;
    bool taken = option_integer(shared[option].option.name, text, low, high, &wide, error);
    *value = (int)wide;
    return taken;
}

static bool take_milliseconds(Shared option, const char *text, double low, double *seconds,
                              Error *error) {
    double milliseconds = 0;
    bool taken = option_number(shared[option].option.name, text, low, 1e9, &milliseconds, error);
    *seconds = milliseconds / 1000;
    return taken;
}

static bool take_backend(const char *name, Options *options, Error *error) {
    options->run.device.backend = backend_named(name);
    return options->run.device.backend || strcmp(name, "auto") == 0 ||
           fail(error, CAUSE_INPUT,
                "unknown back end '%.40s': --backend takes auto, cuda, opencl or cpu", name);
}

static bool take_range(const char *text, WorkunitOptions *options, Error *error) {
    const char *colon = strchr(text, ':');
    char first[64];
    int64_t end = 0;
    snprintf(first, sizeof first, "%.*s", colon ? (int)(colon - text) : 0, text);
    if (!colon || colon - text >= (int)sizeof first ||
        !parse_whole_number(first, &options->first_trial) || !parse_whole_number(colon + 1, &end) ||
        options->first_trial < 0 || options->first_trial >= end || end > TRIAL_LIMIT) {
        return fail(
            error, CAUSE_INPUT,
            "--trial-range takes FIRST:END, as in 1000:2000, for the trials FIRST to END - 1, "
            "from 0 to 2^62; not '%.60s'",
            text);
    }
    options->trial_count = end - options->first_trial;
    return true;
}

static bool take_device(const Command *command, const char *text, Options *options, Error *error) {
    DeviceRequest *device = &options->run.device;
    options->all_devices = command->groups & OPTIONS_ALL_DEVICES && strcmp(text, "all") == 0;
    device->index_given = !options->all_devices;
    return take_int(DEVICE, options->all_devices ? "0" : text, 0, INT32_MAX, &device->index, error);
}

static bool take(const Command *command, int number, const char *text, Options *options,
                 const Repeated *lists, Error *error) {
    Settings *settings = &options->run.settings;
    switch (number) {
    case OUTPUT:
        options->output = text;
        return *text || fail(error, CAUSE_INPUT, "-o takes a path, not an empty word");
    case FORCE: options->overwrite = OVERWRITE_FORCED; return true;
    case SET: lists->settings[options->run.workunit.setting_count++] = text; return true;
    case INPUT: lists->inputs[options->run.workunit.input_count++] = text; return true;
    case INPUT_FOLDER:
        options->run.workunit.input_folder = text;
        return *text || fail(error, CAUSE_INPUT, "--input-folder takes a path, not an empty word");
    case BACKEND: return take_backend(text, options, error);
    case TRIAL_RANGE: return take_range(text, &options->run.workunit, error);
    case DEVICE: return take_device(command, text, options, error);
    case NTHREADS:
        options->threads_given = true;
        return take_int(NTHREADS, text, 1, MAX_THREADS, &options->run.device.threads, error);
    case NO_FUSION: options->run.lowering.unfused = true; return true;
    case VARIANT: settings->variant = text; return true;
    case SYNC: options->sync_source = "--sync"; return sync_parse(text, &settings->sync, error);
    case QUEUE_MS:
        options->queue_given = true;
        return take_milliseconds(QUEUE_MS, text, 0, &settings->queue_seconds, error);
    case KERNEL_MS:
        options->kernel_given = true;
        return take_milliseconds(KERNEL_MS, text, 1e-3, &settings->kernel_seconds, error);
    case DEADLINE_SECONDS:
        return option_number("deadline-seconds", text, 1e-3, 1e9, &settings->deadline_seconds,
                             error);
    case PIN: return take_int(PIN, text, 0, MAX_CPU, &options->run.pin, error);
    case JSON: options->json = true; return true;
    case SUPERVISED: options->supervised = true; return true;
    case QUIET: options->quiet = true; return true;
    default: options->own[number - SHARED_COUNT] = text; return true;
    }
}

static bool take_sync_variable(const char *name, const char *mode, Options *options, Error *error) {
    if (!mode || !*mode) {
        return true;
    }
    if (options->sync_source) {
        notices_add(&options->notices, "%s overrides %s=%.40s", options->sync_source, name,
                    getenv(name));
        return true;
    }
    if (!sync_parse(mode, &options->run.settings.sync, error)) {
        error_prefix(error, "%s: ", name);
        return false;
    }
    options->sync_source = name;
    return true;
}

// SWAN_SYNC belongs to other projects too, which may take other values.
static void take_swan_sync(Options *options) {
    const char *swan = getenv("SWAN_SYNC");
    const char *mode = !swan                    ? NULL
                       : strcmp(swan, "1") == 0 ? "spin"
                       : strcmp(swan, "0") == 0 ? "blocking"
                                                : swan;
    if (!take_sync_variable("SWAN_SYNC", mode, options, &(Error){0})) {
        notices_add(&options->notices, "ignoring SWAN_SYNC=%.40s: 1 is spin and 0 is blocking",
                    swan);
    }
}

bool take_sync_from_environment(Options *options, Error *error) {
    bool taken = take_sync_variable("LOCKSTEP_SYNC", getenv("LOCKSTEP_SYNC"), options, error);
    take_swan_sync(options);
    return taken;
}

static void list_options(const Command *command, struct option *list) {
    for (int number = 0; number < OPTION_COUNT; number++) {
        const OwnOption *option = option_of(command, number);
        if (option) {
            *list++ =
                (struct option){option->name, option->value_name ? required_argument : no_argument,
                                NULL, FIRST_CODE + number};
        }
    }
}

static int number_of(int code) {
    switch (code) {
    case 'o': return OUTPUT;
    case 'q': return QUIET;
    case 'h': return HELP;
    default: return code - FIRST_CODE;
    }
}

static bool refuse_option(const Command *command, int code, const char *word, Error *error) {
    if (code == ':' && !strchr(word, '=')) { // MinGW's getopt gives ':' for a needless value too
        return fail(error, CAUSE_INPUT, "%.60s needs a value", word);
    }
    if (optopt >= FIRST_CODE) {
        return fail(error, CAUSE_INPUT, "--%s takes no value",
                    option_of(command, number_of(optopt))->name);
    }
    return optopt ? fail(error, CAUSE_INPUT, "unknown option -%c", optopt)
                  : fail(error, CAUSE_INPUT, "unknown option %.60s", word);
}

// getopt_long accepts abbreviations, which a new option could later make ambiguous.
static bool is_spelt_out(const OwnOption *option, char **argv, Error *error) {
    const char *word = argv[optarg == argv[optind - 1] ? optind - 2 : optind - 1];
    return strcspn(word + 2, "=") == strlen(option->name) ||
           fail(error, CAUSE_INPUT, "unknown option %.60s; did you mean --%s?", word, option->name);
}

static bool check_operands(const Command *command, const Options *options, Error *error) {
    if (options->operand_count < command->min_operands) {
        return fail(error, CAUSE_INPUT, "%s needs %s", command->name, command->operands);
    }
    return options->operand_count <= command->max_operands ||
           fail(error, CAUSE_INPUT, "unexpected argument '%.200s'",
                options->operands[command->max_operands]);
}

// Takes back the error if the command forgives it.
static bool forgive(const Command *command, Options *options, Error *error) {
    if (command->forgives_mistakes) {
        notices_add(&options->notices, "ignoring a mistake: %s", error->message);
        *error = (Error){0};
    }
    return command->forgives_mistakes;
}

// `given` has the value that each option has had so far. A bad value changes nothing.
static bool take_value(const Command *command, int number, const char **given, Options *options,
                       const Repeated *lists, Error *error) {
    const char *text = optarg ? optarg : "";
    Options changed = *options;
    if (!take(command, number, text, &changed, lists, error)) {
        return false;
    }
    *options = changed;
    if (number != SET && number != INPUT && given[number] && strcmp(given[number], text) != 0) {
        const char *name = option_of(command, number)->name;
        notices_add(&options->notices, "--%s %.60s overrides --%s %.60s", name, text, name,
                    given[number]);
    }
    given[number] = text;
    return true;
}

static bool take_option(const Command *command, int code, char **argv, const char **given,
                        Options *options, const Repeated *lists, Error *error) {
    if (code == '?' || code == ':') {
        return refuse_option(command, code, argv[optind - 1], error);
    }
    const int number = number_of(code);
    return (code < FIRST_CODE || is_spelt_out(option_of(command, number), argv, error)) &&
           take_value(command, number, given, options, lists, error);
}

Parsed options_parse(const Command *command, int argc, char **argv, const Repeated *lists,
                     Options *options, Error *error) {
    *options =
        (Options){.run = {.settings = default_settings,
                          .pin = NOT_PINNED,
                          .workunit = {.settings = lists->settings, .inputs = lists->inputs}}};
    struct option list[OPTION_COUNT + 1] = {0};
    const char *given[OPTION_COUNT] = {0};
    list_options(command, list);
    const char *letters = command->groups & OPTIONS_OUTPUT ? ":hqo:" : ":hq";
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, letters, list, NULL)) != -1;) {
        if (number_of(code) == HELP) {
            return PARSED_HELP;
        }
        if (!take_option(command, code, argv, given, options, lists, error) &&
            !forgive(command, options, error)) {
            return PARSED_BADLY;
        }
    }
    options->operands = argv + optind;
    options->operand_count = argc - optind;
    return (check_operands(command, options, error) || forgive(command, options, error)) &&
                   (!(command->groups & OPTIONS_WAITING) ||
                    take_sync_from_environment(options, error) || forgive(command, options, error))
               ? PARSED_WELL
               : PARSED_BADLY;
}

void options_print(const Command *command) {
    for (int i = 0; i < OPTION_COUNT; i++) {
        int number = (i + SHARED_COUNT) % OPTION_COUNT; // the command's own come first
        const OwnOption *option = option_of(command, number);
        if (option) {
            const char *letter = number == OUTPUT  ? "-o,"
                                 : number == QUIET ? "-q,"
                                 : number == HELP  ? "-h,"
                                                   : "";
            char form[80];
            snprintf(form, sizeof form, "%s %s", option->name,
                     option->value_name ? option->value_name : "");
            printf("  %-3s --%-21s %s\n", letter, form, option->help);
        }
    }
}
