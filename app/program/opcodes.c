#include "program/opcodes.h"

#define OPCODE_RULE(name, word, operands, domain, cost, expression)                                \
    [OPCODE_##name] = {word, operands, domain, cost},
const OpcodeRule opcode_rules[] = {OPCODES(OPCODE_RULE)};

// The arithmetic is written over one type, so kernels/cpu/apply.c is compiled once for each.
typedef uint64_t TypedApply(Opcode opcode, uint64_t a, uint64_t b, uint64_t c);
TypedApply opcode_apply_F32, opcode_apply_F64, opcode_apply_I32, opcode_apply_I64;

uint64_t opcode_apply(Opcode opcode, Type type, uint64_t a, uint64_t b, uint64_t c) {
    static TypedApply *const typed[TYPE_COUNT] = {[TYPE_F32] = opcode_apply_F32,
                                                  [TYPE_F64] = opcode_apply_F64,
                                                  [TYPE_I32] = opcode_apply_I32,
                                                  [TYPE_I64] = opcode_apply_I64};
    return typed[type](opcode, a, b, c);
}
