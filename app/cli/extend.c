// `lockstep run --extend`: computes the trials that a result lacks, and joins them to it.
#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/text.h"
#include "cli/display.h"
#include "cli/terminal_job.h"
#include "job/result.h"
#include "parts/merge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { AFTER, BEFORE, SIDES };

typedef struct Extension {
    const RunRequest *request;
    const char *result;
    Range held, wanted;
    char *paths[SIDES]; // of the results of the further trials
    char *checkpoint;
} Extension;

static bool refuse_other_job(const Extension *extension, const json_t *found, const json_t *own,
                             Error *error) {
    const bool same_params =
        json_equal(json_object_get(found, "params"), json_object_get(own, "params"));
    char hint[200] = "";
    if (!same_params && extension->held.count != extension->wanted.count) {
        snprintf(hint, sizeof hint,
                 ".\nA param is part of the job, even if it only counts the trials. Leave it as it "
                 "was, and give --trial-range %" PRId64 ":%" PRId64,
                 extension->wanted.first, range_end(extension->wanted));
    }
    return fail(error, CAUSE_INPUT, "%s is the result of another job: %s%s", extension->result,
                job_difference(found, own).text, hint);
}

// Before any work, so that a damaged result does not cost it.
static bool compare_with_result(Extension *extension, const json_t *own, Error *error) {
    ArchiveReader *reader = archive_open_unknown(extension->result, true, error);
    const json_t *found = reader ? archive_outline(reader)->manifest : NULL;
    const bool done =
        reader && result_range(reader, &extension->held, error) &&
        (json_equal(json_object_get(found, "digest"), json_object_get(own, "digest")) ||
         refuse_other_job(extension, found, own, error)) &&
        archive_verify(reader, error);
    archive_close(reader);
    return done;
}

static bool survey(Extension *extension, Error *error) {
    const Options *options = extension->request->options;
    Workunit *workunit = workunit_read(options->operands[0], &options->run.workunit, error);
    Program program = {0};
    json_t *own = NULL;
    bool done = workunit && lower_workunit(workunit, &(LowerOptions){0}, &program, error) &&
                (program.trials_op != NONE ||
                 fail(error, CAUSE_INPUT, "--extend: %s has no `trials`", options->operands[0])) &&
                (own = workunit_manifest(workunit, &program, error));
    extension->wanted = (Range){program.first_trial, program.trial_count};
    done = done && compare_with_result(extension, own, error);
    json_decref(own);
    program_free(&program);
    workunit_free(workunit);
    return done;
}

static bool require_adjoining(const Extension *extension, Error *error) {
    const Range held = extension->held, wanted = extension->wanted;
    return (wanted.first <= range_end(held) && held.first <= range_end(wanted)) ||
           fail(error, CAUSE_INPUT,
                "%s has the trials %" PRId64 " to %" PRId64 ", which leaves a gap; to fill it too, "
                "give --trial-range %" PRId64 ":%" PRId64,
                extension->result, held.first, range_end(held) - 1,
                smaller(held.first, wanted.first), larger(range_end(held), range_end(wanted)));
}

// Its count is 0 or less if nothing is lacking there.
static Range lacking(const Extension *extension, int side) {
    const Range held = extension->held, wanted = extension->wanted;
    return side == AFTER ? (Range){range_end(held), range_end(wanted) - range_end(held)}
                         : (Range){wanted.first, held.first - wanted.first};
}

// The result's own checkpoint serves the later trials, which are all that most extensions have.
static bool compute_sides(const Extension *extension, Report *report, Error *error) {
    bool done = true;
    for (int side = BEFORE; done && report->finished && side >= AFTER; side--) {
        const Range range = lacking(extension, side);
        const TerminalJob job = {
            .workunit = extension->request->options->operands[0],
            .result = extension->paths[side],
            .checkpoint = side == AFTER ? extension->checkpoint : NULL,
            .keep_result = true,
            .lowering = {.first_trial = range.first, .trial_count = range.count}};
        done = range.count <= 0 || run_in_terminal(extension->request, &job, report, error);
    }
    return done;
}

static bool join_sides(const Extension *extension, Error *error) {
    const char *paths[1 + SIDES] = {extension->result};
    size_t count = 1;
    for (int side = 0; side < SIDES; side++) {
        if (lacking(extension, side).count > 0) {
            paths[count++] = extension->paths[side];
        }
    }
    if (count == 1) {
        log_status("%s has all these trials already", extension->result);
        return true;
    }
    PartIndex index = {0};
    const bool done =
        part_index_of_results(paths, count, &index, error) && merge_over(&index, paths[0], error);
    part_index_free(&index);
    while (done && --count > 0) {
        file_remove(paths[count]);
    }
    return done;
}

int extend_result(const RunRequest *request, const char *result, Error *error) {
    const Options *options = request->options;
    Extension extension = {.request = request, .result = result};
    Report report = {.finished = true, .saved_fraction = 1};
    const bool done =
        (extension.paths[AFTER] = format_text(error, "%s.after", result)) &&
        (extension.paths[BEFORE] = format_text(error, "%s.before", result)) &&
        (extension.checkpoint = format_text(error, "%s.ckpt", result)) &&
        survey(&extension, error) && require_adjoining(&extension, error) &&
        compute_sides(&extension, &report, error) &&
        (!report.finished || (join_sides(&extension, error) &&
                              (options->json || options->quiet || display_file(result, error))));
    free(extension.paths[AFTER]);
    free(extension.paths[BEFORE]);
    free(extension.checkpoint);
    return done ? conclude_run(request, result, &report, error) : error_exit_code(error);
}
