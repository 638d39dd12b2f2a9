// Lowers expressions, left to right: sources and rearrangements to views, and products, draws,
// gathers and reductions to operations.
#include "base/numbers.h"
#include "workunit/lowering.h"
#include "workunit/scratch.h"

static Fused read_storage(Lowering *lowering, int32_t storage, Shape shape) {
    lowering->storages[storage].last_reader = lowering->statement;
    return fused_view(dense_view(storage, shape.type, shape.cols), shape.rows, shape.cols);
}

static Fused loop_index(int depth) {
    View view = counting_view(0, 0, 0);
    view.moving = (int16_t)depth;
    return fused_view(view, 1, 1);
}

static Fused typed_integer(int64_t integer, Type type, int64_t rows, int64_t cols) {
    return fused_constant(number_cast(integer_number(integer), type), rows, cols);
}

static bool lower_pattern(Lowering *lowering, const Node *node, Fused *value) {
    const Shape shape = node->shape;
    if (node->form == FORM_ZEROS || node->form == FORM_ONES) {
        *value = typed_integer(node->form == FORM_ONES, shape.type, shape.rows, shape.cols);
        return true;
    }
    View view = node->form == FORM_ROW_INDEX   ? counting_view(0, 1, 0)
                : node->form == FORM_COL_INDEX ? counting_view(0, 0, 1)
                                               : counting_view(0, 1, -1); // 0 on the diagonal
    *value = fused_view(view, shape.rows, shape.cols);
    value->type = shape.type;
    Fused zero = typed_integer(0, shape.type, 1, 1);
    return node->form != FORM_IDENTITY || value_combine(lowering, value, CODE_EQUAL, &zero);
}

static bool lower_draw(Lowering *lowering, const Node *node, Fused *value) {
    const Shape shape = node->shape;
    Op op = {.kind = OP_RANDOM,
             .type = shape.type,
             .rows = shape.rows,
             .cols = shape.cols,
             .moving = {0, lowering->stream},
             .moving_count = 2};
    op.random.seed = (uint64_t)lowering->workunit->seed;
    op.random.distribution = node->form == FORM_UNIFORM ? DRAW_UNIFORM : DRAW_NORMAL;
    if (node->form == FORM_RANDINT) {
        const Node *low = node_operand(node, 2);
        op.random.distribution = DRAW_INTEGER;
        op.random.low = node_integer(low);
        op.random.range = low->next->bits - low->bits;
    }
    bool numbered = add_affine(lowering, &lowering->draws, &op.moving[0]);
    lowering->draws.constant = (int64_t)((uint64_t)lowering->draws.constant + 1);
    return numbered && emit_temporary(lowering, &op, op.type, op.rows, op.cols, value);
}

// For operations that run no code, and so need their operand in memory.
static bool hold_in_memory(Lowering *lowering, Fused *value) {
    return (fused_is_view(value) && value->inputs[0].buffer != NO_BUFFER) ||
           materialize(lowering, value);
}

static bool lower_product(Lowering *lowering, const Node *node, Fused *value) {
    const Shape shape = node->shape;
    Fused right;
    if (!lower_operand(lowering, node->operands, shape.type, value) ||
        !hold_in_memory(lowering, value) ||
        !lower_operand(lowering, node->operands->next, shape.type, &right) ||
        !hold_in_memory(lowering, &right)) {
        return false;
    }
    Op op = {.kind = OP_PRODUCT, .type = shape.type, .rows = shape.rows, .cols = shape.cols};
    op.product.depth = right.rows;
    add_input(lowering, &op, value->inputs[0], value->rows, value->cols);
    add_input(lowering, &op, right.inputs[0], right.rows, right.cols);
    for (Scratch which = 0; which < SCRATCH_COUNT; which++) {
        int64_t bytes = product_scratch_bytes(&op, which);
        op.product.scratch[which] = NO_BUFFER;
        if (bytes > 0 && !add_storage(lowering, USE_TEMPORARY, bytes, &op.product.scratch[which])) {
            return false;
        }
    }
    return emit_temporary(lowering, &op, op.type, op.rows, op.cols, value);
}

