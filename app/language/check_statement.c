// Checks statements: where each may stand, what names it may define, and the limits on loops.
#include "base/log.h"
#include "base/memory.h"
#include "language/checker.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_EXECUTED (UINT64_C(1) << 62)

static bool refuse_executed(Checker *checker, int32_t at) {
    return refuse(checker, at, "the workunit would execute more than the limit of 2^62 statements");
}

// What an argument reads is noted only once its call is known to stay.
static bool place_clause(Checker *checker, Clause *clause) {
    Syntax *syntax = &checker->workunit->syntax;
    if (!reserve(&syntax->clauses, &syntax->clause_capacity, syntax->clause_count + 1,
                 sizeof(Clause), checker->error)) {
        return false;
    }
    clause->loop = checker->loop;
    clause->call = checker->call;
    checker->clauses = syntax->clauses;
    checker->clause = (int32_t)syntax->clause_count++;
    checker->clauses[checker->clause] = *clause;
    if (clause->value && !(clause->kind == CLAUSE_ASSIGNMENT && clause->is_argument)) {
        note_uses(checker, clause->value, checker->clause);
    }
    if (clause_score(clause)) {
        note_uses(checker, clause_score(clause), checker->clause);
    }
    checker->executed += clause->kind == CLAUSE_END ? 0 : checker->runs[checker->depth];
    return checker->executed <= MAX_EXECUTED || refuse_executed(checker, clause->at);
}

static bool check_top_level(Checker *checker, const Clause *clause) {
    return checker->loop == NONE ||
           refuse(checker, clause->at, "'%s' cannot stand inside a loop; move it above line %d",
                  clause_words[clause->kind], clause_line(checker, checker->loop));
}

static bool refuse_defined(Checker *checker, const Clause *clause, const char *hint) {
    int32_t earlier = clause->name->defined_by;
    ClauseKind kind = checker->clauses[earlier].kind;
    return refuse(checker, clause->name_at, "'%s' is already %s, from line %d; %s",
                  clause->name->text,
                  kind == CLAUSE_PARAM        ? "a param"
                  : kind == CLAUSE_ASSIGNMENT ? "a variable"
                                              : "a loop's index",
                  clause_line(checker, earlier), hint);
}

static bool define_new_name(Checker *checker, const Clause *clause) {
    if (clause->name->defined_by != NONE) {
        return refuse_defined(checker, clause, "choose another name");
    }
    clause->name->defined_by = checker->clause;
    return true;
}

static bool check_param(Checker *checker, Clause *clause) {
    Node *value = clause->value;
    if (!check_top_level(checker, clause) || !check_expression(checker, value)) {
        return false;
    }
    if (!node_is_constant(value) && value->meaning != MEANING_TEXT) {
        return refuse(checker, value->start,
                      "a param must be a constant or a string; for other values leave out 'param'");
    }
    return place_clause(checker, clause) && define_new_name(checker, clause) &&
           apply_settings(checker, clause);
}

static bool check_seed(Checker *checker, Clause *clause) {
    if (!check_top_level(checker, clause)) {
        return false;
    }
    if (checker->has_seed || checker->has_drawn) {
        return refuse(checker, clause->at,
                      checker->has_seed ? "a workunit has only one 'seed'"
                                        : "'seed' must come before the first random draw");
    }
    if (!check_integer(checker, clause->value, "the seed") || !place_clause(checker, clause)) {
        return false;
    }
    checker->has_seed = true;
    checker->workunit->seed = node_integer(clause->value);
    return checker->workunit->seed >= 0 ||
           refuse(checker, clause->value->start, "the seed must be from 0 to 2^63-1");
}

static bool check_target(Checker *checker, const Clause *clause) {
    int32_t previous = clause->name->defined_by;
    if (previous != NONE && checker->clauses[previous].kind != CLAUSE_ASSIGNMENT) {
        return refuse_defined(checker, clause, "it cannot be assigned, so choose another name");
    }
    if (previous != NONE && previous < checker->workunit->trials) {
        return refuse(checker, clause->at,
                      "trials are independent, so they cannot assign to '%s', which comes from "
                      "line %d; choose a new name, and use 'output' to collect values",
                      clause->name->text, clause_line(checker, previous));
    }
    return true;
}

