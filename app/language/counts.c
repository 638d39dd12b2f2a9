// Refuses a loop that counts comparisons in f32, if the count could pass 2^24. From there on f32
// lacks the odd numbers, so each addition rounds, and the errors all lean one way.
#include "base/memory.h"
#include "language/checker.h"

#include <math.h>
#include <stdio.h>

#define F32_COUNT_LIMIT 0x1p24

// A value whose elements are whole numbers from 0 to `most`, which is not finite for any other.
typedef struct Count {
    double most;
    bool compares; // and is not made of constants alone
} Count;

static const Count NO_COUNT = {INFINITY, false};

// An assignment as a step of a running total.
struct Tally {
    Count count;
    double total;  // the constant that it started from, and the most that has been counted since
    int32_t base;  // the assignment that it adds counts to, or NONE; see skip_steps
    int32_t adder; // the last assignment that added comparisons, or NONE
};

static bool is_cast(const Node *node) {
    return form_rules[node->form].family == FAMILY_CAST;
}

static const Node *without_casts(const Node *node) {
    while (is_cast(node)) {
        node = node->operands;
    }
    return node;
}

static double constant_value(const Node *node) {
    return number_cast(node_number(node), TYPE_F64).real;
}

static Count count_of(const Checker *checker, const Node *node, int32_t base);

// For `where` the two are its branches.
static Count count_of_pair(const Checker *checker, const Node *node, int32_t base) {
    const Node *left = node->form == FORM_WHERE ? node->operands->next : node->operands;
    Count a = count_of(checker, left, base);
    Count b = count_of(checker, left->next, base);
    if (node->form == FORM_SUBTRACT) { // the misses, as in n - sum(hit)
        bool complements = node_is_constant(left) && b.compares && constant_value(left) >= b.most &&
                           constant_value(left) == floor(constant_value(left));
        return complements ? (Count){constant_value(left), true} : NO_COUNT;
    }
    if (!isfinite(a.most) || !isfinite(b.most)) {
        return NO_COUNT;
    }
    double most = node->form == FORM_ADD        ? a.most + b.most
                  : node->form == FORM_MULTIPLY ? a.most * b.most
                  : node->form == FORM_PRODUCT  ? a.most * b.most * left->shape.cols
                  : node->form == FORM_MINIMUM  ? fmin(a.most, b.most)
                                                : fmax(a.most, b.most);
    return (Count){most, a.compares || b.compares || node->form == FORM_WHERE};
}

// Computed indices could all have one target.
static Count count_added_at(const Checker *checker, const Node *node, int32_t base) {
    const Count old = count_of(checker, node->operands, base);
    const Count added = count_of(checker, node_operand(node, 3), base);
    Shape part = node_operand(node, 1)->shape;
    broadcast_into(&part, node_operand(node, 2)->shape);
    const double times = picks_a_block(node) ? 1 : (double)shape_elements(part);
    return (Count){old.most + times * added.most, old.compares || added.compares};
}

// The value of the assignment `base` is taken as 0, which leaves what is added to it.
static Count count_of(const Checker *checker, const Node *node, int32_t base) {
    if (node_is_constant(node)) {
        double value = constant_value(node);
        return value == 0 || value == 1 ? (Count){value, false} : NO_COUNT;
    }
    if (node->meaning == MEANING_VARIABLE) {
        return node->assignment == base ? (Count){0} : checker->tallies[node->assignment].count;
    }
    Form form = node->form;
    if (form_compares(form) ||
        ((node->meaning == MEANING_MATRIX || node->meaning == MEANING_ENTRY) &&
         checker->workunit->knowns[node->matrix].boolean)) {
        return (Count){1, true};
    }
    if (form == FORM_ZEROS || form == FORM_ONES || form == FORM_IDENTITY) {
        return (Count){form != FORM_ZEROS, false};
    }
    if (form == FORM_ADD || form == FORM_SUBTRACT || form == FORM_MULTIPLY ||
        form == FORM_PRODUCT || form == FORM_MINIMUM || form == FORM_MAXIMUM ||
        form == FORM_WHERE) {
        return count_of_pair(checker, node, base);
    }
    if (form == FORM_ADD_AT) {
        return count_added_at(checker, node, base);
    }
    if (form == FORM_SUM || form == FORM_TRACE) {
        Shape shape = node->operands->shape;
        int64_t terms =
            form == FORM_TRACE ? shape.rows : shape_elements(shape) / shape_elements(node->shape);
        Count count = count_of(checker, node->operands, base);
        return (Count){count.most * (double)terms, count.compares};
    }
    bool keeps_values = is_cast(node) || form == FORM_INDEX || form == FORM_TRANSPOSE ||
                        form == FORM_FLIPUD || form == FORM_FLIPLR || form == FORM_RESHAPE ||
                        form == FORM_ABS || form == FORM_MIN || form == FORM_MAX;
    return keeps_values ? count_of(checker, node->operands, base) : NO_COUNT;
}

