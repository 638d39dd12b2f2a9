#include "workunit/fusion.h"

#include "base/numbers.h"

#include <stdlib.h>

// An operation's last moving number is kept for the place of an output.
enum { MAX_MOVING_INPUTS = MAX_MOVING - 1 };

View dense_view(int32_t buffer, Type type, int64_t cols) {
    return (View){0, cols, 1, buffer, NOT_MOVING, type};
}

View counting_view(int64_t first, int64_t per_row, int64_t per_col) {
    return (View){first, per_row, per_col, NO_BUFFER, NOT_MOVING, TYPE_I64};
}

static View with_idle_strides_zero(View view, int64_t rows, int64_t cols) {
    view.row_stride = rows == 1 ? 0 : view.row_stride;
    view.col_stride = cols == 1 ? 0 : view.col_stride;
    return view;
}

Fused fused_constant(Number number, int64_t rows, int64_t cols) {
    return (Fused){.rows = rows,
                   .cols = cols,
                   .type = number.type,
                   .code = {1, {{CODE_LOAD, SOURCE_CONSTANT, 0, false}}, {number_bits(number)}}};
}

Fused fused_view(View view, int64_t rows, int64_t cols) {
    return (Fused){.rows = rows,
                   .cols = cols,
                   .type = view.type,
                   .input_count = 1,
                   .inputs = {with_idle_strides_zero(view, rows, cols)},
                   .code = {1, {{CODE_LOAD, SOURCE_INPUT, 0, false}}, {0}}};
}

bool view_is_dense(const View *view, int64_t rows, int64_t cols) {
    return view->offset == 0 && view->moving == NOT_MOVING &&
           (rows == 1 || view->row_stride == cols) && (cols == 1 || view->col_stride == 1);
}

bool fused_is_column_major(const Fused *fused) {
    bool any = false;
    for (const View *view = fused->inputs; view < fused->inputs + fused->input_count; view++) {
        if (view->buffer != NO_BUFFER && view->row_stride != 0 && view->col_stride != 0) {
            if (llabs(view->col_stride) <= llabs(view->row_stride)) {
                return false;
            }
            any = true;
        }
    }
    return any;
}

void fused_pick(Fused *fused, int64_t rows, int64_t cols, View row, View col) {
    row = with_idle_strides_zero(row, rows, cols);
    col = with_idle_strides_zero(col, rows, cols);
    for (View *view = fused->inputs; view < fused->inputs + fused->input_count; view++) {
        const View old = *view;
        view->offset += row.offset * old.row_stride + col.offset * old.col_stride;
        view->row_stride = row.row_stride * old.row_stride + col.row_stride * old.col_stride;
        view->col_stride = row.col_stride * old.row_stride + col.col_stride * old.col_stride;
    }
    fused->rows = rows;
    fused->cols = cols;
}

void fused_transpose(Fused *fused) {
    fused_pick(fused, fused->cols, fused->rows, counting_view(0, 0, 1), counting_view(0, 1, 0));
}

bool fused_reshape(Fused *fused, int64_t rows, int64_t cols) {
    if (rows == fused->rows) {
        return true;
    }
    Fused reshaped = *fused;
    reshaped.rows = rows;
    reshaped.cols = cols;
    for (View *view = reshaped.inputs; view < reshaped.inputs + reshaped.input_count; view++) {
        int64_t step = fused->cols == 1 ? view->row_stride : view->col_stride;
        if (fused->rows > 1 && view->row_stride != step * fused->cols) {
            return false;
        }
        view->row_stride = step * cols;
        view->col_stride = step;
        *view = with_idle_strides_zero(*view, rows, cols);
    }
    *fused = reshaped;
    return true;
}

bool fused_apply(Fused *fused, Opcode opcode, int argument) {
    Code *code = &fused->code;
    if (code->length == MAX_INSTRUCTIONS) {
        return false;
    }
    code->instructions[code->length++] = (Instruction){opcode, SOURCE_NONE, argument, false};
    return true;
}

