#include "parts/index.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "job/result.h"
#include "lower/lower.h"
#include "parts/staging.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void cover(Range *job, Range range) {
    Range old = job->count ? *job : range;
    job->first = smaller(old.first, range.first);
    job->count = larger(range_end(old), range_end(range)) - job->first;
}

static bool find_trials(const Workunit *workunit, Part *part, Error *error) {
    Program program = {0};
    bool lowered = lower_workunit(workunit, &(LowerOptions){0}, &program, error);
    part->trials = (Range){program.first_trial, program.trial_count};
    program_free(&program);
    return lowered;
}

static bool adopt_workunit(PartIndex *index, Part *part, Workunit *workunit, Error *error) {
    if (!index->workunit) {
        index->workunit = workunit;
        index->workunit_name = part->name;
    }
    bool done =
        (strcmp(workunit_digest(workunit), workunit_digest(index->workunit)) == 0 ||
         fail(error, CAUSE_INPUT, "%s and %s are not parts of one job: their digests differ",
              index->workunit_name, part->name)) &&
        find_trials(workunit, part, error);
    if (workunit == index->workunit) {
        workunit_drop_inputs(workunit);
    } else {
        workunit_free(workunit);
    }
    return done;
}

// A part that some release has written stays a part, even if this one would not run it.
static bool check_part(PartIndex *index, Part *part, const PartText *text, Error *error) {
    Error refusal = {0};
    Workunit *workunit =
        workunit_parse(part->path, text->text, text->size, &(WorkunitOptions){0}, &refusal);
    if (workunit) {
        return adopt_workunit(index, part, workunit, error);
    }
    bool was_split = text->trials.known && (text->job.count > 0 || index->record.digest[0]);
    return (was_split && refusal.cause == CAUSE_INPUT) ||
           fail(error, refusal.cause, "%s", refusal.message);
}

// Siblings of the first part are not checked, which spares loading the same inputs for each.
static bool read_part(PartIndex *index, Part *part, Error *error) {
    PartText later = {0}, *first = &index->first_text, *text = first->text ? &later : first;
    bool done = part_text_read(part->path, text, error);
    part->trials = (Range){text->trials.first, text->trials.count};
    done =
        done && ((text != first && are_siblings(text, first)) ||
                 (index->lists_only && text->trials.known) || check_part(index, part, text, error));
    if (done) {
        cover(&index->job, part->trials);
        cover(&index->job, text->job.count > 0 ? text->job : part->trials);
        index->knows_range |= text->job.count > 0 || !text->trials.present;
    }
    free(later.text);
    return done;
}

// A folder has several records once the finer parts of one part have taken its place.
static bool read_records(PartIndex *index, Error *error) {
    bool done = folder_list(index->folder, RECORD_ENDING, &index->records, error);
    for (size_t i = 0; done && i < index->records.count; i++) {
        char *path = format_text(error, "%s/%s", index->folder, index->records.names[i]);
        done = path && record_read(path, &index->record, error);
        if (done) {
            cover(&index->job, index->record.job);
            index->knows_range = true;
        }
        free(path);
    }
    return done;
}

static bool refuse_unknown_range(const PartIndex *index, Error *error) {
    return fail(error, CAUSE_INPUT,
                "%s lacks the file *" RECORD_ENDING " that split wrote, so a lost part would go "
                "unnoticed.\nPut it back. Or, if these parts are the whole job, write "
                "{\"first\": %" PRId64 ", \"count\": %" PRId64 "} to %s/job" RECORD_ENDING,
                index->folder, index->job.first, index->job.count, index->folder);
}

static bool add_part(PartIndex *index, const char *folder, const char *name, Error *error) {
    Part *part = &index->parts[index->count++];
    part->name = name;
    part->result_path =
        format_text(error, "%s/%.*s.npz", folder, (int)(strlen(name) - strlen(".wu")), name);
    part->path = part->result_path ? format_text(error, "%s/%s", folder, name) : NULL;
    return part->path && read_part(index, part, error);
}

