// `lockstep check`: what a workunit would do and need, without running it.
#include "base/memory.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/printing.h"
#include "job/checkpoint.h"
#include "job/result.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXPLAIN };

// The workunit as parsed, lowered and planned, which matters only if it is very long.
static uint64_t description_bytes(const Program *program) {
    enum { EACH = 1024 };
    return ((uint64_t)program->statement_count + (uint64_t)program->op_count) * EACH;
}

// On the CPU the loaded inputs and the buffers share one memory until the work begins.
static uint64_t peak_bytes(const Program *program) {
    return program->memory_bytes + program->preset_bytes + description_bytes(program);
}

// Beside a GPU the host holds the inputs and a checkpoint, or the result.
static uint64_t host_bytes(const Program *program) {
    return program->preset_bytes + program->variable_bytes + program->output_bytes +
           description_bytes(program) + WORKING_BYTES;
}

static void print_text(const char *path, const Workunit *workunit, const Program *program) {
    printf("%s is valid\n  digest      %s\n", path, workunit_digest(workunit));
    for (int i = 0; i < workunit_input_count(workunit); i++) {
        printf("  input       %s\n", workunit_input_path(workunit, i));
    }
    if (program->trials_op >= 0) {
        printf("  trials      %" PRId64 ", from %" PRId64 "; %sflop each\n", program->trial_count,
               program->first_trial, metric_text(program->trial_flops).text);
    }
    printf("  operations  %sflop\n", metric_text(program->flops).text);
    printf("  memory      %s on the CPU; or %s on a GPU and %s on its host\n",
           size_text((double)peak_bytes(program)).text,
           size_text((double)program->memory_bytes).text,
           size_text((double)host_bytes(program)).text);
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
        if (json_array_append_new(list,
                                  json_output(output->name, type_name(output->type), output->rank,
                                              output->shape, output->in_trials)) != 0) {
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
                  json_count(program->flops),                                       //
                  "trial_flops", json_count(program->trial_flops),                  //
                  "steps", json_count(steps),                                       //
                  "memory_bytes", json_count((double)peak_bytes(program)),          //
                  "device_memory_bytes", json_count((double)program->memory_bytes), //
                  "largest_buffer_bytes", json_count(largest_buffer),               //
                  "host_memory_bytes", json_count((double)host_bytes(program)),     //
                  "result_bytes", json_count((double)result_bytes),                 //
                  "checkpoint_bytes", json_count((double)checkpoint_bytes),         //
                  "needs_f64", (program->needs & ABILITY_F64) != 0,                 //
                  "inputs", inputs_json(workunit),                                  //
                  "outputs", outputs_json(program));
    if (json_object_update_new(report, needs) != 0) {
        json_decref(report);
        return NULL;
    }
    return report;
}

static bool explain(const Workunit *workunit, const Program *program, Error *error) {
    int *lines = allocate((size_t)program->statement_count, sizeof *lines, error);
    if (!lines) {
        return false;
    }
    workunit_statement_lines(workunit, lines);
    program_explain(program, lines, stdout);
    free(lines);
    return true;
}

static int check(const Options *options, Error *error) {
    if (options->own[EXPLAIN] && options->json) {
        error_set(error, CAUSE_INPUT, "give one of --explain and --json");
        return error_exit_code(error);
    }
    Program program = {0};
    Workunit *workunit = workunit_read(options->operands[0], &options->run.workunit, error);
    bool valid = workunit && lower_workunit(workunit, &options->run.lowering, &program, error);
    if (valid && options->json) {
        valid = print_json(report_json(workunit, &program, error), error);
    } else if (valid && options->own[EXPLAIN]) {
        valid = explain(workunit, &program, error);
    } else if (valid && !options->quiet) {
        print_text(options->operands[0], workunit, &program);
    }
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
    .groups = OPTIONS_WORKUNIT | OPTIONS_FUSION | OPTIONS_JSON,
    .own_options = {[EXPLAIN] = {"explain", NULL, "print the compiled operations and kernels"}},
    .run = check,
};
