#include "validator/audit.h"

#include "base/clock.h"
#include "base/entropy.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/difference.h"
#include "lower/lower.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// A program over some consecutive trials, on the device. Trials are counted from the job's first.
typedef struct Recomputation {
    const Audit *audit;
    Program program;
    Execution *execution;
    void *values;        // room for its largest output
    int64_t wrong_trial; // of the last difference
    double start;        // by the clock
    int64_t audited;     // before the present run
} Recomputation;

static bool recomputation_open(Recomputation *recomputation, const Audit *audit, int64_t first,
                               int64_t count, Error *error) {
    *recomputation = (Recomputation){.audit = audit, .start = clock_seconds()};
    Program *program = &recomputation->program;
    if (!lower_workunit(audit->workunit,
                        &(LowerOptions){.first_trial = audit->program->first_trial + first,
                                        .trial_count = count},
                        program, error)) {
        return false;
    }
    int64_t largest = 0;
    for (int32_t i = 0; i < program->output_count; i++) {
        largest = larger(largest, program->buffer_bytes[program->outputs[i].buffer]);
    }
    recomputation->values = allocate_bulk((size_t)largest, error);
    recomputation->execution = recomputation->values
                                   ? execution_open(program, audit->device, audit->settings, error)
                                   : NULL;
    return recomputation->execution != NULL;
}

static void recomputation_close(Recomputation *recomputation) {
    execution_close(recomputation->execution);
    program_free(&recomputation->program);
    free_bulk(recomputation->values);
}

static bool compare_output(Recomputation *recomputation, const Output *output, int64_t first,
                           Finding *finding, Error *error) {
    const Array *array = archive_find(recomputation->audit->claimed, output->name);
    int64_t size = type_size(array->type), trials = 1, per_trial = array_elements(array), start = 0;
    if (output->in_trials) {
        trials = recomputation->program.trial_count;
        per_trial /= array->shape[0];
        start = first * per_trial;
    }
    if (!execution_read(recomputation->execution, output->buffer, 0, recomputation->values,
                        trials * per_trial * size, error)) {
        return false;
    }
    canonicalize_nans(array->type, recomputation->values, trials * per_trial);
    for (int64_t trial = 0; trial < trials && !finding->wrong; trial++) {
        Stretch stretch = {array, start + trial * per_trial, per_trial};
        finding->wrong = !same_elements(stretch, (char *)array->data + stretch.first * size,
                                        (char *)recomputation->values + trial * per_trial * size,
                                        "the recomputation", &finding->difference);
        recomputation->wrong_trial = first + trial;
    }
    return true;
}

// A sample ends with its trials or with its time, whichever runs out first.
static Request show_progress(void *context, double fraction_done) {
    const Recomputation *recomputation = context;
    const Audit *audit = recomputation->audit;
    double trials =
        (double)recomputation->audited + fraction_done * (double)recomputation->program.trial_count;
    double by_trials = trials / (double)smaller(audit->most_trials, audit->program->trial_count);
    double by_time = (clock_seconds() - recomputation->start) / audit->seconds;
    progress_update(audit->progress, fmin(fmax(by_trials, by_time), 1));
    return REQUEST_CONTINUE;
}

// Runs from where the execution stands. Only its first run makes the outputs outside `trials`.
static bool run_and_compare(Recomputation *recomputation, int64_t first, Finding *finding,
                            Error *error) {
    const Watcher watcher = {show_progress, recomputation, NULL};
    recomputation->audited = finding->coverage.audited_trials;
    bool done = execution_advance(recomputation->execution,
                                  recomputation->audit->progress ? &watcher : NULL, error);
    for (int32_t i = 0; done && !finding->wrong && i < recomputation->program.output_count; i++) {
        const Output *output = &recomputation->program.outputs[i];
        if (output->in_trials || finding->coverage.audited_runs == 0) {
            done = compare_output(recomputation, output, first, finding, error);
        }
    }
    return done;
}

// A step of a Fisher-Yates shuffle. Entries are stored XOR their place, so zeros are a fresh deck
// and only the pages that a draw touches cost anything.
static bool draw_run(uint32_t *deck, Coverage coverage, int64_t *run, Error *error) {
    const int64_t drawn = coverage.audited_runs;
    uint64_t pick = 0;
    if (!random_below((uint64_t)(count_runs(coverage) - drawn), &pick, error)) {
        return false;
    }
    pick += (uint64_t)drawn;
    *run = (int64_t)(deck[pick] ^ pick);
    deck[pick] = (uint32_t)(deck[drawn] ^ (uint64_t)drawn ^ pick);
    return true;
}

