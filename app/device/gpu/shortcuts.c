// Recognises the element-wise code that a reduction can run without the interpreter.
#include "device/gpu/calls.h"

enum { NO_TRIM = -1 };

static bool reads_first_input(const Op *op, Instruction instruction) {
    const View *first = &op->inputs[0];
    const View *other = &op->inputs[instruction.argument % MAX_INPUTS];
    return instruction.source == SOURCE_INPUT && other->buffer == first->buffer &&
           other->offset == first->offset && other->row_stride == first->row_stride &&
           other->col_stride == first->col_stride && other->moving == NOT_MOVING;
}

static int trim_with_constant(Instruction instruction) {
    switch (instruction.opcode) {
    case CODE_ADD: return TRIM_ADD;
    case CODE_SUBTRACT: return instruction.swapped ? NO_TRIM : TRIM_SUBTRACT;
    case CODE_MULTIPLY: return TRIM_MULTIPLY;
    case CODE_LESS: return instruction.swapped ? TRIM_GREATER : TRIM_LESS;
    case CODE_LESS_EQUAL: return instruction.swapped ? TRIM_GREATER_EQUAL : TRIM_LESS_EQUAL;
    case CODE_EQUAL: return TRIM_EQUAL;
    case CODE_NOT_EQUAL: return TRIM_NOT_EQUAL;
    case CODE_MASK: return TRIM_MASK;
    default: return NO_TRIM;
    }
}

// Moves `at` to the trim's last instruction.
static int read_trim(const Op *op, int *at) {
    const Instruction *code = &op->code.instructions[*at];
    if (code->opcode == CODE_PUSH) { // a push is never last
        ++*at;
        bool keeps = reads_first_input(op, code[0]) && code[1].opcode == CODE_SELECT &&
                     code[1].source == SOURCE_CONSTANT && !code[1].swapped;
        return keeps ? TRIM_KEEP : NO_TRIM;
    }
    if ((code->opcode == CODE_POWER && code->argument == 2) ||
        (code->opcode == CODE_MULTIPLY && *at == 1 && reads_first_input(op, *code))) {
        return TRIM_SQUARE;
    }
    if (code->opcode == CODE_ABS) {
        return TRIM_ABS;
    }
    return code->source == SOURCE_CONSTANT ? trim_with_constant(*code) : NO_TRIM;
}

bool find_shortcut(const Op *op, Shortcut *shortcut) {
    *shortcut = (Shortcut){0};
    for (int at = 1; at < op->code.length; at++) {
        int trim = read_trim(op, &at);
        if (trim == NO_TRIM || shortcut->length == MAX_TRIMS) {
            return false;
        }
        int constant = op->code.instructions[at].argument % MAX_CONSTANTS;
        shortcut->constants[shortcut->length] = op->code.constants[constant];
        shortcut->trims[shortcut->length++] = (unsigned char)trim;
    }
    return reads_first_input(op, op->code.instructions[0]);
}
