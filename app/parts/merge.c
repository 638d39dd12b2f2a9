#include "parts/merge.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "formats/difference.h"
#include "job/result.h"
#include "lower/lower.h"

#include <stdlib.h>
#include <string.h>

Gap *merge_gaps(const Survey *survey, size_t *count, Error *error) {
    Gap *gaps = allocate(2 * survey->count + 1, sizeof *gaps, error);
    *count = 0;
    int64_t next = survey->job.first;
    for (size_t i = 0; gaps && i <= survey->count; i++) {
        const Part *part = i < survey->count ? &survey->parts[i] : NULL;
        int64_t first = part ? part->trials.first : range_end(survey->job);
        if (first > next) {
            gaps[(*count)++] = (Gap){{next, first - next}, NULL};
        }
        if (part && !file_exists(part->result_path)) {
            gaps[(*count)++] = (Gap){part->trials, part};
        }
        next = part ? range_end(part->trials) : first;
    }
    return gaps;
}

// Every part computes the outputs outside `trials`: the first gives them, and the rest must agree.
static bool take_output(const Survey *survey, const Part *part, ArchiveReader *reader,
                        bool in_trials, const Array *whole, Error *error) {
    if (!in_trials && part != survey->parts) {
        return same_stored_array(reader, whole, survey->parts[0].result_path, error);
    }
    size_t trial_bytes = in_trials ? array_bytes(whole) / (size_t)survey->job.count : 0;
    size_t offset = trial_bytes * (size_t)(part->trials.first - survey->job.first);
    size_t size = in_trials ? trial_bytes * (size_t)part->trials.count : array_bytes(whole);
    return archive_seek(reader, whole->name, error) &&
           archive_take(reader, (char *)whole->data + offset, size, error);
}

static bool set_trials(json_t *manifest, Range trials) {
    return json_is_null(json_object_get(manifest, "trials")) ||
           json_object_set_new(manifest, "trials",
                               json_pack("{sI sI}", "first", (json_int_t)trials.first, "count",
                                         (json_int_t)trials.count)) == 0;
}

// Jansson's own copy leaves out an entry for which it has no memory.
static json_t *copy_manifest(const json_t *manifest) {
    char *text = manifest_text(manifest);
    json_t *copy = text ? json_from_text(text, strlen(text), 0, NULL) : NULL;
    free(text);
    return copy;
}

// The outline of the same job's result over other trials.
static bool outline_over(const Archive *model, Range trials, Archive *outline, Error *error) {
    outline->manifest = copy_manifest(model->manifest);
    bool done = (outline->manifest && set_trials(outline->manifest, trials)) ||
                fail(error, CAUSE_NO_MEMORY, "out of memory: cannot describe the result");
    for (size_t i = 0; done && i < model->count; i++) {
        Array array = model->arrays[i];
        array.shape[0] = result_is_per_trial(model, &array) ? trials.count : array.shape[0];
        done = archive_declare(outline, array.name, array.type, array.rank, array.shape, error);
    }
    return done;
}

static bool outline_from_workunit(const Survey *survey, Archive *whole, Error *error) {
    Program program = {0};
    bool done = lower_workunit(survey->workunit,
                               &(LowerOptions){.first_trial = survey->job.first,
                                               .trial_count = survey->job.count},
                               &program, error) &&
                result_outline(survey->workunit, &program, whole, error);
    program_free(&program);
    return done;
}

// With no workunit to go by, the results must agree with the first, and that with the record.
static bool outline_from_result(const Survey *survey, Archive *whole, Error *error) {
    const Part *part = survey->parts;
    const WrittenTrials trials = {.present = survey->first_text.trials.present,
                                  .first = part->trials.first,
                                  .count = part->trials.count};
    const char *digest = survey->record.digest;
    ArchiveReader *reader = result_open_alone(part->result_path, &trials, error);
    bool done = reader &&
                (!*digest || strcmp(digest, archive_digest(archive_outline(reader))) == 0 ||
                 fail(error, CAUSE_INPUT, "%s: the result of another job", part->result_path)) &&
                outline_over(archive_outline(reader), survey->job, whole, error);
    archive_close(reader);
    return done;
}

static bool take_part(const Survey *survey, const Part *part, const Archive *whole, Error *error) {
    const char *source = survey->workunit ? "the workunit" : survey->parts[0].result_path;
    Archive expected = {0};
    ArchiveReader *reader = NULL;
    bool done = outline_over(whole, part->trials, &expected, error) &&
                (reader = result_open_like(part->result_path, &expected, source, error));
    for (const Array *array = whole->arrays; done && array < whole->arrays + whole->count;
         array++) {
        done = take_output(survey, part, reader, result_is_per_trial(whole, array), array, error);
    }
    archive_close(reader);
    archive_free(&expected);
    return done;
}

static bool fill_whole(const Survey *survey, Archive *whole, Error *error) {
    bool done = true;
    for (size_t i = 0; done && i < whole->count; i++) {
        done = array_allocate(&whole->arrays[i], error);
    }
    for (size_t i = 0; done && i < survey->count; i++) {
        done = take_part(survey, &survey->parts[i], whole, error);
    }
    return done;
}

static bool spare_in_folder(const Survey *survey, const Destination *destination, const char *name,
                            const char *role, Error *error) {
    char *path = format_text(error, "%s/%s", survey->folder, name);
    bool spared = path && destination_spare(destination, path, role, error);
    free(path);
    return spared;
}

// An unchecked part has no list of inputs, so any file that it names in quotes is taken for one.
static bool spare_inputs(const Survey *survey, const Destination *destination, Error *error) {
    if (survey->workunit) {
        return workunit_spare(survey->workunit, destination, error);
    }
    const char *name = path_name(destination->path);
    char *quoted = format_text(error, "\"%s\"", name);
    bool spared = quoted && (!strstr(survey->first_text.text, quoted) ||
                             spare_in_folder(survey, destination, name, "input", error));
    free(quoted);
    return spared;
}

static bool spare_sources(const Survey *survey, const Destination *destination, Error *error) {
    bool spared =
        spare_any_workunit(destination, error) && spare_inputs(survey, destination, error);
    for (const Part *part = survey->parts; spared && part < survey->parts + survey->count; part++) {
        spared = destination_spare(destination, part->result_path, "result of a part", error);
    }
    for (size_t i = 0; spared && i < survey->records.count; i++) {
        spared = spare_in_folder(survey, destination, survey->records.names[i], "record", error);
    }
    return spared;
}

bool merge_results(const Survey *survey, const char *path, Overwrite overwrite, Error *error) {
    Archive whole = {0};
    OutputFile file = {.outline = &whole};
    bool done =
        output_find(&file, path, overwrite, error) &&
        spare_sources(survey, &file.destination, error) &&
        (survey->workunit ? outline_from_workunit : outline_from_result)(survey, &whole, error) &&
        output_claim(&file, error) && fill_whole(survey, &whole, error) &&
        output_write_archive(&file, &whole, error);
    output_release(&file);
    archive_free(&whole);
    return done;
}
