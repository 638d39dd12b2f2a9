#include "job/result.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/version.h"
#include "formats/difference.h"
#include "language/number.h"

#include <inttypes.h>
#include <string.h>

// A shape alone cannot tell a reader whether its first axis is the trial.
static bool note_trial_axes(const Program *program, json_t *manifest, Error *error) {
    json_t *per_trial = json_object();
    bool noted = json_object_set_new(manifest, "per_trial", per_trial) == 0;
    for (int32_t i = 0; noted && i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        noted = json_object_set_new(per_trial, output->name,
                                    json_boolean(output->in_trials && !output->summary)) == 0;
    }
    return noted || fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe the result");
}

// {"size", "outputs": {NAME: its summary}}, if the trials have blocks.
static bool note_blocks(const Program *program, json_t *manifest, Error *error) {
    json_t *outputs = json_object();
    bool noted = outputs != NULL;
    for (const Output *output = program->outputs;
         noted && output < program->outputs + program->output_count; output++) {
        noted = !output->summary ||
                json_object_set_new(outputs, output->name,
                                    json_string(summary_words[output->summary])) == 0;
    }
    if (noted && (program->block > 1 || json_object_size(outputs) > 0)) {
        noted = json_object_set_new(manifest, "blocks",
                                    json_pack("{sI sO}", "size", (json_int_t)program->block,
                                              "outputs", outputs)) == 0;
    }
    json_decref(outputs);
    return noted || fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe the result");
}

bool result_outline(const Workunit *workunit, const Program *program, Archive *outline,
                    Error *error) {
    outline->manifest = workunit_manifest(workunit, program, error);
    bool done = outline->manifest && note_trial_axes(program, outline->manifest, error) &&
                note_blocks(program, outline->manifest, error);
    for (int32_t i = 0; done && i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        done = archive_declare(outline, output->name, output->type, output->rank, output->shape,
                               error);
    }
    return done;
}

// A stranger's file may hold anything in its place.
static Difference number_of(const json_t *number) {
    Difference shown = {"absent"};
    if (json_is_integer(number)) {
        snprintf(shown.text, sizeof shown.text, "%" PRId64, (int64_t)json_integer_value(number));
    } else if (json_is_real(number)) {
        snprintf(shown.text, sizeof shown.text, "%s",
                 number_text(float_number(json_real_value(number))).text);
    }
    return shown;
}

static void add_difference(Difference *list, const char *kind, const char *name,
                           const json_t *found, const json_t *own) {
    const size_t used = strlen(list->text);
    if (found && !json_equal(found, own)) {
        snprintf(list->text + used, sizeof list->text - used, "%s%s%.60s is %s there and %s here",
                 used ? "; " : "", kind, name, number_of(found).text, number_of(own).text);
    }
}

static Difference range_of(const json_t *manifest) {
    const json_t *trials = json_object_get(manifest, "trials");
    const int64_t first = json_integer_value(json_object_get(trials, "first"));
    const uint64_t count = (uint64_t)json_integer_value(json_object_get(trials, "count"));
    Difference shown;
    snprintf(shown.text, sizeof shown.text, "%" PRId64 ":%" PRIu64, first, (uint64_t)first + count);
    return shown;
}

Difference job_difference(const json_t *found, const json_t *own) {
    Difference list = {""};
    if (json_equal(json_object_get(found, "digest"), json_object_get(own, "digest"))) {
        snprintf(list.text, sizeof list.text, "the range is %s there and %s here",
                 range_of(found).text, range_of(own).text);
        return list;
    }
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(own, "params"), name, value) {
        add_difference(&list, "the param ", name,
                       json_object_get(json_object_get(found, "params"), name), value);
    }
    add_difference(&list, "the ", "seed", json_object_get(found, "seed"),
                   json_object_get(own, "seed"));
    return list.text[0] ? list : (Difference){"a statement or an input differs"};
}

static bool differs_in(const json_t *found, const json_t *expected, const char *key) {
    return json_object_get(found, key) &&
           !json_equal(json_object_get(found, key), json_object_get(expected, key));
}

static void explain_outline(const char *path, const json_t *found, const json_t *expected,
                            Error *error) {
    const bool is_other_job = differs_in(found, expected, "digest");
    if (is_other_job || differs_in(found, expected, "trials")) {
        error_set(error, CAUSE_INPUT, "the result of another %s: %s",
                  is_other_job ? "job" : "range of trials", job_difference(found, expected).text);
    }
    error_prefix(error, "%s: ", path);
}

