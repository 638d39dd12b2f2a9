// What lowering asks of kernels: element-wise code, reductions and distributions.
//
// Element-wise code runs on an accumulator and a short stack, all of one type. Inputs of another
// type are cast as they are loaded. An instruction first fetches its operand from its source.
#ifndef COMMON_CODE_H
#define COMMON_CODE_H

enum {
    MAX_INSTRUCTIONS = 24,
    MAX_INPUTS = 6,
    FEW_INPUTS = 2, // a reduction of no more may get a kernel that is cheaper to launch
    MAX_CONSTANTS = 8,
    MAX_MOVING = 4,
    STACK_DEPTH = 2, // GPUs hold the stack in registers
};

typedef enum Source {
    SOURCE_NONE,
    SOURCE_INPUT,    // inputs[argument]
    SOURCE_CONSTANT, // constants[argument]
    SOURCE_STACK,    // popped
} Source;

typedef enum Opcode {
    CODE_LOAD,   // accumulator = operand; always and only the first instruction
    CODE_PUSH,   // pushes the accumulator, then loads the operand, which is not from the stack
    CODE_SELECT, // pops c after fetching the operand; accumulator = c != 0 ? accumulator : operand

    // accumulator = accumulator OP operand
    CODE_ADD,
    CODE_SUBTRACT,
    CODE_MULTIPLY,
    CODE_DIVIDE, // floats: `/`; integers: `//`
    CODE_MINIMUM,
    CODE_MAXIMUM,
    CODE_LESS, // `>` and `>=` are the swapped forms
    CODE_LESS_EQUAL,
    CODE_EQUAL,
    CODE_NOT_EQUAL,
    CODE_MODULO,      // integers
    CODE_MASK,        // integers, bitwise and: `%` by a power of two
    CODE_SHIFT_RIGHT, // integers, keeping the sign: `//` by a power of two

    // accumulator = OP accumulator, with no source
    CODE_NEGATE,
    CODE_ABS,
    CODE_POWER, // to the power `argument`, 0 to 64
    CODE_SQRT,  // floats, from here on
    CODE_EXP,
    CODE_LOG,
    CODE_SINPI,
    CODE_COSPI,
} Opcode;

typedef struct Instruction {
    unsigned char opcode;
    unsigned char source;
    unsigned char argument;
    unsigned char swapped; // accumulator and operand change places first; also for CODE_SELECT
} Instruction;

typedef enum Reduction { REDUCE_SUM, REDUCE_MIN, REDUCE_MAX } Reduction;

// One reduce operation combines this many neighbours into each partial result. Powers of two are
// whole subtrees of the pairwise sum, so repeating the operation on the partials gives that sum.
enum { SPAN_ALONG = 8192, SPAN_DOWN = 32 };

// A product's terms are chained in runs of this length.
enum { PRODUCT_RUN = 8192 };

typedef enum Distribution { DRAW_UNIFORM, DRAW_NORMAL, DRAW_INTEGER } Distribution;

#endif
