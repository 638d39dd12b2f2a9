// Checks operators and element-wise functions: their types, broadcasting, and constant results.
#include "language/checker.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MAX_EXPONENT = 64 };

static bool check_operands(Checker *checker, const Node *node) {
    for (Node *operand = node->operands; operand; operand = operand->next) {
        if (!check_value(checker, operand)) {
            return false;
        }
    }
    return true;
}

// A sign between floats is more likely a habit from another language than work on bits.
static bool refuse_bits_of_floats(Checker *checker, const Node *node) {
    const Node *a = node->operands;
    const Quote left = quote_node(checker, a);
    if (node->form == FORM_INVERT) {
        return refuse(checker, node->at, "'~' needs integers, not %s; for 'not' write ((%s) == 0)",
                      type_name(a->shape.type), left.text);
    }
    assert(a->next);
    const Quote right = quote_node(checker, a->next);
    const char *sign = form_rules[node->form].word;
    return refuse(checker, node->at, "'%s' needs integers; write i64(%s) %s i64(%s)%s", sign,
                  left.text, sign, right.text, node->form == FORM_XOR ? "; a power is **" : "");
}

static bool works_on_bits(Form form) {
    return form_rules[form].notation == NOTATION_OPERATOR &&
           form_rules[form].domain == INTEGERS_ONLY && !form_divides_integers(form);
}

// The left of x += E cannot be cast where it stands.
static bool refuse_update(Checker *checker, const Node *node, Type wanted) {
    const Node *variable = node->operands;
    const Node *value = variable->next;
    assert(value);
    const char *name = variable->name->text;
    const bool casts = !node_is_constant(value) && value->shape.type != wanted;
    return refuse(
        checker, node->at, "'%s' is %s, so this needs a cast; write '%s = %s(%s) %s %s(%s)'", name,
        type_name(variable->shape.type), name, type_name(wanted), name, form_rules[node->form].word,
        casts ? type_name(wanted) : "", quote_node(checker, value).text);
}

bool check_domain(Checker *checker, const Node *node, const Node *operand) {
    const FormRule *rule = &form_rules[node->form];
    Type type = operand->shape.type;
    if (rule->domain == ANY_TYPE || type_is_float(type) == (rule->domain == FLOATS_ONLY)) {
        return true;
    }
    if (node->is_update) {
        return refuse_update(checker, node, TYPE_F64);
    }
    Quote quote = quote_node(checker, operand);
    if (rule->domain == INTEGERS_ONLY) {
        return refuse(checker, node->at, "'%s' needs integers, not %s; write i64(%s)", rule->word,
                      type_name(type), quote.text);
    }
    return refuse(checker, node->at, "'%s' needs floats, not %s; write f64(%s) or f32(%s)%s",
                  rule->word, type_name(type), quote.text, quote.text,
                  node->form == FORM_DIVIDE ? ", or // to round down" : "");
}

// In `total = 0` and then `total = total + sum(A)`, the fix belongs on the first line.
static bool took_default_type(const Checker *checker, const Node *node) {
    return node->meaning == MEANING_VARIABLE && node->form == FORM_NAME &&
           node_is_constant(checker->clauses[node->assignment].value) &&
           !checker->clauses[node->assignment].is_argument;
}

static bool refuse_default_type(Checker *checker, const Node *variable, Type wanted) {
    const char *name = variable->name->text;
    return refuse(checker, variable->start,
                  "'%s' is %s here, beside %s; on line %d write '%s = %s(%s)'", name,
                  type_name(variable->shape.type), type_name(wanted),
                  clause_line(checker, variable->assignment), name, type_name(wanted),
                  quote_node(checker, checker->clauses[variable->assignment].value).text);
}

static bool check_constant_fits(Checker *checker, const Node *node, const Node *constant,
                                const Node *other) {
    Type type = other->shape.type;
    Number number = node_number(constant);
    if ((type_is_float(type) || number.type == TYPE_I64) && number_in_range(number, type)) {
        return true;
    }
    if (took_default_type(checker, other)) {
        return refuse_default_type(checker, other, number.type);
    }
    if (node->is_update) {
        return refuse_update(checker, node, type == TYPE_F32 ? TYPE_F64 : number.type);
    }
    Quote quote = quote_node(checker, other);
    if (type == TYPE_F32) {
        return refuse(checker, constant->start, "%s would be %s beside f32 values; write f64(%s)",
                      number_text(number).text, fabs(number.real) < 1 ? "0" : "infinite",
                      quote.text);
    }
    if (number.type == TYPE_F64) {
        return refuse(checker, constant->start,
                      "the float %s cannot stand beside %s values; write f64(%s) or f32(%s)",
                      number_text(number).text, type_name(type), quote.text, quote.text);
    }
    return refuse(checker, constant->start, "%" PRId64 " is out of range for i32; write i64(%s)",
                  number.integer, quote.text);
}

