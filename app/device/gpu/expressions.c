// Calls of the kernels that interpret element-wise code: maps and reductions.
#include "base/numbers.h"
#include "device/gpu/calls.h"

#include <stdlib.h>
#include <string.h>

// The fewest bits that can count to `count`.
static int bits_for(int64_t count) {
    int bits = 0;
    while (INT64_C(1) << bits < count) {
        bits++;
    }
    return bits;
}

static void describe(Expression *expression, const Order *order) {
    const Op *op = order->op;
    *expression = (Expression){.last_row = (u32)(op->rows - 1),
                               .last_col = (u32)(op->cols - 1),
                               .length = op->code.length,
                               .reduction = op->reduction};
    for (int i = 0; i < op->input_count; i++) {
        expression->inputs[i] = access_of(order, op->inputs[i]);
    }
    memcpy(expression->constants, op->code.constants, sizeof expression->constants);
    memcpy(expression->instructions, op->code.instructions, sizeof expression->instructions);
}

// Makes the matrix one row, if every input runs on evenly from each row to the next.
static bool flatten(Expression *expression, const Op *op) {
    for (int i = 0; op->rows > 1 && op->cols > 1 && i < op->input_count; i++) {
        if (op->inputs[i].row_stride != op->cols * op->inputs[i].col_stride) {
            return false;
        }
    }
    for (int i = 0; op->cols == 1 && i < op->input_count; i++) {
        expression->inputs[i].col_stride = op->inputs[i].row_stride;
    }
    expression->last_row = 0;
    expression->last_col = (u32)(op->rows * op->cols - 1);
    return true;
}

// Called once the shape is final. Quads must start on multiples of QUAD within their rows.
static void mark_vector_inputs(Expression *expression, const Op *op) {
    int64_t per_vector = 16 / type_size(op->type);
    for (int i = 0; i < op->input_count; i++) {
        const Access *input = &expression->inputs[i];
        bool is_aligned = input->moving == FIXED && input->offset % per_vector == 0 &&
                          (expression->last_row == 0 || input->row_stride % per_vector == 0);
        if (input->type == (int)op->type && input->col_stride == 1 && is_aligned) {
            expression->vector_inputs |= 1U << i;
        }
    }
}

static double seconds_for(const Op *op, int64_t elements) {
    enum { OPERATIONS_PER_INSTRUCTION = 8 };
    double bytes = (double)((op->input_count + 1) * type_size(op->type));
    return (double)elements *
           (bytes / SLOW_BYTES_PER_SECOND +
            op->code.length * (OPERATIONS_PER_INSTRUCTION / SLOW_OPERATIONS_PER_SECOND));
}

static int64_t block_elements(const Order *order) {
    return (int64_t)order->gpu->traits.group_size * THREAD_BYTES / type_size(order->op->type);
}

static void start_blocks(Call *call, const Order *order, Role role, int row_bits, int low_bits) {
    BlockArguments *block = &call->arguments.block;
    int64_t elements = block_elements(order);
    int64_t across = block->expression.last_col / (elements >> row_bits) + 1;
    int64_t down = (block->expression.last_row >> row_bits) + 1;
    call_start(call, order, role, across * down, seconds_for(order->op, elements));
    mark_vector_inputs(&block->expression, order->op);
    block->out = access_of(order, order->op->out);
    block->first_group = (u32)order->first;
    block->blocks_across = (u32)across;
    block->row_bits = (u32)row_bits;
    block->low_bits = (u32)low_bits;
    block->pads_rows = block->unused = 0;
}

static bool reads_down_columns(const Op *op) {
    for (const View *view = op->inputs; view < op->inputs + op->input_count; view++) {
        if (view->buffer != NO_BUFFER && view->row_stride != 0 &&
            llabs(view->row_stride) < llabs(view->col_stride)) {
            return true;
        }
    }
    return false;
}

void call_map(Call *call, const Order *order) {
    // With a transposed input, 32 threads take 8 rows of 4 quads: whole sectors of memory both
    // ways.
    enum { TRANSPOSED_LOW_BITS = 2, TRANSPOSED_ROW_BITS = 5, USUAL_WIDTH_BITS = 6 };
    const Op *op = order->op;
    Expression *expression = &call->arguments.block.expression;
    int quad_bits = bits_for(block_elements(order) / QUAD);
    describe(expression, order);
    if (op->out.row_stride == op->cols && flatten(expression, op)) {
        start_blocks(call, order, ROLE_MAP, 0, quad_bits);
    } else if (reads_down_columns(op)) {
        int64_t row_bits = smaller(TRANSPOSED_ROW_BITS, quad_bits - TRANSPOSED_LOW_BITS);
        start_blocks(call, order, ROLE_MAP, (int)smaller(row_bits, bits_for(op->rows)),
                     TRANSPOSED_LOW_BITS);
    } else {
        int64_t wanted = larger(USUAL_WIDTH_BITS, quad_bits - bits_for(op->rows));
        int width_bits =
            (int)smaller(smaller(wanted, quad_bits), bits_for(divide_up(op->cols, QUAD)));
        start_blocks(call, order, ROLE_MAP, quad_bits - width_bits, width_bits);
    }
}

static void call_reduce_down(Call *call, const Order *order) {
    int row_bits = bits_for(SPAN_DOWN);
    describe(&call->arguments.block.expression, order);
    start_blocks(call, order, ROLE_REDUCE_DOWN, row_bits,
                 bits_for(block_elements(order) / QUAD) - row_bits);
    call->arguments.block.out.row_stride = order->op->cols;
}

static void call_reduce_along(Call *call, const Order *order) {
    const Op *op = order->op;
    int64_t lines = op->direction == ACROSS_ALL ? 1 : op->rows;
    int64_t length = op->direction == ACROSS_ALL ? op->rows * op->cols : op->cols;
    int span_bits = bits_for(larger(QUAD, smaller(length, SPAN_ALONG)));
    int64_t spans_per_line = divide_up(length, SPAN_ALONG);

    AlongArguments *along = &call->arguments.along;
    *along = (AlongArguments){.first_group = (u32)order->first,
                              .last_line = (u32)(lines - 1),
                              .last_in_line = (u32)(length - 1),
                              .spans_per_line = (u32)spans_per_line,
                              .span_bits = (u32)span_bits};
    describe(&along->expression, order);
    along->wraps_rows = op->direction == ACROSS_ALL && !flatten(&along->expression, op);
    if (!along->wraps_rows || op->cols % QUAD == 0) {
        mark_vector_inputs(&along->expression, op);
    }
    if (along->wraps_rows || !(along->expression.vector_inputs & 1) ||
        !find_shortcut(op, &along->shortcut)) {
        along->shortcut.length = NO_SHORTCUT;
    }
    Role role = op->input_count <= FEW_INPUTS ? ROLE_REDUCE_FEW_ALONG : ROLE_REDUCE_ALONG;
    call_start(call, order, role, divide_up(lines * spans_per_line, SPAN_ALONG >> span_bits),
               seconds_for(op, SPAN_ALONG));
}

void call_reduce(Call *call, const Order *order) {
    if (order->op->direction == ACROSS_ROWS) {
        call_reduce_down(call, order);
    } else {
        call_reduce_along(call, order);
    }
}
