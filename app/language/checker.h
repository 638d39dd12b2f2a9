// The checker gives every node its shape, type and meaning, works out constants, loads inputs, and
// refuses all that the language does not define. This is what its files share.
#pragma once
#include "language/contents.h"

typedef struct FactTable FactTable;
typedef struct Tally Tally;

typedef struct Checker {
    Workunit *workunit;
    const SourceText *source;
    const WorkunitOptions *options;
    Error *error;
    Clause *clauses;
    int32_t clause; // the one being checked
    int32_t loop;   // the clause that opens the innermost open loop, or NONE
    int depth;
    uint64_t runs[MAX_LOOP_DEPTH + 1]; // how often a statement at each depth is executed
    uint64_t executed;                 // statements so far
    uint64_t draws;                    // so far, with the open loops in their first round
    bool has_drawn, has_seed;
    bool measuring; // inside rows() or cols(), where only shapes matter
    FactTable *facts;
    Tally *tallies; // by clause
} Checker;

bool check_workunit(Workunit *workunit, const WorkunitOptions *options, Error *error);

// Any expression: a value, or the text of a string.
bool check_expression(Checker *checker, Node *node);
bool check_value(Checker *checker, Node *node);

// A constant integer; `what` names it in messages.
bool check_integer(Checker *checker, Node *node, const char *what);

// Each checks a node of its kind, operands first.
bool check_elementwise(Checker *checker, Node *node);
bool check_where(Checker *checker, Node *node);
bool check_power(Checker *checker, Node *node);
bool check_product(Checker *checker, Node *node);
bool check_index(Checker *checker, Node *node);
bool check_call(Checker *checker, Node *node);
bool check_literal(Checker *checker, Node *node);
bool check_load(Checker *checker, Node *node, int type); // a Type, or OWN_TYPE

// Gives a node a matrix's shape, unless that is beyond the limits.
bool set_shape(Checker *checker, Node *node, int64_t rows, int64_t cols, Type type);

// Widens a node's shape to take in an operand's. False, with no error set, if they do not match.
bool broadcast_into(Shape *shape, Shape operand);

// Refuses an operand whose type is outside the domain of the node's form.
bool check_domain(Checker *checker, const Node *node, const Node *operand);

// --set: every setting must name a param, and replaces its value.
bool check_settings(Checker *checker);
bool apply_settings(Checker *checker, Clause *param);

// At the `end` of the innermost loop: finds and checks the variables that it carries round.
bool check_carried(Checker *checker);

// At the end of the text: keeps values live to the end of the loops that read them again.
void extend_lives(Workunit *workunit);

// mistakes.c. The table is released with free().
FactTable *fact_table_create(size_t clause_count, Error *error);

// Refuses a checked subscript of A[R, C] that holds floats, or lies along the slice beside it.
bool check_subscript_kind(Checker *checker, const Node *index, int axis);

// After an assignment or output has been checked. In a loop, this sees the first round.
bool check_mistakes(Checker *checker);

// At the end of the text: examines all again, with what the loops carry into their second round.
bool check_later_rounds(Checker *checker);

// counts.c. The tallies are released with free(), and one is noted after each assignment.
Tally *tallies_create(size_t clause_count, Error *error);
void note_tally(Checker *checker);

// At the `end` of the innermost loop: refuses a count that is too large for f32.
bool check_counts(Checker *checker);

// For + or - of two types: if `count` counts comparisons in f32, refuses it with the cast to the
// type of `total`. A hint to cast `total` would lead to a count in f32.
bool check_count_type(Checker *checker, const Node *count, const Node *total);

// For messages.
typedef struct ShapeText {
    char text[48];
} ShapeText;
ShapeText shape_text(Shape shape);

static inline Quote quote_node(const Checker *checker, const Node *node) {
    return source_quote(checker->source, node->start, node->end);
}

static inline int clause_line(const Checker *checker, int32_t clause) {
    return source_line(checker->source, checker->clauses[clause].at);
}

// fold.c. Works out an operator or element-wise function of constants, in i64 or f64, where
// overflow and division by zero are errors. With a single operand it ignores `b`. Gives NULL, or
// what is wrong.
const char *fold_constants(Form form, Number a, Number b, Number *result);
