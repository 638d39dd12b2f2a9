// Runs element-wise code on a thread's quads.
#ifndef GPU_INTERPRETER_H
#define GPU_INTERPRETER_H
#include "gpu/vector.h"

#define LANES (THREAD_BYTES / ELEMENT_BYTES)
#define THREAD_QUADS (LANES / QUAD)
#define GROUP_QUADS (GROUP_SIZE * THREAD_QUADS)

// Groups that CUDA must fit on a multiprocessor: with fewer, too few loads are in flight.
#define INTERPRETERS_RESIDENT 4

#include "common/evaluate.h"

// `count` elements in row-major order from (row, col).
typedef struct Quad {
    u32 row, col;
    int count;
} Quad;

FUNCTION Quad quad_in_row(const Expression *expression, u32 row, u32 col) {
    Quad four = {row, col, row > expression->last_row ? 0 : quad_count(col, expression->last_col)};
    return four;
}

// A thread's quad in its group's block.
FUNCTION Quad quad_of_block(const BlockArguments *arguments, int index) {
    u32 block = arguments->first_group + group_number();
    u32 number = thread_number() + index * GROUP_SIZE;
    u32 low_bits = arguments->low_bits;
    u32 row_bits = arguments->row_bits;
    u32 row = (number >> low_bits) & ((1U << row_bits) - 1);
    u32 col = (number & ((1U << low_bits) - 1)) | (number >> (low_bits + row_bits) << low_bits);
    row += block / arguments->blocks_across << row_bits;
    col += block % arguments->blocks_across * ((u32)GROUP_QUADS >> row_bits);
    return quad_in_row(&arguments->expression, row, col * QUAD);
}

#define CAST_CASE(type, element)                                                                   \
    case type: {                                                                                   \
        EACH(i, QUAD) {                                                                            \
            values[i] = i < count ? (element) : 0;                                                 \
        }                                                                                          \
    } break

FUNCTION void load_and_cast(GLOBAL const void *buffer, int type, const i64 *places, int count,
                            T *values) {
    switch (type) {
        CAST_CASE(TYPE_F32, scalar_from_f32(((GLOBAL const float *)buffer)[places[i]]));
#if HAS_F64
        CAST_CASE(TYPE_F64, scalar_from_f64(((GLOBAL const double *)buffer)[places[i]]));
#endif
        CAST_CASE(TYPE_I32, scalar_from_i32(((GLOBAL const i32 *)buffer)[places[i]]));
        CAST_CASE(TYPE_I64, scalar_from_i64(((GLOBAL const i64 *)buffer)[places[i]]));
    default: CAST_CASE(TYPE_POSITION, scalar_from_i64(places[i]));
    }
}

#undef CAST_CASE

FUNCTION void load_scattered(GLOBAL const void *buffer, Access input, u32 last_col, Quad four,
                             T *values) {
    i64 places[QUAD];
    i64 row_start = input.offset + four.row * input.row_stride;
    i64 at = row_start + four.col * input.col_stride;
    u32 col = four.col;
    EACH(i, QUAD) {
        places[i] = at;
        bool wraps = col == last_col;
        row_start += wraps ? input.row_stride : 0;
        at = wraps ? row_start : at + input.col_stride;
        col = wraps ? 0 : col + 1;
    }
    load_and_cast(buffer, input.type, places, four.count, values);
}

// `vector_inputs` has a bit for each input whose quads, in this thread, are whole and aligned.
FUNCTION void load_input(Buffers buffers, const Expression *expression, int index,
                         const Quad *quads, u32 vector_inputs, T *values) {
    GLOBAL const void *buffer = buffer_at(buffers, 1 + index);
    Access input = expression->inputs[index];
    if ((vector_inputs >> index & 1) != 0) {
        EACH(i, THREAD_QUADS) {
            i64 at = input.offset + quads[i].row * input.row_stride + quads[i].col;
            load_aligned_quad((GLOBAL const T *)buffer + at, values + i * QUAD);
        }
        return;
    }
    input.offset += moving_number(buffers, input.moving);
    EACH(i, THREAD_QUADS) {
        load_scattered(buffer, input, expression->last_col, quads[i], values + i * QUAD);
    }
}

// Values stay in their slot of the stack. Shifting them along cost moves at every instruction.
typedef struct Stack {
    T lower[LANES], upper[LANES];
    int depth;
} Stack;

FUNCTION void push(Stack *stack, const T *values) {
    EACH(lane, LANES) {
        stack->lower[lane] = stack->depth == 0 ? values[lane] : stack->lower[lane];
        stack->upper[lane] = values[lane];
    }
    stack->depth++;
}

FUNCTION void pop(Stack *stack, T *values) {
    stack->depth--;
    EACH(lane, LANES) {
        values[lane] = stack->depth == 0 ? stack->lower[lane] : stack->upper[lane];
    }
}

FUNCTION void execute(Instruction instruction, Stack *stack, T *accumulator, T *operand) {
    // A loop, because as an `if` this becomes selects that every instruction pays for.
    NO_UNROLL
    for (int turn = 0; turn < instruction.swapped; turn++) {
        EACH(lane, LANES) {
            T before = accumulator[lane];
            accumulator[lane] = operand[lane];
            operand[lane] = before;
        }
    }
    if (instruction.opcode > CODE_SELECT) {
        apply_instruction(instruction.opcode, instruction.argument, accumulator, operand);
    } else if (instruction.opcode == CODE_SELECT) {
        T conditions[LANES];
        pop(stack, conditions);
        EACH(lane, LANES) {
            accumulator[lane] = conditions[lane] != (T)0 ? accumulator[lane] : operand[lane];
        }
    } else {
        if (instruction.opcode == CODE_PUSH) {
            push(stack, accumulator);
        }
        EACH(lane, LANES) {
            accumulator[lane] = operand[lane];
        }
    }
}

// Gives LANES values. Those of elements that the quads lack mean nothing.
FUNCTION void evaluate(Buffers buffers, const Expression *expression, const Quad *quads,
                       T *accumulator) {
    u32 vector_inputs = expression->vector_inputs;
    EACH(i, THREAD_QUADS) {
        vector_inputs = quads[i].count == QUAD ? vector_inputs : 0;
    }
    Stack stack;
    stack.depth = 0;
    EACH(lane, LANES) {
        accumulator[lane] = stack.lower[lane] = stack.upper[lane] = 0;
    }
    NO_UNROLL
    for (int i = 0; i < expression->length; i++) {
        Instruction instruction = expression->instructions[i];
        T operand[LANES];
        if (instruction.source == SOURCE_INPUT) {
            load_input(buffers, expression, instruction.argument, quads, vector_inputs, operand);
        } else if (instruction.source == SOURCE_STACK) {
            pop(&stack, operand);
        } else {
            u64 bits = expression->constants[instruction.argument % MAX_CONSTANTS];
            EACH(lane, LANES) {
                operand[lane] = scalar_from_bits(bits);
            }
        }
        execute(instruction, &stack, accumulator, operand);
    }
}

FUNCTION void evaluate_block(Buffers buffers, const BlockArguments *arguments, Quad *quads,
                             T *values) {
    EACH(i, THREAD_QUADS) {
        quads[i] = quad_of_block(arguments, i);
    }
    evaluate(buffers, &arguments->expression, quads, values);
}

#endif
