// Matrices that are made part by part, spelt out in simpler values: joins, and assignments to part
// of a variable.
#include "base/numbers.h"
#include "lower/builder.h"

#include <assert.h>

// Axis 0 is the rows.
static int64_t length_of(const Builder *builder, int32_t value, int axis) {
    return axis == 0 ? defined(builder, value)->rows : defined(builder, value)->cols;
}

static int32_t counting_along(Builder *builder, int axis, int64_t length) {
    return axis == 0 ? counting_value(builder, VALUE_ROW, length, 1)
                     : counting_value(builder, VALUE_COL, 1, length);
}

// Along an axis of `length`, the index into a part that starts at `first`; outside it, the nearest.
static int32_t index_into(Builder *builder, int32_t part, int axis, int64_t first, int64_t length) {
    const int64_t count = length_of(builder, part, axis);
    if (count == 1) {
        return integer_value(builder, 0, TYPE_I64);
    }
    int32_t index = counting_along(builder, axis, length);
    if (first > 0) {
        index = with_integer(builder, OPCODE_SUBTRACT, index, first);
        index = with_integer(builder, OPCODE_MAXIMUM, index, 0);
    }
    return first + count < length ? with_integer(builder, OPCODE_MINIMUM, index, count - 1) : index;
}

// A part as something that broadcasts to a matrix of `lengths`, and lies there from `first` on.
static int32_t placed(Builder *builder, int32_t part, const int64_t first[2],
                      const int64_t lengths[2]) {
    const int64_t rows = length_of(builder, part, 0);
    const int64_t cols = length_of(builder, part, 1);
    if ((rows == 1 || rows == lengths[0]) && (cols == 1 || cols == lengths[1])) {
        return part;
    }
    const int32_t row = index_into(builder, part, 0, first[0], lengths[0]);
    return gathered_value(builder, part, row, index_into(builder, part, 1, first[1], lengths[1]));
}

// Joins

static int32_t join_two(Builder *builder, int32_t a, int32_t b, int axis) {
    int64_t lengths[] = {length_of(builder, a, 0), length_of(builder, a, 1)};
    int64_t middle[2] = {0};
    middle[axis] = lengths[axis];
    lengths[axis] += length_of(builder, b, axis);
    const int32_t is_first = with_integer(
        builder, OPCODE_LESS, counting_along(builder, axis, lengths[axis]), middle[axis]);
    a = placed(builder, a, (const int64_t[2]){0}, lengths);
    return selected_value(builder, is_first, a, placed(builder, b, middle, lengths));
}

// Joins the next `count` operands by halves, so that no element passes through many choices.
static int32_t join_operands(Builder *builder, const Node **next, int64_t count, int axis,
                             Type type) {
    if (count > 1) {
        const int32_t first = join_operands(builder, next, count / 2, axis, type);
        return join_two(builder, first, join_operands(builder, next, count - count / 2, axis, type),
                        axis);
    }
    const Node *operand = *next;
    assert(operand);
    *next = operand->next;
    return cast_value(builder, expression_value(builder, operand), type);
}

int32_t joined_value(Builder *builder, const Node *node) {
    const Node *next = node->operands;
    const bool stacks_rows = node->form == FORM_VSTACK || list_is_nested(node);
    return join_operands(builder, &next, operand_total(node), stacks_rows ? 0 : 1,
                         node->shape.type);
}

// Assignments

// The old matrix, the two subscripts, and the new values.
typedef struct Assignment {
    int32_t old, indices[2], values;
    const Node *subscripts[2];
    bool adds;
} Assignment;

// 1 where a slice or a single index takes a place of its axis.
static int32_t is_taken(Builder *builder, const Assignment *assignment, int axis) {
    const Node *subscript = assignment->subscripts[axis];
    const int64_t length = length_of(builder, assignment->old, axis);
    const int32_t place = counting_along(builder, axis, length);
    if (subscript->form != FORM_SLICE) {
        return arithmetic_value(builder, OPCODE_EQUAL, place, assignment->indices[axis]);
    }
    const int64_t end = subscript->first + shape_elements(subscript->shape);
    const int32_t has_begun = with_integer(builder, OPCODE_GREATER_EQUAL, place, subscript->first);
    return arithmetic_value(builder, OPCODE_AND, has_begun,
                            with_integer(builder, OPCODE_LESS, place, end));
}