bool place_assignment(Checker *checker, Clause *clause) {
    const Meaning meaning = clause->value->meaning;
    if ((meaning == MEANING_TYPE || meaning == MEANING_SPARSE) && !clause_is_static(clause)) {
        return refuse(checker, clause->name_at,
                      "'%s' names a %s, so it can be assigned only once; choose another name",
                      clause->name->text, meaning == MEANING_TYPE ? "type" : "sparse matrix");
    }
    clause->previous = clause->name->defined_by;
    clause->next = clause->last_use = clause->last_mention = NONE;
    clause->home = (int32_t)checker->workunit->syntax.clause_count;
    if (!place_clause(checker, clause) || !check_mistakes(checker) || !note_tally(checker)) {
        return false;
    }
    if (clause->previous != NONE) {
        checker->clauses[clause->previous].next = checker->clause;
    }
    clause->name->defined_by = checker->clause;
    return true;
}

// Each name gets an assignment of its own.
static bool check_results(Checker *checker, Clause clause) {
    Node *call = clause.value;
    const int count = node_total(clause.targets);
    Node *results =
        arena_allocate(&checker->workunit->syntax.nodes, sizeof(Node) * count, checker->error);
    for (int i = 0; results && i < count; i++) {
        results[i] = *call;
    }
    bool checked = results && check_function_call(checker, call, results, count);
    for (const Node *target = clause.targets; checked && target; target = target->next) {
        clause.name = target->name;
        clause.name_at = target->at;
        clause.value = results++;
        checked = trace_node(checker, clause.value) && check_target(checker, &clause) &&
                  place_assignment(checker, &clause);
    }
    return checked;
}

static bool check_assignment(Checker *checker, Clause *clause) {
    if (clause->targets) {
        return check_results(checker, *clause);
    }
    return check_target(checker, clause) && check_nameable(checker, clause->value) &&
           place_assignment(checker, clause);
}

// A part holds it as a plain number.
static bool check_portion(Checker *checker, Node *portion, const char *what) {
    const bool wanted = checker->wants_constant;
    checker->wants_constant = true;
    const bool checked = check_integer(checker, portion, what);
    checker->wants_constant = wanted;
    return checked && (node_integer(portion) >= 1 ||
                       refuse(checker, portion->start, "%s must be at least 1", what));
}

static bool check_top(Checker *checker, const Clause *clause) {
    Node *score = clause_score(clause) ? clause_score(clause) : clause->value;
    if (checker->depth > 1) {
        return refuse(checker, clause->at, "'output top' cannot stand inside 'repeat'");
    }
    if (!check_portion(checker, clause->portion, "the number after 'top'") ||
        (score != clause->value && !check_value(checker, score))) {
        return false;
    }
    if (node_integer(clause->portion) > checker->workunit->block) {
        return refuse(checker, clause->portion->start, "a block has only %" PRId64 " trials",
                      checker->workunit->block);
    }
    return shape_elements(score->shape) == 1 ||
           refuse(checker, score->start, "a score is one number for each trial, not %s%s",
                  shape_text(score->shape).text,
                  score == clause->value ? "; add 'by' and a score" : "");
}

static bool check_summary(Checker *checker, const Clause *clause) {
    const Workunit *workunit = checker->workunit;
    const Node *value = clause->value;
    if (workunit->trials == NONE || !checker->clauses[workunit->trials].portion) {
        return refuse(checker, clause->at,
                      "'output %s' gives a result for each block of trials, so it stands inside "
                      "'trials COUNT by BLOCK'",
                      summary_words[clause->summary]);
    }
    if (clause->summary == SUMMARY_MEAN && !type_is_float(value->shape.type)) {
        return refuse(checker, value->start, "'mean' needs floats; write f64(%s)",
                      quote_node(checker, value).text);
    }
    return clause->summary != SUMMARY_TOP || check_top(checker, clause);
}

