#include "job/result.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/version.h"
#include "formats/difference.h"

// A shape alone cannot tell a reader whether its first axis is the trial.
static bool note_trial_axes(const Program *program, json_t *manifest, Error *error) {
    json_t *per_trial = json_object();
    bool noted = json_object_set_new(manifest, "per_trial", per_trial) == 0;
    for (int32_t i = 0; noted && i < program->output_count; i++) {
        const Output *output = &program->outputs[i];
        noted = json_object_set_new(per_trial, output->name, json_boolean(output->in_trials)) == 0;
    }
    return noted || fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe the result");
}

bool result_outline(const Workunit *workunit, const Program *program, Archive *outline,
                    Error *error) {
    outline->manifest = workunit_manifest(workunit, program, error);
    bool done = outline->manifest && note_trial_axes(program, outline->manifest, error);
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
        formed =
            json_is_boolean(json_object_get(per_trial, array->name)) &&
            (!result_is_per_trial(result, array) || (array->rank > 0 && array->shape[0] == trials));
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

bool borrow_array(Execution *execution, int32_t buffer, int64_t offset, Array *array,
                  Error *error) {
    char *address = execution_host_address(execution, buffer);
    if (address) {
        array->data = address + offset;
        array->borrowed = true;
        return true;
    }
    return array_allocate(array, error) && execution_read(execution, buffer, offset, array->data,
                                                          (int64_t)array_bytes(array), error);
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
        done = borrow_array(execution, program->outputs[i].buffer, 0, &result->arrays[i], error);
    }
    if (done) {
        canonicalize_archive(result);
    }
    return done;
}