// Makes the whole matrix anew, which fuses with other work and can stay within a kernel's loop.
static int32_t assign_by_choice(Builder *builder, const Assignment *assignment) {
    int64_t first[2];
    int64_t lengths[2];
    for (int axis = 0; axis < 2; axis++) {
        const Node *subscript = assignment->subscripts[axis];
        first[axis] = subscript->form == FORM_SLICE ? subscript->first : 0;
        lengths[axis] = length_of(builder, assignment->old, axis);
    }
    int32_t values = placed(builder, assignment->values, first, lengths);
    if (assignment->adds) {
        values = arithmetic_value(builder, OPCODE_ADD, assignment->old, values);
    }
    const int32_t in_rows = is_taken(builder, assignment, 0);
    const int32_t is_target =
        arithmetic_value(builder, OPCODE_AND, in_rows, is_taken(builder, assignment, 1));
    return selected_value(builder, is_target, values, assignment->old);
}

// Whether a value is made from another within the present block; or, if that takes long to find
// out, that it may be.
static bool may_read(const Builder *builder, int32_t value, int32_t source, int *budget) {
    if (value <= source || defined(builder, value)->block != builder->block) {
        return value == source;
    }
    bool reads = --*budget < 0;
    for (int i = 0; !reads && i < 3; i++) {
        reads = may_read(builder, defined(builder, value)->operands[i], source, budget);
    }
    return reads;
}

// New values that read the old matrix are worked out in the block before the copy, so that they
// read it where it lies and the copy can vanish. Others fuse with the scatter.
static int32_t scattered_value(Builder *builder, int32_t old, int32_t values, int32_t places,
                               bool adds) {
    int budget = 1024;
    if (defined(builder, old)->kind != VALUE_CONSTANT &&
        (may_read(builder, values, old, &budget) || may_read(builder, places, old, &budget))) {
        split_block(builder);
    }
    const int32_t copy = add_value(builder, definition_like(builder, VALUE_COPY, old));
    Definition scatter = definition_like(builder, VALUE_SCATTER, copy);
    scatter.operands[1] = values;
    scatter.operands[2] = places;
    scatter.adds = adds;
    return add_value(builder, scatter);
}

// Of a row: each element's neighbour at a distance, or the row's end if that is nearer.
static int32_t neighbours(Builder *builder, int32_t row, int64_t distance) {
    const int64_t length = length_of(builder, row, 1);
    const int32_t col =
        with_integer(builder, OPCODE_ADD, counting_along(builder, 1, length), distance);
    return picked_in_rows(builder, row,
                          distance < 0 ? with_integer(builder, OPCODE_MAXIMUM, col, 0)
                                       : with_integer(builder, OPCODE_MINIMUM, col, length - 1));
}

// 1 where a sorted row of places has the same place at a distance.
static int32_t recurs(Builder *builder, int32_t places, int64_t distance) {
    const int64_t length = length_of(builder, places, 1);
    const int32_t col = counting_along(builder, 1, length);
    const int32_t exists = distance < 0
                               ? with_integer(builder, OPCODE_GREATER_EQUAL, col, -distance)
                               : with_integer(builder, OPCODE_LESS, col, length - distance);
    const int32_t is_same =
        arithmetic_value(builder, OPCODE_EQUAL, places, neighbours(builder, places, distance));
    return arithmetic_value(builder, OPCODE_AND, exists, is_same);
}

// Adds up the values of each place by the tree of `sum`, and leaves the total with the first.
static int32_t totals_by_place(Builder *builder, Sorted sorted) {
    const int64_t length = length_of(builder, sorted.keys, 1);
    const int32_t col = counting_along(builder, 1, length);
    const int32_t zero = integer_value(builder, 0, TYPE_I64);
    const int32_t starts = selected_value(builder, recurs(builder, sorted.keys, -1), zero, col);
    const int32_t rank =
        arithmetic_value(builder, OPCODE_SUBTRACT, col, scan_rows(builder, OPCODE_MAXIMUM, starts));
    int32_t totals = sorted.cargo;
    for (int64_t half = 1; half < length; half *= 2) {
        const int32_t leads = with_integer(
            builder, OPCODE_EQUAL, with_integer(builder, OPCODE_AND, rank, 2 * half - 1), 0);
        const int32_t takes_in =
            arithmetic_value(builder, OPCODE_AND, leads, recurs(builder, sorted.keys, half));
        const int32_t sum =
            arithmetic_value(builder, OPCODE_ADD, totals, neighbours(builder, totals, half));
        totals = selected_value(builder, takes_in, sum, totals);
    }
    return totals;
}

