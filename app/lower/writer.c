#include "lower/writer.h"

#include "base/numbers.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Instruction instruction_of(Action action, Type type, int a, int b, int c) {
    return (Instruction){action, type, {(int16_t)a, (int16_t)b, (int16_t)c}, {{{0}, {0}, 0}}};
}

const Instruction *written(const Writer *writer, int place) {
    return &writer->compiler->instructions.at[writer->pass->first_instruction + place];
}

static Facts range_of(int64_t low, int64_t high) {
    return (Facts){.low = low, .high = high};
}

static Facts whole_range(Type type) {
    return type == TYPE_I32 ? range_of(INT32_MIN, INT32_MAX) : range_of(INT64_MIN, INT64_MAX);
}

static bool fits_i32(Facts facts) {
    return facts.low >= INT32_MIN && facts.high <= INT32_MAX;
}

static int write_with(Writer *writer, Instruction instruction, Facts facts) {
    Compiler *compiler = writer->compiler;
    Pass *pass = writer->pass;
    uint64_t words[sizeof instruction / 8];
    memcpy(words, &instruction, sizeof words);
    uint64_t hash = 0;
    for (int i = 0; i < COUNT_OF(words); i++) {
        hash = hash_word(hash, words[i]);
    }
    int32_t *slot = &writer->table[hash % WRITER_SLOTS];
    for (; *slot > pass->first_instruction; slot = &writer->table[++hash % WRITER_SLOTS]) {
        if (memcmp((const char *)&compiler->instructions.at[*slot - 1], words, sizeof words) == 0) {
            return *slot - 1 - pass->first_instruction;
        }
    }
    APPEND(compiler, writer->facts, facts);
    int32_t index = APPEND(compiler, compiler->instructions, instruction);
    if (compiler->failed) {
        return 0;
    }
    assert(pass->instruction_count < WRITER_SLOTS / 2);
    *slot = index + 1;
    return pass->instruction_count++;
}

int write_instruction(Writer *writer, Instruction instruction) {
    return write_with(writer, instruction, whole_range(instruction.type));
}

