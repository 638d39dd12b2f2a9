// Prints a program for people: `lockstep check --explain`. Buffers are b0, b1, ...; a kernel's own
// arrays are a0, a1, ...; and the values of a stage are numbered from %0.
#include "program/program.h"

#include <inttypes.h>
#include <string.h>

static void print_view(char prefix, const View *view, const char *row, const char *col, FILE *to) {
    fprintf(to, "%c%" PRId64 "[%" PRId64 " %+" PRId64 " %s %+" PRId64 " %s]", prefix, view->array,
            view->offset, view->row_stride, row, view->col_stride, col);
}

static void print_constant(const Instruction *constant, FILE *to) {
    const uint32_t low = (uint32_t)constant->bits;
    float single = 0;
    double real = 0;
    memcpy(&single, &low, sizeof single);
    memcpy(&real, &constant->bits, sizeof real);
    if (type_is_float(constant->type)) {
        fprintf(to, "%g", constant->type == TYPE_F32 ? single : real);
    } else {
        fprintf(to, "%" PRId64,
                constant->type == TYPE_I32 ? (int32_t)low : (int64_t)constant->bits);
    }
}

static void print_action(const Instruction *instruction, FILE *to) {
    static const char *const draws[] = {"uniform", "normal", "randint"};
    static const char *const reductions[] = {"sum", "min", "max"};
    static const char *const axes[] = {"", " along rows", " down columns"};
    switch ((Action)instruction->action) {
    case ACTION_CONSTANT: print_constant(instruction, to); break;
    case ACTION_ROW: fputs("i", to); break;
    case ACTION_COL: fputs("j", to); break;
    case ACTION_LANE: fputs("lane", to); break;
    case ACTION_ROUND: fprintf(to, "round of loop %d", instruction->depth); break;
    case ACTION_FIRST_TRIAL: fputs("first trial", to); break;
    case ACTION_ARITHMETIC: fputs(opcode_rules[instruction->opcode].word, to); break;
    case ACTION_CAST: fputs("cast", to); break;
    case ACTION_SELECT: fputs("where", to); break;
    case ACTION_LOAD: print_view('a', &instruction->view, "i", "j", to); break;
    case ACTION_GATHER: fprintf(to, "a%" PRId64 " at", instruction->view.array); break;
    case ACTION_DRAW: fputs(draws[instruction->draw.distribution], to); break;
    case ACTION_PRODUCT:
        print_view('a', &instruction->product.left, "i", "k", to);
        fputs(" @ ", to);
        print_view('a', &instruction->product.right, "k", "j", to);
        break;
    case ACTION_SPARSE:
        fprintf(to, "sparse a%" PRId64 ", a%" PRId64 " @ ", instruction->sparse.structure,
                instruction->sparse.values);
        print_view('a', &instruction->sparse.right, "k", "j", to);
        break;
    case ACTION_MERGE:
        fprintf(to, "merge runs of %" PRId64 " in ", instruction->merge.run);
        print_view('a', &instruction->merge.view, "i", "k", to);
        break;
    case ACTION_SCATTER:
        fprintf(to, "a%" PRId64 " <- %s", instruction->scatter.array,
                instruction->scatter.adds ? "add at" : "put");
        break;
    case ACTION_STORE: fprintf(to, "a%" PRId64 " <-", instruction->view.array); break;
    case ACTION_REDUCE:
        fprintf(to, "a%" PRId64 " <- %s%s", instruction->reduce.array,
                reductions[instruction->reduce.reduction], axes[instruction->reduce.axis]);
        break;
    }
}

static void print_code(const Kernel *kernel, const Stage *stage, int indent, FILE *to) {
    fprintf(to, "%*sfor each of %" PRId64 " x %" PRId64 "\n", indent, "", stage->rows, stage->cols);
    for (int32_t i = 0; i < stage->count; i++) {
        const Instruction *instruction = &kernel->instructions[stage->first + i];
        fprintf(to, "%*s", indent + 2, "");
        if (!instruction_is_sink(instruction)) {
            fprintf(to, "%%%d %s = ", (int)i, type_name(instruction->type));
        }
        print_action(instruction, to);
        for (int k = 0; k < 3 && instruction->operands[k] != NO_OPERAND; k++) {
            fprintf(to, " %%%d", instruction->operands[k]);
        }
        fputc('\n', to);
    }
}