static bool counts_comparisons(const Checker *checker, const Node *node, int32_t base) {
    Count count = count_of(checker, node, base);
    return count.compares && isfinite(count.most);
}

// How likely a variable in a sum is to be the running total, rather than what is added to it.
static int rank_as_base(const Checker *checker, const Name *assigned, int32_t assignment) {
    if (assignment == NONE) {
        return 0;
    }
    const Name *name = checker->clauses[assignment].name;
    Count count = checker->tallies[assignment].count;
    return name == assigned ? 4 : !isfinite(count.most) ? 3 : !count.compares ? 2 : 1;
}

// The assignment whose value the expression adds something to, or NONE.
static int32_t find_base(const Checker *checker, const Name *assigned, const Node *node) {
    node = without_casts(node->form == FORM_ADD_AT ? node->operands : node);
    if (node->form != FORM_ADD && node->form != FORM_WHERE) {
        return node->meaning == MEANING_VARIABLE ? node->assignment : NONE;
    }
    const Node *left = node->form == FORM_WHERE ? node->operands->next : node->operands;
    int32_t a = find_base(checker, assigned, left);
    int32_t b = find_base(checker, assigned, left->next);
    if (node->form == FORM_WHERE) {
        return a == b ? a : NONE;
    }
    return rank_as_base(checker, assigned, b) > rank_as_base(checker, assigned, a) ? b : a;
}

// Links a step to the total as it entered the open `loop`, so that no chain need be walked.
static void skip_steps(Tally *tallies, Tally *tally, int32_t loop) {
    if (tally->base > loop && tallies[tally->base].base != NONE) {
        tally->base = tallies[tally->base].base;
    }
}

bool note_tally(Checker *checker) {
    if (!reserve(&checker->tallies, &checker->tally_capacity, (size_t)checker->clause + 1,
                 sizeof(Tally), checker->error)) {
        return false;
    }
    const Clause *clause = &checker->clauses[checker->clause];
    const Node *start = without_casts(clause->value);
    Tally *tally = &checker->tallies[checker->clause];
    *tally = (Tally){.count = count_of(checker, clause->value, NONE), .base = NONE, .adder = NONE};
    int32_t base = find_base(checker, clause->name, clause->value);
    Count added = base == NONE ? NO_COUNT : count_of(checker, clause->value, base);
    if (!isfinite(added.most)) {
        tally->total = node_is_constant(start) ? fmax(constant_value(start), 0) : 0;
        return true;
    }
    tally->base = base;
    tally->total = checker->tallies[base].total + (added.compares ? added.most : 0);
    tally->adder = added.compares ? checker->clause : checker->tallies[base].adder;
    skip_steps(checker->tallies, tally, checker->loop);
    return true;
}

typedef struct CastText {
    char text[2 * sizeof(Quote) + 16];
} CastText;