// Code that is being joined from pieces.
typedef struct Joined {
    Fused fused;
    int constant_count, moving_count;
} Joined;

static bool same_view(const View *a, const View *b) {
    return a->buffer == b->buffer && a->offset == b->offset && a->row_stride == b->row_stride &&
           a->col_stride == b->col_stride && a->moving == b->moving && a->type == b->type;
}

// Each gives the place of an operand, adding it if it is new, or -1 if there is no room.

static int place_input(Joined *joined, const View *view) {
    Fused *fused = &joined->fused;
    for (int i = 0; i < fused->input_count; i++) {
        if (same_view(&fused->inputs[i], view)) {
            return i;
        }
    }
    joined->moving_count += view->moving != NOT_MOVING;
    if (fused->input_count == MAX_INPUTS || joined->moving_count > MAX_MOVING_INPUTS) {
        return -1;
    }
    fused->inputs[fused->input_count] = *view;
    return fused->input_count++;
}

static int place_constant(Joined *joined, uint64_t bits) {
    uint64_t *constants = joined->fused.code.constants;
    for (int i = 0; i < joined->constant_count; i++) {
        if (constants[i] == bits) {
            return i;
        }
    }
    if (joined->constant_count == MAX_CONSTANTS) {
        return -1;
    }
    constants[joined->constant_count] = bits;
    return joined->constant_count++;
}

// Adds an instruction whose argument counts among the operands of `owner`.
static bool join_instruction(Joined *joined, Instruction instruction, const Fused *owner) {
    int argument = instruction.argument;
    if (instruction.source == SOURCE_INPUT) {
        argument = place_input(joined, &owner->inputs[argument]);
    } else if (instruction.source == SOURCE_CONSTANT) {
        argument = place_constant(joined, owner->code.constants[argument]);
    }
    Code *code = &joined->fused.code;
    if (argument < 0 || code->length == MAX_INSTRUCTIONS) {
        return false;
    }
    instruction.argument = (unsigned char)argument;
    code->instructions[code->length++] = instruction;
    return true;
}

// Adds code that runs while `waiting` earlier values lie on the stack.
static bool join_code(Joined *joined, const Fused *piece, int waiting) {
    Fused *fused = &joined->fused;
    fused->stack_depth = (int)larger(fused->stack_depth, waiting + piece->stack_depth);
    bool fits = fused->stack_depth <= STACK_DEPTH;
    for (int i = 0; fits && i < piece->code.length; i++) {
        Instruction instruction = piece->code.instructions[i];
        instruction.opcode = i == 0 && waiting > 0 ? CODE_PUSH : instruction.opcode;
        fits = join_instruction(joined, instruction, piece);
    }
    return fits;
}

bool fused_combine(Fused *result, Opcode opcode, const Fused *condition, const Fused *a,
                   const Fused *b) {
    const Fused *third = condition ? condition : a;
    Joined joined = {.fused = {.rows = larger(larger(a->rows, b->rows), third->rows),
                               .cols = larger(larger(a->cols, b->cols), third->cols),
                               .type = a->type}};
    // The operand that needs more of the stack goes first, and a leaf needs no push at all.
    bool swapped = !fused_is_leaf(b) && (fused_is_leaf(a) || b->stack_depth > a->stack_depth);
    const Fused *first = swapped ? b : a;
    const Fused *second = swapped ? a : b;
    int waiting = condition != NULL;
    bool fits =
        (!condition || join_code(&joined, condition, 0)) && join_code(&joined, first, waiting);
    Instruction last = {opcode, second->code.instructions[0].source, 0, swapped};
    if (!fused_is_leaf(second)) {
        fits = fits && join_code(&joined, second, waiting + 1);
        last = (Instruction){opcode, SOURCE_STACK, 0, !swapped};
    }
    fits = fits && join_instruction(&joined, last, second);
    if (fits) {
        *result = joined.fused;
    }
    return fits;
}
