// opcode_apply for one type. make/cpu.mk compiles this file for each, and names the function APPLY.
#ifndef APPLY
#define APPLY opcode_apply_F32 // for editors and linters, which see the file alone
#define ELEMENT_F32
#endif

#include "cpu/opcodes.h"

#include <assert.h>

uint64_t APPLY(Opcode opcode, uint64_t a, uint64_t b, uint64_t c);

uint64_t APPLY(Opcode opcode, uint64_t a, uint64_t b, uint64_t c) {
#define FUNCTION_ENTRY(name, word, operands, domain, ...)                                          \
    IN_##domain([OPCODE_##name] = apply_##name, )
    static T (*const functions[])(T, T, T) = {OPCODES(FUNCTION_ENTRY)};
    assert(opcode < sizeof functions / sizeof *functions && functions[opcode]);
    T value = functions[opcode](scalar_from_bits(a), scalar_from_bits(b), scalar_from_bits(c));
    Bits bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}