static void print_arrays(const Op *op, int indent, FILE *to) {
    for (int32_t i = 0; i < op->kernel->array_count; i++) {
        const KernelArray *array = &op->kernel->arrays[i];
        fprintf(to, "%*sa%d: %" PRId64 " x %" PRId64 " %s", indent, "", (int)i, array->rows,
                array->cols, type_name(array->type));
        if (array->local) {
            fputs(array->exchanged ? ", local and exchanged\n" : ", local\n", to);
        } else {
            fprintf(to, " in b%d%s\n", (int)op->buffers[i], array->per_lane ? ", per lane" : "");
        }
    }
}

static void print_kernel(const Op *op, int indent, FILE *to) {
    const Kernel *kernel = op->kernel;
    fputs("kernel", to);
    if (kernel->tiling.kind != TILES_NONE) {
        fprintf(to, " of %" PRId64 " tiles", kernel_tiles(kernel));
    }
    fputc('\n', to);
    print_arrays(op, indent, to);
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        switch (stage->kind) {
        case STAGE_CODE: print_code(kernel, stage, indent, to); break;
        case STAGE_LOOP:
            fprintf(to, "%*sloop %d, ", indent, "", (int)stage->depth);
            if (stage->rounds == 0) {
                fputs("the launch's rounds\n", to);
            } else {
                fprintf(to, "%" PRId64 " rounds\n", stage->rounds);
            }
            indent += 2;
            break;
        case STAGE_END: indent -= 2; break;
        }
    }
}

static void print_product(const Product *product, FILE *to) {
    fprintf(to, "%sproduct of %" PRId64 " x %" PRId64 " x %" PRId64 " %s: b%d <- ",
            product->fixed ? "fixed " : "", product->rows, product->depth, product->cols,
            type_name(product->type), (int)product->out);
    print_view('b', &product->left, "i", "k", to);
    fputs(" @ ", to);
    print_view('b', &product->right, "k", "j", to);
    fputc('\n', to);
}

static void print_rows(const RowWork *work, FILE *to) {
    static const char *const words[] = {"sort", "argsort", "cumsum", "fft"};
    fprintf(to, "%s of %" PRId64 " rows of %" PRId64 " %s: b%d <- b%d", words[work->task],
            work->rows, work->cols, type_name(work->type), (int)work->out, (int)work->inputs[0]);
    if (work->inputs[1] != work->inputs[0]) {
        fprintf(to, ", b%d", (int)work->inputs[1]);
    }
    fputc('\n', to);
}

static void print_loop(const Program *program, const Op *op, FILE *to) {
    fprintf(to, "loop %d, %" PRId64, op->loop.depth, op->loop.count);
    switch (op->loop.kind) {
    case LOOP_FIXED: fprintf(to, " rounds, %" PRId64 " at a time\n", op->loop.stride); break;
    case LOOP_OF_TRIALS:
        fprintf(to, " trials, up to %" PRId64 " side by side\n", program->most_lanes);
        break;
    case LOOP_IN_KERNEL: fputs(" rounds, many in each launch\n", to); break;
    }
}

void program_explain(const Program *program, const int *lines, FILE *to) {
    int indent = 0;
    for (const Op *op = program->ops; op < program->ops + program->op_count; op++) {
        const int first = lines[op->first_statement];
        const int last = lines[op->last_statement];
        if (op->kind != OP_END && first == last) {
            fprintf(to, "%*sline %d: ", indent, "", first);
        } else if (op->kind != OP_END) {
            fprintf(to, "%*slines %d to %d: ", indent, "", first, last);
        }
        switch (op->kind) {
        case OP_KERNEL: print_kernel(op, indent + 4, to); break;
        case OP_PRODUCT: print_product(&op->product, to); break;
        case OP_ROWS: print_rows(&op->rows, to); break;
        case OP_LOOP:
            print_loop(program, op, to);
            indent += 2;
            break;
        case OP_END: indent -= 2; break;
        }
    }
}
