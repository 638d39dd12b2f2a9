// `lockstep check`: what a workunit would do and need, without running it.
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "job/checkpoint.h"
#include "job/result.h"
#include "program/bands.h"
#include "program/stretch.h"
#include "program/work.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXPLAIN };

// The workunit as parsed, lowered and planned, which matters only if it is very long.
static uint64_t description_bytes(const Program *program) {
    enum { EACH = 1024 };
    return ((uint64_t)program->statement_count + (uint64_t)program->op_count) * EACH;
}

// Reading the inputs may take more than what the program keeps of them.
static uint64_t at_least_loading(const Workunit *workunit, const Program *program, uint64_t bytes) {
    const uint64_t loading = workunit_loading_bytes(workunit) + WORKING_BYTES;
    return (uint64_t)larger((int64_t)bytes, (int64_t)loading) + description_bytes(program);
}

// The CPU uses the spare buffer for fixed products alone.
static uint64_t cpu_spare_bytes(const Program *program) {
    int64_t most = 0;
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        most =
            larger(most, op->kind == OP_PRODUCT && op->product.fixed ? op->product.spare.bytes : 0);
    }
    return (uint64_t)smaller(most, MOST_CPU_PLANE_BYTES);
}

// On the CPU the loaded inputs and the buffers share one memory until the work begins.
static uint64_t peak_bytes(const Workunit *workunit, const Program *program) {
    return at_least_loading(workunit, program,
                            program->memory_bytes + cpu_spare_bytes(program) +
                                program->preset_bytes + program->gathered_bytes +
                                workunit_series_bytes(workunit));
}

// Beside a GPU the host holds the inputs and a checkpoint, or the result.
static uint64_t host_bytes(const Workunit *workunit, const Program *program) {
    return at_least_loading(workunit, program,
                            program->preset_bytes + program->variable_bytes +
                                program->output_bytes + program->gathered_bytes +
                                workunit_series_bytes(workunit) + WORKING_BYTES);
}

// `lines` has the line of each statement.
static ShortText stretch_place(LongestStretch stretch, const int *lines) {
    const int first = lines[stretch.first_statement], last = lines[stretch.last_statement];
    ShortText place;
    if (first == last) {
        snprintf(place.text, sizeof place.text, "line %d", first);
    } else {
        snprintf(place.text, sizeof place.text, "lines %d to %d", first, last);
    }
    return place;
}

static void print_stretch(const Program *program, const int *lines) {
    const LongestStretch stretch = longest_stretch(program);
    if (stretch.first_statement != NONE) {
        printf("  checkpoint  at most about %s of a slow core between two chances, at %s\n",
               duration_text(stretch.seconds).text, stretch_place(stretch, lines).text);
    }
}

// BOINC switches between projects every hour, and sooner on a computer that is in use.
static void warn_of_long_stretch(const Program *program, const int *lines) {
    static const double LONG_SECONDS = 10 * 60;
    const LongestStretch stretch = longest_stretch(program);
    if (stretch.seconds > LONG_SECONDS) {
        log_note("warning: %s may take a slow core %s with no chance of a checkpoint, and a "
                 "computer that is stopped more often never gets past that. Cut the work into a "
                 "loop over blocks, or submit the job with --gpu-only.",
                 stretch_place(stretch, lines).text, duration_text(stretch.seconds).text);
    }
}

static void print_text(const char *path, const Workunit *workunit, const Program *program,
                       const int *lines) {
    printf("%s is valid\n  digest      %s\n", path, workunit_digest(workunit));
    for (int i = 0; i < workunit_input_count(workunit); i++) {
        printf("  input       %s\n", workunit_input_path(workunit, i));
    }
    if (program->trials_op >= 0) {
        printf("  trials      %" PRId64 ", from %" PRId64 "; %sflop each\n", program->trial_count,
               program->first_trial, metric_text(program->trial_flops).text);
    }
    if (program->block > 1) {
        printf("  blocks      %" PRId64 " of %" PRId64 " trials\n",
               program->trial_count / program->block, program->block);
    }
    printf("  operations  %sflop\n", metric_text(program->flops).text);
    printf("  work        %.3g, an estimate of time in operations of a large f32 product\n",
           work_of_trials(program_work(program), program->trial_count));
    printf("  memory      %s on the CPU; or %s on a GPU and %s on its host\n",
           size_text((double)peak_bytes(workunit, program)).text,
           size_text((double)program->memory_bytes).text,
           size_text((double)host_bytes(workunit, program)).text);
    if (program->spare_bytes > 0) {
        printf("  spare       %s more for faster products, on an NVIDIA card that has it free\n",
               size_text((double)program->spare_bytes).text);
    }
    print_stretch(program, lines);
    printf("  result      %s\n", size_text((double)program->output_bytes).text);
    for (const Output *output = program->outputs; output < program->outputs + program->output_count;
         output++) {
        printf("  output      %s: %s %s\n", output->name, type_name(output->type),
               tuple_text(output->rank, output->shape).text);
    }
}

