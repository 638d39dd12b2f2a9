// Work along the rows of a matrix, spelt out in simpler values: sorts, running sums, and the place
// of an extreme.
#include "lower/builder.h"

int32_t picked_in_rows(Builder *builder, int32_t source, int32_t cols) {
    const int32_t rows = counting_value(builder, VALUE_ROW, defined(builder, source)->rows, 1);
    return gathered_value(builder, source, rows, cols);
}

// A merge sort, with one pass for each doubling of the runs.
Sorted sort_rows(Builder *builder, Sorted rows) {
    const int64_t length = defined(builder, rows.keys)->cols;
    for (int64_t run = 1; run < length; run *= 2) {
        Definition merge = definition_like(builder, VALUE_MERGE, rows.keys);
        merge.type = TYPE_I32;
        merge.run = (int32_t)run;
        const int32_t sources = share_value(builder, merge);
        rows.keys = picked_in_rows(builder, rows.keys, sources);
        rows.cargo = rows.cargo == NONE ? NONE : picked_in_rows(builder, rows.cargo, sources);
    }
    return rows;
}

// Sklansky's scan: the second half of each block takes in the total of the first. Each element so
// gets the very tree that `sum` has for its terms.
int32_t scan_rows(Builder *builder, Opcode opcode, int32_t value) {
    const int64_t length = defined(builder, value)->cols;
    const int32_t col = counting_value(builder, VALUE_COL, 1, length);
    for (int64_t half = 1; half < length; half *= 2) {
        const int32_t start = with_integer(builder, OPCODE_AND, col, -half);
        const int32_t before = with_integer(builder, OPCODE_SUBTRACT, start, 1);
        const int32_t first_half =
            picked_in_rows(builder, value, with_integer(builder, OPCODE_MAXIMUM, before, 0));
        const int32_t combined = arithmetic_value(builder, opcode, first_half, value);
        value =
            selected_value(builder, with_integer(builder, OPCODE_AND, col, half), combined, value);
    }
    return value;
}

static int32_t sequence_of_rows(Builder *builder, const Node *node, int32_t rows) {
    if (node->form == FORM_CUMSUM) {
        return scan_rows(builder, OPCODE_ADD, cast_value(builder, rows, node->shape.type));
    }
    if (node->form == FORM_SORT) {
        return sort_rows(builder, (Sorted){rows, NONE}).keys;
    }
    const Definition shape = *defined(builder, rows);
    const int32_t places = counting_value(builder, VALUE_COL, shape.rows, shape.cols);
    const Sorted sorted = sort_rows(builder, (Sorted){rows, cast_value(builder, places, TYPE_I32)});
    return cast_value(builder, sorted.cargo, TYPE_I64);
}

int32_t sequence_value(Builder *builder, const Node *node) {
    const int32_t value = expression_value(builder, node->operands);
    if (sequence_axis(node) == 1) {
        return sequence_of_rows(builder, node, value);
    }
    return transposed_value(builder,
                            sequence_of_rows(builder, node, transposed_value(builder, value)));
}

// Each element's place along the axis, or in row-major order if there is none.
static int32_t places_of(Builder *builder, const Node *node) {
    const Shape whole = node->operands->shape;
    const Node *axis = node->operands->next;
    const int32_t row = counting_value(builder, VALUE_ROW, whole.rows, 1);
    const int32_t col = counting_value(builder, VALUE_COL, 1, whole.cols);
    if (axis) {
        return node_integer(axis->operands) == 0 ? row : col;
    }
    return arithmetic_value(builder, OPCODE_ADD,
                            with_integer(builder, OPCODE_MULTIPLY, row, whole.cols), col);
}

// The least place that holds the extreme.
int32_t extreme_place_value(Builder *builder, const Node *node) {
    const int32_t value = expression_value(builder, node->operands);
    const int64_t elements = shape_elements(node->operands->shape);
    Shape shape = node->shape;
    shape.type = node->operands->shape.type;
    const int32_t extreme =
        reduce_to(builder, value, node->form == FORM_ARGMIN ? REDUCE_MIN : REDUCE_MAX, shape);
    const int32_t matches = arithmetic_value(
        builder, type_is_float(shape.type) ? OPCODE_MATCHES : OPCODE_EQUAL, value, extreme);
    shape.type = elements <= INT32_MAX ? TYPE_I32 : TYPE_I64;
    const int32_t places = cast_value(builder, places_of(builder, node), shape.type);
    const int32_t candidates =
        selected_value(builder, matches, places, integer_value(builder, elements, shape.type));
    return cast_value(builder, reduce_to(builder, candidates, REDUCE_MIN, shape), TYPE_I64);
}
