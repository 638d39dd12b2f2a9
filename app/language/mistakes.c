// Refuses what has a valid shape and type, but seldom the value that its writer meant: mostly
// habits from NumPy, R and MATLAB. Each clause is examined as soon as it has been checked. Each
// refusal names an edit for every likely meaning.
#include "base/memory.h"
#include "base/numbers.h"
#include "language/checker.h"
#include "language/given.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_VALUE_OPERANDS = 4 }; // of A[R, C] = V; a join may have more, of which no facts are kept

// NumPy's 1-D arrays have no direction, so their writer may not know that they load as rows.
typedef enum VectorRole {
    NO_VECTOR = 0,
    VECTOR_ROW,           // a 1-D file, or an element-wise result of it that is still one row
    VECTOR_COLUMN,        // the .T of such a row
    VECTOR_COLUMN_RESULT, // an element-wise result of such columns and scalars alone
} VectorRole;

// What is known of a value beyond its shape. All zeros if nothing is.
typedef struct ValueFacts {
    Given given;
    uint64_t vector_files; // the 1-D files that it comes from, as bits by their Known modulo 64
    VectorRole vector;
    bool is_mask;     // NumPy would hold it as bools
    bool is_inverted; // it is ~ of a mask: -1 or -2, where NumPy has 1 or 0
} ValueFacts;

struct FactTable {
    ScanCache scans;
    ValueFacts *of_assignment; // by clause
    size_t capacity;
};

static bool examine(Checker *checker, const Node *node, ValueFacts *facts);

FactTable *fact_table_create(Error *error) {
    return allocate(1, sizeof(FactTable), error);
}

void fact_table_free(FactTable *table) {
    if (table) {
        free(table->of_assignment);
        free(table);
    }
}

// Pieces of workunit text, for hints

typedef struct Snippet {
    char text[3 * sizeof(Quote)];
} Snippet;

// The node's text, in brackets if an operator after it would otherwise take only a part.
static Snippet as_operand(const Checker *checker, const Node *node) {
    bool is_operator = form_rules[node->form].notation == NOTATION_OPERATOR;
    bool has_brackets = is_operator && checker->source->text[node->start] == '(' &&
                        node->start < node->operands->start;
    Snippet hint;
    snprintf(hint.text, sizeof hint.text, is_operator && !has_brackets ? "(%s)" : "%s",
             quote_node(checker, node).text);
    return hint;
}

static Snippet transposed(const Checker *checker, const Node *node) {
    bool undoes = node->form == FORM_TRANSPOSE;
    Snippet hint;
    snprintf(hint.text, sizeof hint.text, "%s%s",
             as_operand(checker, undoes ? node->operands : node).text, undoes ? "" : ".T");
    return hint;
}

static int32_t axis_length(Shape shape, int axis) {
    return axis == 0 ? shape.rows : shape.cols;
}

// rows(A) or cols(A) for a name. Anything else may hold a draw, which rows() refuses.
static Snippet length_of(const Node *node, int axis) {
    Snippet hint;
    if (node->form == FORM_NAME) {
        snprintf(hint.text, sizeof hint.text, "%s(%s)", axis == 0 ? "rows" : "cols",
                 node->name->text);
    } else {
        snprintf(hint.text, sizeof hint.text, "%d", axis_length(node->shape, axis));
    }
    return hint;
}

// 1-D files

static bool refuse_vector(Checker *checker, const Node *row, const char *outcome) {
    return refuse(checker, row->start,
                  "a 1-D file loads as a row, so %s; write %s for a column, or reshape(%s, 1, %s) "
                  "for a row",
                  outcome, transposed(checker, row).text, quote_node(checker, row).text,
                  length_of(row, 1).text);
}

// `y - y.T` and `y * y - y.T * y.T` ask for all pairs. `a * x.T - y` has more likely lost a .T.
static bool asks_for_pairs(const ValueFacts *row, const ValueFacts *column) {
    return column->vector == VECTOR_COLUMN ||
           (column->vector == VECTOR_COLUMN_RESULT && column->vector_files == row->vector_files);
}

