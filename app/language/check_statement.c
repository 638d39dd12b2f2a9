// Checks statements: where each may stand, what names it may define, and the limits on loops.
#include "base/log.h"
#include "language/checker.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_EXECUTED (UINT64_C(1) << 62)

// Results and checkpoints store values under their names. With ".npy" after it, an output's name
// must also serve as a file name when a result is unzipped.
enum { MAX_NAME_LENGTH = 251 };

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
    return define_new_name(checker, clause) && apply_settings(checker, clause);
}

static bool check_seed(Checker *checker, const Clause *clause) {
    if (!check_top_level(checker, clause)) {
        return false;
    }
    if (checker->has_seed || checker->has_drawn) {
        return refuse(checker, clause->at,
                      checker->has_seed ? "a workunit has only one 'seed'"
                                        : "'seed' must come before the first random draw");
    }
    if (!check_integer(checker, clause->value, "the seed")) {
        return false;
    }
    checker->has_seed = true;
    checker->workunit->seed = node_integer(clause->value);
    return checker->workunit->seed >= 0 ||
           refuse(checker, clause->value->start, "the seed must be from 0 to 2^63-1");
}

static bool check_assignment(Checker *checker, Clause *clause) {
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
    if (!check_value(checker, clause->value) || !check_mistakes(checker)) {
        return false;
    }
    note_tally(checker);
    if (previous != NONE) {
        checker->clauses[previous].next = checker->clause;
    }
    clause->previous = previous;
    clause->next = clause->last_use = clause->last_mention = NONE;
    clause->home = checker->clause;
    clause->carried = false;
    clause->name->defined_by = checker->clause;
    return true;
}

static bool check_output(Checker *checker, const Clause *clause) {
    Name *name = clause->name;
    if (name->output != NONE) {
        return refuse(checker, clause->name_at,
                      "'%s' is already an output, on line %d; choose another name", name->text,
                      clause_line(checker, name->output));
    }
    if (!check_value(checker, clause->value) || !check_mistakes(checker)) {
        return false;
    }
    name->output = checker->clause;
    return true;
}

static bool refuse_executed(Checker *checker, int32_t at) {
    return refuse(checker, at, "the workunit would execute more than the limit of 2^62 statements");
}

static bool check_trial_range(Checker *checker, const Clause *clause) {
    Workunit *workunit = checker->workunit;
    Node *first = clause->first_trial;
    if (first && !check_integer(checker, first, "the first trial")) {
        return false;
    }
    workunit->trials = checker->clause;
    workunit->first_trial = first ? node_integer(first) : 0;
    workunit->trial_count = node_integer(clause->value);
    if (!require_trial_range(workunit->first_trial, workunit->trial_count, checker->error)) {
        source_locate(checker->source, (first ? first : clause->value)->start, checker->error);
        return false;
    }
    return true;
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
    if ((is_trials && !check_trial_range(checker, clause)) ||
        (clause->name && !define_new_name(checker, clause))) {
        return false;
    }
    uint64_t runs = checker->runs[checker->depth];
    if (count->bits > MAX_EXECUTED / runs) {
        return refuse_executed(checker, count->start);
    }
    checker->runs[++checker->depth] = runs * count->bits;
    checker->loop = checker->clause;
    clause->draws_per_round = checker->draws; // until the loop's end makes it a difference
    return true;
}

static bool close_loop(Checker *checker, const Clause *clause) {
    if (checker->loop == NONE) {
        return refuse(checker, clause->at, "this 'end' has no 'repeat' or 'trials' to close");
    }
    if (!check_carried(checker) || !check_counts(checker)) {
        return false;
    }
    Clause *loop = &checker->clauses[checker->loop];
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

static bool check_clause(Checker *checker, Clause *clause) {
    clause->loop = checker->loop;
    if (clause->kind == CLAUSE_END) {
        return close_loop(checker, clause);
    }
    if (checker->workunit->trials != NONE && checker->loop == NONE) {
        return refuse(checker, clause->at,
                      "'trials' must be the last statement; move this one above line %d or into "
                      "the trials",
                      clause_line(checker, checker->workunit->trials));
    }
    if (clause->name && clause->name->length > MAX_NAME_LENGTH) {
        return refuse(checker, clause->name_at, "a name has at most %d characters",
                      MAX_NAME_LENGTH);
    }
    checker->executed += checker->runs[checker->depth];
    if (checker->executed > MAX_EXECUTED) {
        return refuse_executed(checker, clause->at);
    }
    switch (clause->kind) {
    case CLAUSE_LOCKSTEP:
        return checker->clause == 0 ||
               refuse(checker, clause->at, "'lockstep' stands only once, as the first statement");
    case CLAUSE_PARAM: return check_param(checker, clause);
    case CLAUSE_SEED: return check_seed(checker, clause);
    case CLAUSE_ASSIGNMENT: return check_assignment(checker, clause);
    case CLAUSE_OUTPUT: return check_output(checker, clause);
    case CLAUSE_REPEAT:
    case CLAUSE_TRIALS: return open_loop(checker, clause);
    case CLAUSE_END: // checked above
    case CLAUSE_KINDS: break;
    }
    return true;
}

static bool check_clauses(Checker *checker) {
    for (; (size_t)checker->clause < checker->workunit->syntax.clause_count; checker->clause++) {
        if (!check_clause(checker, &checker->clauses[checker->clause])) {
            return false;
        }
    }
    if (checker->loop != NONE) {
        const Clause *loop = &checker->clauses[checker->loop];
        return refuse(checker, loop->at, "this '%s' has no 'end'", clause_words[loop->kind]);
    }
    return check_later_rounds(checker);
}

// No error, as a job without outputs gives no wrong number, and still serves to time a device.
static void note_missing_output(const Workunit *workunit) {
    for (size_t i = 0; i < workunit->syntax.clause_count; i++) {
        if (workunit->syntax.clauses[i].kind == CLAUSE_OUTPUT) {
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
                       .clauses = workunit->syntax.clauses,
                       .loop = NONE,
                       .runs = {1},
                       .facts = fact_table_create(workunit->syntax.clause_count, error),
                       .tallies = tallies_create(workunit->syntax.clause_count, error)};
    bool checked =
        checker.facts && checker.tallies && check_settings(&checker) && check_clauses(&checker);
    free(checker.facts);
    free(checker.tallies);
    if (checked) {
        extend_lives(workunit);
        note_missing_output(workunit);
    }
    return checked;
}