// One row of a value, broadcast to the shape of a model.
static int32_t in_one_row(Builder *builder, int32_t value, int32_t model) {
    const Definition shape = *defined(builder, model);
    const int32_t always = constant_value(builder, integer_number(1), shape.rows, shape.cols);
    return reshaped_value(builder, selected_value(builder, always, value, value), 1,
                          (int64_t)shape.rows * shape.cols);
}

// A stable sort brings together the values of each place, and all but one of them is dropped.
static int32_t assign_in_order(Builder *builder, const Assignment *assignment, int32_t places) {
    const int32_t keys = in_one_row(builder, places, places);
    const Sorted sorted =
        sort_rows(builder, (Sorted){keys, in_one_row(builder, assignment->values, places)});
    int32_t values = sorted.cargo;
    if (assignment->adds) {
        const int64_t cols = length_of(builder, assignment->old, 1);
        const int32_t row = with_integer(builder, OPCODE_FLOOR_DIVIDE, sorted.keys, cols);
        const int32_t old = gathered_value(builder, assignment->old, row, sorted.keys);
        values = arithmetic_value(builder, OPCODE_ADD, old, totals_by_place(builder, sorted));
    }
    const int32_t is_dropped = recurs(builder, sorted.keys, assignment->adds ? -1 : 1);
    places = selected_value(builder, is_dropped, integer_value(builder, -1, TYPE_I64), sorted.keys);
    return scattered_value(builder, assignment->old, values, places, false);
}

static Assignment assignment_of(Builder *builder, const Node *node) {
    Assignment assignment = {.old = expression_value(builder, node->operands),
                             .adds = node->form == FORM_ADD_AT};
    for (int axis = 0; axis < 2; axis++) {
        assignment.subscripts[axis] = node_operand(node, 1 + axis);
        const int32_t index = subscript_value(builder, assignment.subscripts[axis],
                                              axis == 0 ? VALUE_ROW : VALUE_COL);
        assignment.indices[axis] =
            with_integer(builder, OPCODE_MODULO, cast_value(builder, index, TYPE_I64),
                         length_of(builder, assignment.old, axis));
    }
    assignment.values = operand_value(builder, node, 3);
    return assignment;
}

// Whether the whole matrix costs little more than the part, with a scatter's launch.
static bool is_worth_remaking(int64_t whole, int64_t part) {
    enum { LAUNCH_ELEMENTS = 256, SMALL_FACTOR = 64, LARGE_FACTOR = 2 };
    return whole <= LAUNCH_ELEMENTS + part * (whole <= TILE_ELEMENTS ? SMALL_FACTOR : LARGE_FACTOR);
}

int32_t assigned_value(Builder *builder, const Node *node) {
    const Assignment assignment = assignment_of(builder, node);
    const int32_t *indices = assignment.indices;
    const bool is_block = picks_a_block(node);
    const int64_t part = length_of(builder, indices[0], 0) * length_of(builder, indices[1], 1);
    if (is_block && is_worth_remaking(shape_elements(node->shape), part)) {
        return assign_by_choice(builder, &assignment);
    }
    const int32_t row_starts = with_integer(builder, OPCODE_MULTIPLY, indices[0], node->shape.cols);
    const int32_t places = arithmetic_value(builder, OPCODE_ADD, row_starts, indices[1]);
    if (assignment.adds && !type_is_float(node->shape.type)) { // any order gives the same total
        return scattered_value(builder, assignment.old, assignment.values, places, true);
    }
    if (!is_block) {
        return assign_in_order(builder, &assignment, places);
    }
    int32_t values = assignment.values;
    if (assignment.adds) {
        const int32_t old = gathered_value(builder, assignment.old, indices[0], indices[1]);
        values = arithmetic_value(builder, OPCODE_ADD, old, values);
    }
    return scattered_value(builder, assignment.old, values, places, false);
}
