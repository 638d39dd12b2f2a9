// Runs the passes of the lowering, and measures what the program asks of a device.
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "language/flops.h"
#include "lower/graph.h"

#include <stdlib.h>

static void find_needs(Program *program) {
    for (int32_t i = 0; i < program->kernel_count; i++) {
        for (int32_t k = 0; k < program->kernels[i]->instruction_count; k++) {
            program->needs |= type_abilities(program->kernels[i]->instructions[k].type);
        }
    }
    for (int32_t i = 0; i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        program->needs |= op->kind == OP_PRODUCT ? type_abilities(op->product.type)
                          : op->kind == OP_ROWS  ? type_abilities(op->rows.type)
                                                 : 0;
    }
}

static void measure_variables(Compiler *compiler) {
    Program *program = compiler->program;
    int64_t *changes = compiler_allocate(compiler, program->boundary_count + 1, sizeof *changes);
    if (!changes) {
        return;
    }
    for (int32_t i = 0; i < program->variable_count; i++) {
        const Variable *variable = &program->variables[i];
        int64_t bytes = variable->rows * variable->cols * type_size(variable->type) *
                        (variable->per_lane ? program->most_lanes : 1);
        changes[variable->first_boundary] += bytes;
        changes[variable->last_boundary + 1] -= bytes;
    }
    int64_t live = 0;
    for (int32_t i = 0; i < program->boundary_count; i++) {
        live += changes[i];
        program->variable_bytes = (uint64_t)larger((int64_t)program->variable_bytes, live);
    }
    free(changes);
}

static void measure_program(Compiler *compiler) {
    Program *program = compiler->program;
    const Flops flops = workunit_flops(compiler->workunit, program->trial_count);
    program->flops = flops.total;
    program->trial_flops = flops.per_trial;
    find_needs(program);
    measure_variables(compiler);
}

static void compiler_free(Compiler *compiler) {
    void *const lists[] = {compiler->values.at,    compiler->affines.at,      compiler->blocks.at,
                           compiler->loops.at,     compiler->cuts.at,         compiler->holdings.at,
                           compiler->outline.at,   compiler->schedule.at,     compiler->passes.at,
                           compiler->tenants.at,   compiler->instructions.at, compiler->copies.at,
                           compiler->output_values};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        free(lists[i]);
    }
}

static void run_passes(Compiler *compiler) {
    static void (*const passes[])(Compiler *) = {
        choose_window, build_graph,      choose_loop_modes, fuse_values,     write_code,
        share_storage, write_operations, assign_buffers,    measure_program, measure_windows};
    for (int i = 0; i < COUNT_OF(passes) && !compiler->failed && !compiler->must_retry; i++) {
        passes[i](compiler);
    }
    compiler_free(compiler);
}

static Program empty_program(const Workunit *workunit, const LowerOptions *options) {
    Program program = {.trials_op = NONE, .trial_count = 1, .block = workunit->block};
    if (workunit->trials != NONE) {
        const bool is_given = options->trial_count != 0;
        program.first_trial = is_given ? options->first_trial : workunit->first_trial;
        program.trial_count = is_given ? options->trial_count : workunit->trial_count;
    }
    return program;
}

// An attempt that is retried has added to the advice, so there are few.
bool lower_workunit(const Workunit *workunit, const LowerOptions *options, Program *program,
                    Error *error) {
    reset_float_modes(); // constants are folded
    *program = empty_program(workunit, options);
    Advice *advice = require_trial_range(program->first_trial, program->trial_count, error)
                         ? allocate(workunit->syntax.clause_count, sizeof *advice, error)
                         : NULL;
    Compiler compiler = {.failed = !advice, .must_retry = true};
    while (!compiler.failed && compiler.must_retry) {
        compiler = (Compiler){workunit, options, program, advice, .error = error};
        run_passes(&compiler);
        if (compiler.failed || compiler.must_retry) {
            program_free(program);
            *program = empty_program(workunit, options);
        }
    }
    free(advice);
    return !compiler.failed;
}
