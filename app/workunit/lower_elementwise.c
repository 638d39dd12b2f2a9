// Lowers element-wise operators, functions and casts into fused code.
#include "base/numbers.h"
#include "workunit/lowering.h"

// From this many elements on, repeating a broadcast operand's work for each of them costs more than
// the launch that works it out once.
enum { WORTH_A_LAUNCH = 1 << 15 };

static const Opcode opcodes[FORM_COUNT] = {
    [FORM_NEGATE] = CODE_NEGATE,
    [FORM_POWER] = CODE_POWER,
    [FORM_ADD] = CODE_ADD,
    [FORM_SUBTRACT] = CODE_SUBTRACT,
    [FORM_MULTIPLY] = CODE_MULTIPLY,
    [FORM_DIVIDE] = CODE_DIVIDE,
    [FORM_FLOOR_DIVIDE] = CODE_DIVIDE,
    [FORM_MODULO] = CODE_MODULO,
    [FORM_LESS] = CODE_LESS,
    [FORM_LESS_EQUAL] = CODE_LESS_EQUAL,
    [FORM_GREATER] = CODE_LESS,
    [FORM_GREATER_EQUAL] = CODE_LESS_EQUAL,
    [FORM_EQUAL] = CODE_EQUAL,
    [FORM_NOT_EQUAL] = CODE_NOT_EQUAL,
    [FORM_ABS] = CODE_ABS,
    [FORM_MINIMUM] = CODE_MINIMUM,
    [FORM_MAXIMUM] = CODE_MAXIMUM,
    [FORM_SQRT] = CODE_SQRT,
    [FORM_EXP] = CODE_EXP,
    [FORM_LOG] = CODE_LOG,
    [FORM_SINPI] = CODE_SINPI,
    [FORM_COSPI] = CODE_COSPI,
};

bool value_apply(Lowering *lowering, Fused *value, Opcode opcode, int argument) {
    return fused_apply(value, opcode, argument) ||
           (materialize(lowering, value) && fused_apply(value, opcode, argument));
}

bool value_cast(Lowering *lowering, Fused *value, Type type) {
    if (fused_is_constant(value)) {
        *value = fused_constant(number_cast(fused_number(value), type), value->rows, value->cols);
        return true;
    }
    // Code has one type, and casts only as it loads.
    if (value->type != type && !fused_is_view(value) && !materialize(lowering, value)) {
        return false;
    }
    value->type = type;
    return true;
}

static bool settle_broadcast_operands(Lowering *lowering, Fused *const *operands, int count) {
    int64_t rows = 1;
    int64_t cols = 1;
    for (int i = 0; i < count; i++) {
        rows = larger(rows, operands[i]->rows);
        cols = larger(cols, operands[i]->cols);
    }
    for (int i = 0; i < count && rows * cols >= WORTH_A_LAUNCH; i++) {
        Fused *operand = operands[i];
        bool repeated = operand->rows * operand->cols <= rows * cols / 4;
        if (repeated && !fused_is_leaf(operand) && !materialize(lowering, operand)) {
            return false;
        }
    }
    return true;
}

// `result` may be one of the operands.
static bool combine(Lowering *lowering, Fused *result, Opcode opcode, Fused *condition, Fused *a,
                    Fused *b) {
    Fused *const operands[] = {a, b, condition};
    const int count = condition ? 3 : 2;
    bool going = settle_broadcast_operands(lowering, operands, count);
    while (going && !fused_combine(result, opcode, condition, a, b)) {
        Fused *longest = a;
        for (int i = 1; i < count; i++) {
            longest = operands[i]->code.length > longest->code.length ? operands[i] : longest;
        }
        going = materialize(lowering, longest);
    }
    return going;
}

// Dividing integers by a constant power of two is a mask or a shift, as both round down.
static Opcode cheapen_division(Opcode opcode, Fused *divisor) {
    if ((opcode != CODE_DIVIDE && opcode != CODE_MODULO) || type_is_float(divisor->type) ||
        !fused_is_constant(divisor)) {
        return opcode;
    }
    Number number = fused_number(divisor);
    if (number.integer <= 0 || (number.integer & (number.integer - 1)) != 0) {
        return opcode;
    }
    number.integer =
        opcode == CODE_MODULO ? number.integer - 1 : __builtin_ctzll((uint64_t)number.integer);
    *divisor = fused_constant(number, divisor->rows, divisor->cols);
    return opcode == CODE_MODULO ? CODE_MASK : CODE_SHIFT_RIGHT;
}

bool value_combine(Lowering *lowering, Fused *value, Opcode opcode, Fused *operand) {
    opcode = cheapen_division(opcode, operand);
    return combine(lowering, value, opcode, NULL, value, operand);
}

bool lower_operand(Lowering *lowering, const Node *node, Type type, Fused *value) {
    return lower_expression(lowering, node, value) && value_cast(lowering, value, type);
}

bool lower_unary(Lowering *lowering, const Node *node, Fused *value) {
    const Node *exponent = node->operands->next;
    return lower_expression(lowering, node->operands, value) &&
           value_apply(lowering, value, opcodes[node->form],
                       exponent ? (int)node_integer(exponent) : 0);
}

bool lower_binary(Lowering *lowering, const Node *node, Fused *value) {
    Fused other;
    bool mirrored = node->form == FORM_GREATER || node->form == FORM_GREATER_EQUAL;
    return lower_operand(lowering, node->operands, node->shape.type, mirrored ? &other : value) &&
           lower_operand(lowering, node->operands->next, node->shape.type,
                         mirrored ? value : &other) &&
           value_combine(lowering, value, opcodes[node->form], &other);
}

static bool is_comparison(const Fused *value) {
    int opcode = value->code.instructions[value->code.length - 1].opcode;
    return opcode >= CODE_LESS && opcode <= CODE_NOT_EQUAL;
}

// A cast could turn a small float, or the high half of an i64, into 0.
static bool cast_condition(Lowering *lowering, Fused *condition, Type type) {
    Type own = condition->type;
    if (fused_is_constant(condition)) {
        Number truth = integer_number(!number_is_zero(fused_number(condition)));
        *condition = fused_constant(truth, condition->rows, condition->cols);
    } else if (own != type && own != TYPE_I32 && type != TYPE_F64 &&
               !(own == TYPE_I64 && type == TYPE_F32) && !is_comparison(condition)) {
        Fused zero = fused_constant(number_cast(integer_number(0), own), 1, 1);
        if (!value_combine(lowering, condition, CODE_NOT_EQUAL, &zero)) {
            return false;
        }
    }
    return value_cast(lowering, condition, type);
}

bool lower_where(Lowering *lowering, const Node *node, Fused *value) {
    Fused a;
    Fused b;
    Type type = node->shape.type;
    return lower_expression(lowering, node->operands, value) &&
           cast_condition(lowering, value, type) &&
           lower_operand(lowering, node_operand(node, 1), type, &a) &&
           lower_operand(lowering, node_operand(node, 2), type, &b) &&
           combine(lowering, value, CODE_SELECT, value, &a, &b);
}
