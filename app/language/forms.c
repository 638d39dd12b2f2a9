#include "language/forms.h"

// clang-format off
#define SYNTAX_RULE(name, text, written_as, its_family) \
    [FORM_##name] = {.word = (text), .notation = (written_as), .family = (its_family)},
#define OPERATOR_RULE(name, word, operands, domain, ...) \
    [FORM_##name] = {word, NOTATION_OPERATOR, FAMILY_ELEMENTWISE, domain, operands, \
                     .opcode = OPCODE_##name},
#define CAST_RULE(name, word) \
    [FORM_##name] = {word, NOTATION_CALL, FAMILY_CAST, ANY_TYPE, 1, FORM_NONE, "A", \
                     .type = TYPE_##name},
#define FUNCTION_RULE(name, word, operands, domain, ...) \
    [FORM_##name] = {word, NOTATION_CALL, FAMILY_ELEMENTWISE, domain, operands, FORM_NONE, \
                     (operands) == 1 ? "A" : (operands) == 2 ? "A, B" : "A, B, C", \
                     .opcode = OPCODE_##name},
#define MATRIX_FUNCTION_RULE(name, word, family, domain, operands, option, its_params) \
    [FORM_##name] = {word, NOTATION_CALL, family, domain, operands, option, .params = (its_params)},

const FormRule form_rules[FORM_COUNT] = {
    SYNTAX_FORMS(SYNTAX_RULE)
    OPERATORS(OPERATOR_RULE)
    CASTS(CAST_RULE)
    FUNCTIONS(FUNCTION_RULE)
    MATRIX_FUNCTIONS(MATRIX_FUNCTION_RULE)
    LIBRARY_FUNCTIONS(MATRIX_FUNCTION_RULE)
};
// clang-format on

bool form_compares(Form form) {
    return form == FORM_LESS || form == FORM_LESS_EQUAL || form == FORM_GREATER ||
           form == FORM_GREATER_EQUAL || form == FORM_EQUAL || form == FORM_NOT_EQUAL;
}

bool form_broadcasts(Form form) {
    return form_rules[form].family == FAMILY_ELEMENTWISE || form == FORM_POWER ||
           form == FORM_WHERE || (form >= FORM_SIN && form <= FORM_SIGN);
}
