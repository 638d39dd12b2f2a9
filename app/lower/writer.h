// Writes the instructions of one pass. It shares equal ones, and simplifies integer arithmetic by
// the ranges of its values: most indices fit 32 bits, and many need no wrapping.
#pragma once
#include "lower/graph.h"

// What is known of an integer instruction. Nothing is assumed of a value from memory, so a kernel
// stays within its arrays whatever they hold.
typedef struct Facts {
    int64_t low, high;
    bool is_linear; // in the element's row and column
    int64_t offset, per_row, per_col;
} Facts;

// Two i32 instructions, whose values lie within the matrix that they index.
typedef struct Coordinates {
    int row, col;
} Coordinates;

enum { WRITER_SLOTS = 1 << 15 };

typedef struct Writer {
    Compiler *compiler;
    Pass *pass;
    Coordinates own; // of the element that the pass is at
    int zero;        // the coordinate along a dimension of 1
    LIST_OF(Facts) facts;
    int32_t table[WRITER_SLOTS]; // instructions of the compiler, plus 1; stale if of another pass
} Writer;

// An instruction with every byte 0 but these.
Instruction instruction_of(Action action, Type type, int a, int b, int c);

void start_pass(Writer *writer, Pass *pass);

// These give the instruction's place in the pass.
int write_instruction(Writer *writer, Instruction instruction);
int write_ranged(Writer *writer, Instruction instruction, int64_t low, int64_t high);
int write_constant(Writer *writer, Type type, uint64_t bits);
int write_integer(Writer *writer, Type type, int64_t integer);
int write_cast(Writer *writer, int operand, Type type);
int write_arithmetic(Writer *writer, Opcode opcode, int a, int b);
int write_ternary(Writer *writer, Opcode opcode, int a, int b, int c);

const Instruction *written(const Writer *writer, int place);
