// Lowers a workunit statement by statement: presets, loops, and the counting of draws.
#include "base/memory.h"
#include "base/numbers.h"
#include "workunit/lowering.h"

#include <stdlib.h>

static bool add_presets(Lowering *lowering) {
    const Workunit *workunit = lowering->workunit;
    Program *program = lowering->program;
    for (size_t i = 0; i < workunit->known_count; i++) {
        const Known *known = &workunit->knowns[i];
        int32_t *storage = &lowering->known_storages[i];
        if (known->last_use == NONE) {
            continue;
        }
        if (!add_storage(lowering, USE_VALUE, (int64_t)matrix_bytes(&known->matrix), storage)) {
            return false;
        }
        lowering->storages[*storage].last_statement = known->last_use;
        program->presets[program->preset_count++] = (Preset){*storage, &known->matrix};
    }
    return true;
}

static void find_last_statements(Lowering *lowering) {
    const Syntax *syntax = &lowering->workunit->syntax;
    for (int32_t i = 0; (size_t)i < syntax->clause_count; i++) {
        if (syntax->clauses[i].kind == CLAUSE_ASSIGNMENT) {
            Binding *home = &lowering->bindings[assignment_home(syntax, i)];
            home->last_statement =
                (int32_t)larger(home->last_statement, larger(i, syntax->clauses[i].last_use));
        }
    }
}

static Op loop_marker(OpKind kind, int64_t count, int32_t partner, int depth) {
    Op marker = {.kind = kind, .out = counting_view(0, 0, 0)};
    marker.loop.count = count;
    marker.loop.partner = partner;
    marker.loop.depth = depth;
    return marker;
}

static bool open_loop(Lowering *lowering, const Clause *clause) {
    Program *program = lowering->program;
    const bool is_trials = clause->kind == CLAUSE_TRIALS;
    const int depth = lowering->depth++;
    Affine index = {.adds_first_trial = is_trials};
    index.per_round[depth] = 1;
    if (is_trials) {
        Affine stream = index;
        stream.constant = 1;
        program->trials_op = program->op_count;
        lowering->draws = (Affine){0};
        if (!add_affine(lowering, &stream, &lowering->stream)) {
            return false;
        }
    } else {
        lowering->draws.per_round[depth] = (int64_t)clause->draws_per_round;
    }
    lowering->loops[depth].op = program->op_count;
    Op marker = loop_marker(OP_LOOP, is_trials ? program->trial_count : node_integer(clause->value),
                            NONE, depth);
    return add_affine(lowering, &index, &lowering->loops[depth].index) && emit(lowering, &marker);
}

static bool close_loop(Lowering *lowering) {
    Program *program = lowering->program;
    const int depth = --lowering->depth;
    const int32_t start = lowering->loops[depth].op;
    const int64_t count = program->ops[start].loop.count;
    Affine *draws = &lowering->draws;
    uint64_t later_rounds = (uint64_t)draws->per_round[depth] * (uint64_t)(count - 1);
    draws->constant = (int64_t)((uint64_t)draws->constant + later_rounds);
    draws->per_round[depth] = 0;
    program->ops[start].loop.partner = program->op_count;
    Op marker = loop_marker(OP_END, count, start, depth);
    return emit(lowering, &marker);
}

static bool lower_statement(Lowering *lowering) {
    const Clause *clause = &lowering->workunit->syntax.clauses[lowering->statement];
    Statement *statement = &lowering->program->statements[lowering->statement];
    statement->first_op = lowering->program->op_count;
    if (!add_affine(lowering, &lowering->draws, &statement->draws)) {
        return false;
    }
    switch (clause->kind) {
    case CLAUSE_ASSIGNMENT: return lower_assignment(lowering, clause);
    case CLAUSE_OUTPUT: return lower_output(lowering, clause);
    case CLAUSE_REPEAT:
    case CLAUSE_TRIALS: return open_loop(lowering, clause);
    case CLAUSE_END: return close_loop(lowering);
    default: return true;
    }
}

static bool lower_statements(Lowering *lowering) {
    const Workunit *workunit = lowering->workunit;
    Program *program = lowering->program;
    Error *error = lowering->error;
    size_t count = workunit->syntax.clause_count;
    program->statement_count = (int32_t)count;
    program->statements = allocate(count, sizeof(Statement), error);
    program->presets = allocate(workunit->known_count, sizeof(Preset), error);
    lowering->bindings = allocate(count, sizeof(Binding), error);
    lowering->known_storages = allocate(workunit->known_count, sizeof(int32_t), error);
    if (!program->statements || !program->presets || !lowering->bindings ||
        !lowering->known_storages || !add_presets(lowering) ||
        !add_affine(lowering, &(Affine){0}, &lowering->stream)) {
        return false;
    }
    find_last_statements(lowering);
    for (; lowering->statement < program->statement_count; lowering->statement++) {
        if (!lower_statement(lowering)) {
            return false;
        }
    }
    return true;
}

bool workunit_lower_trials(const Workunit *workunit, int64_t first, int64_t count, Program *program,
                           Error *error) {
    const bool has_trials = workunit->trials != NONE;
    *program = (Program){.trials_op = -1,
                         .first_trial = has_trials ? first : 0,
                         .trial_count = has_trials ? count : 1};
    Lowering lowering = {.workunit = workunit, .program = program, .error = error};
    bool lowered = require_trial_range(program->first_trial, program->trial_count, error) &&
                   lower_statements(&lowering) && assign_buffers(&lowering) &&
                   measure_program(program, error);
    free(lowering.bindings);
    free(lowering.known_storages);
    free(lowering.storages);
    if (!lowered) {
        program_free(program);
    }
    return lowered;
}

bool workunit_lower(const Workunit *workunit, Program *program, Error *error) {
    return workunit_lower_trials(workunit, workunit->first_trial, workunit->trial_count, program,
                                 error);
}

void program_free(Program *program) {
    free(program->ops);
    free(program->affines);
    free(program->statements);
    free(program->buffer_bytes);
    free(program->presets);
    free(program->variables);
    free(program->outputs);
    *program = (Program){.trials_op = -1};
}
