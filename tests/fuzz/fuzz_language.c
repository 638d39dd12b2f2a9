// libFuzzer target for the language. A text is refused with its place, or else it lowers to a
// program that keeps every promise, and a part cut from it has the same digest.
#include "../unit/program_rules.h"
#include "base/text.h"
#include "input_file.h"
#include "lower/lower.h"
#include "parts/array_file.h"

#include <string.h>

enum { MAX_ARRAYS = 64 };

static Range part_trials;

static void demand(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "broken: %s\n", what);
        abort();
    }
}

// Every name leads to the same small table, so the fuzzer opens no other file.
static char *locate_table(void *context, const char *name, Error *error) {
    (void)context;
    (void)name;
    static const char table[] = "1,2,3\n4,5,6\n7,8,9\n";
    return format_text(error, "%s", input_file((const uint8_t *)table, strlen(table)));
}

// A part's file is named by its place among the arrays.
static char *locate_array(void *arrays, const char *name, Error *error) {
    const char *path = input_file((const uint8_t *)"", 0);
    const LoadedArray *array = (const LoadedArray *)arrays + strtol(name, NULL, 10);
    const bool written = array->series ? slice_file_write(path, array, part_trials, false, error)
                                       : array_file_write(path, array, false, error);
    return written ? format_text(error, "%s", path) : NULL;
}

static void check_part(const Workunit *workunit, LoadedArray *arrays) {
    char texts[MAX_ARRAYS][16];
    const char *names[MAX_ARRAYS];
    for (int i = 0; i < MAX_ARRAYS; i++) {
        snprintf(texts[i], sizeof texts[i], "%d.npy", i);
        names[i] = texts[i];
    }
    Error error = {0};
    char *text = workunit_part_text(workunit, part_trials.first, part_trials.count, names, &error);
    demand(text != NULL, error.message);
    const WorkunitOptions options = {.locate = locate_array, .locate_context = arrays};
    Workunit *part = workunit_parse("part.wu", text, strlen(text), &options, &error);
    demand(part != NULL, error.message);
    demand(strcmp(workunit_digest(part), workunit_digest(workunit)) == 0, "a part's digest");
    workunit_free(part);
    free(text);
}

static void check_program(const Workunit *workunit) {
    Error error = {0};
    Program program;
    if (!lower_workunit(workunit, &(LowerOptions){0}, &program, &error)) {
        demand(error.cause == CAUSE_NO_MEMORY, error.message);
        part_trials.count = 0;
        return;
    }
    part_trials = (Range){program.first_trial, program.block};
    const char *broken = judge_program(&program);
    demand(!broken, broken ? broken : "");
    json_t *manifest = workunit_manifest(workunit, &program, &error);
    demand(manifest != NULL, error.message);
    json_decref(manifest);
    program_free(&program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const settings[] = {"n=3"};
    const WorkunitOptions options = {settings, size % 16 == 0, .locate = locate_table};
    Error error = {0};
    log_set_quiet(true);
    Workunit *workunit = workunit_parse("job.wu", (const char *)data, size, &options, &error);
    if (!workunit) {
        demand(error.cause == CAUSE_INPUT && (strncmp(error.message, "job.wu:", 7) == 0 ||
                                              strncmp(error.message, "--set", 5) == 0),
               error.message);
        return 0;
    }
    check_program(workunit);
    size_t count = 0;
    LoadedArray *arrays = workunit_part_arrays(workunit, &count, &error);
    if (arrays && count <= MAX_ARRAYS && part_trials.count > 0) {
        check_part(workunit, arrays);
    }
    free(arrays);
    workunit_free(workunit);
    return 0;
}