// For operands that broadcast together: `first` and those after it.
static bool check_broadcast(Checker *checker, const Node *first, const ValueFacts *operands) {
    const ValueFacts *row_facts = operands;
    for (const Node *row = first; row; row = row->next, row_facts++) {
        const ValueFacts *facts = operands;
        for (const Node *other = first; other; other = other->next, facts++) {
            if (row_facts->vector == VECTOR_ROW && other->form != FORM_SLICE &&
                other->shape.cols == 1 && other->shape.rows == row->shape.cols &&
                !asks_for_pairs(row_facts, facts)) {
                return refuse_vector(checker, row, "this and the column beside it make a square");
            }
        }
    }
    return true;
}

static bool refuse_vector_factor(Checker *checker, const Node *left, const Node *row) {
    const char *problem = "a 1-D file loads as a row, so this is an outer product";
    Quote quote = quote_node(checker, row);
    if (left->shape.rows != row->shape.cols) {
        return refuse(checker, row->start, "%s; if that is meant, write reshape(%s, 1, %s)",
                      problem, quote.text, length_of(row, 1).text);
    }
    return refuse(checker, row->start,
                  "%s; write %s @ %s for the inner product, or %s @ reshape(%s, 1, %s) for the "
                  "outer",
                  problem, transposed(checker, left).text, transposed(checker, row).text,
                  quote_node(checker, left).text, quote.text, length_of(row, 1).text);
}

static void follow_vectors(const Node *node, const ValueFacts *operands, ValueFacts *facts) {
    bool has_row = false;
    bool has_other_column = false;
    for (const Node *operand = node->operands; operand; operand = operand->next, operands++) {
        has_row |= operands->vector == VECTOR_ROW;
        has_other_column |= operands->vector == NO_VECTOR && operand->shape.rows > 1;
        facts->vector_files |= operands->vector_files;
    }
    if (has_row && node->shape.rows == 1) {
        facts->vector = VECTOR_ROW;
    } else if (facts->vector_files && node->shape.cols == 1 && !has_other_column) {
        facts->vector = VECTOR_COLUMN_RESULT;
    } else {
        facts->vector_files = 0;
    }
}

// Indices

static const Node *subscript_of(const Node *index, int axis) {
    return node_operand(index, 1 + axis);
}

// The `where` that comes closest to NumPy's selection by a mask as long as the axis.
static Snippet selection(const Checker *checker, const Node *index, int axis) {
    const Node *matrix = index->operands;
    const Node *mask = subscript_of(index, axis);
    const Node *other = subscript_of(index, 1 - axis);
    int32_t across = axis_length(matrix->shape, 1 - axis);
    char part[sizeof(Quote) + 8] = "";
    if (across > 1 && (other->form != FORM_SLICE || shape_elements(other->shape) < across)) {
        snprintf(part, sizeof part, axis == 0 ? "[:, %s]" : "[%s, :]",
                 quote_node(checker, other).text);
    }
    Snippet hint;
    snprintf(hint.text, sizeof hint.text, "where(%s, %s%s, 0)",
             axis_length(mask->shape, 1 - axis) > 1 ? transposed(checker, mask).text
                                                    : quote_node(checker, mask).text,
             quote_node(checker, matrix).text, part);
    return hint;
}

