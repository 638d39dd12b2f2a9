// Constant folding. Floats go through the kernels' own arithmetic, so a constant has the bits that
// a device gives.
#include "base/memory.h"
#include "language/checker.h"

#include <math.h>
#include <stdlib.h>

static const char DIVISION_BY_ZERO[] = "division by zero in a constant";

static Number apply(Form form, Number a, Number b, Number c) {
    Opcode opcode = form == FORM_PRODUCT ? OPCODE_MULTIPLY : form_rules[form].opcode;
    return number_of_bits(
        a.type, opcode_apply(opcode, a.type, number_bits(a), number_bits(b), number_bits(c)));
}

static const char *fold_floats(Form form, double a, double b, double c, double *result) {
    if (form == FORM_DIVIDE && b == 0) {
        return DIVISION_BY_ZERO;
    }
    // A product adds its term to +0, so a factor of zero never gives -0.
    bool is_zero = form == FORM_PRODUCT && (a == 0 || b == 0);
    *result = is_zero ? 0 : apply(form, float_number(a), float_number(b), float_number(c)).real;
    if (isfinite(*result)) {
        return NULL;
    }
    return form == FORM_SQRT  ? "the square root of a negative constant"
           : form == FORM_LOG ? "the logarithm of a constant that is not positive"
                              : "this constant overflows f64";
}

// Whether the language's arithmetic would wrap round.
static bool overflows(Form form, int64_t a, int64_t b) {
    int64_t result = 0;
    if (form == FORM_NEGATE || form == FORM_ABS) {
        return a == INT64_MIN;
    }
    if (form == FORM_SHIFT_LEFT) {
        return a != 0 && (b < 0 || b > 63 || (int64_t)((uint64_t)a << b) >> b != a);
    }
    if (form == FORM_MULTIPLY || form == FORM_PRODUCT) {
        return __builtin_mul_overflow(a, b, &result);
    }
    return (form == FORM_ADD && __builtin_add_overflow(a, b, &result)) ||
           (form == FORM_SUBTRACT && __builtin_sub_overflow(a, b, &result)) ||
           (form == FORM_FLOOR_DIVIDE && a == INT64_MIN && b == -1);
}

static const char *fold_power(Number base, int64_t exponent, Number *result) {
    *result = number_cast(integer_number(1), base.type);
    const char *problem = NULL;
    for (; exponent > 0 && !problem; exponent--) {
        problem = fold_constants(FORM_MULTIPLY, *result, base, base, result);
    }
    return problem;
}

static const char *fold_rounding(Form form, Number a, Number *result) {
    const Number whole = apply(form, a, a, a);
    *result = number_cast(whole, TYPE_I64);
    return number_in_range(whole, TYPE_I64)
               ? NULL
               : "this constant is whole already, and too large for i64; leave out the rounding";
}

const char *fold_constants(Form form, Number a, Number b, Number c, Number *result) {
    if (form == FORM_POWER) {
        return fold_power(a, b.integer, result);
    }
    if (form == FORM_FLOOR || form == FORM_CEIL || form == FORM_RINT) {
        return fold_rounding(form, a, result);
    }
    if (a.type == TYPE_F64 || b.type == TYPE_F64 || form_rules[form].domain == FLOATS_ONLY) {
        *result = float_number(0);
        return fold_floats(form, number_cast(a, TYPE_F64).real, number_cast(b, TYPE_F64).real,
                           number_cast(c, TYPE_F64).real, &result->real);
    }
    if (form_divides_integers(form) && c.integer == 0) {
        return DIVISION_BY_ZERO;
    }
    *result = apply(form, a, b, c);
    if (form == FORM_SHIFT_LEFT && overflows(form, a.integer, b.integer)) {
        return "this shift loses bits of a constant; if that is meant, write i64() round its left "
               "side";
    }
    return overflows(form, a.integer, b.integer)
               ? "this constant overflows i64; write a float, such as 2.0, to work in f64"
               : NULL;
}

// The library's element-wise texts are scalar arithmetic, and look-ups in lists.

typedef struct Evaluation {
    const Checker *checker;
    int32_t first;
    Number *scalars; // of the clauses from the first on
} Evaluation;

static Number evaluate(const Evaluation *evaluation, const Node *node, int64_t row, int64_t col);

static Number evaluate_operation(const Evaluation *evaluation, const Node *node, int64_t row,
                                 int64_t col) {
    const Type type = node->shape.type;
    const Node *operand = node->operands;
    if (node->form == FORM_INDEX) {
        const int64_t i = evaluate(evaluation, operand->next, 0, 0).integer;
        const int64_t j = evaluate(evaluation, operand->next->next, 0, 0).integer;
        return evaluate(evaluation, operand, i, j); // the texts' indices need no wrapping
    }
    const Number a = evaluate(evaluation, operand, row, col);
    if (form_rules[node->form].family == FAMILY_CAST) {
        return number_cast(a, type);
    }
    const Number b = operand->next ? evaluate(evaluation, operand->next, row, col) : a;
    const Node *third = node_operand(node, 2);
    const Number c = third ? evaluate(evaluation, third, row, col) : b;
    if (node->form == FORM_WHERE) {
        return number_cast(number_is_zero(a) ? c : b, type);
    }
    return apply(node->form, number_cast(a, type), number_cast(b, type), number_cast(c, type));
}

static Number evaluate(const Evaluation *evaluation, const Node *node, int64_t row, int64_t col) {
    const Checker *checker = evaluation->checker;
    if (node->meaning == MEANING_MATRIX) {
        const Matrix *list = &checker->workunit->knowns[node->matrix].matrix;
        return number_of_bits(list->type, ((const uint64_t *)list->data)[row * list->cols + col]);
    }
    if (node->meaning == MEANING_VARIABLE) {
        return node->shape.scalar
                   ? evaluation->scalars[node->assignment - evaluation->first]
                   : evaluate(evaluation, checker->clauses[node->assignment].value, row, col);
    }
    return node_is_constant(node) ? node_number(node)
                                  : evaluate_operation(evaluation, node, row, col);
}

bool fold_call(Checker *checker, int32_t first, Node *result) {
    const int32_t count = checker->clause + 1 - first;
    const Evaluation evaluation = {checker, first,
                                   allocate((size_t)count, sizeof(Number), checker->error)};
    if (!evaluation.scalars) {
        return false;
    }
    for (int32_t i = 0; i < count; i++) {
        const Node *value = checker->clauses[first + i].value;
        if (value->meaning != MEANING_TYPE) {
            evaluation.scalars[i] = evaluate(&evaluation, value, 0, 0);
        }
    }
    const Number number = evaluation.scalars[count - 1];
    free(evaluation.scalars);
    node_set_number(result, number);
    return number.type == TYPE_I64 || isfinite(number.real) ||
           refuse(checker, result->at, "this constant is not a finite number");
}
