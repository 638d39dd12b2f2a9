// Checks what joins matrices, what works along their rows or columns, and what assigns to a part.
#include "language/checker.h"

#include <assert.h>

bool check_sequence(Checker *checker, Node *node) {
    Node *operand = node->operands;
    if (!check_value(checker, operand) ||
        (operand->next && !check_axis_number(checker, operand->next->operands))) {
        return false;
    }
    const Shape shape = operand->shape;
    if (!operand->next && shape.rows > 1 && shape.cols > 1) {
        const Quote quote = quote_node(checker, operand);
        return refuse(checker, node->at,
                      "which way? Write %s(%s, axis=1) along each row, or %s(%s, axis=0) down each "
                      "column",
                      node->name->text, quote.text, node->name->text, quote.text);
    }
    const bool widens = node->form == FORM_CUMSUM && shape.type == TYPE_I32;
    return set_shape(checker, node, shape.rows, shape.cols,
                     widens || node->form == FORM_ARGSORT ? TYPE_I64 : shape.type);
}

// The library has seen to its shapes.
bool check_transform(Checker *checker, Node *node) {
    Node *real = node->operands;
    return check_value(checker, real) && check_value(checker, real->next) &&
           set_shape(checker, node, real->shape.rows, 2 * (int64_t)real->shape.cols,
                     real->shape.type);
}

bool check_stack(Checker *checker, Node *node) {
    const bool is_vertical = node->form == FORM_VSTACK;
    const Node *leader = node->operands;
    assert(leader);
    for (Node *part = node->operands; part; part = part->next) {
        if (!check_value(checker, part)) {
            return false;
        }
        leader = leading_operand(leader, part);
    }
    const Shape first = node->operands->shape;
    int64_t length = 0;
    for (const Node *part = node->operands; part; part = part->next) {
        const Shape shape = part->shape;
        if (is_vertical ? shape.cols != first.cols : shape.rows != first.rows) {
            return refuse(checker, part->start,
                          "'%s' needs the same number of %s in each, not %d x %d and %d x %d",
                          node->name->text, is_vertical ? "columns" : "rows", first.rows,
                          first.cols, shape.rows, shape.cols);
        }
        if (!check_same_type(checker, node, leader, part)) {
            return false;
        }
        length += is_vertical ? shape.rows : shape.cols;
    }
    return set_shape(checker, node, is_vertical ? length : first.rows,
                     is_vertical ? first.cols : length, leader->shape.type);
}

// Lists

// Counts the entries of a row, and finds the one whose type the others take.
static bool check_row(Checker *checker, const Node *row, int64_t *count, const Node **leader) {
    if (row->form != FORM_LIST) {
        return refuse(checker, row->start, "expected a row in brackets, as in [[1, 2], [3, 4]]");
    }
    *count = 0;
    for (Node *entry = row->operands; entry; entry = entry->next, ++*count) {
        if (!check_value(checker, entry)) {
            return false;
        }
        if (shape_elements(entry->shape) > 1) {
            return refuse(checker, entry->start,
                          "an entry in brackets must be a scalar, not %s; hstack(A, B) and "
                          "vstack(A, B) join matrices",
                          shape_text(entry->shape).text);
        }
        *leader = *leader ? leading_operand(*leader, entry) : entry;
    }
    return *count > 0 || refuse(checker, row->start, "a matrix cannot be empty");
}

static bool check_computed_row(Checker *checker, Node *row, const Node *leader) {
    for (const Node *entry = row->operands; entry; entry = entry->next) {
        if (!check_same_type(checker, row, leader, entry)) {
            return false;
        }
    }
    return set_shape(checker, row, 1, operand_total(row), leader->shape.type);
}

bool check_list(Checker *checker, Node *node) {
    const bool nested = list_is_nested(node);
    Node *first_row = nested ? node->operands : node;
    const Node *leader = NULL;
    int64_t rows = 0;
    int64_t cols = 0;
    for (const Node *row = first_row; row; row = nested ? row->next : NULL) {
        int64_t count = 0;
        if (!check_row(checker, row, &count, &leader)) {
            return false;
        }
        if (rows++ > 0 && count != cols) {
            return refuse(checker, row->start, "this row has length %d, but the first has %d",
                          (int)count, (int)cols);
        }
        cols = count;
    }
    const bool is_literal = node_is_constant(leader);
    for (Node *row = first_row; !is_literal && row; row = nested ? row->next : NULL) {
        if (!check_computed_row(checker, row, leader)) {
            return false;
        }
    }
    return set_shape(checker, node, rows, cols, leader->shape.type) &&
           (!is_literal || add_literal(checker, node));
}

// Assignment to a part

static bool check_new_values(Checker *checker, const Node *node, const Node *values) {
    const Node *matrix = node->operands;
    const Shape part = node->shape;
    const Shape shape = values->shape;
    if ((shape.rows != 1 && shape.rows != part.rows) ||
        (shape.cols != 1 && shape.cols != part.cols)) {
        const bool is_turned = shape.rows == part.cols && shape.cols == part.rows;
        return refuse(checker, values->start, "%d x %d values do not fit a part of %d x %d%s",
                      shape.rows, shape.cols, part.rows, part.cols,
                      is_turned ? "; is a .T missing?" : "");
    }
    if (!picks_a_block(node) && shape_elements(part) > MAX_DIMENSION) {
        return refuse(checker, node->at, "indices assign at most 2^31-1 elements at once");
    }
    const Type type = matrix->shape.type;
    const bool fits = node_is_constant(values) ? (type_is_float(type) || shape.type == TYPE_I64) &&
                                                     number_in_range(node_number(values), type)
                                               : shape.type == type;
    const char *name = matrix->name->text;
    const bool can_cast =
        !node_is_constant(values) && type_is_float(type) >= type_is_float(shape.type);
    if (!fits && can_cast) {
        return refuse(checker, values->start, "'%s' is %s, but this is %s; write %s(%s)", name,
                      type_name(type), type_name(shape.type), type_name(type),
                      quote_node(checker, values).text);
    }
    return fits ||
           refuse(checker, values->start,
                  "'%s' is %s, which cannot hold this; make it %s where it is first assigned", name,
                  type_name(type), type_name(type == TYPE_F32 ? TYPE_F64 : shape.type));
}

bool check_part_assignment(Checker *checker, Node *node) {
    const Node *matrix = node->operands;
    Node *values = node_operand(node, 3);
    if (!check_index(checker, node)) {
        return false;
    }
    if (matrix->shape.scalar) {
        return refuse(checker, matrix->start, "'%s' is a scalar, which has no parts",
                      matrix->name->text);
    }
    if (!check_value(checker, values) || !check_new_values(checker, node, values)) {
        return false;
    }
    node->shape = matrix->shape;
    return true;
}