static bool refuse_mask(Checker *checker, const Node *index, int axis) {
    const char *problem = "a comparison or a bool file as an index selects nothing, but reads "
                          "element 1 or 0";
    const Node *mask = subscript_of(index, axis);
    Quote quote = quote_node(checker, mask);
    if (index->form != FORM_INDEX) {
        const char *name = index->operands->name->text;
        return refuse(checker, mask->start,
                      "a comparison or a bool file as an index selects nothing, but writes to "
                      "element 1 or 0; to change the chosen elements write '%s = where(mask, new, "
                      "%s)', or if that is meant write where(%s, 1, 0)",
                      name, name, quote.text);
    }
    int32_t length = axis_length(index->operands->shape, axis);
    if (shape_elements(mask->shape) != length ||
        larger(mask->shape.rows, mask->shape.cols) != length) {
        return refuse(checker, mask->start, "%s; if that is meant, write where(%s, 1, 0)", problem,
                      quote.text);
    }
    return refuse(checker, mask->start,
                  "%s; write %s to keep the chosen elements and zero the others, or the index "
                  "where(%s, 1, 0) to read element 1 or 0",
                  problem, selection(checker, index, axis).text, quote.text);
}

static bool lies_along_slice(const Node *index, int axis) {
    Shape shape = subscript_of(index, axis)->shape;
    return subscript_of(index, 1 - axis)->form == FORM_SLICE && axis_length(shape, axis) == 1 &&
           axis_length(shape, 1 - axis) > 1;
}

// The subscript as integers that lie across any slice beside it, fit to be an operand. An index
// from a table often has several faults, and one hint must mend them all.
static Snippet mended_subscript(const Checker *checker, const Node *index, int axis) {
    const Node *places = subscript_of(index, axis);
    bool turns = lies_along_slice(index, axis);
    if (!type_is_float(places->shape.type)) {
        return turns ? transposed(checker, places) : as_operand(checker, places);
    }
    Snippet hint;
    snprintf(hint.text, sizeof hint.text, "i64(%s)%s", quote_node(checker, places).text,
             turns ? ".T" : "");
    return hint;
}

static bool check_range(Checker *checker, const Node *index, int axis, Given given) {
    if (given.kind == GIVEN_NONE) {
        return true;
    }
    Extremes extremes = given_extremes(checker->workunit, &checker->facts->scans, given, false);
    int64_t low = number_cast(extremes.low, TYPE_I64).integer;
    int64_t high = number_cast(extremes.high, TYPE_I64).integer;
    int64_t length = axis_length(index->operands->shape, axis);
    if (low >= -length && high < length) {
        return true;
    }
    Snippet operand = mended_subscript(checker, index, axis);
    char from_one[sizeof(Snippet) + 40] = "";
    if (low >= 1 && high == length) {
        snprintf(from_one, sizeof from_one, "%s - 1 if it counts from 1, or ", operand.text);
    }
    return refuse(checker, subscript_of(index, axis)->start,
                  "the index %s%" PRId64 "%s is out of range: the %s are counted from 0 to %" PRId64
                  "; write %s%s %% %s to wrap round",
                  low == high ? "" : "reaches ", high >= length ? high : low,
                  low == high ? "" : ", which", axis == 0 ? "rows" : "columns", length - 1,
                  from_one, operand.text, length_of(index->operands, axis).text);
}

static bool check_subscript_values(Checker *checker, const Node *index, int axis,
                                   const ValueFacts *facts) {
    return facts->is_mask || facts->is_inverted ? refuse_mask(checker, index, axis)
                                                : check_range(checker, index, axis, facts->given);
}

static bool refuse_subscript_kind(Checker *checker, const Node *index, int axis) {
    const Node *places = subscript_of(index, axis);
    Snippet hint = mended_subscript(checker, index, axis);
    if (type_is_float(places->shape.type)) {
        return refuse(checker, places->start, "an index must be an integer, not %s; write %s",
                      type_name(places->shape.type), hint.text);
    }
    const char *wanted = axis == 0 ? "row" : "column";
    return refuse(checker, places->start,
                  "a %s of indices lies along the slice beside it, so it cannot pick whole %ss; "
                  "write %s for a %s of indices",
                  wanted, wanted, hint.text, axis == 0 ? "column" : "row");
}