static bool check_output(Checker *checker, Clause *clause) {
    Name *name = clause->name;
    if (name->output != NONE) {
        return refuse(checker, clause->name_at,
                      "'%s' is already an output, on line %d; choose another name", name->text,
                      clause_line(checker, name->output));
    }
    if (!check_value(checker, clause->value) ||
        (clause->summary && !check_summary(checker, clause)) || !place_clause(checker, clause) ||
        !check_mistakes(checker)) {
        return false;
    }
    name->output = checker->clause;
    return true;
}

static bool require_whole_blocks(const Workunit *workunit, Error *error) {
    return (workunit->first_trial % workunit->block == 0 &&
            workunit->trial_count % workunit->block == 0) ||
           fail(error, CAUSE_INPUT,
                "%" PRId64 " trials from %" PRId64 " are not whole blocks: both numbers must be "
                "multiples of %" PRId64,
                workunit->trial_count, workunit->first_trial, workunit->block);
}

// The range is outside the digest, so one that is asked for simply takes the written one's place.
static bool check_trial_range(Checker *checker, const Clause *clause) {
    Workunit *workunit = checker->workunit;
    const WorkunitOptions *options = checker->options;
    Node *first = clause->first_trial;
    if ((first && !check_integer(checker, first, "the first trial")) ||
        (clause->portion && !check_portion(checker, clause->portion, "a block's size"))) {
        return false;
    }
    workunit->trials = (int32_t)workunit->syntax.clause_count;
    workunit->first_trial = options->trial_count ? options->first_trial
                            : first              ? node_integer(first)
                                                 : 0;
    workunit->trial_count =
        options->trial_count ? options->trial_count : node_integer(clause->value);
    workunit->block = clause->portion ? node_integer(clause->portion) : 1;
    node_set_number(clause->value, integer_number(workunit->trial_count));
    const bool in_range =
        require_trial_range(workunit->first_trial, workunit->trial_count, checker->error);
    if (!in_range || !require_whole_blocks(workunit, checker->error)) {
        const Node *blamed = in_range && clause->portion ? clause->portion
                             : first                     ? first
                                                         : clause->value;
        source_locate(checker->source, blamed->start, checker->error);
        return false;
    }
    return true;
}

// Far trials use the high half of a draw's number.
static bool check_draws_of_trial(Checker *checker, const Clause *trials) {
    const Workunit *workunit = checker->workunit;
    return workunit->first_trial + workunit->trial_count <= NEAR_TRIALS ||
           checker->draws <= UINT32_MAX ||
           refuse(checker, trials->at,
                  "with a trial past 2^32-2, each must make fewer than 2^32 random calls, not "
                  "%" PRIu64,
                  checker->draws);
}

static bool open_loop(Checker *checker, Clause *clause) {
    Node *count = clause->value;
    bool is_trials = clause->kind == CLAUSE_TRIALS;
    if ((is_trials && !check_top_level(checker, clause)) ||
        !check_integer(checker, count, "a loop's count")) {
        return false;
    }
    if (node_integer(count) < 1) {
        return refuse(checker, count->start, "a loop's count must be at least 1, not %" PRId64,
                      node_integer(count));
    }
    if (checker->depth == MAX_LOOP_DEPTH) {
        return refuse(checker, clause->at, "loops nest at most %d deep", MAX_LOOP_DEPTH);
    }
    if ((is_trials && !check_trial_range(checker, clause)) || !place_clause(checker, clause) ||
        (clause->name && !define_new_name(checker, clause))) {
        return false;
    }
    uint64_t runs = checker->runs[checker->depth];
    if (count->bits > MAX_EXECUTED / runs) {
        return refuse_executed(checker, count->start);
    }
    checker->runs[++checker->depth] = runs * count->bits;
    checker->loop = checker->clause;
    checker->draws = is_trials ? 0 : checker->draws;
    // Until the loop's end makes it a difference.
    checker->clauses[checker->loop].draws_per_round = checker->draws;
    return true;
}

