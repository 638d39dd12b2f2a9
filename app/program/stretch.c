#include "program/stretch.h"

#include "base/numbers.h"

// Units of op_work a second. For products that is 10 GFLOP/s in f32, a tenth of a recent core.
static const double PRODUCT_SPEED = 5e9, KERNEL_SPEED = 1e9;

// A loop inside a kernel counts as one round, since a launch may end after any.
static void add_op(LongestStretch *stretch, const Op *op) {
    stretch->seconds += op_work(op) / (op->kind == OP_PRODUCT ? PRODUCT_SPEED : KERNEL_SPEED);
    stretch->first_statement = (int32_t)smaller(stretch->first_statement, op->first_statement);
    stretch->last_statement = (int32_t)larger(stretch->last_statement, op->last_statement);
}

LongestStretch longest_stretch(const Program *program) {
    LongestStretch longest = {0, NONE, NONE}, present = longest;
    int32_t boundary = NONE;
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        if (op_is_marker(op)) {
            continue;
        }
        if (op->boundary != boundary) {
            boundary = op->boundary;
            present = (LongestStretch){0, op->first_statement, op->last_statement};
        }
        add_op(&present, op);
        longest = present.seconds > longest.seconds ? present : longest;
    }
    return longest;
}