// The same count in another type, cast before it is summed. A sum of i32 would be an i64.
static CastText cast_count(const Checker *checker, const Node *count, Type type) {
    const Node *bare = without_casts(count);
    const Node *axis = bare->form == FORM_SUM ? bare->operands->next : NULL;
    CastText cast;
    if (bare->shape.type == type) {
        snprintf(cast.text, sizeof cast.text, form_compares(bare->form) ? "(%s)" : "%s",
                 quote_node(checker, bare).text);
    } else if (bare->form == FORM_SUM && type != TYPE_I32) {
        snprintf(cast.text, sizeof cast.text, "sum(%s(%s)%s%s)", type_name(type),
                 quote_node(checker, without_casts(bare->operands)).text, axis ? ", " : "",
                 axis ? quote_node(checker, axis).text : "");
    } else {
        snprintf(cast.text, sizeof cast.text, "%s(%s)", type_name(type),
                 quote_node(checker, bare).text);
    }
    return cast;
}

bool check_count_type(Checker *checker, const Node *count, const Node *total) {
    Type type = total->shape.type;
    return count->shape.type != TYPE_F32 || !counts_comparisons(checker, count, NONE) ||
           refuse(checker, count->start,
                  "this count is f32 beside %s, and f32 counts exactly only up to 2^24; "
                  "write %s",
                  type_name(type), cast_count(checker, count, type).text);
}

// The first term that adds comparisons to `base`. NULL for where(hit, total + 1, total).
static const Node *find_term(const Checker *checker, const Name *assigned, const Node *node,
                             int32_t base) {
    if (find_base(checker, assigned, node) != base) {
        return counts_comparisons(checker, node, base) ? node : NULL;
    }
    node = without_casts(node);
    if (node->meaning != MEANING_COMPUTED) {
        return NULL;
    }
    const Node *term = NULL;
    const Node *operand = node->form == FORM_WHERE ? node->operands->next : node->operands;
    for (; operand && !term; operand = operand->next) {
        term = find_term(checker, assigned, operand, base);
    }
    return term;
}

static bool refuse_count(Checker *checker, int32_t entering, const Tally *tally) {
    const Clause *clauses = checker->clauses;
    int32_t first = entering;
    while (checker->tallies[first].base != NONE && clauses[first].previous != NONE) {
        first = clauses[first].previous;
    }
    const Clause *adder = &clauses[tally->adder];
    const Node *term = find_term(checker, adder->name, adder->value,
                                 find_base(checker, adder->name, adder->value));
    const char *name = clauses[first].name->text;
    return refuse(checker, (term ? term : adder->value)->start,
                  "'%s' could count to %.0f, but f32 counts exactly only up to 2^24; on line %d "
                  "write '%s = %s'%s%s",
                  name, tally->total, clause_line(checker, first), name,
                  cast_count(checker, clauses[first].value, TYPE_I64).text,
                  term ? ", and here " : "", term ? cast_count(checker, term, TYPE_I64).text : "");
}

// The first round has been counted; this adds the others.
static bool count_rounds(Checker *checker, int32_t entering, int32_t leaving) {
    Tally *tally = &checker->tallies[leaving];
    double each_round = tally->total - checker->tallies[entering].total;
    if (tally->base != entering || in_library(checker) || !(each_round > 0)) {
        return true;
    }
    double later = each_round * (double)(node_integer(checker->clauses[checker->loop].value) - 1);
    tally->total += later;
    tally->count.most += later;
    return checker->clauses[leaving].value->shape.type != TYPE_F32 ||
           tally->total <= F32_COUNT_LIMIT || refuse_count(checker, entering, tally);
}

bool check_counts(Checker *checker) {
    const Clause *clauses = checker->clauses;
    const int32_t loop = checker->loop;
    for (int32_t i = loop + 1; i < checker->clause; i++) {
        int32_t entering = clauses[i].kind == CLAUSE_ASSIGNMENT ? clauses[i].previous : NONE;
        if (entering != NONE && entering < loop &&
            !count_rounds(checker, entering, clauses[i].name->defined_by)) {
            return false;
        }
    }
    for (int32_t i = loop + 1; i < checker->clause; i++) {
        if (clauses[i].kind == CLAUSE_ASSIGNMENT) {
            skip_steps(checker->tallies, &checker->tallies[i], clauses[loop].loop);
        }
    }
    return true;
}
