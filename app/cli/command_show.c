// `lockstep show`: a result or a checkpoint as text, JSON or CSV.
#include "base/memory.h"
#include "base/numbers.h"
#include "base/terminal.h"
#include "base/version.h"
#include "cli/display.h"
#include "cli/options.h"
#include "cli/quantiles.h"
#include "job/checkpoint.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CSV, ALL, ANY_SIZE };

static bool is_known(const char *path, const Archive *result, Error *error) {
    json_int_t format = json_integer_value(json_object_get(result->manifest, "format"));
    const int newest =
        json_object_get(result->manifest, "checkpoint") ? CHECKPOINT_FORMAT : FORMAT_VERSION;
    return (format >= 1 && format <= newest) ||
           fail(error, CAUSE_INPUT, "%s: has format %lld, but this release reads format %d", path,
                format, newest);
}

// As JSON, so that whatever a stranger's file holds is printed as plain text.
static void print_entry(const char *label, const json_t *entry) {
    if (entry && !json_is_null(entry) && !(json_is_object(entry) && json_object_size(entry) == 0)) {
        printf("%-6s ", label);
        json_dumpf(entry, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
        putchar('\n');
    }
}

static void print_text(const Archive *result, const Array *only, Values *values, bool all) {
    static const char *const keys[] = {"digest", "params", "seed", "trials", "checkpoint"};
    if (only) {
        display_output(result, only, values, all ? DETAIL_ALL : DETAIL_CORNERS);
        return;
    }
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        print_entry(keys[i], json_object_get(result->manifest, keys[i]));
    }
    putchar('\n');
    display_outputs(result, values, all ? DETAIL_ALL : DETAIL_CORNERS);
}

// JSON is printed as it is read, since a tree of all the values would take many times their size.

typedef struct JsonPrinter {
    Values *values;
    Average *averages; // the last batch
    int64_t average_count;
    const Quantiles *quantiles;
    int level; // of those, that is being printed
} JsonPrinter;

enum { AVERAGES_AT_ONCE = 1 << 20 }; // each batch takes two passes through the array

// With a point or an exponent, so that a reader takes it for a float.
static void print_real(double value) {
    char text[32];
    snprintf(text, sizeof text, "%.17g", value);
    printf("%s%s", isfinite(value) ? text : "null",
           isfinite(value) && !strpbrk(text, ".e") ? ".0" : "");
}

static void print_value(JsonPrinter *printer, int64_t index) {
    if (type_is_float(printer->values->array->type)) {
        print_real(value_at(printer->values, index));
    } else {
        fputs(exact_text(printer->values, index).text, stdout);
    }
}

static const Average *average_at(JsonPrinter *printer, int64_t index) {
    const Array *array = printer->values->array;
    Average *averages = printer->averages;
    if (index < averages->index || index >= averages->index + printer->average_count) {
        printer->average_count =
            smaller(AVERAGES_AT_ONCE, array_elements(array) / array->shape[0] - index);
        for (int64_t i = 0; i < printer->average_count; i++) {
            averages[i].index = index + i;
        }
        values_average(printer->values, averages, printer->average_count);
    }
    return &averages[index - averages->index];
}

static void print_mean(JsonPrinter *printer, int64_t index) {
    print_real(average_at(printer, index)->mean);
}

static void print_standard_error(JsonPrinter *printer, int64_t index) {
    print_real(average_at(printer, index)->standard_error);
}

// Lists within lists, over the axes from `axis` on.
static void print_nested(JsonPrinter *printer, int axis, int64_t index,
                         void (*print_item)(JsonPrinter *, int64_t)) {
    const Array *array = printer->values->array;
    if (axis == array->rank) {
        print_item(printer, index);
        return;
    }
    putchar('[');
    for (int64_t i = 0; i < array->shape[axis]; i++) {
        fputs(i == 0 ? "" : axis + 1 < array->rank ? ",\n      " : ", ", stdout);
        print_nested(printer, axis + 1, index * array->shape[axis] + i, print_item);
    }
    putchar(']');
}

