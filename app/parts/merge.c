#include "parts/merge.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"
#include "base/text.h"
#include "formats/difference.h"
#include "job/result.h"
#include "lower/lower.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

Gap *merge_gaps(const PartIndex *index, size_t *count, Error *error) {
    Gap *gaps = allocate(2 * index->count + 1, sizeof *gaps, error);
    *count = 0;
    int64_t next = index->job.first;
    for (size_t i = 0; gaps && i <= index->count; i++) {
        const Part *part = i < index->count ? &index->parts[i] : NULL;
        int64_t first = part ? part->trials.first : range_end(index->job);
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
static bool take_output(const PartIndex *index, const Part *part, ArchiveReader *reader,
                        int64_t trials_per_row, const Array *whole, Error *error) {
    if (!trials_per_row && part != index->parts) {
        return same_stored_array(reader, whole, index->parts[0].result_path, error);
    }
    size_t offset = 0;
    size_t size = array_bytes(whole);
    if (trials_per_row) {
        const size_t row_bytes = size / (size_t)whole->shape[0];
        offset = row_bytes * (size_t)((part->trials.first - index->job.first) / trials_per_row);
        size = row_bytes * (size_t)(part->trials.count / trials_per_row);
    }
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
    json_t *copy = text ? manifest_parse(text, strlen(text)) : NULL;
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
        const int64_t each = result_trials_per_row(model, &array);
        array.shape[0] = each ? trials.count / each : array.shape[0];
        done = (!each || (trials.first % each == 0 && trials.count % each == 0) ||
                fail(error, CAUSE_INPUT, "the trials from %" PRId64 " are not whole blocks",
                     trials.first)) &&
               archive_declare(outline, array.name, array.type, array.rank, array.shape, error);
    }
    return done;
}

static bool outline_from_workunit(const PartIndex *index, Archive *whole, Error *error) {
    Program program = {0};
    bool done = lower_workunit(index->workunit,
                               &(LowerOptions){.first_trial = index->job.first,
                                               .trial_count = index->job.count},
                               &program, error) &&
                result_outline(index->workunit, &program, whole, error);
    program_free(&program);
    return done;
}

// With no workunit to go by, the results must agree with the first, and that with the record.
static bool outline_from_result(const PartIndex *index, Archive *whole, Error *error) {
    const Part *part = index->parts;
    const WrittenTrials trials = {.present = index->first_text.trials.present,
                                  .first = part->trials.first,
                                  .count = part->trials.count};
    const char *digest = index->record.digest;
    ArchiveReader *reader = result_open_alone(part->result_path, &trials, error);
    bool done = reader &&
                (!*digest || strcmp(digest, archive_digest(archive_outline(reader))) == 0 ||
                 fail(error, CAUSE_INPUT, "%s: the result of another job", part->result_path)) &&
                outline_over(archive_outline(reader), index->job, whole, error);
    archive_close(reader);
    return done;
}

static bool take_part(const PartIndex *index, const Part *part, const Archive *whole,
                      Error *error) {
    const char *source = index->workunit ? "the workunit" : index->parts[0].result_path;
    Archive expected = {0};
    ArchiveReader *reader = NULL;
    bool done = outline_over(whole, part->trials, &expected, error) &&
                (reader = result_open_like(part->result_path, &expected, source, error));
    for (const Array *array = whole->arrays; done && array < whole->arrays + whole->count;
         array++) {
        done = take_output(index, part, reader, result_trials_per_row(whole, array), array, error);
    }
    archive_close(reader);
    archive_free(&expected);
    return done;
}

static bool fill_whole(const PartIndex *index, Archive *whole, Error *error) {
    bool done = true;
    for (size_t i = 0; done && i < whole->count; i++) {
        done = array_allocate(&whole->arrays[i], error);
    }
    for (size_t i = 0; done && i < index->count; i++) {
        done = take_part(index, &index->parts[i], whole, error);
    }
    return done;
}

static bool protect_in_folder(const PartIndex *index, const Destination *destination,
                              const char *name, const char *role, Error *error) {
    char *path = format_text(error, "%s/%s", index->folder, name);
    bool is_safe = path && destination_protect(destination, path, role, error);
    free(path);
    return is_safe;
}

// An unchecked part has no list of inputs, so any file that it names in quotes is taken for one.
static bool protect_inputs(const PartIndex *index, const Destination *destination, Error *error) {
    if (index->workunit) {
        return workunit_protect_files(index->workunit, destination, error);
    }
    if (!index->folder) {
        return true;
    }
    const char *name = path_name(destination->path);
    char *quoted = format_text(error, "\"%s\"", name);
    bool is_safe = quoted && (!strstr(index->first_text.text, quoted) ||
                              protect_in_folder(index, destination, name, "input", error));
    free(quoted);
    return is_safe;
}

static bool protect_sources(const PartIndex *index, const Destination *destination, Error *error) {
    bool is_safe = protect_inputs(index, destination, error);
    for (const Part *part = index->parts;
         is_safe && part < index->parts + index->count + index->later_count; part++) {
        is_safe = destination_protect(destination, part->result_path, "result of a part", error);
    }
    for (size_t i = 0; is_safe && i < index->records.count; i++) {
        is_safe = protect_in_folder(index, destination, index->records.names[i], "record", error);
    }
    return is_safe;
}

bool merge_results(const PartIndex *index, const char *path, Overwrite overwrite, Error *error) {
    Archive whole = {0};
    OutputFile file = {.outline = &whole};
    bool done =
        output_find(&file, path, overwrite, error) &&
        protect_sources(index, &file.destination, error) &&
        (index->workunit ? outline_from_workunit : outline_from_result)(index, &whole, error) &&
        protect_job_of_result(&file.destination, &whole, error) && output_claim(&file, error) &&
        fill_whole(index, &whole, error) && output_write_archive(&file, &whole, error);
    output_release(&file);
    archive_free(&whole);
    return done;
}

bool merge_over(const PartIndex *index, const char *path, Error *error) {
    Archive whole = {0};
    OutputFile file = {.outline = &whole};
    bool done = output_find(&file, path, OVERWRITE_FORCED, error) &&
                outline_from_result(index, &whole, error) && output_claim(&file, error) &&
                fill_whole(index, &whole, error) && output_write_archive(&file, &whole, error);
    output_release(&file);
    archive_free(&whole);
    return done;
}

PartIndex before_gap(const PartIndex *index, const Gap *first) {
    PartIndex front = *index;
    front.job.count = first->trials.first - index->job.first;
    front.count = 0;
    while (front.count < index->count &&
           index->parts[front.count].trials.first < first->trials.first) {
        front.count++;
    }
    front.later_count = index->count - front.count;
    return front;
}
