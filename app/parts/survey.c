#include "parts/survey.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "lower/lower.h"
#include "workunit/source_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void cover(Range *job, Range range) {
    Range old = job->count ? *job : range;
    job->first = smaller(old.first, range.first);
    job->count = larger(range_end(old), range_end(range)) - job->first;
}

// Whether split would write just this text. That spares loading the same inputs for every part.
static bool is_sibling(const Workunit *workunit, const char *text, size_t size, Range part,
                       Range job) {
    Error ignored; // parsing the text is the slower way to the same answer
    int count = workunit_input_count(workunit);
    const char **names = allocate((size_t)count, sizeof *names, &ignored);
    for (int input = 0; names && input < count; input++) {
        names[input] = workunit_input_name(workunit, input);
    }
    char *expected = names ? part_text(workunit, part, job, names, &ignored) : NULL;
    bool same = expected && strlen(expected) == size && memcmp(expected, text, size) == 0;
    free(expected);
    free(names);
    return same;
}

static bool find_trials(const Workunit *workunit, Part *part, Error *error) {
    Program program = {0};
    bool lowered = lower_workunit(workunit, &(LowerOptions){0}, &program, error);
    part->trials = (Range){program.first_trial, program.trial_count};
    program_free(&program);
    return lowered;
}

static bool parse_part(Survey *survey, Part *part, const char *text, size_t size, Error *error) {
    Workunit *workunit = workunit_parse(part->path, text, size, &(WorkunitOptions){0}, error);
    if (!workunit) {
        return false;
    }
    if (!survey->workunit) {
        survey->workunit = workunit;
        survey->workunit_name = part->name;
    }
    bool done =
        (strcmp(workunit_digest(workunit), workunit_digest(survey->workunit)) == 0 ||
         fail(error, CAUSE_INPUT, "%s and %s are not parts of one job: their digests differ",
              survey->workunit_name, part->name)) &&
        find_trials(workunit, part, error);
    if (workunit == survey->workunit) {
        workunit_drop_inputs(workunit);
    } else {
        workunit_free(workunit);
    }
    return done;
}

static bool read_part(Survey *survey, Part *part, Error *error) {
    size_t size = 0;
    char *text = file_read(part->path, MAX_SOURCE_BYTES, &size, error);
    if (!text) {
        return false;
    }
    Range job;
    bool has_comment = part_comment(text, &part->trials, &job);
    bool done = (has_comment && survey->workunit &&
                 is_sibling(survey->workunit, text, size, part->trials, job)) ||
                parse_part(survey, part, text, size, error);
    free(text);
    cover(&survey->job, part->trials);
    if (has_comment) {
        cover(&survey->job, job);
    }
    return done;
}

static bool add_part(Survey *survey, const char *folder, const char *name, Error *error) {
    Part *part = &survey->parts[survey->count++];
    part->name = name;
    part->result_path =
        format_text(error, "%s/%.*s.npz", folder, (int)(strlen(name) - strlen(".wu")), name);
    part->path = part->result_path ? format_text(error, "%s/%s", folder, name) : NULL;
    return part->path && read_part(survey, part, error);
}

static int by_first_trial(const void *left, const void *right) {
    const Part *a = left, *b = right;
    int order = (a->trials.first > b->trials.first) - (a->trials.first < b->trials.first);
    return order ? order : strcmp(a->name, b->name);
}

bool survey_folder(const char *folder, Survey *survey, Error *error) {
    const Listing *listing = &survey->listing;
    if (!folder_list(folder, ".wu", &survey->listing, error)) {
        return false;
    }
    if (listing->count == 0) {
        return fail(error, CAUSE_INPUT, "%s holds no parts: expected NAME.wu beside each NAME.npz",
                    folder);
    }
    survey->parts = allocate(listing->count, sizeof(Part), error);
    bool done = survey->parts != NULL;
    for (size_t i = 0; done && i < listing->count; i++) {
        done = add_part(survey, folder, listing->names[i], error);
    }
    if (done) {
        qsort(survey->parts, survey->count, sizeof(Part), by_first_trial);
    }
    for (size_t i = 1; done && i < survey->count; i++) {
        const Part *before = &survey->parts[i - 1], *part = &survey->parts[i];
        done =
            range_end(before->trials) <= part->trials.first ||
            fail(error, CAUSE_INPUT, "trial %" PRId64 " is in both %s and %s; remove one of them",
                 part->trials.first, before->name, part->name);
    }
    return done;
}

void survey_free(Survey *survey) {
    for (size_t i = 0; i < survey->count; i++) {
        free(survey->parts[i].path);
        free(survey->parts[i].result_path);
    }
    free(survey->parts);
    listing_free(&survey->listing);
    workunit_free(survey->workunit);
}