static bool print_averages(Values *values, int64_t count, Error *error) {
    JsonPrinter printer = {
        .values = values,
        .averages = allocate((size_t)smaller(count, AVERAGES_AT_ONCE), sizeof(Average), error)};
    if (!printer.averages) {
        return false;
    }
    fputs(",\n     \"mean\": ", stdout);
    print_nested(&printer, 1, 0, print_mean);
    fputs(",\n     \"standard_error\": ", stdout);
    print_nested(&printer, 1, 0, print_standard_error);
    free(printer.averages);
    return true;
}

static void print_quantile(JsonPrinter *printer, int64_t index) {
    print_real(printer->quantiles[index].at[printer->level]);
}

static bool print_quantiles(Values *values, Error *error) {
    Quantiles *quantiles = values_quantiles(values, error);
    JsonPrinter printer = {.values = values, .quantiles = quantiles, .level = MEDIAN};
    if (!quantiles) {
        return false;
    }
    fputs(",\n     \"median\": ", stdout);
    print_nested(&printer, 1, 0, print_quantile);
    for (printer.level = 0; printer.level < QUANTILE_COUNT; printer.level++) {
        printf("%s\"%g\": ", printer.level ? ",\n      " : ",\n     \"quantiles\": {",
               quantile_levels[printer.level]);
        print_nested(&printer, 1, 0, print_quantile);
    }
    putchar('}');
    free(quantiles);
    return true;
}

static void print_nans(const Archive *result, Values *values, bool has_rows) {
    const Nans nans = count_nans(values);
    printf(", \"nans\": %" PRId64, nans.count);
    if (nans.count > 0 && has_rows) {
        printf(", \"first_nan_trial\": %" PRId64,
               trial_of_row(result, values->array, nans.first_row));
    }
}

// Prints an object that is not empty, without its closing brace, and releases it.
static bool print_open_object(json_t *object, size_t flags, Error *error) {
    char *text = json_to_text(object, flags);
    json_decref(object);
    if (!text) {
        return fail(error, CAUSE_NO_MEMORY, "out of memory: cannot build the JSON report");
    }
    size_t length = strlen(text) - 1;
    fwrite(text, 1, length - (text[length - 1] == '\n'), stdout);
    free(text);
    return true;
}

static bool print_output_json(const Archive *result, Values *values, bool all, Error *error) {
    const Array *array = values->array;
    const int64_t trials = trials_of(result, array);
    const Summary summary = summary_of(result, array);
    const int64_t averaged = summary == SUMMARY_MEAN ? array->shape[0] : trials;
    const int64_t count = array_elements(array);
    if (!print_open_object(json_output(array->name, type_name(array->type), array->rank,
                                       array->shape, trials > 0,
                                       summary ? summary_words[summary] : NULL),
                           0, error)) {
        return false;
    }
    print_nans(result, values, trials > 0 || summary);
    if (count > 0 && (all || count <= SMALL_OUTPUT)) {
        fputs(",\n     \"values\": ", stdout);
        print_nested(&(JsonPrinter){.values = values}, 0, 0, print_value);
    }
    const bool with_average =
        count > 0 && averaged > 1 && (all || count / averaged <= SMALL_OUTPUT);
    if ((with_average && !print_averages(values, count / averaged, error)) ||
        (count > 0 && trials > 1 && count / trials <= SMALL_OUTPUT &&
         !print_quantiles(values, error))) {
        return false;
    }
    putchar('}');
    return true;
}

static bool print_result_json(const Archive *result, const Array *only, Values *values, bool all,
                              Error *error) {
    json_t *head = json_object();
    if (json_object_update(head, result->manifest) != 0) {
        json_decref(head);
        head = NULL;
    }
    json_object_del(head, "per_trial"); // each output says it
    json_object_del(head, "outputs");
    bool printed = print_open_object(head, JSON_INDENT(2), error);
    fputs(printed ? ",\n  \"outputs\": [" : "", stdout);
    for (size_t i = 0; printed && i < (only ? 1 : result->count); i++) {
        fputs(i ? ",\n    " : "\n    ", stdout);
        values_select(values, only ? only : &result->arrays[i]);
        printed = print_output_json(result, values, all, error);
    }
    fputs(printed ? "\n  ]\n}\n" : "", stdout);
    return printed;
}

