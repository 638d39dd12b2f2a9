// `lockstep debug`: finds where a workunit first makes a NaN or an infinity.
#include "base/numbers.h"
#include "cli/display.h"
#include "cli/options.h"
#include "job/debugger.h"
#include "language/contents.h"

#include <stdio.h>
#include <string.h>

enum { TRIAL, WATCH };
enum { EXIT_FOUND = 1 };

static bool is_listed(const void *list, const char *name) {
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        const size_t length = strcspn(at, ", ");
        if (length == strlen(name) && strncmp(at, name, length) == 0) {
            return true;
        }
        at += length;
    }
    return false;
}

static void print_watched(const char *place, const Array *array) {
    const Archive one = {.arrays = (Array *)array, .count = 1};
    Values values = values_in_memory();
    printf("%s: ", place);
    display_outputs(&one, &values, DETAIL_CORNERS);
}

static bool assigns(const Syntax *syntax, const char *list) {
    for (size_t i = 0; i < syntax->clause_count; i++) {
        const Clause *clause = &syntax->clauses[i];
        if (clause->kind == CLAUSE_ASSIGNMENT && is_listed(list, clause->name->text)) {
            return true;
        }
    }
    return false;
}

// A name that is misspelt would watch nothing in silence.
static bool check_watched(const Workunit *workunit, const char *list, Error *error) {
    for (const char *at = list; *at; at += strspn(at, ", ")) {
        const int length = (int)smaller((int64_t)strcspn(at, ", "), MAX_NAME_LENGTH);
        char name[MAX_NAME_LENGTH + 1];
        snprintf(name, sizeof name, "%.*s", length, at);
        if (!assigns(&workunit->syntax, name)) {
            return fail(error, CAUSE_INPUT, "--watch %s: the workunit assigns no such variable",
                        name);
        }
        at += length;
    }
    return true;
}

static bool choose_trial(const Options *options, const Workunit *workunit, Debugging *debugging,
                         Error *error) {
    const char *trial = options->own[TRIAL];
    if (trial && workunit->trials == NONE) {
        return fail(error, CAUSE_INPUT, "--trial: %s has no `trials`", options->operands[0]);
    }
    debugging->has_trial = trial != NULL;
    return !trial || option_integer("trial", trial, 0, TRIAL_LIMIT - 1, &debugging->trial, error);
}

// The first reading refuses what `run` would.
static bool debug_workunit(const Options *options, bool *found, Error *error) {
    const char *watched = options->own[WATCH] ? options->own[WATCH] : "";
    Debugging debugging = {.watches = is_listed, .context = watched, .show = print_watched};
    WorkunitOptions reading = options->run.workunit;
    Workunit *workunit = workunit_read(options->operands[0], &reading, error);
    const bool is_valid = workunit && check_watched(workunit, watched, error) &&
                          choose_trial(options, workunit, &debugging, error);
    workunit_free(workunit);
    reading.traced = true;
    workunit = is_valid ? workunit_read(options->operands[0], &reading, error) : NULL;
    const bool ran = workunit && debugger_run(workunit, &debugging, found, error);
    workunit_free(workunit);
    return ran;
}

static int debug(const Options *options, Error *error) {
    bool found = false;
    if (!debug_workunit(options, &found, error)) {
        return error_exit_code(error);
    }
    if (found) {
        printf("%s\n", error->message);
        *error = (Error){0};
    } else if (!options->quiet) {
        printf("No operation made a NaN, or an infinity from finite values.\n");
    }
    return found ? EXIT_FOUND : 0;
}

const Command debug_command = {
    .name = "debug",
    .operands = "FILE.wu",
    .summary = "Find the first operation that makes a NaN or an infinity.",
    .examples = "lockstep debug examples/ising.wu --set sweeps=2\n"
                "lockstep debug examples/wigner.wu --set n=4 --trial 1 --watch H",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_WORKUNIT | OPTIONS_INPUTS | OPTIONS_SUPERVISED,
    .own_options = {[TRIAL] = {"trial", "N", "run this trial alone"},
                    [WATCH] = {"watch", "NAME[,NAME]", "print a variable whenever it is assigned"}},
    .run = debug,
};