const Node *leading_operand(const Node *a, const Node *b) {
    bool b_leads = node_is_constant(a) && (!node_is_constant(b) || b->shape.type == TYPE_F64);
    return b_leads ? b : a;
}

bool check_same_type(Checker *checker, const Node *node, const Node *a, const Node *b) {
    const Node *leader = leading_operand(a, b);
    const Node *follower = leader == a ? b : a;
    if (node_is_constant(follower)) {
        return check_constant_fits(checker, node, follower, leader);
    }
    if (a->shape.type == b->shape.type) {
        return true;
    }
    if ((node->form == FORM_ADD || node->form == FORM_SUBTRACT) &&
        !(check_count_type(checker, a, b) && check_count_type(checker, b, a))) {
        return false;
    }
    if (took_default_type(checker, a) != took_default_type(checker, b)) {
        return took_default_type(checker, a) ? refuse_default_type(checker, a, b->shape.type)
                                             : refuse_default_type(checker, b, a->shape.type);
    }
    // The cast to suggest is the one that loses least.
    static const int ranks[] = {[TYPE_I32] = 0, [TYPE_I64] = 1, [TYPE_F32] = 2, [TYPE_F64] = 3};
    bool widen_a = ranks[a->shape.type] < ranks[b->shape.type];
    if (widen_a && node->is_update) {
        return refuse_update(checker, node, b->shape.type);
    }
    return refuse(checker, node->at, "'%s' needs one type, not %s and %s; write %s(%s)",
                  form_rules[node->form].word, type_name(a->shape.type), type_name(b->shape.type),
                  type_name((widen_a ? b : a)->shape.type),
                  quote_node(checker, widen_a ? a : b).text);
}

static bool fold_node(Checker *checker, Node *node, const Node *a, const Node *b) {
    Number result;
    const Node *c = b->next ? b->next : b;
    const char *problem =
        fold_constants(node->form, node_number(a), node_number(b), node_number(c), &result);
    if (problem) {
        return refuse(checker, node->at, "%s", problem);
    }
    node_set_number(node, result);
    return true;
}

bool broadcast_operands(Checker *checker, Node *node, Type type) {
    Shape shape = scalar_shape(type);
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        if (!broadcast_into(&shape, operand->shape)) {
            bool multiplies = node->form == FORM_MULTIPLY && shape.cols == operand->shape.rows;
            return refuse(checker, node->at,
                          "the shapes %d x %d and %d x %d do not broadcast: each dimension must "
                          "match or be 1%s",
                          shape.rows, shape.cols, operand->shape.rows, operand->shape.cols,
                          multiplies ? "; the matrix product is @" : "");
        }
    }
    bool fits = set_shape(checker, node, shape.rows, shape.cols, type);
    node->shape.scalar = shape.scalar;
    return fits;
}

static bool check_divisor(Checker *checker, const Node *node, const Node *divisor) {
    if (!form_divides_integers(node->form) || !node_is_constant(divisor) ||
        node_integer(divisor) != 0) {
        return true;
    }
    if (node->form != FORM_FLOOR_DIVIDE) {
        return refuse(checker, divisor->start, "division by zero; give a divisor other than 0");
    }
    return refuse(checker, divisor->start,
                  "division by zero; give a divisor other than 0, or for an infinity write "
                  "f64(%s) / 0",
                  quote_node(checker, node->operands).text);
}