// The last of several axes makes the columns, and all others the rows.
static bool print_csv(const void *subject, FILE *stream, Error *error) {
    (void)error; // it is the one that the values have
    Values *values = *(Values *const *)subject;
    const Array *array = values->array;
    int64_t count = array_elements(array);
    int64_t cols = array->rank > 1 ? array->shape[array->rank - 1] : 1;
    for (int64_t i = 0; i < count && !ferror(stream) && !values->failed; i++) {
        fputs(exact_text(values, i).text, stream);
        fputc((i + 1) % cols ? ',' : '\n', stream);
    }
    return !values->failed;
}

static bool save_csv(const Options *options, const Archive *result, Values *values, Error *error) {
    OutputFile file = {0};
    bool saved = output_find(&file, options->output, options->overwrite, error) &&
                 destination_protect(&file.destination, options->operands[0], "result", error) &&
                 protect_job_of_result(&file.destination, result, error) &&
                 output_claim(&file, error) && output_print(&file, print_csv, &values, error);
    output_release(&file);
    return saved;
}

static bool refuse_name(const char *path, const Archive *result, const char *name, Error *error) {
    error_set(error, CAUSE_INPUT, "%s: no output is named '%.80s'; it has", path, name);
    for (size_t i = 0; i < result->count; i++) {
        size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, "%s %s", i ? "," : "",
                 result->arrays[i].name);
    }
    return false;
}

static bool present(const Options *options, const Archive *result, Values *values, Error *error) {
    const char *name = options->operand_count > 1 ? options->operands[1] : options->own[CSV];
    const Array *only = name ? archive_find(result, name) : NULL;
    if (name && !only) {
        return refuse_name(options->operands[0], result, name, error);
    }
    if (only && options->own[CSV]) {
        bool to_file = options->output && strcmp(options->output, "-") != 0;
        values_select(values, only);
        return to_file ? save_csv(options, result, values, error)
                       : print_csv(&values, stdout, error);
    }
    if (options->json) {
        return print_result_json(result, only, values, options->own[ALL], error);
    }
    print_text(result, only, values, options->own[ALL]);
    return true;
}

static bool check_usage(const Options *options, Error *error) {
    if (options->own[CSV] && options->json) {
        return fail(error, CAUSE_INPUT, "give --csv or --json, not both");
    }
    if (options->own[CSV] && options->operand_count > 1) {
        return fail(error, CAUSE_INPUT, "unexpected argument '%.200s'; to write a file give -o",
                    options->operands[1]);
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
    ArchiveReader *reader = archive_open_unknown(path, options->own[ANY_SIZE], error);
    // Verified first, so that nothing of a damaged file is printed.
    if (!reader || !archive_verify(reader, error)) {
        archive_close(reader);
        // To this command a file that cannot be opened is bad input too.
        error->cause = error->cause == CAUSE_SYSTEM ? CAUSE_INPUT : error->cause;
        return error_exit_code(error);
    }
    const Archive *result = archive_outline(reader);
    Values values = {0};
    bool shown = is_known(path, result, error) && values_in_file(&values, reader, error) &&
                 present(options, result, &values, error) && !values.failed;
    values_free(&values);
    archive_close(reader);
    return shown ? 0 : error_exit_code(error);
}

const Command show_command = {
    .name = "show",
    .operands = "RESULT.npz [NAME]",
    .summary = "Print a result's outputs, or one, with mean, median and quantiles over trials.\n"
               "Of a checkpoint, print its place, its variables and the outputs so far.",
    .examples = "lockstep show wigner.npz\n"
                "lockstep show wigner.npz --csv catalan -o catalan.csv",
    .min_operands = 1,
    .max_operands = 2,
    .groups = OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORCE,
    .own_options = {[CSV] = {"csv", "NAME", "export one output as CSV, with every digit"},
                    [ALL] = {"all", NULL, "print every value of every trial"},
                    [ANY_SIZE] = {"any-size", NULL, "unpack a compressed file to any size"}},
    .run = show,
};
