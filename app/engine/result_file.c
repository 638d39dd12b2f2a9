#include "engine/result_file.h"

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

ArchiveReader *result_open(const char *path, const Workunit *workunit, const Program *program,
                           Error *error) {
    Archive expected = {0};
    uint64_t limit = 0;
    ArchiveReader *reader = NULL;
    if (result_outline(workunit, program, &expected, error) &&
        archive_size_limit(&expected, &limit, error)) {
        reader = archive_open(path, limit, error);
    }
    if (reader && !same_outline(archive_outline(reader), &expected, "the workunit", error)) {
        error_prefix(error, "%s: %s", path,
                     whose_result(archive_outline(reader)->manifest, expected.manifest));
        archive_close(reader);
        reader = NULL;
    }
    archive_free(&expected);
    return reader;
}
