// Builds the graph statement by statement: its blocks, its loops with the values that they carry,
// and the cuts at which the source's variables are known.
#include "base/numbers.h"
#include "lower/builder.h"

#include <stdlib.h>

static int32_t present_loop(const Builder *builder) {
    return builder->level == 0 ? NONE : builder->loops[builder->level - 1];
}

static void add_item(Compiler *compiler, ItemKind kind, int32_t index) {
    APPEND(compiler, compiler->outline, (Item){kind, index});
}

static int32_t add_block(Builder *builder, int32_t preamble_of) {
    Compiler *compiler = builder->compiler;
    int32_t block =
        APPEND(compiler, compiler->blocks, (Block){NONE, NONE, present_loop(builder), preamble_of});
    add_item(compiler, ITEM_BLOCK, block);
    return block;
}

void split_block(Builder *builder) {
    builder->block = add_block(builder, NONE);
}

static void start_block(Builder *builder) {
    split_block(builder);
    builder->block_values = 0;
    builder->block_work = builder->block_variables = 0;
}

static void cut_before(Builder *builder, int32_t statement) {
    Compiler *compiler = builder->compiler;
    Cut cut = {.boundary = {.statement = statement}, .loop = present_loop(builder)};
    for (int depth = 0; depth < builder->depth; depth++) {
        cut.boundary.round_offsets[depth] = builder->open[depth].offset;
    }
    add_item(compiler, ITEM_CUT, APPEND(compiler, compiler->cuts, cut));
    start_block(builder);
}

// A cut lets a run stop and save, and keeps kernels of a long source short. But it stores every
// live variable, so it must be worth that: n x n intermediates should never reach memory.
static bool wants_cut(const Builder *builder) {
    enum { MOST_VALUES = 512, WORK_PER_ELEMENT_STORED = 256, LEAST_WORK = 1 << 30 };
    const LowerOptions *options = builder->compiler->options;
    return options->unfused || builder->statement == options->boundary_statement ||
           builder->block_values >= MOST_VALUES ||
           (builder->block_work >= LEAST_WORK &&
            builder->block_work >= WORK_PER_ELEMENT_STORED * builder->block_variables);
}

static double elements_that_a_cut_stores(const Builder *builder, int32_t index) {
    const Value *value = value_at(builder->compiler, index);
    bool stored_anyway = value->is.block != builder->block || value->is.kind == VALUE_PRODUCT ||
                         value->is.kind == VALUE_ROWS;
    return stored_anyway ? 0 : (double)value_elements(value);
}

static void release(Builder *builder, int32_t assignment) {
    Compiler *compiler = builder->compiler;
    Binding *binding = &builder->bindings[assignment];
    if (binding->holding != NONE && !compiler->failed) {
        compiler->holdings.at[binding->holding].end_cut = compiler->cuts.count;
        builder->block_variables -= elements_that_a_cut_stores(builder, binding->value);
    }
    binding->holding = NONE;
}

static bool is_held(const Binding *binding) {
    return !binding->names_preset && binding->formula_steps == 0;
}

static void bind(Builder *builder, int32_t assignment, int32_t value) {
    Compiler *compiler = builder->compiler;
    release(builder, assignment);
    Binding *binding = &builder->bindings[assignment];
    binding->value = value;
    if (is_held(binding) && builder->clauses[assignment].last_use != NONE) {
        int32_t cut = compiler->cuts.count;
        binding->holding =
            APPEND(compiler, compiler->holdings, (Holding){assignment, value, cut, cut});
        builder->block_variables += elements_that_a_cut_stores(builder, value);
    }
}

static void release_dying(Builder *builder, int32_t statement) {
    for (int32_t dying = builder->bindings[statement].first_dying; dying != NONE;
         dying = builder->bindings[dying].next_dying) {
        release(builder, dying);
    }
}

enum { MOST_FORMULA_STEPS = 16, NO_FORMULA = MOST_FORMULA_STEPS + 1 };

// This follows from the source alone, so that all programs of a job agree on what checkpoints hold.
static int count_formula_steps(const Builder *builder, const Node *node) {
    if (node->meaning == MEANING_CONSTANT || node->meaning == MEANING_TYPE) {
        return 0;
    }
    if (node->meaning == MEANING_VARIABLE) {
        const int steps = builder->bindings[node->assignment].formula_steps;
        return steps > 0 ? steps : NO_FORMULA;
    }
    const Family family =
        node->meaning == MEANING_COMPUTED ? form_rules[node->form].family : FAMILY_OTHER;
    if (family == FAMILY_PATTERN) {
        return 1;
    }
    int steps = family == FAMILY_ELEMENTWISE || family == FAMILY_WHERE || family == FAMILY_CAST ||
                        family == FAMILY_REARRANGEMENT
                    ? 1
                    : NO_FORMULA;
    for (const Node *operand = node->operands; steps < NO_FORMULA && operand;
         operand = operand->next) {
        steps += count_formula_steps(builder, operand);
    }
    return steps;
}

