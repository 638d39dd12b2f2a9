#include "job/result.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/version.h"
#include "formats/difference.h"

// A shape alone cannot tell a reader whether its first axis is the trial.
static bool note_trial_axes(const Program *program, json_t *manifest, Error *error) {
    json_t *per_trial = json_object();
    bool noted = json_object_set_new(manifest, "per_trial", per_trial) == 0;
    for (int32_t i = 0; noted && i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        noted = json_object_set_new(per_trial, output->name, json_boolean(output->in_trials && !output->summary)) == 0;
    }
    return noted || fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe the result");
}

// {"size", "outputs": {NAME: its summary}}, if the trials have blocks.
static bool note_blocks(const Program *program, json_t *manifest, Error *error) {
    json_t *outputs = json_object();
    bool noted = outputs != NULL;
    for (const Output *output = program->outputs;
         noted && output < program->outputs + program->output_count; output++) {
        noted = !output->summary || json_object_set_new(outputs, output->name,
                                                        json_string(summary_words[output->summary])) == 0;
    }
    if (noted && (program->block > 1 || json_object_size(outputs) > 0)) {
        noted = json_object_set_new(manifest, "blocks",
                                    json_pack("{sI sO}", "size", (json_int_t)program->block, "outputs", outputs)) == 0;
    }
    json_decref(outputs);
    return noted || fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe the result");
}

bool result_outline(const Workunit *workunit, const Program *program, Archive *outline,
                    Error *error) {
    outline->manifest = workunit_manifest(workunit, program, error);
    bool done = outline->manifest && note_trial_axes(program, outline->manifest, error) && note_blocks(program, outline->manifest, error);
    for (int32_t i = 0; done && i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        done = archive_declare(outline, output->name, output->type, output->rank, output->shape,
                               error);
    }
    return done;
}

static const char *whose_result(const json_t *found, const json_t *expected) {
    const json_t *digest = json_object_get(found, "digest");
    if (digest && !json_equal(digest, json_object_get(expected, "digest"))) {
        return "the result of another job: ";
    }
    const json_t *trials = json_object_get(found, "trials");
    if (trials && !json_equal(trials, json_object_get(expected, "trials"))) {
        return "the result of another range of trials: ";
    }
    return "";
}

ArchiveReader *result_open_like(const char *path, const Archive *expected, const char *source,
                                Error *error) {
    uint64_t limit = 0;
    ArchiveReader *reader =
        archive_size_limit(expected, &limit, error) ? archive_open(path, limit, error) : NULL;
    if (reader && !same_outline(archive_outline(reader), expected, source, error)) {
        error_prefix(error, "%s: %s", path,
                     whose_result(archive_outline(reader)->manifest, expected->manifest));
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
    return result_summary(result, array) ? result_block(result) : result_is_per_trial(result, array);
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
                 (each == 0 || (array->rank > 0 && trials % each == 0 && array->shape[0] == trials / each));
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