static int by_first_trial(const void *left, const void *right) {
    const Part *a = left, *b = right;
    int order = (a->trials.first > b->trials.first) - (a->trials.first < b->trials.first);
    return order ? order : strcmp(a->name, b->name);
}

static bool put_in_order(PartIndex *index, Error *error) {
    qsort(index->parts, index->count, sizeof(Part), by_first_trial);
    bool done = true;
    for (size_t i = 1; done && i < index->count; i++) {
        const Part *before = &index->parts[i - 1], *part = &index->parts[i];
        done =
            range_end(before->trials) <= part->trials.first ||
            fail(error, CAUSE_INPUT, "trial %" PRId64 " is in both %s and %s; remove one of them",
                 part->trials.first, before->name, part->name);
    }
    return done;
}

bool part_index_read(const char *folder, PartIndex *index, Error *error) {
    const Listing *listing = &index->listing;
    index->folder = folder;
    if (!require_filled(folder, error) || !folder_list(folder, ".wu", &index->listing, error)) {
        return false;
    }
    if (listing->count == 0) {
        return fail(error, CAUSE_INPUT, "%s holds no parts: expected NAME.wu beside each NAME.npz",
                    folder);
    }
    index->parts = allocate(listing->count, sizeof(Part), error);
    bool done = index->parts && read_records(index, error);
    for (size_t i = 0; done && i < listing->count; i++) {
        done = add_part(index, folder, listing->names[i], error);
    }
    return done && put_in_order(index, error) &&
           (index->knows_range || index->lists_only || refuse_unknown_range(index, error));
}

bool part_index_list(const char *folder, PartIndex *index, Error *error) {
    index->lists_only = true;
    return part_index_read(folder, index, error);
}

bool result_range(const ArchiveReader *result, Range *range, Error *error) {
    const Archive *outline = archive_outline(result);
    const json_t *trials = json_object_get(outline->manifest, "trials");
    *range = json_is_null(trials) ? (Range){0, 1}
                                  : (Range){json_integer_value(json_object_get(trials, "first")),
                                            json_integer_value(json_object_get(trials, "count"))};
    return (archive_digest(outline) && !json_object_get(outline->manifest, "checkpoint") &&
            is_trial_range(*range)) ||
           fail(error, CAUSE_INPUT, "%s is not a Lockstep result", archive_path(result));
}

// `first` is the manifest of the first, once there is one.
static bool add_result(PartIndex *index, const char *path, json_t **first, Error *error) {
    Part *part = &index->parts[index->count++];
    part->name = path;
    ArchiveReader *reader = NULL;
    bool done = (part->result_path = format_text(error, "%s", path)) &&
                (file_exists(path) || fail(error, CAUSE_INPUT, "cannot find %s", path)) &&
                (reader = archive_open_unknown(path, true, error)) &&
                result_range(reader, &part->trials, error);
    if (done) {
        json_t *manifest = archive_outline(reader)->manifest;
        *first = *first ? *first : json_incref(manifest);
        cover(&index->job, part->trials);
        index->first_text.trials.present = !json_is_null(json_object_get(manifest, "trials"));
        done = json_equal(json_object_get(manifest, "digest"), json_object_get(*first, "digest")) ||
               fail(error, CAUSE_INPUT, "%s is the result of another job than %s: %s", path,
                    index->parts->name, job_difference(manifest, *first).text);
    }
    archive_close(reader);
    return done;
}

bool part_index_of_results(const char *const *paths, size_t count, PartIndex *index, Error *error) {
    json_t *first = NULL;
    bool done = (index->parts = allocate(count, sizeof(Part), error)) != NULL;
    for (size_t i = 0; done && i < count; i++) {
        done = add_result(index, paths[i], &first, error);
    }
    json_decref(first);
    return done && put_in_order(index, error);
}

void part_index_free(PartIndex *index) {
    for (size_t i = 0; i < index->count; i++) {
        free(index->parts[i].path);
        free(index->parts[i].result_path);
    }
    free(index->parts);
    listing_free(&index->listing);
    listing_free(&index->records);
    free(index->first_text.text);
    workunit_free(index->workunit);
}