static void build_assignment(Builder *builder, const Clause *clause) {
    const Node *node = clause->value;
    if (clause_is_static(clause)) {
        return;
    }
    // A name for a formula counts as a step, which keeps chains of names short.
    const bool must_be_held = clause->carried || builder->compiler->workunit->is_traced;
    const int steps = must_be_held ? NO_FORMULA : 1 + count_formula_steps(builder, node);
    if (steps < NO_FORMULA) {
        builder->bindings[builder->statement].formula_steps = (uint8_t)steps;
        return;
    }
    builder->bindings[builder->statement].names_preset =
        !must_be_held &&
        (node->meaning == MEANING_MATRIX ||
         (node->meaning == MEANING_VARIABLE && builder->bindings[node->assignment].names_preset));
    bind(builder, builder->statement, expression_value(builder, node));
}

// Loops

// The assignment that brings a carried variable into the loop, if this one is the variable's first
// in the loop's body; else NONE.
static int32_t entering_assignment(const Builder *builder, int32_t loop, int32_t statement) {
    const Clause *clause = &builder->clauses[statement];
    int32_t entering = clause->kind == CLAUSE_ASSIGNMENT ? clause->previous : NONE;
    return entering != NONE && entering < loop && builder->clauses[entering].last_use > loop
               ? entering
               : NONE;
}

static int32_t leaving_assignment(const Builder *builder, int32_t loop, int32_t statement) {
    const Clause *clauses = builder->clauses;
    while (clauses[statement].next != NONE && clauses[statement].next < clauses[loop].end) {
        statement = clauses[statement].next;
    }
    return statement;
}

static void build_statements(Builder *builder, int32_t first, int32_t end);

// The variables that the body assigned are released: the caller binds those that live on.
static void build_round(Builder *builder, int32_t loop) {
    const int32_t end = builder->clauses[loop].end;
    build_statements(builder, loop + 1, end + 1);
    for (int32_t i = loop + 1; i < end; i++) {
        release(builder, i);
    }
}

// Starts a copy of the body, which takes its carried variables from the copy before.
static void start_round(Builder *builder, int32_t loop, int64_t offset, bool cuts) {
    builder->open[builder->depth - 1].offset = offset;
    for (int32_t i = loop + 1; offset > 0 && i < builder->clauses[loop].end; i++) {
        int32_t entering = entering_assignment(builder, loop, i);
        if (entering != NONE) {
            bind(builder, entering, builder->bindings[leaving_assignment(builder, loop, i)].value);
        }
    }
    if (cuts) {
        cut_before(builder, loop + 1);
    }
}

// A carried variable, as the loop is being built.
typedef struct Carry {
    int32_t entering, leaving; // assignments
    int32_t value;
} Carry;
typedef LIST_OF(Carry) Carries;

static void find_carries(Builder *builder, int32_t loop, Carries *carries) {
    for (int32_t i = loop + 1; i < builder->clauses[loop].end; i++) {
        int32_t entering = entering_assignment(builder, loop, i);
        if (entering != NONE) {
            Definition start =
                definition_like(builder, VALUE_COPY, builder->bindings[entering].value);
            Carry carry = {entering, leaving_assignment(builder, loop, i),
                           add_value(builder, start)};
            APPEND(builder->compiler, *carries, carry);
        }
    }
}

static int32_t enter_loop(Builder *builder, int32_t statement, int64_t count, int64_t stride) {
    Compiler *compiler = builder->compiler;
    const bool is_trials = builder->clauses[statement].kind == CLAUSE_TRIALS;
    const Loop loop = {.statement = statement,
                       .outer = present_loop(builder),
                       .preamble = add_block(builder, compiler->loops.count),
                       .depth = builder->depth - 1,
                       .count = count,
                       .stride = stride,
                       .is_trials = is_trials};
    int32_t index = APPEND(compiler, compiler->loops, loop);
    add_item(compiler, ITEM_LOOP, index);
    builder->loops[builder->level++] = index;
    builder->in_trials |= is_trials;
    return index;
}

static bool is_carried_here(const Builder *builder, int32_t index) {
    const Value *home = value_at(builder->compiler, value_home(builder->compiler, index));
    return home->is.kind == VALUE_CARRIED && home->level == builder->level;
}

