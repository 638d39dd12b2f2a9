// The language's arithmetic in a thread's code: step for step what kernels/common does in C.
#pragma once
#include "codegen/index.h"
#include "program/kernel.h"

// Operands that the opcode lacks are NO_REGISTER.
Register write_opcode(ThreadCode *code, Opcode opcode, Register a, Register b, Register c);
Register write_conversion(ThreadCode *code, Register a, Type type);

// Whether a value is not 0.
Register write_truth(ThreadCode *code, Register a);

// An integer with the order that `sort` gives the values.
Register write_order_key(ThreadCode *code, Register a);

Register write_multiply_add(ThreadCode *code, Register a, Register b, Register c);
Register write_combination(ThreadCode *code, Reduction reduction, Register a, Register b);

// The padding that changes no total.
Register write_identity(ThreadCode *code, Reduction reduction, Type type);

// One element of a draw. Its neighbours share what they can of the work.
Register write_drawn(ThreadCode *code, const Instruction *draw, Register number, Register stream,
                     Index element);
