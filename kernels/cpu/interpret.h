// Runs element-wise code on a patch of at most a block: one vectorised loop for each instruction.
#pragma once
#include "cpu/copy.h"

#define LANES 1
#include "common/evaluate.h"

#define CAST_ROW(From, cast)                                                                       \
    do {                                                                                           \
        const From *from = (const From *)buffer + place;                                           \
        if (stride == 1) {                                                                         \
            for (int64_t j = 0; j < width; j++) {                                                  \
                to[j] = cast(from[j]);                                                             \
            }                                                                                      \
        } else {                                                                                   \
            for (int64_t j = 0; j < width; j++) {                                                  \
                to[j] = cast(from[j * stride]);                                                    \
            }                                                                                      \
        }                                                                                          \
    } while (0)

// Part of a row of an input that has another type, or no buffer.
static void cast_row(T *restrict to, const Work *work, const View *view, int64_t place,
                     int64_t stride, int64_t width) {
    if (view->buffer == NO_BUFFER) {
        for (int64_t j = 0; j < width; j++) {
            to[j] = scalar_from_i64((i64)((u64)place + (u64)j * (u64)stride));
        }
        return;
    }
    const void *buffer = work->buffers[view->buffer];
    switch (view->type) {
    case TYPE_F32: CAST_ROW(float, scalar_from_f32); break;
    case TYPE_F64: CAST_ROW(double, scalar_from_f64); break;
    case TYPE_I32: CAST_ROW(i32, scalar_from_i32); break;
    default: CAST_ROW(i64, scalar_from_i64); break;
    }
}

// A patch of an input, row after row: where it lies if it has no gaps, or else in `spare`.
static const T *fetch(const Work *work, const View *view, Patch patch, T *spare) {
    int64_t stride = patch.width == 1 ? view->row_stride : view->col_stride;
    if (patch.height > 1 && (u64)view->row_stride == (u64)patch.width * (u64)stride) {
        patch.width *= patch.height;
        patch.height = 1;
    }
    if (view->buffer == NO_BUFFER || view->type != ELEMENT_TYPE) {
        for (int64_t i = 0; i < patch.height; i++) {
            cast_row(spare + i * patch.width, work, view,
                     place_of(work, view, patch.row + i, patch.col), stride, patch.width);
        }
        return spare;
    }
    Strided from = strided_at(work, view, patch.row, patch.col);
    from.col_stride = stride;
    if (patch.height == 1 && (stride == 1 || patch.width == 1)) {
        return from.at;
    }
    copy_patch(spare, patch.width, from, patch.height, patch.width);
    return spare;
}

FUNCTION void apply_to_each(int opcode, T *to, const T *left, const T *right, int64_t count) {
    INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        T value = left[i];
        apply_instruction(opcode, 0, &value, &right[i]);
        to[i] = value;
    }
}

#define APPLY_CASE(opcode)                                                                         \
    case opcode: apply_to_each(opcode, to, left, right, count); break

// The switch is outside the loops, so that each is compiled for its opcode alone.
OUT_OF_LINE void apply(int opcode, T *to, const T *left, const T *right, int64_t count) {
    switch (opcode) {
        APPLY_CASE(CODE_ADD);
        APPLY_CASE(CODE_SUBTRACT);
        APPLY_CASE(CODE_MULTIPLY);
        APPLY_CASE(CODE_DIVIDE);
        APPLY_CASE(CODE_MINIMUM);
        APPLY_CASE(CODE_MAXIMUM);
        APPLY_CASE(CODE_LESS);
        APPLY_CASE(CODE_LESS_EQUAL);
        APPLY_CASE(CODE_EQUAL);
        APPLY_CASE(CODE_NOT_EQUAL);
        APPLY_CASE(CODE_NEGATE);
        APPLY_CASE(CODE_ABS);
#if ELEMENT_IS_FLOAT
        APPLY_CASE(CODE_SQRT);
        APPLY_CASE(CODE_EXP);
        APPLY_CASE(CODE_LOG);
        APPLY_CASE(CODE_SINPI);
        APPLY_CASE(CODE_COSPI);
#else
        APPLY_CASE(CODE_MODULO);
        APPLY_CASE(CODE_MASK);
        APPLY_CASE(CODE_SHIFT_RIGHT);
#endif
    default: break;
    }
}

