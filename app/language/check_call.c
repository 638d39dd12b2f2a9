// Checks calls: the number of arguments, then sources, draws, rearrangements and reductions.
#include "language/checker.h"

#include <inttypes.h>

static bool refuse_arguments(Checker *checker, const Node *node, int32_t at) {
    const FormRule *rule = &form_rules[node->form];
    const char *option = node->form == FORM_ASTYPE   ? ""
                         : rule->option == FORM_TYPE ? "[, TYPE]"
                         : rule->option == FORM_AXIS ? "[, axis=0 or 1]"
                                                     : "";
    const char *hint = node->form == FORM_MIN   ? "; minimum(A, B) compares two values"
                       : node->form == FORM_MAX ? "; maximum(A, B) compares two values"
                       : form_loads_dense(node->form)
                           ? "; the name of an array in an .npz comes before the TYPE, and a "
                             "table's arguments, such as header=1, come last"
                           : "";
    return refuse(checker, at, "wrong arguments: write %s(%s%s)%s%s", rule->word, rule->params,
                  option, rule->option == FORM_TYPE ? ", where TYPE is f32, f64, i32 or i64" : "",
                  hint);
}

bool check_argument_count(Checker *checker, const Node *node) {
    const FormRule *rule = &form_rules[node->form];
    const Node *argument = node->operands;
    for (int place = 0; place < rule->operands; place++, argument = argument->next) {
        if (!argument || argument->form == FORM_TYPE || argument->form == FORM_AXIS) {
            return refuse_arguments(checker, node, argument ? argument->start : node->at);
        }
    }
    if (argument && rule->option && (argument->form == FORM_AXIS) == (rule->option == FORM_AXIS)) {
        argument = argument->next;
    }
    if (rule->family == FAMILY_JOIN) {
        return true;
    }
    return !argument || refuse_arguments(checker, node, argument->start);
}

// The file, then perhaps the name of one of its arrays, a TYPE, and a table's arguments.
static bool check_load_arguments(Checker *checker, Node *node) {
    Node *argument = node->operands;
    if (!argument || argument->form == FORM_KEYWORD || argument->form == FORM_AXIS) {
        return refuse_arguments(checker, node, argument ? argument->start : node->at);
    }
    Meaning last = MEANING_COMPUTED;
    for (argument = argument->next; argument; argument = argument->next) {
        if (argument->form == FORM_KEYWORD) {
            last = MEANING_TYPE;
            continue;
        }
        if (argument->form != FORM_AXIS && !check_expression(checker, argument)) {
            return false;
        }
        const bool may_be_name = last == MEANING_COMPUTED && form_loads_dense(node->form);
        if (argument->meaning == MEANING_TEXT
                ? !may_be_name
                : argument->meaning != MEANING_TYPE || last == MEANING_TYPE) {
            return refuse_arguments(checker, node, argument->start);
        }
        last = argument->meaning;
    }
    return true;
}

// The TYPE or `axis=` that ends a call, or NULL.
static Node *option_of(const Node *call) {
    return node_operand(call, form_rules[call->form].operands);
}

static bool check_type_option(Checker *checker, const Node *call) {
    Node *option = option_of(call);
    if (form_rules[call->form].option != FORM_TYPE || !option) {
        return call->form != FORM_ASTYPE || refuse_arguments(checker, call, call->at);
    }
    return check_expression(checker, option) &&
           (option->meaning == MEANING_TYPE || refuse_arguments(checker, call, option->start));
}

static int type_option(const Node *call, int otherwise) {
    const Node *option = option_of(call);
    return option && option->meaning == MEANING_TYPE ? option->shape.type : otherwise;
}

bool check_dimension(Checker *checker, Node *size) {
    return check_integer(checker, size, "a size") &&
           (node_integer(size) >= 1 ||
            refuse(checker, size->start, "a size must be at least 1, not %" PRId64,
                   node_integer(size)));
}

static bool check_size(Checker *checker, Node *node, Node *rows, Node *cols, Type type) {
    return check_dimension(checker, rows) && (cols == rows || check_dimension(checker, cols)) &&
           set_shape(checker, node, node_integer(rows), node_integer(cols), type);
}

static bool check_pattern(Checker *checker, Node *node) {
    Node *rows = node->operands;
    bool counts = node->form == FORM_ROW_INDEX || node->form == FORM_COL_INDEX;
    return check_size(checker, node, rows, node->form == FORM_IDENTITY ? rows : rows->next,
                      type_option(node, counts ? TYPE_I64 : TYPE_F64));
}

static bool check_range(Checker *checker, Node *low, Node *high) {
    if (!check_integer(checker, low, "randint's low") ||
        !check_integer(checker, high, "randint's high")) {
        return false;
    }
    if (node_integer(high) <= node_integer(low)) {
        return refuse(checker, high->start,
                      "randint draws from [low, high): high must be above low");
    }
    return high->bits - low->bits <= UINT64_C(1) << 32 ||
           refuse(checker, high->start, "randint's high - low must be at most 2^32");
}

