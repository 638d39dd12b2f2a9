// Checks names and indexing, and hands every other expression to the file for its kind.
#include "base/numbers.h"
#include "language/checker.h"
#include "language/hints.h"

#include <inttypes.h>
#include <stdio.h>

ShapeText shape_text(Shape shape) {
    ShapeText shown;
    if (shape.scalar) {
        snprintf(shown.text, sizeof shown.text, "an %s scalar", type_name(shape.type));
    } else {
        snprintf(shown.text, sizeof shown.text, "%d x %d %s", shape.rows, shape.cols,
                 type_name(shape.type));
    }
    return shown;
}

bool set_shape(Checker *checker, Node *node, int64_t rows, int64_t cols, Type type) {
    if (rows > MAX_DIMENSION || cols > MAX_DIMENSION || rows * cols > MAX_ELEMENTS) {
        return refuse(
            checker, node->at, "a %" PRId64 " x %" PRId64 " matrix is beyond the limit of %s", rows,
            cols, larger(rows, cols) > MAX_DIMENSION ? "2^31-1 rows or columns" : "2^32 elements");
    }
    node->shape = (Shape){.rows = (int32_t)rows, .cols = (int32_t)cols, .type = type};
    return true;
}

bool broadcast_into(Shape *shape, Shape operand) {
    bool match = (shape->rows == operand.rows || shape->rows == 1 || operand.rows == 1) &&
                 (shape->cols == operand.cols || shape->cols == 1 || operand.cols == 1);
    if (match) {
        shape->rows = (int32_t)larger(shape->rows, operand.rows);
        shape->cols = (int32_t)larger(shape->cols, operand.cols);
        shape->scalar = shape->scalar && operand.scalar;
    }
    return match;
}

bool refuse_unknown_name(Checker *checker, const Node *node) {
    const Name *name = node->name;
    if (name->assignments > 0) {
        return refuse(checker, node->at, "'%s' is used before it is assigned", name->text);
    }
    if (name->output != NONE) {
        return refuse(checker, node->at,
                      "'%s' is an output, not a variable; write '%s = ...' and 'output %s = %s'",
                      name->text, name->text, name->text, name->text);
    }
    for (const Clause *loop = checker->clauses; loop <= checker->clauses + checker->clause;
         loop++) {
        if (loop->kind == CLAUSE_REPEAT && loop->name == name) {
            return refuse(checker, node->at, "the index '%s' ended with its loop", name->text);
        }
    }
    if (name->def != NONE) {
        return refuse(checker, node->at, "'%s' is a function; call it with its arguments",
                      name->text);
    }
    if (name->function) {
        return refuse(checker, node->at, "'%s' is a function; write %s(%s)", name->text, name->text,
                      form_rules[name->function].params);
    }
    return refuse(checker, node->at, "unknown name '%s'%s", name->text,
                  hint_for_word(&checker->workunit->syntax, name->text, ROLE_VALUE).text);
}

void name_clause(const Checker *checker, Node *node, int32_t clause) {
    const Clause *definition = &checker->clauses[clause];
    const Node *value = definition->value;
    node->shape = value->shape;
    if (definition->kind == CLAUSE_REPEAT || definition->kind == CLAUSE_TRIALS) {
        node->meaning = MEANING_LOOP_INDEX;
        node->loop_depth = 0;
        for (int32_t loop = definition->loop; loop != NONE; loop = checker->clauses[loop].loop) {
            node->loop_depth++;
        }
    } else if (definition->kind == CLAUSE_PARAM || clause_is_static(definition)) {
        node->meaning = value->meaning;
        node->bits = value->bits; // and with them the rest of their union
    } else {
        node->meaning = MEANING_VARIABLE;
        node->assignment = clause;
    }
}

static bool check_name(Checker *checker, Node *node) {
    if (node->name->defined_by == NONE) {
        return refuse_unknown_name(checker, node);
    }
    name_clause(checker, node, node->name->defined_by);
    return true;
}

static bool check_bound(Checker *checker, Node *bound, int64_t length, int64_t *place) {
    if (bound->form == FORM_OMITTED) {
        return true;
    }
    if (!check_integer(checker, bound, "a slice's bound")) {
        return false;
    }
    int64_t written = node_integer(bound);
    *place = written < 0 ? written + length : written;
    return (*place >= 0 && *place <= length) ||
           refuse(checker, bound->start,
                  "the bound %" PRId64 " is out of range: this axis has length %" PRId64, written,
                  length);
}

