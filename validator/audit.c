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

// A program over some consecutive blocks, on the device. Blocks are counted from the job's first.
typedef struct Recomputation {
    const Audit *audit;
    Program program;
    Execution *execution;
    void *values;        // room for its largest output
    int64_t wrong_block; // of the last difference
    double start;        // by the clock
    int64_t audited;     // before the present run
} Recomputation;

static int64_t count_blocks(const Program *program) {
    return program->trial_count / program->block;
}

static int64_t first_trial_in(const Audit *audit, int64_t block) {
    return audit->program->first_trial + block * audit->program->block;
}

static int64_t most_blocks(const Audit *audit) {
    return smaller((audit->most_trials - 1) / audit->program->block + 1,
                   count_blocks(audit->program));
}

static bool recomputation_open(Recomputation *recomputation, const Audit *audit, int64_t first,
                               int64_t count, Error *error) {
    *recomputation = (Recomputation){.audit = audit, .start = clock_seconds()};
    Program *program = &recomputation->program;
    if (!lower_workunit(audit->workunit,
                        &(LowerOptions){.first_trial = first_trial_in(audit, first),
                                        .trial_count = count * audit->program->block},
                        program, error)) {
        return false;
    }
    int64_t largest = 0;
    for (int32_t i = 0; i < program->output_count; i++) {
        largest = larger(largest, output_bytes(&program->outputs[i]));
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

static bool compare_output(Recomputation *recomputation, int32_t index, int64_t first,
                           Finding *finding, Error *error) {
    const Output *output = &recomputation->program.outputs[index];
    const Array *array = archive_find(recomputation->audit->claimed, output->name);
    const int64_t size = type_size(array->type);
    const int64_t blocks = output->in_trials ? count_blocks(&recomputation->program) : 1;
    const int64_t per_block = output_elements(output) / blocks;
    const int64_t start = output->in_trials ? first * per_block : 0;
    if (!execution_read_output(recomputation->execution, index, recomputation->values, error)) {
        return false;
    }
    canonicalize_nans(array->type, recomputation->values, output_elements(output));
    for (int64_t block = 0; block < blocks && !finding->wrong; block++) {
        Stretch stretch = {array, start + block * per_block, per_block};
        finding->wrong = !same_elements(stretch, (char *)array->data + stretch.first * size,
                                        (char *)recomputation->values + block * per_block * size,
                                        "the recomputation", &finding->difference);
        recomputation->wrong_block = first + block;
    }
    return true;
}

// A sample ends with its trials or with its time, whichever runs out first.
static Request show_progress(void *context, double fraction_done) {
    const Recomputation *recomputation = context;
    const Audit *audit = recomputation->audit;
    double blocks = (double)recomputation->audited +
                    fraction_done * (double)count_blocks(&recomputation->program);
    double by_trials = blocks / (double)most_blocks(audit);
    double by_time = (clock_seconds() - recomputation->start) / audit->seconds;
    progress_update(audit->progress, fmin(fmax(by_trials, by_time), 1));
    return REQUEST_CONTINUE;
}

// Runs from where the execution stands. Only its first run makes the outputs outside `trials`.
static bool run_and_compare(Recomputation *recomputation, int64_t first, Finding *finding,
                            Error *error) {
    const Watcher watcher = {show_progress, recomputation, NULL};
    recomputation->audited = finding->coverage.audited_blocks;
    bool done = execution_advance(recomputation->execution,
                                  recomputation->audit->progress ? &watcher : NULL, error);
    for (int32_t i = 0; done && !finding->wrong && i < recomputation->program.output_count; i++) {
        const Output *output = &recomputation->program.outputs[i];
        if (output->in_trials || finding->coverage.audited_runs == 0) {
            done = compare_output(recomputation, i, first, finding, error);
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
static int64_t first_block_of(Coverage coverage, int64_t run) {
    return smaller(run * coverage.run_length, coverage.blocks - coverage.run_length);
}

static bool audit_one_run(Recomputation *recomputation, int64_t run, Finding *finding,
                          Error *error) {
    Coverage *coverage = &finding->coverage;
    bool done = run_and_compare(recomputation, first_block_of(*coverage, run), finding, error);
    coverage->audited_runs++;
    coverage->audited_blocks +=
        smaller(coverage->run_length, coverage->blocks - run * coverage->run_length);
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
    while (done && !finding->wrong && coverage->audited_blocks < most_blocks(audit)) {
        double spent = clock_seconds() - start;
        if (spent + run_seconds(&recomputation->program, coverage->audited_runs, first, spent) >
            audit->seconds) {
            break;
        }
        int64_t run = 0;
        done = draw_run(deck, *coverage, &run, error);
        execution_repeat_trials(recomputation->execution,
                                first_trial_in(audit, first_block_of(*coverage, run)));
        done = done && audit_one_run(recomputation, run, finding, error);
    }
    return done;
}

static bool audit_runs(const Audit *audit, Finding *finding, int64_t *wrong_block, Error *error) {
    const Coverage coverage = finding->coverage;
    int64_t run = 0;
    Recomputation recomputation = {0};
    uint32_t *deck = allocate((size_t)count_runs(coverage), sizeof *deck, error);
    bool done = deck && draw_run(deck, coverage, &run, error) &&
                recomputation_open(&recomputation, audit, first_block_of(coverage, run),
                                   coverage.run_length, error);
    double start = clock_seconds();
    done = done && audit_one_run(&recomputation, run, finding, error) &&
           audit_more(&recomputation, deck, start, finding, error);
    *wrong_block = recomputation.wrong_block;
    recomputation_close(&recomputation);
    free(deck);
    return done;
}

// A passing fault of this machine must not cost a volunteer the result.
static bool confirm(const Audit *audit, int64_t block, Error *error) {
    Finding again = {0};
    Recomputation recomputation;
    bool done = recomputation_open(&recomputation, audit, block, 1, error) &&
                run_and_compare(&recomputation, block, &again, error);
    recomputation_close(&recomputation);
    return done && (again.wrong ||
                    fail(error, CAUSE_DEVICE_FAULT,
                         "two recomputations from trial %" PRId64 " differ, so %s is unreliable",
                         first_trial_in(audit, block), audit->device->info.name));
}

// Longer runs are faster for each trial, but fewer, and so worse at finding a stretch of wrong
// trials. So a run takes some milliseconds at most, and a sample can have many.
int64_t audit_run_length(const Audit *audit) {
    enum { FEWEST_RUNS = 256, MOST_RUNS = 1 << 30, RUN_FLOPS = 1 << 24 };
    const Program *program = audit->program;
    if (most_blocks(audit) == count_blocks(program) && isinf(audit->seconds)) {
        return count_blocks(program);
    }
    const double block_flops = program->trial_flops * (double)program->block;
    const int64_t most =
        smaller(most_blocks(audit) / FEWEST_RUNS, program->most_lanes / program->block);
    int64_t length = 1; // a power of two fills the CPU's vectors
    while ((2 * length <= most && 2 * (double)length * block_flops <= RUN_FLOPS) ||
           count_blocks(program) / length > MOST_RUNS) {
        length *= 2;
    }
    return length;
}

bool audit_run(const Audit *audit, Finding *finding, Error *error) {
    *finding = (Finding){.coverage = {count_blocks(audit->program), audit_run_length(audit), 0, 0}};
    int64_t wrong_block = 0;
    return audit_runs(audit, finding, &wrong_block, error) &&
           (!finding->wrong || confirm(audit, wrong_block, error));
}