static json_t *outputs_json(const Program *program) {
    json_t *list = json_array();
    for (const Output *output = program->outputs; output < program->outputs + program->output_count;
         output++) {
        if (json_array_append_new(
                list, json_output(output->name, type_name(output->type), output->rank,
                                  output->shape, output->in_trials && !output->summary,
                                  output->summary ? summary_words[output->summary] : NULL)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *inputs_json(const Workunit *workunit) {
    json_t *list = json_array();
    for (int i = 0; i < workunit_input_count(workunit); i++) {
        if (json_array_append_new(
                list, json_pack("{s:o, s:o}", "name", json_text(workunit_input_name(workunit, i)),
                                "path", json_text(workunit_input_path(workunit, i)))) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool count_steps(const Program *program, double *steps, Error *error) {
    double *executions = count_executions(program, program->most_lanes, error);
    const bool counted = executions != NULL;
    for (int32_t i = 0; counted && i < program->op_count; i++) {
        *steps += executions[i];
    }
    free(executions);
    return counted;
}

static bool result_size_limit(const Workunit *workunit, const Program *program, uint64_t *bytes,
                              Error *error) {
    Archive outline = {0};
    bool known = result_outline(workunit, program, &outline, error) &&
                 archive_size_limit(&outline, bytes, error);
    archive_free(&outline);
    return known;
}

static json_t *report_json(const Workunit *workunit, const Program *program, Error *error) {
    uint64_t result_bytes = 0;
    uint64_t checkpoint_bytes = 0;
    double steps = 0;
    if (!count_steps(program, &steps, error) ||
        !result_size_limit(workunit, program, &result_bytes, error) ||
        !checkpoint_size_limit((LoweredJob){.workunit = workunit, .program = program},
                               &checkpoint_bytes, error)) {
        return NULL;
    }
    const double largest_buffer = (double)largest_buffer_bytes(program);
    json_t *report = workunit_manifest(workunit, program, error);
    json_t *needs =
        json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o, s:o}", "flops",
                  json_count(program->flops),                                             //
                  "trial_flops", json_count(program->trial_flops),                        //
                  "steps", json_count(steps),                                             //
                  "memory_bytes", json_count((double)peak_bytes(workunit, program)),      //
                  "device_memory_bytes", json_count((double)program->memory_bytes),       //
                  "largest_buffer_bytes", json_count(largest_buffer),                     //
                  "host_memory_bytes", json_count((double)host_bytes(workunit, program)), //
                  "result_bytes", json_count((double)result_bytes),                       //
                  "checkpoint_bytes", json_count((double)checkpoint_bytes),               //
                  "needs_f64", (program->needs & ABILITY_F64) != 0,                       //
                  "inputs", inputs_json(workunit),                                        //
                  "outputs", outputs_json(program));
    const Work work = program_work(program);
    json_t *estimates = json_pack(
        "{s:I, s:o, s:o, s:o, s:f}", "block", (json_int_t)program->block,                   //
        "work", json_count(work_of_trials(work, program->trial_count)),                     //
        "trial_work", json_count(program->trials_op == NONE ? work.setup : work.per_trial), //
        "spare_memory_bytes", json_count((double)program->spare_bytes),                     //
        "longest_stretch_seconds", longest_stretch(program).seconds);
    // Each call takes over its object, so both are made whatever becomes of the first.
    const int failures =
        json_object_update_new(report, needs) + json_object_update_new(report, estimates);
    if (failures != 0) {
        json_decref(report);
        return NULL;
    }
    return report;
}

static bool report(const Options *options, const Workunit *workunit, const Program *program,
                   Error *error) {
    int *lines = allocate((size_t)program->statement_count, sizeof *lines, error);
    if (!lines) {
        return false;
    }
    workunit_statement_lines(workunit, lines);
    warn_of_long_stretch(program, lines);
    bool printed = true;
    if (options->json) {
        printed = print_json(report_json(workunit, program, error), error);
    } else if (options->own[EXPLAIN]) {
        program_explain(program, lines, stdout);
    } else if (!options->quiet) {
        print_text(options->operands[0], workunit, program, lines);
    }
    free(lines);
    return printed;
}

static int check(const Options *options, Error *error) {
    if (options->own[EXPLAIN] && options->json) {
        error_set(error, CAUSE_INPUT, "give one of --explain and --json");
        return error_exit_code(error);
    }
    Program program = {0};
    Workunit *workunit = workunit_read(options->operands[0], &options->run.workunit, error);
    bool valid = workunit && lower_workunit(workunit, &options->run.lowering, &program, error) &&
                 report(options, workunit, &program, error);
    program_free(&program);
    workunit_free(workunit);
    return valid ? 0 : error_exit_code(error);
}

const Command check_command = {
    .name = "check",
    .operands = "FILE.wu",
    .summary = "Find a workunit's errors, outputs, cost and memory without running it.",
    .examples = "lockstep check examples/wigner.wu\n"
                "lockstep check examples/wigner.wu --set n=16384 --json\n"
                "lockstep check examples/ising.wu --explain",
    .min_operands = 1,
    .max_operands = 1,
    .groups = OPTIONS_WORKUNIT | OPTIONS_RANGE | OPTIONS_FUSION | OPTIONS_JSON | OPTIONS_INPUTS |
              OPTIONS_SUPERVISED,
    .own_options = {[EXPLAIN] = {"explain", NULL, "print the compiled operations and kernels"}},
    .run = check,
};