static bool check_slice(Checker *checker, Node *slice, int64_t length, bool of_rows) {
    int64_t low = 0;
    int64_t high = length;
    if (!check_bound(checker, slice->operands, length, &low) ||
        !check_bound(checker, slice->operands->next, length, &high)) {
        return false;
    }
    if (low >= high) {
        return refuse(checker, slice->start, "this slice is empty: %" PRId64 ":%" PRId64, low,
                      high);
    }
    slice->first = low;
    return set_shape(checker, slice, of_rows ? high - low : 1, of_rows ? 1 : high - low, TYPE_I64);
}

static bool check_subscript(Checker *checker, Node *index, int64_t length, bool of_rows) {
    return index->form == FORM_SLICE ? check_slice(checker, index, length, of_rows)
                                     : check_value(checker, index);
}

bool check_index(Checker *checker, Node *node) {
    Node *matrix = node->operands;
    Node *row = matrix->next;
    Node *col = row->next;
    if (!check_value(checker, matrix) || !check_subscript(checker, row, matrix->shape.rows, true) ||
        !check_subscript(checker, col, matrix->shape.cols, false) ||
        !check_subscript_kind(checker, node, 0) || !check_subscript_kind(checker, node, 1)) {
        return false;
    }
    Shape shape = row->shape;
    if (!broadcast_into(&shape, col->shape)) {
        return refuse(checker, node->at,
                      "the indices do not broadcast: %d x %d and %d x %d; to pick whole rows give "
                      "a column of indices, and for whole columns a row (.T turns one)",
                      row->shape.rows, row->shape.cols, col->shape.rows, col->shape.cols);
    }
    bool fits = set_shape(checker, node, shape.rows, shape.cols, matrix->shape.type);
    node->shape.scalar = shape.scalar;
    return fits;
}

static bool check_transpose(Checker *checker, Node *node) {
    Node *operand = node->operands;
    if (!check_matrix(checker, operand)) {
        return false;
    }
    if (operand->meaning == MEANING_SPARSE) {
        node->meaning = MEANING_SPARSE;
        node->matrix = operand->matrix;
        node->transposed = !operand->transposed;
        node->shape = (Shape){operand->shape.cols, operand->shape.rows, operand->shape.type, false};
        return true;
    }
    if (node_is_constant(operand)) {
        node_set_number(node, node_number(operand));
        return true;
    }
    return set_shape(checker, node, operand->shape.cols, operand->shape.rows, operand->shape.type);
}

bool check_measured(Checker *checker, Node *node) {
    const bool was_measuring = checker->measuring;
    checker->measuring = true;
    const bool checked = check_matrix(checker, node);
    checker->measuring = was_measuring;
    return checked;
}

static bool check_type(Checker *checker, Node *node) {
    if (node->form == FORM_DTYPE && !check_measured(checker, node->operands)) {
        return false;
    }
    node->meaning = MEANING_TYPE;
    node->shape = scalar_shape(node->form == FORM_DTYPE ? node->operands->shape.type
                                                        : form_rules[node->name->function].type);
    return true;
}

static bool check_form(Checker *checker, Node *node) {
    switch ((Form)node->form) {
    case FORM_NUMBER: return true;
    case FORM_TEXT:
        node->meaning = MEANING_TEXT;
        node->text = node->name;
        return true;
    case FORM_NAME: return check_name(checker, node);
    case FORM_TYPE:
    case FORM_DTYPE: return check_type(checker, node);
    case FORM_CALL: return check_call(checker, node);
    case FORM_PUT:
    case FORM_ADD_AT: return check_part_assignment(checker, node);
    case FORM_AXIS: return refuse(checker, node->at, "expected a value, not 'axis='");
    case FORM_LIST: return check_list(checker, node);
    case FORM_INDEX: return check_index(checker, node);
    case FORM_TRANSPOSE: return check_transpose(checker, node);
    case FORM_TRANSFORM: return check_transform(checker, node);
    case FORM_POWER: return check_power(checker, node);
    case FORM_PRODUCT:
        return check_product(checker, node);
        // clang-format off
    OPERATORS(FORM_CASE) return check_elementwise(checker, node);
    CALLS(FORM_CASE) return check_call(checker, node);
    // clang-format on
    case FORM_OMITTED: // the index or the call that holds these three checks them itself
    case FORM_SLICE:
    case FORM_KEYWORD:
    case FORM_NONE:
    case FORM_COUNT: break;
    }
    return refuse(checker, node->at, "expected a value");
}