ArchiveReader *result_open_like(const char *path, const Archive *expected, const char *source,
                                Error *error) {
    uint64_t limit = 0;
    ArchiveReader *reader =
        archive_size_limit(expected, &limit, error) ? archive_open(path, limit, error) : NULL;
    if (reader && !same_outline(archive_outline(reader), expected, source, error)) {
        explain_outline(path, archive_outline(reader)->manifest, expected->manifest, error);
        archive_close(reader);
        return NULL;
    }
    return reader;
}

ArchiveReader *result_open(const char *path, const Workunit *workunit, const Program *program,
                           Error *error) {
    Archive expected = {0};
    ArchiveReader *reader = result_outline(workunit, program, &expected, error)
                                ? result_open_like(path, &expected, "the workunit", error)
                                : NULL;
    archive_free(&expected);
    return reader;
}

bool result_is_per_trial(const Archive *result, const Array *array) {
    return json_is_true(
        json_object_get(json_object_get(result->manifest, "per_trial"), array->name));
}

const char *result_summary(const Archive *result, const Array *array) {
    const json_t *blocks = json_object_get(result->manifest, "blocks");
    return json_string_value(json_object_get(json_object_get(blocks, "outputs"), array->name));
}

int64_t result_block(const Archive *result) {
    const json_t *blocks = json_object_get(result->manifest, "blocks");
    return larger(1, json_integer_value(json_object_get(blocks, "size")));
}

int64_t result_trials_per_row(const Archive *result, const Array *array) {
    return result_summary(result, array) ? result_block(result)
                                         : result_is_per_trial(result, array);
}

static bool has_trials(const Archive *result, const WrittenTrials *written) {
    const json_t *trials = json_object_get(result->manifest, "trials");
    if (!written->present) {
        return json_is_null(trials);
    }
    return json_integer_value(json_object_get(trials, "first")) == written->first &&
           json_integer_value(json_object_get(trials, "count")) == written->count;
}

static bool is_well_formed(const Archive *result, int64_t trials) {
    const json_t *per_trial = json_object_get(result->manifest, "per_trial");
    bool formed =
        json_integer_value(json_object_get(result->manifest, "format")) == FORMAT_VERSION &&
        archive_digest(result) && json_is_object(per_trial) &&
        json_object_size(per_trial) == result->count;
    for (const Array *array = result->arrays; formed && array < result->arrays + result->count;
         array++) {
        const int64_t each = result_trials_per_row(result, array);
        formed = json_is_boolean(json_object_get(per_trial, array->name)) &&
                 (each == 0 ||
                  (array->rank > 0 && trials % each == 0 && array->shape[0] == trials / each));
    }
    return formed;
}

ArchiveReader *result_open_alone(const char *path, const WrittenTrials *trials, Error *error) {
    ArchiveReader *reader = archive_open(path, host_memory_limit() + file_size(path), error);
    if (!reader) {
        return NULL;
    }
    const Archive *found = archive_outline(reader);
    const char *fault = !has_trials(found, trials) ? "the result of another range of trials"
                        : !is_well_formed(found, trials->count) ? "not a well-formed result"
                                                                : NULL;
    if (fault) {
        error_set(error, CAUSE_INPUT, "%s: %s", path, fault);
        archive_close(reader);
        return NULL;
    }
    return reader;
}

void canonicalize_archive(Archive *archive) {
    for (Array *array = archive->arrays; array < archive->arrays + archive->count; array++) {
        canonicalize_nans(array->type, array->data, array_elements(array));
    }
}

bool result_borrow(const Workunit *workunit, const Program *program, Execution *execution,
                   Archive *result, Error *error) {
    bool done = result_outline(workunit, program, result, error);
    for (int32_t i = 0; done && i < program->output_count; i++) {
        Array *array = &result->arrays[i];
        array->data = execution_output_address(execution, i);
        array->borrowed = array->data != NULL;
        done = array->borrowed || (array_allocate(array, error) &&
                                   execution_read_output(execution, i, array->data, error));
    }
    if (done) {
        canonicalize_archive(result);
    }
    return done;
}