int write_constant(Writer *writer, Type type, uint64_t bits) {
    Instruction constant =
        instruction_of(ACTION_CONSTANT, type, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    constant.bits = bits;
    int64_t integer = type == TYPE_I32 ? (int32_t)bits : (int64_t)bits;
    return write_with(writer, constant, (Facts){integer, integer, true, integer, 0, 0});
}

int write_integer(Writer *writer, Type type, int64_t integer) {
    return write_constant(writer, type, type == TYPE_I32 ? (uint32_t)integer : (uint64_t)integer);
}

static int write_known(Writer *writer, Instruction instruction, Facts facts) {
    return facts.low == facts.high ? write_integer(writer, instruction.type, facts.low)
                                   : write_with(writer, instruction, facts);
}

int write_ranged(Writer *writer, Instruction instruction, int64_t low, int64_t high) {
    return write_known(writer, instruction, range_of(low, high));
}

void start_pass(Writer *writer, Pass *pass) {
    writer->pass = pass;
    writer->facts.count = 0;
    pass->first_instruction = writer->compiler->instructions.count;
    Instruction place = instruction_of(ACTION_ROW, TYPE_I32, NO_OPERAND, NO_OPERAND, NO_OPERAND);
    writer->own.row = write_known(writer, place, (Facts){0, pass->rows - 1, true, 0, 1, 0});
    place.action = ACTION_COL;
    writer->own.col = write_known(writer, place, (Facts){0, pass->cols - 1, true, 0, 0, 1});
    writer->zero = write_integer(writer, TYPE_I32, 0);
}

int write_cast(Writer *writer, int operand, Type type) {
    const Instruction from = *written(writer, operand);
    if (from.type == type) {
        return operand;
    }
    if (from.action == ACTION_CONSTANT) {
        return write_constant(writer, type,
                              number_bits(number_cast(number_of_bits(from.type, from.bits), type)));
    }
    if (from.action == ACTION_CAST && from.type == TYPE_I64 &&
        written(writer, from.operands[0])->type == TYPE_I32) {
        return write_cast(writer, from.operands[0], type); // widening changed no value
    }
    const Instruction cast = instruction_of(ACTION_CAST, type, operand, NO_OPERAND, NO_OPERAND);
    const Facts facts = writer->facts.at[operand];
    if (type_is_float(from.type) || type_is_float(type) || (type == TYPE_I32 && !fits_i32(facts))) {
        return write_instruction(writer, cast);
    }
    return write_with(writer, cast, facts);
}

// Ranges are worked out in floats, which are exact as far as they are trusted.
static Facts range_between(double a, double b, double c, double d) {
    double low = fmin(fmin(a, b), fmin(c, d));
    double high = fmax(fmax(a, b), fmax(c, d));
    return low > -0x1p52 && high < 0x1p52 ? range_of((int64_t)low, (int64_t)high)
                                          : whole_range(TYPE_I64);
}

static bool is_modest(Facts facts) {
    return facts.low > -(INT64_C(1) << 52) && facts.high < INT64_C(1) << 52;
}

static Facts scaled(Facts facts, int64_t factor) {
    Facts result =
        range_between((double)facts.low * (double)factor, (double)facts.high * (double)factor,
                      (double)facts.low * (double)factor, (double)facts.high * (double)factor);
    if (facts.is_linear && is_modest(result)) {
        result = (Facts){result.low,
                         result.high,
                         true,
                         facts.offset * factor,
                         facts.per_row * factor,
                         facts.per_col * factor};
    }
    return result;
}

static Facts added(Facts a, Facts b) {
    return (Facts){a.low + b.low,       a.high + b.high,       a.is_linear && b.is_linear,
                   a.offset + b.offset, a.per_row + b.per_row, a.per_col + b.per_col};
}

static Facts multiplied(Facts a, Facts b) {
    if (a.low == a.high || b.low == b.high) {
        return a.low == a.high ? scaled(b, a.low) : scaled(a, b.low);
    }
    return range_between((double)a.low * (double)b.low, (double)a.low * (double)b.high,
                         (double)a.high * (double)b.low, (double)a.high * (double)b.high);
}

// Before any wrapping round. An opcode that is not named here can give any value.
static Facts facts_of_result(Opcode opcode, Facts a, Facts b) {
    if (opcode == OPCODE_LESS || opcode == OPCODE_LESS_EQUAL || opcode == OPCODE_GREATER ||
        opcode == OPCODE_GREATER_EQUAL || opcode == OPCODE_EQUAL || opcode == OPCODE_NOT_EQUAL) {
        return range_of(0, 1);
    }
    if (opcode == OPCODE_MODULO && b.low > 0) {
        return range_of(0, b.high - 1);
    }
    if (opcode == OPCODE_AND && (a.low >= 0 || b.low >= 0)) {
        return range_of(0,
                        smaller(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX));
    }
    if (opcode == OPCODE_SHIFT_RIGHT && a.low >= 0) {
        return range_of(0, a.high);
    }
    if (opcode == OPCODE_MINIMUM || opcode == OPCODE_MAXIMUM) {
        int64_t (*pick)(int64_t, int64_t) = opcode == OPCODE_MINIMUM ? smaller : larger;
        return range_of(pick(a.low, b.low), pick(a.high, b.high));
    }
    if (!is_modest(a) || !is_modest(b)) {
        return whole_range(TYPE_I64);
    }
    if (opcode == OPCODE_FLOOR_DIVIDE && b.low > 0) {
        return range_of(smaller(0, a.low / b.low - (a.low < 0)), larger(0, a.high / b.low));
    }
    return opcode == OPCODE_ADD        ? added(a, b)
           : opcode == OPCODE_SUBTRACT ? added(a, scaled(b, -1))
           : opcode == OPCODE_NEGATE   ? scaled(a, -1)
           : opcode == OPCODE_MULTIPLY ? multiplied(a, b)
           : opcode == OPCODE_ABS      ? range_of(0, larger(-a.low, a.high))
                                       : whole_range(TYPE_I64);
}

static Instruction arithmetic_of(Opcode opcode, Type type, int a, int b) {
    Instruction instruction = instruction_of(ACTION_ARITHMETIC, type, a, b, NO_OPERAND);
    instruction.opcode = opcode;
    return instruction;
}

// The operand that an operation gives back unchanged, or NO_OPERAND.
static int unchanged_operand(Opcode opcode, int a, int b, Facts left, Facts right) {
    const int64_t neutral = opcode == OPCODE_MULTIPLY || opcode == OPCODE_FLOOR_DIVIDE;
    const bool commutes = opcode == OPCODE_ADD || opcode == OPCODE_MULTIPLY;
    if (commutes && left.low == neutral && left.high == neutral) {
        return b;
    }
    if (commutes || opcode == OPCODE_SUBTRACT || opcode == OPCODE_FLOOR_DIVIDE) {
        return right.low == neutral && right.high == neutral ? a : NO_OPERAND;
    }
    return opcode == OPCODE_MODULO && left.low >= 0 && left.high < right.low ? a : NO_OPERAND;
}

static int write_integer_arithmetic(Writer *writer, Opcode opcode, Type type, int a, int b) {
    const Facts left = writer->facts.at[a];
    const Facts right = writer->facts.at[b == NO_OPERAND ? a : b];
    const int unchanged = unchanged_operand(opcode, a, b, left, right);
    if (unchanged != NO_OPERAND) {
        return unchanged;
    }
    Facts facts = facts_of_result(opcode, left, right);
    if (type == TYPE_I64 && fits_i32(left) && fits_i32(right) && fits_i32(facts)) {
        a = write_cast(writer, a, TYPE_I32);
        b = b == NO_OPERAND ? b : write_cast(writer, b, TYPE_I32);
        return write_cast(writer, write_arithmetic(writer, opcode, a, b), TYPE_I64);
    }
    facts = type == TYPE_I32 && !fits_i32(facts) ? whole_range(type) : facts;
    const int64_t divisor = right.low == right.high ? right.low : 0;
    if (divisor > 0 && (divisor & (divisor - 1)) == 0 &&
        (opcode == OPCODE_MODULO || opcode == OPCODE_FLOOR_DIVIDE)) {
        const bool masks = opcode == OPCODE_MODULO;
        b = write_integer(writer, type, masks ? divisor - 1 : __builtin_ctzll((uint64_t)divisor));
        opcode = masks ? OPCODE_AND : OPCODE_SHIFT_RIGHT;
    }
    return write_known(writer, arithmetic_of(opcode, type, a, b), facts);
}

// Multiplying by the reciprocal of a power of two rounds the very same quotient.
static bool has_exact_reciprocal(const Instruction *divisor, Number *reciprocal) {
    if (divisor->action != ACTION_CONSTANT) {
        return false;
    }
    int exponent = 0;
    double value = number_of_bits(divisor->type, divisor->bits).real;
    if (!isfinite(value) || fabs(frexp(value, &exponent)) != 0.5 || abs(exponent) > 100) {
        return false;
    }
    *reciprocal = number_cast(float_number(1 / value), divisor->type);
    return true;
}

int write_arithmetic(Writer *writer, Opcode opcode, int a, int b) {
    const Instruction left = *written(writer, a);
    const Instruction right = *written(writer, b == NO_OPERAND ? a : b);
    const Type type = left.type;
    if (left.action == ACTION_CONSTANT && right.action == ACTION_CONSTANT) {
        return write_constant(writer, type, opcode_apply(opcode, type, left.bits, right.bits, 0));
    }
    if (!type_is_float(type)) {
        return write_integer_arithmetic(writer, opcode, type, a, b);
    }
    Number reciprocal;
    if (opcode == OPCODE_DIVIDE && has_exact_reciprocal(&right, &reciprocal)) {
        opcode = OPCODE_MULTIPLY;
        b = write_constant(writer, type, number_bits(reciprocal));
    }
    return write_instruction(writer, arithmetic_of(opcode, type, a, b));
}

int write_ternary(Writer *writer, Opcode opcode, int a, int b, int c) {
    Instruction instruction = arithmetic_of(opcode, written(writer, a)->type, a, b);
    instruction.operands[2] = (int16_t)c;
    return write_instruction(writer, instruction);
}