// Leaves one view of integers.
static bool lower_subscript(Lowering *lowering, const Node *node, int64_t length, Fused *index) {
    if (node->form == FORM_SLICE) {
        *index = fused_view(counting_view(node->first, 1, 1), node->shape.rows, node->shape.cols);
        return true;
    }
    if (!lower_expression(lowering, node, index)) {
        return false;
    }
    if (fused_is_constant(index)) {
        int64_t place = (fused_number(index).integer % length + length) % length;
        *index = fused_view(counting_view(place, 0, 0), index->rows, index->cols);
    }
    return fused_is_view(index) || materialize(lowering, index);
}

// Whether an index counts in even steps without wrapping round, so that strides can follow it.
static bool counts_within(const Fused *index, int64_t length) {
    const View *view = &index->inputs[0];
    if (view->buffer != NO_BUFFER || view->moving != NOT_MOVING) {
        return false;
    }
    int64_t down = (index->rows - 1) * view->row_stride;
    int64_t across = (index->cols - 1) * view->col_stride;
    return view->offset + smaller(down, 0) + smaller(across, 0) >= 0 &&
           view->offset + larger(down, 0) + larger(across, 0) < length;
}

static bool lower_index(Lowering *lowering, const Node *node, Fused *value) {
    const Shape shape = node->shape;
    Fused row;
    Fused col;
    if (!lower_expression(lowering, node->operands, value) ||
        !lower_subscript(lowering, node_operand(node, 1), value->rows, &row) ||
        !lower_subscript(lowering, node_operand(node, 2), value->cols, &col)) {
        return false;
    }
    if (counts_within(&row, value->rows) && counts_within(&col, value->cols)) {
        fused_pick(value, shape.rows, shape.cols, row.inputs[0], col.inputs[0]);
        return true;
    }
    if (!hold_in_memory(lowering, value)) {
        return false;
    }
    Op op = {.kind = OP_GATHER, .type = shape.type, .rows = shape.rows, .cols = shape.cols};
    op.gather.source_rows = value->rows;
    op.gather.source_cols = value->cols;
    add_input(lowering, &op, value->inputs[0], value->rows, value->cols);
    add_input(lowering, &op, row.inputs[0], op.rows, op.cols);
    add_input(lowering, &op, col.inputs[0], op.rows, op.cols);
    return emit_temporary(lowering, &op, op.type, op.rows, op.cols, value);
}

static bool reduce_once(Lowering *lowering, Fused *value, Reduction reduction, Direction direction,
                        Type type) {
    Op op = op_of_code(lowering, OP_REDUCE, value);
    op.reduction = reduction;
    op.direction = direction;
    switch (direction) {
    case ACROSS_ALL:
        return emit_temporary(lowering, &op, type, 1, divide_up(op.rows * op.cols, SPAN_ALONG),
                              value);
    case ACROSS_COLUMNS:
        return emit_temporary(lowering, &op, type, op.rows, divide_up(op.cols, SPAN_ALONG), value);
    default:
        return emit_temporary(lowering, &op, type, divide_up(op.rows, SPAN_DOWN), op.cols, value);
    }
}

// Reduces pass by pass until the value has the shape and type of `result`.
static bool reduce(Lowering *lowering, Fused *value, Reduction reduction, Shape result) {
    // Reading along memory is faster. Turning the matrix keeps the order along an axis, but not the
    // order of a whole sum, which only floats can feel.
    bool whole = shape_elements(result) == 1;
    bool ordered = whole && reduction == REDUCE_SUM && type_is_float(result.type);
    bool turned = !ordered && fused_is_column_major(value);
    if (turned) {
        fused_transpose(value);
    }
    Direction direction = whole                          ? ACROSS_ALL
                          : (result.rows == 1) != turned ? ACROSS_ROWS
                                                         : ACROSS_COLUMNS;
    while (value->rows * value->cols > shape_elements(result)) {
        if (!reduce_once(lowering, value, reduction, direction, result.type)) {
            return false;
        }
    }
    if (turned) {
        fused_transpose(value);
    }
    return value_cast(lowering, value, result.type);
}