bool check_subscript_kind(Checker *checker, const Node *index, int axis) {
    const Node *places = subscript_of(index, axis);
    if (!type_is_float(places->shape.type) && !lies_along_slice(index, axis)) {
        return true;
    }
    // A mask or a wrong range is told first, as a cast or a .T alone would not mend it.
    ValueFacts facts;
    return examine(checker, places, &facts) &&
           check_subscript_values(checker, index, axis, &facts) &&
           refuse_subscript_kind(checker, index, axis);
}

static bool examine_index(Checker *checker, const Node *index, const ValueFacts *operands,
                          ValueFacts *facts) {
    *facts = (ValueFacts){.given = operands[0].given, .is_mask = operands[0].is_mask};
    for (int axis = 0; axis < 2; axis++) {
        const ValueFacts *places = &operands[1 + axis];
        if (!check_subscript_values(checker, index, axis, places)) {
            return false;
        }
        const Node *subscript = subscript_of(index, axis);
        facts->given = given_part(facts->given, axis, axis_length(index->operands->shape, axis),
                                  subscript, places->given);
        facts->given.reordered |= subscript->form != FORM_SLICE && !subscript->shape.scalar;
    }
    return check_broadcast(checker, subscript_of(index, 0), operands + 1);
}

// Numbers that their type cannot hold

static bool check_constant_cast(Checker *checker, const Node *cast) {
    Number number = node_number(cast->operands);
    Type type = cast->shape.type;
    Type wider = type == TYPE_I32 && number_in_range(number, TYPE_I64) ? TYPE_I64 : TYPE_F64;
    return number_in_range(number, type) ||
           refuse(checker, cast->at, "%s is out of range for %s; write %s(%s)",
                  number_text(number).text, type_name(type), type_name(wider),
                  quote_node(checker, cast->operands).text);
}

static bool check_loaded_cast(Checker *checker, const Node *cast, Given given) {
    if (cast->shape.type != TYPE_F32 || cast->operands->shape.type != TYPE_F64 ||
        given.kind != GIVEN_WINDOW || !checker->workunit->knowns[given.window.known].digest) {
        return true;
    }
    Extremes finite = given_extremes(checker->workunit, &checker->facts->scans, given, true);
    Number largest = -finite.low.real > finite.high.real ? finite.low : finite.high;
    return isfinite(number_cast(largest, TYPE_F32).real) ||
           refuse(checker, cast->at, "the loaded value %s would be infinite in f32; write f64(%s)",
                  number_text(largest).text, quote_node(checker, cast->operands).text);
}

static bool examine_cast(Checker *checker, const Node *cast, const ValueFacts *operand,
                         ValueFacts *facts) {
    *facts = *operand;
    if (cast->shape.type != cast->operands->shape.type) {
        facts->given = given_cast(operand->given, cast->shape.type);
    }
    return node_is_constant(cast->operands) ? check_constant_cast(checker, cast)
                                            : check_loaded_cast(checker, cast, operand->given);
}

// Whether the type holds this whole number exactly, and all those between it and 0.
static bool counts_up_to(Type type, int64_t value) {
    int64_t most = INT64_C(1) << (type == TYPE_F32 ? 24 : 53);
    return type_is_float(type) ? value >= -most && value <= most
                               : number_in_range(integer_number(value), type);
}

static bool check_randint(Checker *checker, const Node *node) {
    Type type = node->shape.type;
    int64_t low = node_integer(node_operand(node, 2));
    int64_t last = node_integer(node_operand(node, 3)) - 1;
    // A range wider than f32 can count is noise, which rounding does not spoil.
    bool is_noise = type == TYPE_F32 && !counts_up_to(type, last - low);
    if (is_noise || (counts_up_to(type, low) && counts_up_to(type, last))) {
        return true;
    }
    bool f64_serves =
        type == TYPE_F32 && counts_up_to(TYPE_F64, low) && counts_up_to(TYPE_F64, last);
    return refuse(checker, node_operand(node, 4)->start,
                  "%s cannot hold every whole number from 0 to %" PRId64 "; write %s",
                  type_name(type), counts_up_to(type, low) ? last : low,
                  f64_serves ? "f64" : "i64");
}

