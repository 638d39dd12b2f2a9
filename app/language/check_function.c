// Functions. A call is written out where it stands: a copy of the body, with names of its own, is
// checked and placed before the statement that holds the call. Later passes see no calls.
#include "base/memory.h"
#include "language/checker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COPIED_NODES = 1 << 21 };

// A def's own names

// Visits each name that a def binds: once for each argument and assignment, and each loop's index.
typedef bool NameVisitor(Checker *checker, Name *name, bool assigns);

static bool visit_own_names(Checker *checker, const Clause *def, NameVisitor *visit) {
    bool going = true;
    for (const Clause *clause = def; going && clause->kind != CLAUSE_RETURN; clause++) {
        going = clause == def || !clause->name ||
                visit(checker, clause->name, clause->kind == CLAUSE_ASSIGNMENT);
        for (const Node *target = clause->targets; going && target; target = target->next) {
            going = visit(checker, target->name, true);
        }
    }
    return going;
}

static bool mark_own(Checker *checker, Name *name, bool assigns) {
    (void)checker, (void)assigns;
    name->local = name;
    return true;
}

static bool forget_own(Checker *checker, Name *name, bool assigns) {
    (void)checker, (void)assigns;
    name->local = NULL;
    return true;
}

static bool make_own(Checker *checker, Name *name, bool assigns) {
    if (!name->local && !(name->local = fresh_name(checker, name->text))) {
        return false;
    }
    name->local->assignments += assigns;
    return true;
}

Name *fresh_name(Checker *checker, const char *text) {
    Name *name = name_create(&checker->workunit->syntax.nodes, text, strlen(text), checker->error);
    if (name) {
        name->call = checker->call;
    }
    return name;
}

// Definitions

static bool check_sight(Checker *checker, const Node *node, bool in_load) {
    const Name *name = node->name;
    if (name->local && in_load) {
        return refuse(checker, node->at,
                      "a file is loaded once for all calls, so it cannot depend on '%s'; load it "
                      "outside, and pass the matrix as an argument",
                      name->text);
    }
    if (name->local ||
        (name->defined_by != NONE && checker->clauses[name->defined_by].kind == CLAUSE_PARAM)) {
        return true;
    }
    if (name->assignments == 0) {
        return refuse_unknown_name(checker, node);
    }
    return refuse(checker, node->at,
                  "a def sees only its arguments, its own variables and the params above it; pass "
                  "'%s' as an argument",
                  name->text);
}

// Files are loaded here, so that the digest has them whether or not the function is called.
static bool check_body_part(Checker *checker, Node *node, bool in_load) {
    if (node->form == FORM_NAME) {
        return (in_load && strcmp(node->name->text, "nan") == 0) ||
               check_sight(checker, node, in_load);
    }
    for (Node *operand = node->operands; operand; operand = operand->next) {
        if (!check_body_part(checker, operand, in_load || form_loads(node->form))) {
            return false;
        }
    }
    return in_load || !form_loads(node->form) || check_measured(checker, node);
}

bool check_def(Checker *checker, const Clause *def) {
    checker->in_def = true;
    bool checked = visit_own_names(checker, def, mark_own);
    for (const Clause *clause = def + 1; checked && clause[-1].kind != CLAUSE_RETURN; clause++) {
        for (Node *value = clause->value; checked && value; value = value->next) {
            checked = check_body_part(checker, value, false);
        }
    }
    visit_own_names(checker, def, forget_own);
    checker->in_def = false;
    return checked;
}

// Copies

// `place` is the call, if messages must point there and not into the library; else NULL.
static bool copy_nodes(Checker *checker, Node **link, const Node *place) {
    for (; *link; link = &(*link)->next) {
        Node *copy = syntax_node(&checker->workunit->syntax, checker->error);
        if (!copy) {
            return false;
        }
        *copy = **link;
        *link = copy;
        checker->copied_nodes++;
        if (copy->form == FORM_NAME && copy->name->local) {
            copy->name = copy->name->local;
        }
        if (place) {
            copy->start = place->start;
            copy->at = place->at;
            copy->end = place->end;
        }
        if (!copy_nodes(checker, &copy->operands, place)) {
            return false;
        }
    }
    return true;
}

static bool copy_clause(Checker *checker, Clause *clause, const Node *place) {
    if (clause->name && clause->name->local) {
        clause->name = clause->name->local;
    }
    if (place) {
        clause->at = clause->name_at = place->at;
        clause->line = checker->line;
    }
    return copy_nodes(checker, &clause->value, place) &&
           copy_nodes(checker, &clause->targets, place);
}

// From the `def` to its `return`, in new memory.
static Clause *copy_body(Checker *checker, const Clause *def, const Node *call) {
    const size_t count = (size_t)def->body_length + 1;
    Clause *body = allocate(count, sizeof *body, checker->error);
    bool copied = body && visit_own_names(checker, def, make_own);
    for (size_t i = 0; copied && i < count; i++) {
        body[i] = def[i];
        copied = copy_clause(checker, &body[i], in_library(checker) ? call : NULL);
    }
    visit_own_names(checker, def, forget_own);
    checker->copied_nodes += (int64_t)count;
    copied = copied && (checker->copied_nodes <= MOST_COPIED_NODES ||
                        refuse(checker, call->at,
                               "with all calls written out, the workunit is longer than the limit "
                               "of 2^21 terms; call the function in a 'repeat'"));
    if (!copied) {
        free(body);
        return NULL;
    }
    return body;
}

// Calls

static Clause binding(const Checker *checker, Name *name, Node *value) {
    return (Clause){.kind = CLAUSE_ASSIGNMENT,
                    .at = value->start,
                    .name_at = value->start,
                    .line = checker->line,
                    .name = name,
                    .value = value,
                    .draws = checker->draws};
}