static bool close_loop(Checker *checker, Clause *clause) {
    if (checker->loop == NONE) {
        return refuse(checker, clause->at, "this 'end' has no 'repeat' or 'trials' to close");
    }
    if (!place_clause(checker, clause) || !check_carried(checker) || !check_counts(checker)) {
        return false;
    }
    Clause *loop = &checker->clauses[checker->loop];
    if (loop->kind == CLAUSE_TRIALS && !check_draws_of_trial(checker, loop)) {
        return false;
    }
    loop->end = checker->clause;
    loop->draws_per_round = checker->draws - loop->draws_per_round;
    checker->draws += loop->draws_per_round * (loop->value->bits - 1);
    if (loop->name) {
        loop->name->defined_by = NONE;
    }
    checker->loop = loop->loop;
    checker->depth--;
    return true;
}

static bool check_by_kind(Checker *checker, Clause *clause) {
    switch (clause->kind) {
    case CLAUSE_LOCKSTEP:
        return checker->workunit->syntax.clause_count == 0
                   ? place_clause(checker, clause)
                   : refuse(checker, clause->at,
                            "'lockstep' stands only once, as the first statement");
    case CLAUSE_PARAM: return check_param(checker, clause);
    case CLAUSE_SEED: return check_seed(checker, clause);
    case CLAUSE_ASSIGNMENT: return check_assignment(checker, clause);
    case CLAUSE_OUTPUT: return check_output(checker, clause);
    case CLAUSE_REPEAT:
    case CLAUSE_TRIALS: return open_loop(checker, clause);
    case CLAUSE_END: return close_loop(checker, clause);
    case CLAUSE_DEF: // check_function.c takes these two
    case CLAUSE_RETURN:
    case CLAUSE_KINDS: break;
    }
    return true;
}

bool check_clause(Checker *checker, Clause clause) {
    clause.draws = checker->draws;
    checker->line = clause.line;
    return check_by_kind(checker, &clause);
}

static bool check_written(Checker *checker, const Clause *clause) {
    if (checker->workunit->trials != NONE && checker->loop == NONE && clause->kind != CLAUSE_END) {
        return refuse(checker, clause->at,
                      "'trials' must be the last statement; move this one above line %d or into "
                      "the trials",
                      clause_line(checker, checker->workunit->trials));
    }
    checker->wants_constant = clause->kind == CLAUSE_PARAM || clause->kind == CLAUSE_TRIALS;
    return clause->kind == CLAUSE_DEF ? check_def(checker, clause) : check_clause(checker, *clause);
}

static bool check_clauses(Checker *checker) {
    const Syntax *syntax = &checker->workunit->syntax;
    for (size_t i = 0; i < syntax->written_count; i++) {
        const Clause *clause = &syntax->written[i];
        if (!check_written(checker, clause)) {
            return false;
        }
        i += clause->kind == CLAUSE_DEF ? (size_t)clause->body_length + 1 : 0;
    }
    if (checker->loop != NONE) {
        const Clause *loop = &checker->clauses[checker->loop];
        return refuse(checker, loop->at, "this '%s' has no 'end'", clause_words[loop->kind]);
    }
    if (checker->options->trial_count && checker->workunit->trials == NONE) {
        return fail(checker->error, CAUSE_INPUT, "--trial-range: %s has no `trials`",
                    checker->source->path);
    }
    return check_later_rounds(checker);
}

// No error, as a job without outputs gives no wrong number, and still serves to time a device.
static void note_missing_output(const Workunit *workunit) {
    for (size_t i = 0; i < workunit->syntax.clause_count; i++) {
        if (workunit->syntax.clauses[i].kind == CLAUSE_OUTPUT || workunit->is_traced) {
            return;
        }
    }
    log_note("%s: the result will hold no values; write 'output name = value' to keep one",
             workunit->source.path);
}

bool check_workunit(Workunit *workunit, const WorkunitOptions *options, Error *error) {
    Checker checker = {.workunit = workunit,
                       .source = &workunit->source,
                       .options = options,
                       .error = error,
                       .loop = NONE,
                       .runs = {1},
                       .facts = fact_table_create(error)};
    bool checked = checker.facts && check_settings(&checker) && check_clauses(&checker) &&
                   check_inputs_are_used(&checker);
    fact_table_free(checker.facts);
    free(checker.tallies);
    if (checked) {
        extend_lives(workunit);
        note_missing_output(workunit);
    } else if (error->cause == CAUSE_INPUT) {
        describe_calls(workunit, checker.call, error);
    }
    return checked;
}
