// Outputs in the graph, and the window through which they pass if the host must gather them.
#include "base/numbers.h"
#include "base/text.h"
#include "lower/builder.h"

#include <assert.h>

// Beyond any machine, yet small enough that sums of sizes cannot overflow.
#define MAX_OUTPUT_BYTES 0x1p60

bool has_far_trials(const Compiler *compiler) {
    const Workunit *workunit = compiler->workunit;
    const Program *program = compiler->program;
    return larger(workunit->first_trial + workunit->trial_count,
                  program->first_trial + program->trial_count) > NEAR_TRIALS;
}

// Of an output inside `trials`, with its score.
static double bytes_of_trial(const Clause *clauses, const Clause *output) {
    const Node *score = clause_score(output);
    double bytes =
        (double)(shape_elements(output->value->shape) * type_size(output->value->shape.type));
    for (int32_t loop = output->loop; clauses[loop].kind == CLAUSE_REPEAT;
         loop = clauses[loop].loop) {
        bytes *= (double)node_integer(clauses[loop].value);
    }
    return bytes + (score ? (double)type_size(score->shape.type) : 0);
}

// A window is as large as a share of a small card allows, as the device rests between two.
void choose_window(Compiler *compiler) {
    enum { WINDOW_BYTES = 128 << 20, MOST_TRIALS = 1 << 24 };
    const Workunit *workunit = compiler->workunit;
    const Clause *clauses = workunit->syntax.clauses;
    Program *program = compiler->program;
    double bytes = workunit->is_traced;
    bool is_needed = has_far_trials(compiler);
    for (int32_t i = workunit->trials; i != NONE && (size_t)i < workunit->syntax.clause_count;
         i++) {
        bytes += clauses[i].kind == CLAUSE_OUTPUT ? bytes_of_trial(clauses, &clauses[i]) : 0;
        is_needed |= clauses[i].summary != SUMMARY_NONE;
    }
    for (size_t i = 0; workunit->trials != NONE && i < workunit->known_count; i++) {
        const Known *known = &workunit->knowns[i];
        bytes += known->series ? (double)matrix_bytes(&known->matrix) : 0;
        is_needed |= known->series != NULL;
    }
    if (is_needed && bytes > 0) {
        program->window_trial_bytes =
            (int64_t)(bytes < MAX_OUTPUT_BYTES ? bytes : MAX_OUTPUT_BYTES);
        const int64_t fitting = smaller(WINDOW_BYTES / program->window_trial_bytes, MOST_TRIALS);
        program->window = smaller(program->trial_count,
                                  larger(larger(1, fitting), compiler->options->least_lanes));
    }
}

// A device's leaves take at most half of their window again, and so do their results on the host.
void measure_windows(Compiler *compiler) {
    enum { CONTENDER_BYTES = 40 };
    Program *program = compiler->program;
    for (const Output *output = program->outputs; output < program->outputs + program->output_count;
         output++) {
        const int64_t entry = output->trial_elements * type_size(output->type);
        program->gathered_bytes += output_has_window(program, output) ? output_bytes(output) : 0;
        if (output->summary != SUMMARY_NONE) {
            const int64_t leaves = program->window * (entry + (output->top ? 8 : 0)) / 2;
            program->memory_bytes += (uint64_t)leaves;
            program->gathered_bytes +=
                SUMMARY_SCRATCH_BYTES + leaves +
                summary_room(output, program->block) * (2 * entry + CONTENDER_BYTES);
        }
    }
    program->gathered_bytes += (uint64_t)program->window_trial_bytes;
}

int64_t written_elements(const Compiler *compiler, const Value *output) {
    const int32_t index = output->is.output;
    return index % 2 ? 1 : compiler->program->outputs[index / 2].trial_elements;
}

static void add_axis(Output *output, int64_t length, double *bytes) {
    output->shape[output->rank++] = length;
    *bytes *= (double)length;
}

static bool describe_output(Builder *builder, const Clause *clause, Output *output) {
    Compiler *compiler = builder->compiler;
    Program *program = compiler->program;
    const Shape shape = clause->value->shape;
    const bool widens = clause->summary == SUMMARY_SUM && shape.type == TYPE_I32;
    *output = (Output){
        .name = clause->name->text,
        .type = widens ? TYPE_I64 : shape.type,
        .loop_depth = builder->depth,
        .in_trials = builder->in_trials,
        .statement = builder->statement,
        .trial_type = shape.type,
        .summary = clause->summary,
        .top = clause->portion ? node_integer(clause->portion) : 0,
        .score_type = (clause_score(clause) ? clause_score(clause) : clause->value)->shape.type};
    double bytes = (double)type_size(output->type);
    for (int depth = 0; depth < builder->depth; depth++) {
        const int64_t trials = depth == 0 && clause->summary ? program->block : 1;
        add_axis(output, divide_up(builder->open[depth].count, trials), &bytes);
    }
    if (output->top) {
        add_axis(output, output->top, &bytes);
    }
    if (!shape.scalar) {
        add_axis(output, shape.rows, &bytes);
        add_axis(output, shape.cols, &bytes);
    }
    if (bytes + (double)program->output_bytes > MAX_OUTPUT_BYTES / (clause->summary ? 256 : 1)) {
        error_set(compiler->error, CAUSE_NO_MEMORY,
                  "the output '%s' needs %s of memory, as it keeps a value for every round",
                  output->name, size_text(bytes).text);
        source_locate(&compiler->workunit->source, clause->name_at, compiler->error);
        compiler->failed = true;
        return false;
    }
    assert(!output->in_trials || output->shape[0] > 0);
    output->trial_elements = output_elements(output) / (output->in_trials ? output->shape[0] : 1) /
                             larger(1, output->top);
    program->output_bytes += (uint64_t)output_bytes(output);
    return true;
}

// An output that is written once is an ordinary value that lives to the end, so that a product can
// write it directly.
static int32_t output_value(Builder *builder, int32_t index, const Node *node) {
    const Program *program = builder->compiler->program;
    const Output *output = &program->outputs[index / 2];
    const int32_t operand = expression_value(builder, node);
    int64_t elements = value_elements(value_at(builder->compiler, operand));
    if (elements == output_elements(output) && !output_has_window(program, output)) {
        return add_value(builder, definition_like(builder, VALUE_COPY, operand));
    }
    Affine place = {0};
    for (int depth = builder->depth - 1; depth >= 0; depth--) {
        affine_add_round(&place, builder, depth, (uint64_t)elements);
        elements *= output->shape[depth];
    }
    Definition definition = definition_like(builder, VALUE_OUTPUT, operand);
    definition.operands[1] = affine_value(builder, place);
    definition.output = index;
    return add_value(builder, definition);
}

// A body that stands twice in the program meets its outputs twice.
void build_output(Builder *builder, const Clause *clause) {
    Compiler *compiler = builder->compiler;
    Program *program = compiler->program;
    int32_t number = program->output_count;
    while (number > 0 && program->outputs[number - 1].statement >= builder->statement) {
        number--;
    }
    if (number < program->output_count ||
        describe_output(builder, clause, &program->outputs[program->output_count++])) {
        const int32_t index = 2 * number;
        int32_t *values = &compiler->output_values[index];
        values[0] = values[1] = output_value(builder, index, clause->value);
        if (clause_score(clause)) {
            values[1] = output_value(builder, index + 1, clause_score(clause));
        }
    }
}