// The walk

// The open loop that has this index.
static int32_t loop_of_index(const Checker *checker, const Name *index) {
    int32_t loop = checker->loop;
    while (checker->clauses[loop].name != index) {
        loop = checker->clauses[loop].loop;
    }
    return loop;
}

static bool is_inside(const Checker *checker, int32_t loop) {
    int32_t open = checker->loop;
    while (open > loop) {
        open = checker->clauses[open].loop;
    }
    return open == loop;
}

static ValueFacts variable_facts(const Checker *checker, int32_t assignment) {
    ValueFacts facts = checker->facts->of_assignment[assignment];
    Given *given = &facts.given;
    if (given->kind != GIVEN_NONE && !is_inside(checker, given->loop)) { // the last round's is left
        *given = given->kind == GIVEN_RANGE ? given_constant(given->range.high) : (Given){0};
    }
    return facts;
}

static ValueFacts matrix_facts(const Checker *checker, int32_t index) {
    const Known *known = &checker->workunit->knowns[index];
    bool is_vector = known->one_dimensional && known->matrix.cols > 1;
    return (ValueFacts){.given = given_matrix(checker->workunit, index),
                        .vector = is_vector ? VECTOR_ROW : NO_VECTOR,
                        .vector_files = (uint64_t)is_vector << index % 64,
                        .is_mask = known->boolean};
}

static ValueFacts name_facts(const Checker *checker, const Node *node) {
    if (node->meaning == MEANING_VARIABLE) {
        return variable_facts(checker, node->assignment);
    }
    if (node->meaning == MEANING_LOOP_INDEX) {
        int32_t loop = loop_of_index(checker, node->name);
        return (ValueFacts){.given = given_loop_index(checker->workunit, loop)};
    }
    const int32_t definition = node->name->defined_by;
    return (ValueFacts){.given = given_constant(node_number(node)),
                        .is_mask = checker->clauses[definition].kind == CLAUSE_ASSIGNMENT &&
                                   checker->facts->of_assignment[definition].is_mask};
}

static ValueFacts transpose_facts(const ValueFacts *operand) {
    ValueFacts facts = {.given = operand->given, .is_mask = operand->is_mask};
    facts.given.transposed = !facts.given.transposed;
    if (operand->vector == VECTOR_ROW) {
        facts.vector = VECTOR_COLUMN;
        facts.vector_files = operand->vector_files;
    }
    return facts;
}

// For floats, `*`, minimum and maximum are this language's "and" and "or".
static bool gives_mask(Form form, const ValueFacts *operands) {
    if (form == FORM_AND) {
        return (operands[0].is_mask && (operands[1].is_mask || operands[1].is_inverted)) ||
               (operands[0].is_inverted && operands[1].is_mask);
    }
    if (form == FORM_MULTIPLY || form == FORM_MINIMUM || form == FORM_MAXIMUM || form == FORM_OR ||
        form == FORM_XOR) {
        return operands[0].is_mask && operands[1].is_mask;
    }
    return form_compares(form) ||
           (form == FORM_WHERE && operands[1].is_mask && operands[2].is_mask);
}

// Whether an element-wise result is, for NumPy's bools, 1 or 0, but here -1 or -2.
static bool gives_inverted(Form form, const ValueFacts *operands) {
    const ValueFacts *a = &operands[0];
    const ValueFacts *b = &operands[1];
    if (form == FORM_OR) {
        return (a->is_inverted && (b->is_mask || b->is_inverted)) || (a->is_mask && b->is_inverted);
    }
    return (form == FORM_INVERT && a->is_mask) ||
           (form == FORM_AND && a->is_inverted && b->is_inverted);
}

