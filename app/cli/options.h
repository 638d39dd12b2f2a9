// The command line: options that several commands share, and the way to add a command's own.
#pragma once
#include "formats/output_file.h"
#include "job/notices.h"
#include "job/run_options.h"

typedef enum OptionGroup {
    OPTIONS_DEVICE = 1,        // --backend --device --nthreads --variant
    OPTIONS_WAITING = 2,       // --sync --queue-ms --kernel-ms --deadline-seconds --pin
    OPTIONS_WORKUNIT = 4,      // --set
    OPTIONS_JSON = 8,          // --json
    OPTIONS_OUTPUT = 16,       // -o, --output
    OPTIONS_FORCE = 32,        // --force
    OPTIONS_FUSION = 64,       // --no-fusion
    OPTIONS_RANGE = 128,       // --trial-range
    OPTIONS_ALL_DEVICES = 256, // --device takes `all`
    OPTIONS_INPUTS = 512,      // --input --input-folder
    OPTIONS_SUPERVISED = 1024, // --supervised
} OptionGroup;                 // every command takes --help and --quiet

enum { MAX_OWN_OPTIONS = 16 };

typedef struct OwnOption {
    const char *name;       // without the dashes
    const char *value_name; // for --help; NULL if it takes no value
    const char *help;
} OwnOption;

typedef struct Options {
    RunOptions run;
    const char *sync_source; // "--sync", "LOCKSTEP_SYNC", "SWAN_SYNC", or NULL for the default
    bool threads_given, queue_given, kernel_given, all_devices;
    const char *output;
    Overwrite overwrite;
    bool json, quiet, supervised;
    const char *own[MAX_OWN_OPTIONS]; // by place in own_options: the value, "" for a flag, or NULL
    char *const *operands;
    int operand_count;
    Notices notices; // settings that were ignored or overridden
} Options;

typedef struct Command {
    const char *name;
    const char *operands; // for --help, such as "FILE.wu"
    const char *summary;
    const char *examples;
    int min_operands, max_operands;
    unsigned groups;
    OwnOption own_options[MAX_OWN_OPTIONS];

    // Gives the exit code. If it sets the error, main prints the message.
    int (*run)(const Options *options, Error *error);
    int unwritten_code; // the exit code if stdout or a driver fails, where 1 would mislead

    // A mistake in an option or the environment becomes a notice. Under a BOINC client it would
    // otherwise fail every task of a host that nobody watches.
    bool forgives_mistakes;
    bool logs_notices; // itself, later than command_line_run would
} Command;

// Runs the command that argv names, or answers --help and --version. `fallback`, if not NULL, runs
// when no command is named. Prints any error and gives the exit code.
int command_line_run(const char *program, const char *summary, const Command *const *commands,
                     int count, const Command *fallback, int argc, char **argv);

// Lets LOCKSTEP_SYNC and SWAN_SYNC choose the mode unless --sync has. Only the first can fail.
bool take_sync_from_environment(Options *options, Error *error);

// An option's value as a number from `low` to `high`, or an error that names the option.
bool option_number(const char *name, const char *text, double low, double high, double *value,
                   Error *error);
bool option_integer(const char *name, const char *text, int64_t low, int64_t high, int64_t *value,
                    Error *error);