bool check_elementwise(Checker *checker, Node *node) {
    if (!check_operands(checker, node)) {
        return false;
    }
    const Node *a = node->operands;
    const Node *b = a->next ? a->next : a;
    const Node *c = b->next ? b->next : b;
    if (works_on_bits(node->form) &&
        (type_is_float(a->shape.type) || type_is_float(b->shape.type))) {
        return refuse_bits_of_floats(checker, node);
    }
    const Node *leader = leading_operand(leading_operand(a, b), c);
    bool constant = node_is_constant(leader);
    bool becomes_float = constant && form_rules[node->form].domain == FLOATS_ONLY;
    if (!check_same_type(checker, node, a, b) ||
        (c != b &&
         !(check_same_type(checker, node, a, c) && check_same_type(checker, node, b, c))) ||
        !(becomes_float || check_domain(checker, node, leader))) {
        return false;
    }
    return constant ? fold_node(checker, node, a, b)
                    : check_divisor(checker, node, c) &&
                          broadcast_operands(checker, node, leader->shape.type);
}

bool check_where(Checker *checker, Node *node) {
    const Node *condition = node->operands;
    const Node *a = condition->next;
    const Node *b = a->next;
    if (!check_operands(checker, node) || !check_same_type(checker, node, a, b)) {
        return false;
    }
    const Node *leader = leading_operand(a, b);
    if (node_is_constant(condition) && node_is_constant(leader)) {
        const Node *chosen = number_is_zero(node_number(condition)) ? b : a;
        node_set_number(node, number_cast(node_number(chosen), leader->shape.type));
        return true;
    }
    return broadcast_operands(checker, node, leader->shape.type);
}

static bool check_exponent(Checker *checker, const Node *base, Node *exponent) {
    if (!check_value(checker, exponent)) {
        return false;
    }
    if (node_is_constant(exponent) && exponent->shape.type == TYPE_I64) {
        return true;
    }
    const bool base_leads = !node_is_constant(base) && type_is_float(base->shape.type);
    const Type type = base_leads                            ? base->shape.type
                      : type_is_float(exponent->shape.type) ? exponent->shape.type
                                                            : TYPE_F64;
    char operands[2][sizeof(Quote) + 8];
    for (const Node *operand = base; operand; operand = operand->next) {
        const bool fits = node_is_constant(operand) || operand->shape.type == type;
        snprintf(operands[operand != base], sizeof *operands, fits ? "%.0s%s" : "%s(%s)",
                 type_name(type), quote_node(checker, operand).text);
    }
    return refuse(checker, exponent->start,
                  "an exponent must be an integer constant; for other powers write power(%s, %s)",
                  operands[0], operands[1]);
}

bool check_power(Checker *checker, Node *node) {
    Node *base = node->operands;
    Node *exponent = base->next;
    if (!check_value(checker, base) || !check_exponent(checker, base, exponent)) {
        return false;
    }
    if (node_integer(exponent) < 0 || node_integer(exponent) > MAX_EXPONENT) {
        return refuse(checker, exponent->start,
                      "an exponent must be from 0 to %d, not %" PRId64 "%s", MAX_EXPONENT,
                      node_integer(exponent),
                      node_integer(exponent) < 0 ? "; write 1 / x ** k" : "");
    }
    node->shape = base->shape;
    return !node_is_constant(base) || fold_node(checker, node, base, exponent);
}

bool check_product(Checker *checker, Node *node) {
    Node *a = node->operands;
    Node *b = a->next;
    const bool is_fixed = node->form == FORM_FIXED_PRODUCT;
    bool (*check_factor)(Checker *, Node *) = is_fixed ? check_value : check_matrix;
    if (!check_factor(checker, a) || !check_factor(checker, b)) {
        return false;
    }
    if (a->shape.cols != b->shape.rows) {
        const char *hint = a->shape.scalar || b->shape.scalar ? "; * multiplies by a scalar"
                           : a->shape.cols == b->shape.cols || a->shape.rows == b->shape.rows
                               ? "; is a .T missing?"
                               : "";
        return refuse(checker, node->at,
                      "cannot multiply %d x %d by %d x %d: the left's columns must match the "
                      "right's rows%s",
                      a->shape.rows, a->shape.cols, b->shape.rows, b->shape.cols, hint);
    }
    if (sparse_operand(node)) {
        return check_sparse_product(checker, node);
    }
    const Node *leader = leading_operand(a, b);
    if (is_fixed && node_is_constant(leader)) {
        return refuse(checker, node->at, "fixed_product needs matrices; * multiplies two numbers");
    }
    return check_same_type(checker, node, a, b) && check_domain(checker, node, leader) &&
           (node_is_constant(leader)
                ? fold_node(checker, node, a, b)
                : set_shape(checker, node, a->shape.rows, b->shape.cols, leader->shape.type));
}
