// `lockstep merge`: the results of a job's parts as the result of the whole.
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "parts/merge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTIAL };

static json_t *gap_json(const Gap *gap) {
    return json_pack("{s:o, s:I, s:I}", "file",
                     gap->part ? json_text(path_name(gap->part->result_path)) : json_null(), //
                     "first", (json_int_t)gap->trials.first,                                 //
                     "count", (json_int_t)gap->trials.count);
}

static json_t *report_json(const PartIndex *survey, bool merged, const Gap *gaps, size_t count) {
    json_t *missing = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(missing, gap_json(&gaps[i])) != 0) {
            json_decref(missing);
            return NULL;
        }
    }
    return json_pack("{s:b, s:I, s:I, s:I, s:o}", "merged", merged, //
                     "parts", (json_int_t)survey->count,            //
                     "first", (json_int_t)survey->job.first,        //
                     "count", (json_int_t)survey->job.count, "missing", missing);
}

// Gives the trials in them.
static int64_t list_gaps(const Options *options, const Gap *gaps, size_t count) {
    enum { LISTED = 100 };
    int64_t missing = 0;
    for (const Gap *gap = gaps; gap < gaps + count; gap++) {
        missing += gap->trials.count;
        if (!options->json && gap - gaps < LISTED) {
            fprintf(stderr, "missing trials %" PRId64 " to %" PRId64 ": %s\n", gap->trials.first,
                    range_end(gap->trials) - 1,
                    gap->part ? gap->part->result_path : "no part has them");
        }
    }
    if (!options->json && count > LISTED) {
        fprintf(stderr, "and %zu more, which --json lists\n", count - LISTED);
    }
    return missing;
}

static bool refuse_gaps(const Options *options, const PartIndex *survey, const Gap *gaps,
                        size_t count, Error *error) {
    const int64_t missing = list_gaps(options, gaps, count);
    return fail(
        error, CAUSE_INPUT, "%s lacks %" PRId64 " of %" PRId64 " trials; nothing was merged%s",
        survey->folder ? survey->folder : "the job", missing, survey->job.count,
        gaps->trials.first > survey->job.first ? ". --partial gives those before the first gap"
                                               : "");
}

// Told even under --quiet, as the file will pass for a whole result.
static void tell_left_out(const Options *options, const PartIndex *survey, const Gap *gaps,
                          size_t count) {
    const int64_t missing = options->quiet ? 0 : list_gaps(options, gaps, count);
    const int64_t waiting = range_end(survey->job) - gaps->trials.first - missing;
    log_always("left out the trials %" PRId64 " to %" PRId64, gaps->trials.first,
               range_end(survey->job) - 1);
    if (waiting > 0) {
        log_note("%" PRId64 " of those are in, but lie beyond a gap", waiting);
    }
}

static bool merge_surveyed(const Options *options, const PartIndex *survey, const Gap *gaps,
                           size_t count, Error *error) {
    const bool is_cut =
        count > 0 && options->own[PARTIAL] && gaps->trials.first > survey->job.first;
    const PartIndex taken = is_cut ? before_gap(survey, gaps) : *survey;
    const bool merges = count == 0 || is_cut;
    if ((merges && !merge_results(&taken, options->output, options->overwrite, error)) ||
        (options->json && !print_json(report_json(&taken, merges, gaps, count), error))) {
        return false;
    }
    if (is_cut) {
        tell_left_out(options, survey, gaps, count);
    }
    if (merges && !options->json && !options->quiet) {
        printf("merged %zu part%s into %s\n", taken.count, taken.count == 1 ? "" : "s",
               options->output);
    }
    return merges || refuse_gaps(options, survey, gaps, count, error);
}

static bool survey_operands(const Options *options, PartIndex *survey, Error *error) {
    return options->operand_count == 1 && !file_is_regular(options->operands[0])
               ? part_index_read(options->operands[0], survey, error)
               : part_index_of_results((const char *const *)options->operands,
                                       (size_t)options->operand_count, survey, error);
}

static int merge(const Options *options, Error *error) {
    PartIndex survey = {0};
    size_t count = 0;
    Gap *gaps = NULL;
    bool done = (options->output ||
                 fail(error, CAUSE_INPUT, "merge needs a file to write: -o RESULT.npz")) &&
                survey_operands(options, &survey, error) &&
                (gaps = merge_gaps(&survey, &count, error)) &&
                merge_surveyed(options, &survey, gaps, count, error);
    free(gaps);
    part_index_free(&survey);
    return done ? 0 : error_exit_code(error);
}

const Command merge_command = {
    .name = "merge",
    .operands = "DIR|RESULT.npz...",
    .summary = "Join the result NAME.npz of every DIR/NAME.wu, or list what is missing.\n"
               "Or join results of one job with adjoining trials, in any order.",
    .examples = "lockstep merge parts -o wigner.npz",
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .groups = OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORCE | OPTIONS_SUPERVISED,
    .own_options = {[PARTIAL] = {"partial", NULL, "join what there is, up to the first gap"}},
    .run = merge,
};