// Both -1 and -2 are true, and neither counts as 1 or 0.
static bool check_inverted(Checker *checker, const Node *node, const ValueFacts *operands) {
    const bool counts =
        form_rules[node->form].family == FAMILY_REDUCTION || node->form == FORM_CUMSUM;
    const int tested = node->form == FORM_MULTIPLY ? 2 : counts || node->form == FORM_WHERE;
    for (int place = 0; place < tested; place++) {
        const Node *operand = node_operand(node, place);
        if (operands[place].is_inverted) {
            return refuse(checker, operand->start,
                          "~ of a comparison gives -1 or -2, not 1 or 0; write (%s & 1)",
                          as_operand(checker, operand).text);
        }
    }
    return true;
}

static bool examine_along_axis(Checker *checker, const Node *node, const ValueFacts *operand,
                               ValueFacts *facts) {
    const Form form = node->form;
    const Node *axis = node_operand(node, form_rules[form].operands);
    if (form_rules[form].family == FAMILY_SEQUENCE || form == FORM_ROLL) {
        facts->vector = operand->vector == VECTOR_ROW ? VECTOR_ROW : NO_VECTOR;
        facts->vector_files = facts->vector ? operand->vector_files : 0;
    }
    facts->is_mask = operand->is_mask && (form == FORM_MIN || form == FORM_MAX ||
                                          form == FORM_SORT || form == FORM_ROLL);
    return operand->vector != VECTOR_ROW || !axis || node_integer(axis->operands) != 0 ||
           refuse_vector(checker, node->operands, "axis=0 takes each element by itself");
}

// Given values that a function of the library would drop, or turn into NaN.
static bool check_given_range(Checker *checker, const Node *node, const ValueFacts *operands) {
    const int place = node->form == FORM_QUANTILE;
    if (operands[place].given.kind == GIVEN_NONE ||
        (node->form != FORM_QUANTILE && node->form != FORM_BINCOUNT && node->form != FORM_CHOICE)) {
        return true;
    }
    assert(node->operands->next);
    const Extremes given =
        given_extremes(checker->workunit, &checker->facts->scans, operands[place].given, false);
    const double most = node->form == FORM_QUANTILE ? 1
                        : node->form == FORM_BINCOUNT
                            ? (double)node_integer(node->operands->next) - 1
                            : INFINITY;
    const bool is_low = number_cast(given.low, TYPE_F64).real < 0;
    return (!is_low && number_cast(given.high, TYPE_F64).real <= most) ||
           refuse(checker, node_operand(node, place)->start, "%s is out of range: %s",
                  number_text(is_low ? given.low : given.high).text,
                  node->form == FORM_QUANTILE   ? "a quantile lies from 0 to 1"
                  : node->form == FORM_BINCOUNT ? "bincount(K, n) counts the numbers 0 to n - 1"
                                                : "a weight cannot be negative");
}

static bool examine_operation(Checker *checker, const Node *node, const ValueFacts *operands,
                              ValueFacts *facts) {
    Form form = node->form;
    Family family = form_rules[form].family;
    if (!check_inverted(checker, node, operands) || !check_given_range(checker, node, operands)) {
        return false;
    }
    if (form_broadcasts(form)) {
        facts->is_mask = gives_mask(form, operands);
        facts->is_inverted = gives_inverted(form, operands);
        follow_vectors(node, operands, facts);
        return check_broadcast(checker, node->operands, operands);
    }
    if (family == FAMILY_ASSIGNMENT) {
        return examine_index(checker, node, operands, &(ValueFacts){0});
    }
    if (family == FAMILY_CAST) {
        return examine_cast(checker, node, operands, facts);
    }
    if (form_rules[form].option == FORM_AXIS) {
        return examine_along_axis(checker, node, operands, facts);
    }
    if (form == FORM_INDEX) {
        return examine_index(checker, node, operands, facts);
    }
    if (form_rules[form].family == FAMILY_PRODUCT && operands[1].vector == VECTOR_ROW) {
        return refuse_vector_factor(checker, node->operands, node_operand(node, 1));
    }
    if (form == FORM_TRANSPOSE) {
        *facts = transpose_facts(operands);
    } else if (form == FORM_FLIPUD || form == FORM_FLIPLR || form == FORM_RESHAPE) {
        *facts = (ValueFacts){.given = operands->given, .is_mask = operands->is_mask};
        facts->given.reordered = true;
    }
    return form != FORM_RANDINT || check_randint(checker, node);
}

