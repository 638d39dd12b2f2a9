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
    bool whole; // all four, in one row
} Quad;

FUNCTION Quad quad_in_row(const Expression *expression, u32 row, u32 col) {
    int count = row > expression->last_row ? 0 : quad_count(col, expression->last_col);
    Quad four = {row, col, count, count == QUAD};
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
            values[i] = (element);                                                                 \
        }                                                                                          \
    } break

FUNCTION void load_and_cast(GLOBAL const void *buffer, int type, const i64 *places, T *values) {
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

// Elements that the quad lacks are read from the matrix's first, which always exists.
FUNCTION void load_scattered(GLOBAL const void *buffer, Access input, u32 last_col, Quad four,
                             T *values) {
    i64 places[QUAD];
    i64 row_start = input.offset + four.row * input.row_stride;
    i64 at = row_start + four.col * input.col_stride;
    u32 col = four.col;
    EACH(i, QUAD) {
        places[i] = i < four.count ? at : input.offset;
        bool wraps = col == last_col;
        row_start += wraps ? input.row_stride : 0;
        at = wraps ? row_start : at + input.col_stride;
        col = wraps ? 0 : col + 1;
    }
    load_and_cast(buffer, input.type, places, values);
}

FUNCTION void load_input(Buffers buffers, const Expression *expression, int index,
                         const Quad *quads, T *values) {
    GLOBAL const void *buffer = buffer_at(buffers, 1 + index);
    Access input = expression->inputs[index];
    input.offset += moving_number(buffers, input.moving);

    // One test for all quads, so that their loads are issued together.
    i64 places[THREAD_QUADS];
    bool in_vectors = input.type == ELEMENT_TYPE && input.col_stride == 1;
    EACH(i, THREAD_QUADS) {
        places[i] = input.offset + quads[i].row * input.row_stride + quads[i].col;
        in_vectors &= quads[i].whole & ((places[i] & (VECTOR - 1)) == 0);
    }
    if (in_vectors) {
        EACH(i, THREAD_QUADS) {
            load_aligned_quad((GLOBAL const T *)buffer + places[i], values + i * QUAD);
        }
    } else {
        EACH(i, THREAD_QUADS) {
            load_scattered(buffer, input, expression->last_col, quads[i], values + i * QUAD);
        }
    }
}

typedef struct Machine {
    T accumulator[LANES], operand[LANES];
    T top[LANES], under[LANES]; // the stack
} Machine;

FUNCTION void fetch_operand(Buffers buffers, const Expression *expression, Instruction instruction,
                            const Quad *quads, Machine *machine) {
    if (instruction.source == SOURCE_INPUT) {
        load_input(buffers, expression, instruction.argument, quads, machine->operand);
    } else if (instruction.source == SOURCE_STACK) {
        EACH(lane, LANES) {
            machine->operand[lane] = machine->top[lane];
            machine->top[lane] = machine->under[lane];
        }
    } else {
        // Also where there is no source, so that no operand lives on in registers.
        T number = scalar_from_bits(expression->constants[instruction.argument % MAX_CONSTANTS]);
        EACH(lane, LANES) {
            machine->operand[lane] = number;
        }
    }
    if (instruction.swapped) {
        EACH(lane, LANES) {
            T accumulator = machine->accumulator[lane];
            machine->accumulator[lane] = machine->operand[lane];
            machine->operand[lane] = accumulator;
        }
    }
}

FUNCTION void execute(Instruction instruction, Machine *machine) {
    if (instruction.opcode <= CODE_PUSH) { // a first load pushes a value that is never popped
        EACH(lane, LANES) {
            machine->under[lane] = machine->top[lane];
            machine->top[lane] = machine->accumulator[lane];
            machine->accumulator[lane] = machine->operand[lane];
        }
    } else if (instruction.opcode == CODE_SELECT) {
        EACH(lane, LANES) {
            bool keeps = machine->top[lane] != (T)0;
            machine->accumulator[lane] =
                keeps ? machine->accumulator[lane] : machine->operand[lane];
            machine->top[lane] = machine->under[lane];
        }
    } else {
        apply_instruction(instruction.opcode, instruction.argument, machine->accumulator,
                          machine->operand);
    }
}

// Gives LANES values. Those of elements that the quads lack mean nothing.
FUNCTION void evaluate(Buffers buffers, const Expression *expression, const Quad *quads,
                       T *values) {
    Machine machine;
    EACH(lane, LANES) {
        machine.accumulator[lane] = machine.top[lane] = machine.under[lane] = 0;
    }
    NO_UNROLL
    for (int i = 0; i < expression->length; i++) {
        Instruction instruction = expression->instructions[i];
        fetch_operand(buffers, expression, instruction, quads, &machine);
        execute(instruction, &machine);
    }
    EACH(lane, LANES) {
        values[lane] = machine.accumulator[lane];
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