// The second of the two statements gives the debugger a place to stand.
bool trace_node(Checker *checker, Node *node) {
    const bool is_operation =
        node->meaning == MEANING_COMPUTED || node->meaning == MEANING_MATRIX ||
        node->meaning == MEANING_ENTRY ||
        (form_rules[node->form].family == FAMILY_LIBRARY && !node_is_constant(node));
    if (!checker->workunit->is_traced || !is_operation || in_library(checker) ||
        checker->measuring || checker->wants_constant) {
        return true;
    }
    for (int turn = 0; turn < 2; turn++) {
        Node *moved = syntax_node(&checker->workunit->syntax, checker->error);
        if (!moved) {
            return false;
        }
        *moved = *node;
        moved->next = NULL;
        if (!place_value(checker, "", moved)) {
            return false;
        }
        *node = (Node){.next = node->next,
                       .name = checker->clauses[checker->clause].name,
                       .start = node->start,
                       .at = node->at,
                       .end = node->end,
                       .form = FORM_NAME};
        name_clause(checker, node, checker->clause);
    }
    Clause *traced = &checker->clauses[checker->clause - 1];
    traced->is_traced = true;
    for (const Node *operand = traced->value->operands; operand; operand = operand->next) {
        note_uses(checker, operand, checker->clause);
    }
    return true;
}

// The parser has bounded the depth of one expression, but calls add theirs.
bool check_expression(Checker *checker, Node *node) {
    enum { MOST_NESTING = 2 * MAX_EXPRESSION_DEPTH, CALL_LEVELS = 4 };
    const int levels = node->form == FORM_CALL ? CALL_LEVELS : 1;
    if (checker->nesting > MOST_NESTING) {
        return refuse(checker, node->at,
                      "calls and the expressions round them nest more than %d levels deep here",
                      MOST_NESTING);
    }
    checker->nesting += levels;
    const bool checked = check_form(checker, node);
    checker->nesting -= levels;
    return checked && trace_node(checker, node);
}

bool check_nameable(Checker *checker, Node *node) {
    return check_expression(checker, node) &&
           (node->meaning != MEANING_TEXT ||
            refuse(checker, node->start,
                   "a string is not a value; it can stand in 'param' and in load(%s)",
                   quote_node(checker, node).text));
}

bool check_matrix(Checker *checker, Node *node) {
    return check_nameable(checker, node) &&
           (node->meaning != MEANING_TYPE ||
            refuse(checker, node->start,
                   "expected a value, not the type %s; a cast is astype(A, %s)",
                   type_name(node->shape.type), quote_node(checker, node).text));
}

bool check_value(Checker *checker, Node *node) {
    return check_matrix(checker, node) &&
           (node->meaning != MEANING_SPARSE ||
            refuse(checker, node->start,
                   "a sparse matrix serves only in S @ X, X @ S, S.T, rows(S), cols(S) and as an "
                   "argument; for its row sums write S @ ones(cols(S), 1, S.dtype)"));
}

// The innermost of the first parts that keep an expression from being a constant.
static const Node *first_varying_part(const Node *node) {
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        if (!node_is_constant(operand) && operand->meaning != MEANING_TYPE) {
            return first_varying_part(operand);
        }
    }
    return node;
}

static bool refuse_variable_amount(Checker *checker, const Node *node, const char *what) {
    const Node *cause = first_varying_part(node);
    if (cause->meaning == MEANING_VARIABLE && cause->name->assignments > 1) {
        return refuse(checker, cause->start,
                      "%s must be a constant, but '%s' is assigned more than once", what,
                      cause->name->text);
    }
    return refuse(checker, node->start,
                  "%s must be a constant: made of numbers, params, rows() and cols(), with no "
                  "cast or loop index",
                  what);
}

bool check_integer(Checker *checker, Node *node, const char *what) {
    if (!check_value(checker, node)) {
        return false;
    }
    if (!node_is_constant(node)) {
        return refuse_variable_amount(checker, node, what);
    }
    return node->shape.type == TYPE_I64 ||
           refuse(checker, node->start, "%s must be an integer, not the float %s%s", what,
                  number_text(node_number(node)).text,
                  node->form == FORM_DIVIDE ? "; // divides integers"
                                            : "; floor, ceil and rint give integers");
}
