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
    Clause *clauses; // those placed so far. Checking any expression may place more, and move them
    int32_t clause;  // the one placed last
    int32_t call;    // whose body is being checked, from 1; or 0
    int32_t line;    // of the statement that is being checked
    int32_t loop;    // the clause that opens the innermost open loop, or NONE
    int depth;
    uint64_t runs[MAX_LOOP_DEPTH + 1]; // how often a statement at each depth is executed
    uint64_t executed;                 // statements so far
    uint64_t draws;                    // so far, with the open loops in their first round
    bool has_drawn, has_seed;
    bool measuring;      // inside rows() or cols(), where only shapes matter
    bool in_def;         // as it is defined, and not in a call
    bool wants_constant; // in a param or the range of trials, which a part holds as plain numbers
    int nesting;         // of expressions, through all open calls
    int64_t copied_nodes;
    FactTable *facts;
    Tally *tallies; // by clause
    size_t tally_capacity;
} Checker;

bool check_workunit(Workunit *workunit, const WorkunitOptions *options, Error *error);

// Checks a statement and places it, after the bodies of its calls.
bool check_clause(Checker *checker, Clause clause);

// Places an assignment whose value has been checked.
bool place_assignment(Checker *checker, Clause *clause);

// From the most that they accept to the least: a string, a type, a sparse matrix, a dense value.
bool check_expression(Checker *checker, Node *node);
bool check_nameable(Checker *checker, Node *node);
bool check_matrix(Checker *checker, Node *node);
bool check_value(Checker *checker, Node *node);

// An expression of which only the shape and type matter.
bool check_measured(Checker *checker, Node *node);

// Makes a node mean what a placed clause defines.
void name_clause(const Checker *checker, Node *node, int32_t clause);
bool refuse_unknown_name(Checker *checker, const Node *node);

// For a debugger, moves a checked operation into a statement of its own.
bool trace_node(Checker *checker, Node *node);

// A constant integer; `what` names it in messages.
bool check_integer(Checker *checker, Node *node, const char *what);
bool check_dimension(Checker *checker, Node *size);
bool check_axis_number(Checker *checker, Node *axis);
bool check_argument_count(Checker *checker, const Node *call);

// Each checks a node of its kind, operands first.
bool check_elementwise(Checker *checker, Node *node);
bool check_where(Checker *checker, Node *node);
bool check_power(Checker *checker, Node *node);
bool check_product(Checker *checker, Node *node);
bool check_index(Checker *checker, Node *node);
bool check_call(Checker *checker, Node *node);
bool check_list(Checker *checker, Node *node);
bool check_stack(Checker *checker, Node *node);
bool check_sequence(Checker *checker, Node *node);
bool check_transform(Checker *checker, Node *node);
bool check_part_assignment(Checker *checker, Node *node);
bool check_load(Checker *checker, Node *node);

// check_known.c. The next free entry, or NULL.
Known *add_known(Checker *checker);
void note_loading(Workunit *workunit, uint64_t bytes, uint64_t passing_bytes);

// What the arguments of a load say.
typedef struct Reading {
    const char *path, *name;
    const char *member;        // or NULL
    const Type *type;          // or NULL
    const TableOptions *table; // or NULL

    // In a part: the hashes of the whole array and of this slice, or NULL, and its first trial.
    const char *whole, *slice;
    int64_t first;
} Reading;

// check_entries.c
bool read_member(Checker *checker, const Reading *reading, Known *known);
bool read_series(Checker *checker, const Reading *reading, Known *known);
bool check_entry_place(Checker *checker, const Node *load);

// Makes a checked list of constants a Known.
bool add_literal(Checker *checker, Node *node);

// For checked operands whose shapes fit.
bool check_sparse_product(Checker *checker, Node *node);

// check_function.c and library.c

// A call of a def, with checked arguments. `results` start as copies of the call.
typedef struct Expansion {
    const Node *call;
    const Clause *def;
    bool is_library;
    bool folds; // its result is worked out as a constant
    Node *arguments;
    Node *results;
    int result_count;
} Expansion;

bool check_def(Checker *checker, const Clause *def);
bool check_function_call(Checker *checker, Node *node, Node *results, int count);
bool check_library_call(Checker *checker, Node *node, Node *results, int count);
bool write_out_call(Checker *checker, const Expansion *expansion);

// A variable of the present call that no text can name, and an assignment to such a one.
Name *fresh_name(Checker *checker, const char *text);
bool place_value(Checker *checker, const char *name, Node *value);

static inline bool in_library(const Checker *checker) {
    return checker->call > 0 && checker->workunit->calls[checker->call - 1].is_library;
}

// Gives a node a matrix's shape, unless that is beyond the limits.
bool set_shape(Checker *checker, Node *node, int64_t rows, int64_t cols, Type type);

// Widens a node's shape to take in an operand's. False, with no error set, if they do not match.
bool broadcast_into(Shape *shape, Shape operand);

// Gives a node the shape to which its checked operands broadcast.
bool broadcast_operands(Checker *checker, Node *node, Type type);

// The operand whose type the other takes, and whether it can.
const Node *leading_operand(const Node *a, const Node *b);
bool check_same_type(Checker *checker, const Node *node, const Node *a, const Node *b);

// Refuses an operand whose type is outside the domain of the node's form.
bool check_domain(Checker *checker, const Node *node, const Node *operand);

// --set: every setting must name a param, and replaces its value.
bool check_settings(Checker *checker);
bool apply_settings(Checker *checker, Clause *param);
char *locate_input(Checker *checker, const Name *name); // its path, in new memory
bool check_inputs_are_used(Checker *checker);

// Notes the variables that a checked expression reads or measures, as uses by a clause.
void note_uses(Checker *checker, const Node *node, int32_t clause);

// At the `end` of the innermost loop: finds and checks the variables that it carries round.
bool check_carried(Checker *checker);

// At the end of the text: keeps values live to the end of the loops that read them again.
void extend_lives(Workunit *workunit);

// mistakes.c
FactTable *fact_table_create(Error *error);
void fact_table_free(FactTable *table);

// Refuses a checked subscript of A[R, C] that holds floats, or lies along the slice beside it.
bool check_subscript_kind(Checker *checker, const Node *index, int axis);

// After an assignment or output has been placed. In a loop, this sees the first round.
bool check_mistakes(Checker *checker);

// At the end of the text: examines all again, with what the loops carry into their second round.
bool check_later_rounds(Checker *checker);

// counts.c. The tallies are released with free(), and one is noted after each assignment.
bool note_tally(Checker *checker);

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
    return checker->clauses[clause].line;
}

// fold.c. Works out an operator or element-wise function of constants, in i64 or f64, where
// overflow and division by zero are errors. Operands that it lacks repeat the last. Gives NULL, or
// what is wrong.
const char *fold_constants(Form form, Number a, Number b, Number c, Number *result);

// Makes a constant of the result of an element-wise text, which is written out from a clause on.
bool fold_call(Checker *checker, int32_t first, Node *result);