// A short last run starts early, so that one program serves all runs.
static int64_t first_trial_of(Coverage coverage, int64_t run) {
    return smaller(run * coverage.run_length, coverage.trials - coverage.run_length);
}

static bool audit_one_run(Recomputation *recomputation, int64_t run, Finding *finding,
                          Error *error) {
    Coverage *coverage = &finding->coverage;
    bool done = run_and_compare(recomputation, first_trial_of(*coverage, run), finding, error);
    coverage->audited_runs++;
    coverage->audited_trials +=
        smaller(coverage->run_length, coverage->trials - run * coverage->run_length);
    return done;
}

// The first run includes the work before `trials`, which only its share of the flops tells apart.
static double run_seconds(const Program *one_run, int64_t runs, double first, double all) {
    if (runs > 1) {
        return (all - first) / (double)(runs - 1);
    }
    double in_trials = one_run->trial_flops * (double)one_run->trial_count;
    return one_run->flops > 0 ? first * in_trials / one_run->flops : first;
}

static bool audit_more(Recomputation *recomputation, uint32_t *deck, double start, Finding *finding,
                       Error *error) {
    const Audit *audit = recomputation->audit;
    const Coverage *coverage = &finding->coverage;
    const double first = clock_seconds() - start;
    bool done = true;
    while (done && !finding->wrong &&
           coverage->audited_trials < smaller(audit->most_trials, coverage->trials)) {
        double spent = clock_seconds() - start;
        if (spent + run_seconds(&recomputation->program, coverage->audited_runs, first, spent) >
            audit->seconds) {
            break;
        }
        int64_t run = 0;
        done = draw_run(deck, *coverage, &run, error);
        execution_repeat_trials(recomputation->execution,
                                audit->program->first_trial + first_trial_of(*coverage, run));
        done = done && audit_one_run(recomputation, run, finding, error);
    }
    return done;
}

static bool audit_runs(const Audit *audit, Finding *finding, int64_t *wrong_trial, Error *error) {
    const Coverage coverage = finding->coverage;
    int64_t run = 0;
    Recomputation recomputation = {0};
    uint32_t *deck = allocate((size_t)count_runs(coverage), sizeof *deck, error);
    bool done = deck && draw_run(deck, coverage, &run, error) &&
                recomputation_open(&recomputation, audit, first_trial_of(coverage, run),
                                   coverage.run_length, error);
    double start = clock_seconds();
    done = done && audit_one_run(&recomputation, run, finding, error) &&
           audit_more(&recomputation, deck, start, finding, error);
    *wrong_trial = recomputation.wrong_trial;
    recomputation_close(&recomputation);
    free(deck);
    return done;
}

// A passing fault of this machine must not cost a volunteer the result.
static bool confirm(const Audit *audit, int64_t trial, Error *error) {
    Finding again = {0};
    Recomputation recomputation;
    bool done = recomputation_open(&recomputation, audit, trial, 1, error) &&
                run_and_compare(&recomputation, trial, &again, error);
    recomputation_close(&recomputation);
    return done && (again.wrong ||
                    fail(error, CAUSE_DEVICE_FAULT,
                         "two recomputations of trial %" PRId64 " differ, so %s is unreliable",
                         audit->program->first_trial + trial, audit->device->info.name));
}

// Longer runs are faster for each trial, but fewer, and so worse at finding a block of wrong
// trials. So a run takes some milliseconds at most, and a sample can have many.
int64_t audit_run_length(const Audit *audit) {
    enum { FEWEST_RUNS = 256, RUN_FLOPS = 1 << 24 };
    const Program *program = audit->program;
    if (audit->most_trials >= program->trial_count && isinf(audit->seconds)) {
        return program->trial_count;
    }
    const int64_t most = smaller(smaller(audit->most_trials, program->trial_count) / FEWEST_RUNS,
                                 program->most_lanes);
    int64_t length = 1; // a power of two fills the CPU's vectors
    while (2 * length <= most && 2 * (double)length * program->trial_flops <= RUN_FLOPS) {
        length *= 2;
    }
    return length;
}

bool audit_run(const Audit *audit, Finding *finding, Error *error) {
    *finding = (Finding){.coverage = {audit->program->trial_count, audit_run_length(audit), 0, 0}};
    int64_t wrong_trial = 0;
    return audit_runs(audit, finding, &wrong_trial, error) &&
           (!finding->wrong || confirm(audit, wrong_trial, error));
}
