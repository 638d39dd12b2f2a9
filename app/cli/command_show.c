// `lockstep show`: a result as text, JSON or CSV.
#include "base/memory.h"
#include "base/terminal.h"
#include "base/version.h"
#include "cli/display.h"
#include "cli/options.h"
#include "cli/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CSV, ALL };

static bool is_result(const char *path, const Archive *result, Error *error) {
    json_int_t format = json_integer_value(json_object_get(result->manifest, "format"));
    if (format != FORMAT_VERSION) {
        return fail(error, CAUSE_INPUT, "%s: has format %lld, but this release reads format %d",
                    path, format, FORMAT_VERSION);
    }
    return !json_object_get(result->manifest, "checkpoint") ||
           fail(error, CAUSE_INPUT,
                "%s: a checkpoint, not a result; `lockstep run` finishes its job", path);
}

// As JSON, so that whatever a stranger's file holds is printed as plain text.
static void print_entry(const char *label, const json_t *entry) {
    if (entry && !json_is_null(entry) && !(json_is_object(entry) && json_object_size(entry) == 0)) {
        printf("%-7s", label);
        json_dumpf(entry, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    }
}

static void print_text(const Archive *result, bool all) {
    static const char *const keys[] = {"digest", "params", "seed", "trials"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        print_entry(keys[i], json_object_get(result->manifest, keys[i]));
    }
    putchar('\n');
    display_outputs(result, all ? DETAIL_ALL : DETAIL_CORNERS);
}

static json_t *real_json(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *value_json(const Array *array, int64_t index) {
    if (type_is_float(array->type)) {
        return real_json(value_at(array, index));
    }
    return json_integer(array->type == TYPE_I64 ? ((const int64_t *)array->data)[index]
                                                : ((const int32_t *)array->data)[index]);
}

static json_t *mean_json(const Array *array, int64_t index) {
    return real_json(average_at(array, index).mean);
}

static json_t *standard_error_json(const Array *array, int64_t index) {
    return real_json(average_at(array, index).standard_error);
}

// Lists within lists, over the axes from `axis` on.
static json_t *nested_json(const Array *array, int axis, int64_t index,
                           json_t *(*item)(const Array *, int64_t)) {
    if (axis == array->rank) {
        return item(array, index);
    }
    json_t *list = json_array();
    for (int64_t i = 0; i < array->shape[axis]; i++) {
        if (json_array_append_new(
                list, nested_json(array, axis + 1, index * array->shape[axis] + i, item)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool add_output_json(json_t *list, const Array *array, int64_t trials, bool all) {
    json_t *output =
        json_output(array->name, type_name(array->type), array->rank, array->shape, trials > 0);
    int64_t count = array_elements(array);
    bool with_values = count > 0 && (all || count <= SMALL_OUTPUT);
    bool with_average = count > 0 && trials > 1 && (all || count / trials <= SMALL_OUTPUT);
    return json_array_append_new(list, output) == 0 &&
           (!with_values ||
            json_object_set_new(output, "values", nested_json(array, 0, 0, value_json)) == 0) &&
           (!with_average ||
            (json_object_set_new(output, "mean", nested_json(array, 1, 0, mean_json)) == 0 &&
             json_object_set_new(output, "standard_error",
                                 nested_json(array, 1, 0, standard_error_json)) == 0));
}

static json_t *result_json(const Archive *result, bool all) {
    json_t *outputs = json_array();
    bool whole = json_object_set_new(result->manifest, "outputs", outputs) == 0;
    for (const Array *array = result->arrays; whole && array < result->arrays + result->count;
         array++) {
        whole = add_output_json(outputs, array, trials_of(result, array), all);
    }
    json_object_del(result->manifest, "per_trial"); // each output says it
    return whole ? json_incref(result->manifest) : NULL;
}

// The last of several axes makes the columns, and all others the rows.
static bool print_csv(const void *subject, FILE *stream, Error *error) {
    (void)error;
    const Array *array = subject;
    int64_t count = array_elements(array);
    int64_t cols = array->rank > 1 ? array->shape[array->rank - 1] : 1;
    for (int64_t i = 0; i < count && !ferror(stream); i++) {
        fputs(exact_text(array, i).text, stream);
        fputc((i + 1) % cols ? ',' : '\n', stream);
    }
    return true;
}

static bool save_csv(const Options *options, const Archive *result, const Array *array,
                     Error *error) {
    OutputFile file = {0};
    bool saved = output_find(&file, options->output, options->overwrite, error) &&
                 destination_protect(&file.destination, options->operands[0], "result", error) &&
                 protect_job_of_result(&file.destination, result, error) &&
                 output_claim(&file, error) && output_print(&file, print_csv, array, error);
    output_release(&file);
    return saved;
}

static bool export_csv(const Options *options, const Archive *result, Error *error) {
    const Array *array = archive_find(result, options->own[CSV]);
    if (!array) {
        error_set(error, CAUSE_INPUT, "%s: no output is named '%.80s'; it has",
                  options->operands[0], options->own[CSV]);
        for (size_t i = 0; i < result->count; i++) {
            size_t used = strlen(error->message);
            snprintf(error->message + used, sizeof error->message - used, "%s %s", i ? "," : "",
                     result->arrays[i].name);
        }
        return false;
    }
    bool to_file = options->output && strcmp(options->output, "-") != 0;
    return to_file ? save_csv(options, result, array, error) : print_csv(array, stdout, error);
}

static bool present(const Options *options, const Archive *result, Error *error) {
    if (options->own[CSV]) {
        return export_csv(options, result, error);
    }
    if (options->json) {
        return print_json(result_json(result, options->own[ALL]), error);
    }
    print_text(result, options->own[ALL]);
    return true;
}

static bool check_usage(const Options *options, Error *error) {
    if (options->own[CSV] && options->json) {
        return fail(error, CAUSE_INPUT, "give --csv or --json, not both");
    }
    return options->own[CSV] || !options->output ||
           fail(error, CAUSE_INPUT, "-o goes with --csv NAME");
}

static int show(const Options *options, Error *error) {
    const char *path = options->operands[0];
    if (!check_usage(options, error)) {
        return error_exit_code(error);
    }
    end_on_broken_pipe();
    Archive result = {0};
    if (!archive_read(path, host_memory_limit(), &result, error)) {
        // To this command a file that cannot be opened is bad input too.
        error->cause = error->cause == CAUSE_SYSTEM ? CAUSE_INPUT : error->cause;
        return error_exit_code(error);
    }
    bool shown = is_result(path, &result, error) && present(options, &result, error);
    archive_free(&result);
    return shown ? 0 : error_exit_code(error);
}

const Command show_command = {
    .name = "show",
    .operands = "RESULT.npz",
    .summary = "Print a result's outputs, with mean and standard error over trials.",
    .examples = "lockstep show wigner.npz\n"
                "lockstep show wigner.npz --csv catalan -o catalan.csv",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORCE,
    .own_options = {[CSV] = {"csv", "NAME", "export one output as CSV, with every digit"},
                    [ALL] = {"all", NULL, "print every value of every trial"}},
    .run = show,
};
