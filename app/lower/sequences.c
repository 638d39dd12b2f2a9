// Work along the rows of a matrix: sorts, running sums, transforms, and the place of an extreme.
// Long rows of a large matrix are left to the tuned kernels, and others are spelt out in simpler
// values.
#include "lower/builder.h"

int32_t picked_in_rows(Builder *builder, int32_t source, int32_t cols) {
    const int32_t rows = counting_value(builder, VALUE_ROW, defined(builder, source)->rows, 1);
    return gathered_value(builder, source, rows, cols);
}

static bool has_tuned_rows(const Builder *builder, int32_t index) {
    const Value *value = value_at(builder->compiler, index);
    return !builder->compiler->options->unfused && value_elements(value) > TILE_ELEMENTS &&
           value->is.cols >= SHORTEST_TUNED_ROW;
}

static int32_t dense_value(Builder *builder, int32_t value) {
    return value == NONE || defined(builder, value)->kind != VALUE_VIEW
               ? value
               : share_value(builder, definition_like(builder, VALUE_COPY, value));
}

// `second` may be NONE.
static int32_t tuned_rows(Builder *builder, RowTask task, int32_t first, int32_t second) {
    Definition rows = definition_like(builder, VALUE_ROWS, dense_value(builder, first));
    const RowWork work = {task, rows.type, rows.rows, rows.cols, .out = NONE};
    rows.operands[1] = dense_value(builder, second);
    rows.task = task;
    rows.type = row_result_type(&work);
    rows.cols = (int32_t)row_result_cols(&work);
    return share_value(builder, rows);
}

// A merge sort, with one pass for each doubling of the runs.
static Sorted merge_rows(Builder *builder, Sorted rows) {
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

Sorted sort_rows(Builder *builder, Sorted rows) {
    if (!has_tuned_rows(builder, rows.keys)) {
        return merge_rows(builder, rows);
    }
    if (rows.cargo == NONE) {
        return (Sorted){tuned_rows(builder, ROWS_SORT, rows.keys, NONE), NONE};
    }
    const int32_t order = tuned_rows(builder, ROWS_ARGSORT, rows.keys, NONE);
    const int32_t keys = picked_in_rows(builder, rows.keys, order);
    return (Sorted){keys, picked_in_rows(builder, rows.cargo, order)};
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

// The sums of the tiles are a reduction like any other, and so fuse with what makes the rows.
static int32_t running_sums(Builder *builder, int32_t rows) {
    if (!has_tuned_rows(builder, rows)) {
        return scan_rows(builder, OPCODE_ADD, rows);
    }
    rows = dense_value(builder, rows);
    const Definition shape = *defined(builder, rows);
    const int32_t sums = shape.cols > ROW_TILE
                             ? reduce_once(builder, rows, REDUCE_SUM, AXIS_ALONG_ROWS, shape.type)
                             : NONE;
    return tuned_rows(builder, ROWS_CUMSUM, rows, sums);
}

static int32_t sequence_of_rows(Builder *builder, const Node *node, int32_t rows) {
    if (node->form == FORM_CUMSUM) {
        return running_sums(builder, cast_value(builder, rows, node->shape.type));
    }
    if (node->form == FORM_SORT) {
        return sort_rows(builder, (Sorted){rows, NONE}).keys;
    }
    if (has_tuned_rows(builder, rows)) {
        return tuned_rows(builder, ROWS_ARGSORT, rows, NONE);
    }
    const Definition shape = *defined(builder, rows);
    const int32_t places = counting_value(builder, VALUE_COL, shape.rows, shape.cols);
    const Sorted sorted =
        merge_rows(builder, (Sorted){rows, cast_value(builder, places, TYPE_I32)});
    return cast_value(builder, sorted.cargo, TYPE_I64);
}

int32_t sequence_value(Builder *builder, const Node *node) {
    const int32_t value = expression_value(builder, node->operands);
    if (node->form == FORM_TRANSFORM) {
        return tuned_rows(builder, ROWS_FOURIER, value, operand_value(builder, node, 1));
    }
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
