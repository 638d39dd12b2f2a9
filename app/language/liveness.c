// How long each assigned value lives, and which values a loop carries round. Checkpoints store the
// live variables, so this follows from the source alone, and must not change between releases.
#include "base/numbers.h"
#include "language/checker.h"

static void note_mentions(Checker *checker, const Node *node, int32_t clause, bool is_read) {
    if (node->meaning == MEANING_VARIABLE) {
        Clause *assignment = &checker->clauses[node->assignment];
        assignment->last_mention = (int32_t)larger(assignment->last_mention, clause);
        assignment->last_use = (int32_t)larger(assignment->last_use, is_read ? clause : NONE);
        return;
    }
    is_read = is_read && node->meaning == MEANING_COMPUTED;
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        note_mentions(checker, operand, clause, is_read);
    }
}

void note_uses(Checker *checker, const Node *node, int32_t clause) {
    note_mentions(checker, node, clause, true);
}

static bool same_shape(Shape a, Shape b) {
    return a.rows == b.rows && a.cols == b.cols && a.type == b.type && a.scalar == b.scalar;
}

static bool refuse_change(Checker *checker, int32_t entering, int32_t leaving) {
    const Clause *clause = &checker->clauses[leaving];
    Shape before = checker->clauses[entering].value->shape;
    Shape after = clause->value->shape;
    bool only_rank =
        before.type == after.type && shape_elements(before) == 1 && shape_elements(after) == 1;
    return refuse(checker, clause->at,
                  "the loop carries '%s' round, so it must keep its shape and type: it is %s on "
                  "line %d, but %s here%s",
                  clause->name->text, shape_text(before).text, clause_line(checker, entering),
                  shape_text(after).text,
                  only_rank                   ? "; A[0, 0] is the scalar in a 1 x 1 matrix"
                  : before.type != after.type ? "; cast one of the two"
                                              : "");
}

// The value that leaves one round enters the next, so both must lie in the same storage.
static void carry(Checker *checker, int32_t entering, int32_t leaving) {
    const Syntax *syntax = &checker->workunit->syntax;
    int32_t first = assignment_home(syntax, entering);
    int32_t second = assignment_home(syntax, leaving);
    checker->clauses[larger(first, second)].home = (int32_t)smaller(first, second);
    checker->clauses[entering].carried = checker->clauses[leaving].carried = true;
    checker->clauses[leaving].last_use = checker->clause;
}

bool check_carried(Checker *checker) {
    const Clause *clauses = checker->clauses;
    const int32_t loop = checker->loop;
    for (const Clause *clause = clauses + loop; clause < clauses + checker->clause; clause++) {
        int32_t entering = clause->kind == CLAUSE_ASSIGNMENT ? clause->previous : NONE;
        if (entering == NONE || entering > loop || clauses[entering].last_mention <= loop) {
            continue;
        }
        int32_t leaving = clause->name->defined_by;
        if (!same_shape(clauses[entering].value->shape, clauses[leaving].value->shape)) {
            return refuse_change(checker, entering, leaving);
        }
        if (clauses[entering].last_use > loop) {
            carry(checker, entering, leaving);
        }
    }
    return true;
}

// The end of the outermost loop round `use` that lies wholly between `made` and `replaced`.
static int32_t end_of_rereading(const Clause *clauses, int32_t use, int32_t made,
                                int32_t replaced) {
    int32_t loop = use == NONE ? NONE : clauses[use].loop;
    for (; loop > made && (replaced == NONE || clauses[loop].end < replaced);
         loop = clauses[loop].loop) {
        use = clauses[loop].end;
    }
    return use;
}

void extend_lives(Workunit *workunit) {
    Clause *clauses = workunit->syntax.clauses;
    for (int32_t i = 0; (size_t)i < workunit->syntax.clause_count; i++) {
        if (clauses[i].kind == CLAUSE_ASSIGNMENT) {
            clauses[i].last_use =
                end_of_rereading(clauses, clauses[i].last_use, i, clauses[i].next);
        }
    }
}
