// `lockstep merge`: the results of a job's parts as the result of the whole.
#include "base/path.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "parts/merge.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *gap_json(const Gap *gap) {
    return json_pack("{s:o, s:I, s:I}", "file",
                     gap->part ? json_text(path_name(gap->part->result_path)) : json_null(), //
                     "first", (json_int_t)gap->trials.first,                                 //
                     "count", (json_int_t)gap->trials.count);
}

static json_t *report_json(const PartIndex *survey, const Gap *gaps, size_t count) {
    json_t *missing = json_array();
    for (size_t i = 0; i < count; i++) {
        if (json_array_append_new(missing, gap_json(&gaps[i])) != 0) {
            json_decref(missing);
            return NULL;
        }
    }
    return json_pack("{s:b, s:I, s:I, s:I, s:o}", "merged", count == 0, //
                     "parts", (json_int_t)survey->count,                //
                     "first", (json_int_t)survey->job.first,            //
                     "count", (json_int_t)survey->job.count, "missing", missing);
}

static bool refuse_gaps(const Options *options, const PartIndex *survey, const Gap *gaps,
                        size_t count, Error *error) {
    int64_t missing = 0;
    for (const Gap *gap = gaps; gap < gaps + count; gap++) {
        missing += gap->trials.count;
        if (!options->json) {
            fprintf(stderr, "missing trials %" PRId64 " to %" PRId64 ": %s\n", gap->trials.first,
                    range_end(gap->trials) - 1,
                    gap->part ? gap->part->result_path : "no part has them");
        }
    }
    return fail(error, CAUSE_INPUT,
                "%s lacks %" PRId64 " of %" PRId64 " trials; nothing was merged",
                options->operands[0], missing, survey->job.count);
}

static bool merge_surveyed(const Options *options, const PartIndex *survey, Error *error) {
    size_t count = 0;
    Gap *gaps = merge_gaps(survey, &count, error);
    bool done = gaps &&
                (count > 0 || merge_results(survey, options->output, options->overwrite, error)) &&
                (!options->json || print_json(report_json(survey, gaps, count), error)) &&
                (count == 0 || refuse_gaps(options, survey, gaps, count, error));
    if (done && !options->json && !options->quiet) {
        printf("merged %zu part%s into %s\n", survey->count, survey->count == 1 ? "" : "s",
               options->output);
    }
    free(gaps);
    return done;
}

static int merge(const Options *options, Error *error) {
    PartIndex survey = {0};
    bool done = (options->output ||
                 fail(error, CAUSE_INPUT, "merge needs a file to write: -o RESULT.npz")) &&
                part_index_read(options->operands[0], &survey, error) &&
                merge_surveyed(options, &survey, error);
    part_index_free(&survey);
    return done ? 0 : error_exit_code(error);
}

const Command merge_command = {
    .name = "merge",
    .operands = "DIR",
    .summary = "Join the result NAME.npz of every DIR/NAME.wu, or list what is missing.",
    .examples = "lockstep merge parts -o wigner.npz",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_JSON | OPTIONS_OUTPUT | OPTIONS_FORCE,
    .run = merge,
};