static bool check_draw(Checker *checker, Node *node) {
    if (checker->measuring) {
        return refuse(checker, node->at,
                      "a random draw cannot stand inside rows() or cols(); assign it first");
    }
    if (checker->wants_constant && checker->call > 0) {
        return refuse(checker, node->at, "a param or the number of trials cannot draw");
    }
    node->draw = checker->draws++;
    checker->has_drawn = true;
    bool integers = node->form == FORM_RANDINT;
    Type type = type_option(node, integers ? TYPE_I64 : TYPE_F64);
    if (!integers && !type_is_float(type)) {
        return refuse(checker, option_of(node)->start,
                      "%s draws f32 or f64; for integers write randint(rows, cols, low, high, %s)",
                      form_rules[node->form].word, type_name(type));
    }
    return check_size(checker, node, node->operands, node->operands->next, type) &&
           (!integers || check_range(checker, node_operand(node, 2), node_operand(node, 3)));
}

bool check_axis_number(Checker *checker, Node *axis) {
    return check_integer(checker, axis, "the axis") &&
           (axis->bits <= 1 ||
            refuse(checker, axis->start,
                   "the axis must be 0 (down the columns) or 1 (along the rows), not %" PRId64,
                   node_integer(axis)));
}

static bool check_axis(Checker *checker, Node *node, Node *axis) {
    if (!check_axis_number(checker, axis)) {
        return false;
    }
    int64_t number = node_integer(axis);
    Shape whole = node->operands->shape;
    return set_shape(checker, node, number == 0 ? 1 : whole.rows, number == 0 ? whole.cols : 1,
                     node->shape.type);
}

static bool check_reduction(Checker *checker, Node *node) {
    Node *operand = node->operands;
    if (!check_value(checker, operand) || !check_domain(checker, node, operand)) {
        return false;
    }
    Shape shape = operand->shape;
    if (node->form == FORM_TRACE && shape.rows != shape.cols) {
        return refuse(checker, node->at, "trace needs a square matrix, not %d x %d", shape.rows,
                      shape.cols);
    }
    bool widens = shape.type == TYPE_I32 && (node->form == FORM_SUM || node->form == FORM_TRACE);
    bool is_place = form_rules[node->form].family == FAMILY_EXTREME;
    node->shape = scalar_shape(widens || is_place ? TYPE_I64 : shape.type);
    return !operand->next || check_axis(checker, node, operand->next->operands);
}

static bool check_measure(Checker *checker, Node *node) {
    bool checked = check_measured(checker, node->operands);
    Shape shape = node->operands->shape;
    node_set_number(node, integer_number(node->form == FORM_ROWS ? shape.rows : shape.cols));
    return checked;
}

static bool check_reshape(Checker *checker, Node *node) {
    Node *matrix = node->operands;
    if (!check_value(checker, matrix) ||
        !check_size(checker, node, matrix->next, matrix->next->next, matrix->shape.type)) {
        return false;
    }
    return shape_elements(node->shape) == shape_elements(matrix->shape) ||
           refuse(checker, node->at,
                  "cannot reshape %d x %d (%" PRId64 " elements) into %d x %d (%" PRId64 ")",
                  matrix->shape.rows, matrix->shape.cols, shape_elements(matrix->shape),
                  node->shape.rows, node->shape.cols, shape_elements(node->shape));
}

// Casts and flips.
static bool check_same_size(Checker *checker, Node *node) {
    bool checked = check_value(checker, node->operands);
    node->shape = node->operands->shape;
    if (form_rules[node->form].family == FAMILY_CAST) {
        node->shape.type = type_option(node, form_rules[node->form].type);
    } else {
        node->shape.scalar = false;
    }
    return checked;
}

bool check_call(Checker *checker, Node *node) {
    if (form_calls_text(node->form)) {
        Node result = *node;
        const bool checked = check_function_call(checker, node, &result, 1);
        *node = result;
        return checked;
    }
    if (node->form == FORM_LOAD_EACH && !check_entry_place(checker, node)) {
        return false;
    }
    if (node->meaning != MEANING_COMPUTED) { // a def's files are loaded where it stands
        return true;
    }
    if (form_loads(node->form)) {
        return check_load_arguments(checker, node) && check_load(checker, node);
    }
    if (!check_argument_count(checker, node) || !check_type_option(checker, node)) {
        return false;
    }
    switch (form_rules[node->form].family) {
    case FAMILY_ELEMENTWISE: return check_elementwise(checker, node);
    case FAMILY_WHERE: return check_where(checker, node);
    case FAMILY_PATTERN: return check_pattern(checker, node);
    case FAMILY_RANDOM: return check_draw(checker, node);
    case FAMILY_SEQUENCE: return check_sequence(checker, node);
    case FAMILY_PRODUCT: return check_product(checker, node);
    case FAMILY_JOIN: return check_stack(checker, node);
    case FAMILY_EXTREME:
    case FAMILY_REDUCTION: return check_reduction(checker, node);
    case FAMILY_CAST:
    case FAMILY_REARRANGEMENT:
        return node->form == FORM_RESHAPE ? check_reshape(checker, node)
                                          : check_same_size(checker, node);
    case FAMILY_POWER: // none of these is a plain call
    case FAMILY_ASSIGNMENT:
    case FAMILY_LIBRARY:
    case FAMILY_INDEX:
    case FAMILY_OTHER: break;
    }
    return check_measure(checker, node);
}