static bool lower_reduction(Lowering *lowering, const Node *node, Fused *value) {
    if (!lower_expression(lowering, node->operands, value)) {
        return false;
    }
    const Shape shape = node->shape;
    switch (node->form) {
    case FORM_MIN: return reduce(lowering, value, REDUCE_MIN, shape);
    case FORM_MAX: return reduce(lowering, value, REDUCE_MAX, shape);
    case FORM_NORM:
        return value_apply(lowering, value, CODE_POWER, 2) &&
               reduce(lowering, value, REDUCE_SUM, shape) &&
               value_apply(lowering, value, CODE_SQRT, 0);
    case FORM_MEAN: {
        int64_t terms = value->rows * value->cols / shape_elements(shape);
        Fused count = typed_integer(terms, shape.type, 1, 1);
        return reduce(lowering, value, REDUCE_SUM, shape) &&
               value_combine(lowering, value, CODE_DIVIDE, &count);
    }
    case FORM_TRACE:
        fused_pick(value, 1, value->cols, counting_view(0, 0, 1), counting_view(0, 0, 1));
        return reduce(lowering, value, REDUCE_SUM, shape);
    default: return reduce(lowering, value, REDUCE_SUM, shape);
    }
}

static bool lower_rearrangement(Lowering *lowering, const Node *node, Fused *value) {
    if (!lower_expression(lowering, node->operands, value)) {
        return false;
    }
    const int64_t rows = node->shape.rows;
    const int64_t cols = node->shape.cols;
    switch (node->form) {
    case FORM_TRANSPOSE: fused_transpose(value); return true;
    case FORM_FLIPUD:
        fused_pick(value, rows, cols, counting_view(rows - 1, -1, 0), counting_view(0, 0, 1));
        return true;
    case FORM_FLIPLR:
        fused_pick(value, rows, cols, counting_view(0, 1, 0), counting_view(cols - 1, 0, -1));
        return true;
    default:
        return fused_reshape(value, rows, cols) ||
               (materialize(lowering, value) && fused_reshape(value, rows, cols));
    }
}

static bool lower_computed(Lowering *lowering, const Node *node, Fused *value) {
    switch (form_rules[node->form].family) {
    case FAMILY_UNARY: return lower_unary(lowering, node, value);
    case FAMILY_BINARY: return lower_binary(lowering, node, value);
    case FAMILY_CAST: return lower_operand(lowering, node->operands, node->shape.type, value);
    case FAMILY_PATTERN: return lower_pattern(lowering, node, value);
    case FAMILY_RANDOM: return lower_draw(lowering, node, value);
    case FAMILY_REDUCTION: return lower_reduction(lowering, node, value);
    default: break;
    }
    switch (node->form) {
    case FORM_POWER: return lower_unary(lowering, node, value);
    case FORM_WHERE: return lower_where(lowering, node, value);
    case FORM_PRODUCT: return lower_product(lowering, node, value);
    case FORM_INDEX: return lower_index(lowering, node, value);
    default: return lower_rearrangement(lowering, node, value);
    }
}

bool lower_expression(Lowering *lowering, const Node *node, Fused *value) {
    switch (node->meaning) {
    case MEANING_CONSTANT: *value = fused_constant(node_number(node), 1, 1); return true;
    case MEANING_LOOP_INDEX: *value = loop_index(node->loop_depth); return true;
    case MEANING_MATRIX:
        *value = read_storage(lowering, lowering->known_storages[node->matrix], node->shape);
        return true;
    case MEANING_VARIABLE:
        *value = read_storage(lowering, lowering->bindings[node->assignment].storage, node->shape);
        return true;
    default: return lower_computed(lowering, node, value);
    }
}