static void choose(T *to, const T *conditions, const T *chosen, const T *others, int64_t count) {
    INDEPENDENT
    for (int64_t i = 0; i < count; i++) {
        T if_true = chosen[i];
        T if_false = others[i];
        to[i] = conditions[i] != 0 ? if_true : if_false;
    }
}

static void raise_each(int exponent, T *to, const T *bases, T *spare, int64_t count) {
    if (exponent == 0) {
        fill(to, 1, count);
    } else if (exponent == 1) {
        memmove(to, bases, (size_t)count * sizeof(T));
    }
    for (int factors = 2; factors <= exponent; factors++) {
        apply(CODE_MULTIPLY, factors == exponent ? to : spare, factors == 2 ? bases : spare, bases,
              count);
    }
}

// The accumulator is the top of the stack. A value lies in its level's room, or in an input.
typedef struct Machine {
    _Alignas(LINE_BYTES) T rooms[STACK_DEPTH + 2][BLOCK];
    const T *values[STACK_DEPTH + 1];
    int top;
} Machine;

FUNCTION const T *operand_of(const Work *work, Instruction instruction, Patch patch, T *room) {
    if (instruction.source == SOURCE_INPUT) {
        return fetch(work, &work->op->inputs[instruction.argument], patch, room);
    }
    fill(room, scalar_from_bits(work->op->code.constants[instruction.argument]),
         patch.height * patch.width);
    return room;
}

// `result` is where the value must go, or NULL for its level's room.
FUNCTION void execute(Machine *machine, const Work *work, Instruction instruction, Patch patch,
                      T *result) {
    int64_t count = patch.height * patch.width;
    T *spare = machine->rooms[STACK_DEPTH + 1];
    const T *accumulator = machine->values[machine->top];
    const T *operand = accumulator;
    if (instruction.source == SOURCE_STACK) {
        operand = machine->values[--machine->top];
    } else if (instruction.source != SOURCE_NONE) {
        operand = operand_of(work, instruction, patch, spare);
    }
    const T *left = instruction.swapped ? operand : accumulator;
    const T *right = instruction.swapped ? accumulator : operand;
    machine->top -= instruction.opcode == CODE_SELECT;
    T *to = result ? result : machine->rooms[machine->top];
    if (instruction.opcode == CODE_SELECT) {
        choose(to, machine->values[machine->top], left, right, count);
    } else if (instruction.opcode == CODE_POWER) {
        raise_each(instruction.argument, to, left, spare, count);
    } else {
        apply(instruction.opcode, to, left, right, count);
    }
    machine->values[machine->top] = to;
}

// The code's values on a patch, row after row. They are in `result` unless an input has them.
// `result` is written only once the inputs have been read at that element.
OUT_OF_LINE const T *evaluate(const Work *work, Patch patch, T *result) {
    const Code *code = &work->op->code;
    Machine machine;
    machine.top = 0;
    machine.values[0] = operand_of(work, code->instructions[0], patch,
                                   code->length > 1 ? machine.rooms[0] : result);
    for (int i = 1; i < code->length; i++) {
        Instruction instruction = code->instructions[i];
        if (instruction.opcode == CODE_PUSH) {
            int top = ++machine.top;
            machine.values[top] = operand_of(work, instruction, patch, machine.rooms[top]);
        } else {
            execute(&machine, work, instruction, patch, i == code->length - 1 ? result : NULL);
        }
    }
    return code->length > 1 ? result : machine.values[0];
}

// The same for the elements from `first` to before `end`, which always end up in `result`.
static void evaluate_range(const Work *work, int64_t first, int64_t end, T *result) {
    while (first < end) {
        Patch patch = next_patch(work->op->cols, first, end);
        int64_t count = patch.height * patch.width;
        const T *values = evaluate(work, patch, result);
        if (values != result) {
            memcpy(result, values, (size_t)count * sizeof(T));
        }
        first += count;
        result += count;
    }
}