bool place_value(Checker *checker, const char *name, Node *value) {
    Clause clause = binding(checker, fresh_name(checker, name), value);
    if (!clause.name) {
        return false;
    }
    clause.name->assignments = 1;
    return place_assignment(checker, &clause);
}

static bool bind_arguments(Checker *checker, const Clause *def, Node *arguments) {
    bool bound = true;
    for (const Node *target = def->targets; bound && target; target = target->next) {
        Clause clause = binding(checker, target->name, arguments);
        clause.is_argument = true;
        bound = place_assignment(checker, &clause);
        arguments = arguments->next;
    }
    return bound;
}

// Each result is a copy of the call that means the returned value.
static bool bind_results(Checker *checker, const Clause *returned, Node *results) {
    int number = 0;
    checker->line = returned->line;
    for (Node *value = returned->value; value; value = value->next, results++) {
        char name[24];
        snprintf(name, sizeof name, "return.%d", ++number);
        if (!check_value(checker, value) || !place_value(checker, name, value)) {
            return false;
        }
        name_clause(checker, results, checker->clause);
    }
    return true;
}

static bool check_body(Checker *checker, const Clause *body, Node *arguments, Node *results) {
    const Clause *returned = body + body->body_length;
    bool checked = bind_arguments(checker, body, arguments);
    for (const Clause *clause = body + 1; checked && clause < returned; clause++) {
        checked = check_clause(checker, *clause);
    }
    return checked && bind_results(checker, returned, results);
}

static bool enter_call(Checker *checker, const Node *node, bool is_library) {
    Workunit *workunit = checker->workunit;
    if (!reserve(&workunit->calls, &workunit->call_capacity, workunit->call_count + 1, sizeof(Call),
                 checker->error)) {
        return false;
    }
    workunit->calls[workunit->call_count++] =
        (Call){node->name, node->at, checker->call, is_library};
    checker->call = (int32_t)workunit->call_count;
    return true;
}

// Where a call began.
typedef struct Mark {
    size_t clause_count, call_count;
    uint64_t draws, executed;
    int32_t call, line;
} Mark;

// A call that is only measured, or gives a constant, leaves no statements. So a job and its parts,
// whose params are plain numbers, count their statements alike.
static void leave_call(Checker *checker, const Mark *mark, const Clause *def, bool is_needed) {
    Workunit *workunit = checker->workunit;
    checker->call = mark->call;
    checker->line = mark->line;
    if (is_needed) {
        int32_t clause = (int32_t)mark->clause_count;
        for (const Node *target = def->targets; target; target = target->next, clause++) {
            note_uses(checker, checker->clauses[clause].value, clause);
        }
        return;
    }
    workunit->syntax.clause_count = mark->clause_count;
    workunit->call_count = mark->call_count;
    checker->executed = mark->executed;
}

static bool check_counts_of_call(Checker *checker, const Node *node, const Clause *def,
                                 const Node *arguments, int wanted) {
    const char *name = node->name->text;
    const int given = node_total(arguments);
    const int returned = node_total(def[def->body_length].value);
    if (given != node_total(def->targets)) {
        return refuse(checker, node->at, "'%s' takes %d argument%s, not %d", name,
                      node_total(def->targets), node_total(def->targets) == 1 ? "" : "s", given);
    }
    return returned == wanted ||
           refuse(checker, node->at,
                  "'%s' gives %d result%s; call it on a line of its own, with a name for each "
                  "before the '='",
                  name, returned, returned == 1 ? "" : "s");
}

bool write_out_call(Checker *checker, const Expansion *expansion) {
    const Node *node = expansion->call;
    const Workunit *workunit = checker->workunit;
    const Mark mark = {workunit->syntax.clause_count,
                       workunit->call_count,
                       checker->draws,
                       checker->executed,
                       checker->call,
                       checker->line};
    Node *results = expansion->results;
    if (!check_counts_of_call(checker, node, expansion->def, expansion->arguments,
                              expansion->result_count) ||
        !enter_call(checker, node, expansion->is_library)) {
        return false;
    }
    Clause *body = copy_body(checker, expansion->def, node);
    bool checked = body && check_body(checker, body, expansion->arguments, results) &&
                   (!expansion->folds || fold_call(checker, (int32_t)mark.clause_count, results));
    free(body);
    if (checked) {
        const bool is_idle = checker->measuring || checker->wants_constant ||
                             (expansion->result_count == 1 && node_is_constant(results));
        const bool is_needed = !is_idle || checker->draws != mark.draws;
        leave_call(checker, &mark, expansion->def, is_needed);
        for (int i = 0; !is_needed && i < expansion->result_count; i++) {
            results[i].meaning =
                node_is_constant(&results[i]) ? MEANING_CONSTANT : MEANING_COMPUTED;
        }
    }
    return checked;
}

bool check_function_call(Checker *checker, Node *node, Node *results, int count) {
    if (node->form != FORM_CALL) {
        return check_library_call(checker, node, results, count);
    }
    for (Node *argument = node->operands; argument; argument = argument->next) {
        if (!check_nameable(checker, argument)) {
            return false;
        }
    }
    const Workunit *workunit = checker->workunit;
    const Syntax *syntax = in_library(checker) ? &workunit->library : &workunit->syntax;
    return write_out_call(checker, &(Expansion){.call = node,
                                                .def = &syntax->written[node->name->def],
                                                .is_library = in_library(checker),
                                                .arguments = node->operands,
                                                .results = results,
                                                .result_count = count});
}