static bool examine(Checker *checker, const Node *node, ValueFacts *facts) {
    *facts = (ValueFacts){0};
    if (node->meaning == MEANING_TYPE || node->meaning == MEANING_SPARSE) {
        return true;
    }
    if (node->meaning == MEANING_MATRIX || node->meaning == MEANING_ENTRY ||
        node->form == FORM_NAME) {
        *facts = node->form == FORM_NAME ? name_facts(checker, node)
                                         : matrix_facts(checker, node->matrix);
        return true;
    }
    if (node->form == FORM_CALL) { // its arguments are examined where they are assigned
        *facts = node->meaning == MEANING_VARIABLE ? variable_facts(checker, node->assignment)
                 : node_is_constant(node) ? (ValueFacts){.given = given_constant(node_number(node))}
                                          : *facts;
        return true;
    }
    ValueFacts operands[MAX_VALUE_OPERANDS + 1] = {0};
    int place = 0;
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        if (!examine(checker, operand, &operands[smaller(place++, MAX_VALUE_OPERANDS)])) {
            return false;
        }
    }
    bool examined = !node->operands || examine_operation(checker, node, operands, facts);
    if (node_is_constant(node)) {
        facts->given = given_constant(node_number(node));
    }
    return examined;
}

bool check_mistakes(Checker *checker) {
    const Clause *clause = &checker->clauses[checker->clause];
    FactTable *table = checker->facts;
    ValueFacts facts = {0};
    const bool is_exempt = in_library(checker) || checker->workunit->is_traced;
    if (!reserve(&table->of_assignment, &table->capacity, (size_t)checker->clause + 1, sizeof facts,
                 checker->error) ||
        !(is_exempt || examine(checker, clause->value, &facts)) ||
        !(is_exempt || !clause_score(clause) ||
          examine(checker, clause_score(clause), &(ValueFacts){0}))) {
        return false;
    }
    table->of_assignment[checker->clause] = facts;
    return true;
}

// Gives each variable that enters a loop the facts with which it left the first round.
static void carry_facts(Checker *checker, int32_t loop) {
    const Clause *clauses = checker->clauses;
    for (int32_t first = loop + 1; first < clauses[loop].end; first++) {
        int32_t entering =
            clauses[first].kind == CLAUSE_ASSIGNMENT ? clauses[first].previous : NONE;
        if (entering == NONE || entering > loop) {
            continue;
        }
        int32_t leaving = first;
        while (clauses[leaving].next != NONE && clauses[leaving].next < clauses[loop].end) {
            leaving = clauses[leaving].next;
        }
        ValueFacts *facts = &checker->facts->of_assignment[entering];
        *facts = checker->facts->of_assignment[leaving];
        if (facts->given.loop >= loop) { // its value from the last round is never read
            facts->given = (Given){0};
        }
    }
}

bool check_later_rounds(Checker *checker) {
    size_t count = checker->workunit->syntax.clause_count;
    for (checker->clause = 0; (size_t)checker->clause < count; checker->clause++) {
        const Clause *clause = &checker->clauses[checker->clause];
        checker->loop = clause->loop;
        checker->call = clause->call;
        if (clause->kind == CLAUSE_REPEAT && node_integer(clause->value) > 1) {
            carry_facts(checker, checker->clause);
        }
        if ((clause->kind == CLAUSE_ASSIGNMENT || clause->kind == CLAUSE_OUTPUT) &&
            !check_mistakes(checker)) {
            return false;
        }
    }
    return true;
}
