#include "program/program.h"

#include <stdlib.h>

const char *const summary_words[] = {"", "sum", "mean", "min", "max", "top"};

void program_free(Program *program) {
    for (int32_t i = 0; i < program->op_count; i++) {
        if (program->ops[i].kind == OP_KERNEL) {
            free(program->ops[i].buffers);
        }
    }
    for (int32_t i = 0; i < program->kernel_count; i++) {
        kernel_free(program->kernels[i]);
    }
    free(program->ops);
    free(program->kernels);
    free(program->boundaries);
    free(program->preambles);
    free(program->loops);
    free(program->statements);
    free(program->buffer_bytes);
    free(program->presets);
    free(program->feeds);
    free(program->variables);
    free(program->outputs);
    *program = (Program){.trials_op = NONE};
}

int64_t output_elements(const Output *output) {
    int64_t elements = 1;
    for (int axis = 0; axis < output->rank; axis++) {
        elements *= output->shape[axis];
    }
    return elements;
}

int64_t summary_room(const Output *output, int64_t block) {
    return output->top ? output->top : 65 - __builtin_clzll((uint64_t)block);
}

double op_work(const Op *op) {
    enum { FIXED_SLOWNESS = 3 };
    const Product *product = &op->product;
    switch (op->kind) {
    case OP_KERNEL: return op->kernel->work;
    case OP_PRODUCT:
        return (double)product->rows * (double)product->cols * (double)product->depth *
               (double)type_size(product->type) / 4 * (product->fixed ? FIXED_SLOWNESS : 1);
    case OP_ROWS:
        return (double)(op->rows.rows * op->rows.cols) *
               (double)row_task_cost(op->rows.task, op->rows.type, op->rows.cols);
    case OP_LOOP:
    case OP_END: break;
    }
    return 0;
}
