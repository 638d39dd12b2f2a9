// Element-wise work that has not been emitted yet: accumulator code over views. Rearranging it only
// changes the views, and combining it only joins code, so neither costs a pass over memory.
#pragma once
#include "workunit/number.h"
#include "workunit/program.h"

// Along a dimension of 1 every stride is 0, so broadcasting changes nothing. A view's `moving` is
// the depth of the loop whose index it adds.
typedef struct Fused {
    int64_t rows, cols;
    Type type;
    int stack_depth, input_count;
    View inputs[MAX_INPUTS];
    Code code;
} Fused;

Fused fused_constant(Number number, int64_t rows, int64_t cols);
Fused fused_view(View view, int64_t rows, int64_t cols);

View dense_view(int32_t buffer, Type type, int64_t cols);

// Element (i, j) is the number first + i * per_row + j * per_col.
View counting_view(int64_t first, int64_t per_row, int64_t per_col);

// Whether it is one constant or one view, perhaps cast.
static inline bool fused_is_leaf(const Fused *fused) {
    return fused->code.length == 1;
}

static inline bool fused_is_constant(const Fused *fused) {
    return fused_is_leaf(fused) && fused->input_count == 0;
}

// Whether it is one view, with no cast.
static inline bool fused_is_view(const Fused *fused) {
    return fused_is_leaf(fused) && fused->input_count == 1 && fused->inputs[0].type == fused->type;
}

static inline Number fused_number(const Fused *constant) {
    return number_of_bits(constant->type, constant->code.constants[0]);
}

// Whether a view of this shape runs through its buffer from the start, in order.
bool view_is_dense(const View *view, int64_t rows, int64_t cols);

// Whether all of its matrices lie in memory column by column.
bool fused_is_column_major(const Fused *fused);

// Element (i, j) becomes the former element (row[i, j], col[i, j]), for two counting views.
void fused_pick(Fused *fused, int64_t rows, int64_t cols, View row, View col);
void fused_transpose(Fused *fused);

// These three give false, and change nothing, where one kernel's code or views cannot say it.

bool fused_reshape(Fused *fused, int64_t rows, int64_t cols);
bool fused_apply(Fused *fused, Opcode opcode, int argument);

// `a` OPCODE `b`, broadcast. `condition` is for CODE_SELECT, and else NULL. Leaves always fit.
bool fused_combine(Fused *result, Opcode opcode, const Fused *condition, const Fused *a,
                   const Fused *b);