static bool is_carried_unchanged(const Builder *builder, const Carries *carries, int32_t leaving) {
    for (int32_t i = 0; i < carries->count; i++) {
        if (carries->at[i].leaving == leaving) {
            return builder->bindings[leaving].value == carries->at[i].value;
        }
    }
    return false;
}

// Ends a round by copying each carried variable to where the next round finds it. Most of these
// copies vanish, as storage.c lets their sources lie there in the first place. They happen in any
// order, so a value that lies in one of their targets is first copied aside.
static void end_round(Builder *builder, int32_t loop, const Carries *carries) {
    const Clause *clauses = builder->clauses;
    for (int32_t i = loop + 1; i < clauses[loop].end; i++) {
        Binding *binding = &builder->bindings[i];
        if (clauses[i].kind == CLAUSE_ASSIGNMENT && clauses[i].last_use >= clauses[loop].end &&
            is_carried_here(builder, binding->value) &&
            !is_carried_unchanged(builder, carries, i)) {
            binding->value =
                add_value(builder, definition_like(builder, VALUE_COPY, binding->value));
        }
    }
    start_block(builder);
    for (int32_t i = 0; i < carries->count; i++) {
        const Carry *carry = &carries->at[i];
        Binding *leaving = &builder->bindings[carry->leaving];
        Definition copy = definition_like(builder, VALUE_COPY, leaving->value);
        copy.carried = carry->value;
        leaving->value = add_value(builder, copy);
    }
}

// What a loop made may depend on its last round, so later code must find it in memory.
static void mark_exits(Builder *builder, int32_t loop) {
    const Clause *clauses = builder->clauses;
    for (int32_t i = loop + 1; i < clauses[loop].end; i++) {
        Binding *binding = &builder->bindings[i];
        if (clauses[i].kind == CLAUSE_ASSIGNMENT && clauses[i].last_use >= clauses[loop].end &&
            is_held(binding)) {
            binding->value =
                add_value(builder, definition_like(builder, VALUE_EXIT, binding->value));
        }
    }
}

// A loop of the program over the first `count` rounds, with `stride` of them in its body.
static void build_going_round(Builder *builder, int32_t loop, int64_t count, int64_t stride) {
    Compiler *compiler = builder->compiler;
    Carries carries = {0};
    find_carries(builder, loop, &carries);
    const int32_t index = enter_loop(builder, loop, count, stride);
    builder->open[builder->depth - 1].goes_round = true;
    start_block(builder);
    for (int32_t i = 0; i < carries.count; i++) {
        Carry *carry = &carries.at[i];
        carry->value = add_value(builder, definition_like(builder, VALUE_CARRIED, carry->value));
        bind(builder, carry->entering, carry->value);
    }
    for (int64_t copy = 0; copy < stride; copy++) {
        start_round(builder, loop, copy, true);
        build_round(builder, loop);
    }
    end_round(builder, loop, &carries);
    free(carries.at);
    builder->open[builder->depth - 1].goes_round = false;
    builder->level--;
    add_item(compiler, ITEM_END, index);
    start_block(builder);
    mark_exits(builder, loop);
}

static void bind_survivors(Builder *builder, int32_t loop) {
    const Clause *clauses = builder->clauses;
    for (int32_t i = loop + 1; i < clauses[loop].end; i++) {
        if (clauses[i].kind == CLAUSE_ASSIGNMENT && clauses[i].last_use > clauses[loop].end) {
            bind(builder, i, builder->bindings[i].value);
        }
    }
}

// The rounds that a loop of the program does not take follow it, written out.
static void build_loop(Builder *builder, const Clause *clause) {
    Compiler *compiler = builder->compiler;
    const int32_t loop = builder->statement;
    const bool is_trials = clause->kind == CLAUSE_TRIALS;
    const int64_t count = is_trials ? compiler->program->trial_count : node_integer(clause->value);
    const int64_t stride = compiler->advice[loop].doubled ? 2 : 1;
    const bool unrolled = !is_trials && !compiler->options->unfused &&
                          (count < 2 * stride || compiler->advice[loop].unrolled);
    const int64_t taken = unrolled ? 0 : count - count % stride;
    builder->open[builder->depth++] = (OpenLoop){clause, count, 0, false};
    if (taken > 0) {
        build_going_round(builder, loop, taken, stride);
    }
    for (int64_t round = taken; round < count; round++) {
        start_round(builder, loop, round, taken > 0);
        build_round(builder, loop);
    }
    builder->depth--;
    release_dying(builder, clause->end);
    bind_survivors(builder, loop);
    if (taken == count && clause->end + 1 < compiler->program->statement_count) {
        cut_before(builder, clause->end + 1);
    }
}

