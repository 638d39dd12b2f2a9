// `lockstep-validator check`: one result alone, held to its workunit and audited.
#include "base/log.h"
#include "job/result.h"
#include "lower/lower.h"
#include "parts/part.h"
#include "validator/audit.h"
#include "validator/verdict.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SECONDS, TRIALS, ALL, SHAPE_ONLY, EXTENT_COUNT };

static bool read_extent(const Options *options, Audit *audit, Error *error) {
    const char *const *own = options->own;
    int given = 0;
    for (int option = 0; option < EXTENT_COUNT; option++) {
        given += own[option] != NULL;
    }
    if (given > 1) {
        return fail(error, CAUSE_INPUT, "give one of --seconds, --trials, --all and --shape-only");
    }
    audit->most_trials = own[SHAPE_ONLY] ? 0 : INT64_MAX;
    audit->seconds = INFINITY;
    return (!own[SECONDS] ||
            option_number("seconds", own[SECONDS], 0, 1e9, &audit->seconds, error)) &&
           (!own[TRIALS] ||
            option_integer("trials", own[TRIALS], 1, TRIAL_LIMIT, &audit->most_trials, error));
}

// Rounded so as never to claim more than was shown.
static double percent(double share, double (*rounding)(double)) {
    const double noise = rounding == floor ? 1e-9 : -1e-9;
    double scale = pow(10, ceil(-log10(share)) + 2); // to three digits
    return 100 * rounding(share * scale + noise) / scale;
}

static double chance_of_one(Coverage coverage) {
    return (double)coverage.audited_runs / (double)count_runs(coverage);
}

static void describe_sample(Coverage coverage, const char *unit, char *text, size_t size) {
    const int64_t caught = fewest_caught(coverage);
    char runs[80] = "";
    if (coverage.run_length > 1) {
        snprintf(runs, sizeof runs, " as %" PRId64 " of the %" PRId64 " runs of %" PRId64,
                 coverage.audited_runs, count_runs(coverage), coverage.run_length);
    }
    snprintf(text, size,
             "recomputed %" PRId64 " of %" PRId64 " %ss, picked at random%s, and every bit of "
             "those matches. The chance of catching %" PRId64 " wrong %s%s (%g%%) or more "
             "was at least %g%%; of catching a single one, %g%%",
             coverage.audited_blocks, coverage.blocks, unit, runs, caught, unit,
             caught == 1 ? "" : "s", percent((double)caught / (double)coverage.blocks, ceil),
             100 * CONFIDENCE, percent(chance_of_one(coverage), floor));
}

static void describe(Coverage coverage, int64_t block, char *text, size_t size) {
    const char *unit = block > 1 ? "block" : "trial";
    if (coverage.audited_blocks == 0) {
        snprintf(text, size, "whole, and of this workunit; no value was recomputed");
    } else if (coverage.blocks == 1) {
        snprintf(text, size, "recomputed the whole job, and every bit matches");
    } else if (coverage.audited_blocks == coverage.blocks) {
        snprintf(text, size, "recomputed all %" PRId64 " %ss, and every bit matches",
                 coverage.blocks, unit);
    } else {
        describe_sample(coverage, unit, text, size);
    }
}

static Coverage none_of(int64_t blocks) {
    return (Coverage){.blocks = blocks, .run_length = 1};
}

// Counts are in trials, but for those that name blocks.
static int accept_because(const Options *options, const char *reason, Coverage coverage,
                          int64_t block, Error *error) {
    const json_int_t size = block;
    const json_int_t caught = coverage.audited_runs ? fewest_caught(coverage) : 0;
    json_t *details =
        json_pack("{s:I, s:I, s:I, s:I, s:f, s:o, s:o, s:f}",                                    //
                  "trials", coverage.blocks * size, "block", size,                               //
                  "audited", coverage.audited_blocks * size,                                     //
                  "run_length", coverage.run_length * size,                                      //
                  "confidence", CONFIDENCE,                                                      //
                  "caught_trials", caught ? json_integer((caught - 1) * size + 1) : json_null(), //
                  "caught_blocks", caught ? json_integer(caught) : json_null(),                  //
                  "chance_of_one", chance_of_one(coverage));
    return give_verdict(options, true, reason, details, error);
}

static int accept(const Options *options, Coverage coverage, int64_t block, Error *error) {
    char reason[400];
    describe(coverage, block, reason, sizeof reason);
    return accept_because(options, reason, coverage, block, error);
}

static bool audit_with_progress(const Options *options, Audit audit, Finding *finding,
                                Error *error) {
    Progress progress = {0};
    if (!options->quiet) {
        progress_start(&progress, 0);
    }
    audit.progress = &progress;
    bool done = audit_run(&audit, finding, error);
    progress_end(&progress);
    return done;
}

static int audit_on_device(const Options *options, Audit *audit, Error *error) {
    // The device needs room for the outputs of one run only.
    const LowerOptions lowering = {.first_trial = audit->program->first_trial,
                                   .trial_count = audit_run_length(audit) * audit->program->block};
    Program one_run = {0};
    DeviceSelection *selection = NULL;
    Finding finding;
    bool done =
        lower_workunit(audit->workunit, &lowering, &one_run, error) &&
        (selection = select_device_start(&options->run.device, error)) &&
        (audit->device = select_device_finish(selection, &one_run, audit->settings, NULL, error)) &&
        audit_with_progress(options, *audit, &finding, error);
    device_close(audit->device);
    program_free(&one_run);
    if (!done) {
        return EXIT_OWN_FAULT;
    }
    if (finding.wrong) {
        *error = finding.difference;
        error_prefix(error, "%s: ", options->operands[1]);
        return judge_error(options, error);
    }
    return accept(options, finding.coverage, audit->program->block, error);
}

static int judge(const Options *options, Audit audit, Error *error) {
    Archive claimed = {0};
    ArchiveReader *reader = result_open(options->operands[1], audit.workunit, audit.program, error);
    bool sound = reader && (audit.most_trials > 0 ? archive_load(reader, &claimed, error)
                                                  : archive_verify(reader, error));
    archive_close(reader);
    audit.claimed = &claimed;
    int code = !sound ? judge_error(options, error)
               : audit.most_trials > 0
                   ? audit_on_device(options, &audit, error)
                   : accept(options, none_of(audit.program->trial_count / audit.program->block),
                            audit.program->block, error);
    archive_free(&claimed);
    return code;
}

// The workunit is the validator's own, so a fault in it is too, unless an option brought it about.
static int blame_for_workunit(const char *path, WorkunitOptions options, const Error *error) {
    if (error->cause != CAUSE_INPUT || (options.setting_count == 0 && options.trial_count == 0)) {
        return EXIT_OWN_FAULT;
    }
    options.setting_count = 0;
    options.trial_count = 0;
    log_set_quiet(true);
    Error ignored;
    Workunit *workunit = workunit_read(path, &options, &ignored);
    int code = workunit ? EXIT_USAGE : EXIT_OWN_FAULT;
    workunit_free(workunit);
    return code;
}

// Whether the first release's `split` wrote this workunit, whose tasks may still be coming in.
static bool is_stored_part(const char *path, WrittenTrials *trials) {
    PartText part = {0};
    Error ignored;
    bool stored = part_text_read(path, &part, &ignored) && part.job.count > 0 && part.trials.known;
    *trials = part.trials;
    free(part.text);
    return stored;
}

// The quorum and the merge hold such a result to others, which makes up for the workunit.
static int judge_alone(const Options *options, const WrittenTrials *trials, Error *error) {
    *error = (Error){0};
    ArchiveReader *reader = result_open_alone(options->operands[1], trials, error);
    bool whole = reader && archive_verify(reader, error);
    archive_close(reader);
    return whole ? accept_because(options,
                                  "whole, and of this part's trials; this release refuses the "
                                  "part, so neither digest nor shapes were compared",
                                  none_of(trials->count), 1, error)
                 : judge_error(options, error);
}

static int check(const Options *options, Error *error) {
    Program program = {0};
    Audit audit = {.program = &program, .settings = &options->run.settings};
    if (!read_extent(options, &audit, error)) {
        return EXIT_USAGE;
    }
    WorkunitOptions reading = options->run.workunit;
    reading.plain_names = true;
    Workunit *workunit = workunit_read(options->operands[0], &reading, error);
    WrittenTrials trials;
    if (!workunit && error->cause == CAUSE_INPUT && options->own[SHAPE_ONLY] &&
        reading.setting_count == 0 && is_stored_part(options->operands[0], &trials)) {
        return judge_alone(options, &trials, error);
    }
    if (!workunit) {
        return blame_for_workunit(options->operands[0], reading, error);
    }
    audit.workunit = workunit;
    int code = lower_workunit(workunit, &(LowerOptions){0}, &program, error)
                   ? judge(options, audit, error)
                   : EXIT_OWN_FAULT;
    program_free(&program);
    workunit_free(workunit);
    return code;
}

const Command check_command = {
    .name = "check",
    .operands = "FILE.wu RESULT.npz",
    .summary = "Hold one result to its workunit, and recompute every trial or a sample.",
    .examples = "lockstep-validator check examples/wigner.wu wigner.npz\n"
                "lockstep-validator check examples/wigner.wu wigner.npz --seconds 10\n"
                "lockstep-validator check examples/wigner.wu wigner.npz --shape-only",
    .min_operands = 2,
    .max_operands = 2,
    .groups = OPTIONS_DEVICE | OPTIONS_WORKUNIT | OPTIONS_RANGE | OPTIONS_JSON | OPTIONS_INPUTS,
    .own_options =
        {
            [SECONDS] = {"seconds", "S", "a sample: as many trials as fit, and at least one"},
            [TRIALS] = {"trials", "N", "a sample: so many trials, however long they take"},
            [ALL] = {"all", NULL, "recompute every trial (default)"},
            [SHAPE_ONLY] = {"shape-only", NULL, "recompute none, for use under a quorum"},
        },
    .run = check,
    .unwritten_code = EXIT_OWN_FAULT,
};