static bool has_just_cut(const Builder *builder) {
    const Compiler *compiler = builder->compiler;
    const Boundary *last = &compiler->cuts.at[compiler->cuts.count - 1].boundary;
    bool is_here = last->statement == builder->statement;
    for (int depth = 0; depth < builder->depth; depth++) {
        is_here = is_here && last->round_offsets[depth] == builder->open[depth].offset;
    }
    return is_here;
}

static void build_statements(Builder *builder, int32_t first, int32_t end) {
    Compiler *compiler = builder->compiler;
    for (int32_t statement = first; statement < end && !compiler->failed; statement++) {
        const Clause *clause = &builder->clauses[statement];
        builder->statement = statement;
        if (wants_cut(builder) && !has_just_cut(builder)) {
            cut_before(builder, statement);
        }
        switch (clause->kind) {
        case CLAUSE_ASSIGNMENT: build_assignment(builder, clause); break;
        case CLAUSE_OUTPUT: build_output(builder, clause); break;
        case CLAUSE_REPEAT:
        case CLAUSE_TRIALS:
            build_loop(builder, clause);
            statement = clause->end;
            continue;
        case CLAUSE_END: continue; // what dies here lives on through the next round
        case CLAUSE_LOCKSTEP:
        case CLAUSE_PARAM:
        case CLAUSE_SEED:
        case CLAUSE_DEF:
        case CLAUSE_RETURN:
        case CLAUSE_KINDS: break;
        }
        release_dying(builder, statement);
    }
}

// Fills in the program's statements and loops, which follow from the source alone.
static void describe_source(Builder *builder) {
    Program *program = builder->compiler->program;
    int32_t open = NONE;
    for (int32_t i = 0; i < program->statement_count; i++) {
        const Clause *clause = &builder->clauses[i];
        const bool is_trials = clause->kind == CLAUSE_TRIALS;
        program->statements[i] = (Statement){.draws = clause->draws, .loop = open};
        if (clause->kind == CLAUSE_END) {
            open = program->loops[open].outer;
        } else if (is_trials || clause->kind == CLAUSE_REPEAT) {
            program->loops[program->loop_count] = (SourceLoop){
                .statement = i,
                .end_statement = clause->end,
                .outer = open,
                .depth = open == NONE ? 0 : program->loops[open].depth + 1,
                .count = is_trials ? program->trial_count : node_integer(clause->value),
                .draws_per_round = is_trials ? 0 : clause->draws_per_round};
            open = program->loop_count++;
        }
    }
}

static void list_last_uses(Builder *builder, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        builder->bindings[i] = (Binding){.holding = NONE, .first_dying = NONE};
    }
    for (int32_t i = 0; i < count; i++) {
        const Clause *clause = &builder->clauses[i];
        if (clause->kind == CLAUSE_ASSIGNMENT && clause->last_use != NONE) {
            builder->bindings[i].next_dying = builder->bindings[clause->last_use].first_dying;
            builder->bindings[clause->last_use].first_dying = i;
        }
    }
}

static int32_t count_clauses(const Syntax *syntax, ClauseKind kind) {
    int32_t count = 0;
    for (size_t i = 0; i < syntax->clause_count; i++) {
        count += syntax->clauses[i].kind == kind;
    }
    return count;
}

void build_graph(Compiler *compiler) {
    const Workunit *workunit = compiler->workunit;
    Program *program = compiler->program;
    const int32_t count = (int32_t)workunit->syntax.clause_count;
    const int32_t outputs = count_clauses(&workunit->syntax, CLAUSE_OUTPUT);
    Builder builder = {
        .compiler = compiler,
        .clauses = workunit->syntax.clauses,
        .table = compiler_allocate(compiler, SHARING_SLOTS, sizeof(int32_t)),
        .bindings = compiler_allocate(compiler, count, sizeof(Binding)),
        .presets = compiler_allocate(compiler, (int64_t)workunit->known_count, sizeof(int32_t))};
    program->statement_count = count;
    program->statements = compiler_allocate(compiler, count, sizeof(Statement));
    program->loops = compiler_allocate(compiler, count_clauses(&workunit->syntax, CLAUSE_END),
                                       sizeof(SourceLoop));
    program->outputs = compiler_allocate(compiler, outputs, sizeof(Output));
    compiler->output_values = compiler_allocate(compiler, 2 * outputs, sizeof(int32_t));
    cut_before(&builder, 0);
    // Value 0 stands in for any that could not be made, and marks the hash table's free slots.
    add_value(&builder, definition_of(VALUE_CONSTANT, TYPE_I64, 1, 1));
    if (!compiler->failed) {
        describe_source(&builder);
        list_last_uses(&builder, count);
        build_statements(&builder, 0, count);
    }
    free(builder.bindings);
    free(builder.presets);
    free(builder.table);
}
