// Calls of the library, whose texts are in library.wu. Arguments are checked here, so that a
// message speaks of the call and never of the text; and a text is chosen by a suffix to its name.
#include "language/checker.h"
#include "language/parser.h"
#include "program/row_work.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

__asm__(".section .rodata; library_text: .incbin \"app/language/library.wu\"; .byte 0; .text");
extern char library_text[];

enum { MOST_ARGUMENTS = 4 };

// What each argument is. The values `v` have one type, in the function's domain.
//   n  a size      i  integers      f  floats, or a constant
static const char *argument_kinds(Form form) {
    return form == FORM_ROLL                              ? "vi"
           : form == FORM_QUANTILE                        ? "vf"
           : form == FORM_HISTOGRAM                       ? "vnvv"
           : form == FORM_PERMUTATION                     ? "n"
           : form == FORM_BINCOUNT || form == FORM_CHOICE ? "vn"
                                                          : "vvv";
}

// The arguments as a text gets them. They are copies, as the digest is made from the call's own.
typedef struct Arguments {
    Node *call;
    Node *at[MOST_ARGUMENTS];
    int count;
    Type type;
    bool all_constant;
} Arguments;

static bool check_kind(Checker *checker, const Node *call, Node *argument, char kind) {
    if (kind == 'n') {
        return check_dimension(checker, argument);
    }
    if (!check_value(checker, argument)) {
        return false;
    }
    const bool is_float = type_is_float(argument->shape.type);
    if (kind == 'i' && (is_float || shape_elements(argument->shape) > 1)) {
        return refuse(checker, argument->start, "'%s' needs one integer here, not %s",
                      call->name->text, shape_text(argument->shape).text);
    }
    return kind != 'f' || is_float || node_is_constant(argument) ||
           refuse(checker, argument->start, "'%s' needs floats here; write f64(%s)",
                  call->name->text, quote_node(checker, argument).text);
}

static Node *copy_of(Checker *checker, const Node *node) {
    Node *copy = syntax_node(&checker->workunit->syntax, checker->error);
    if (copy) {
        *copy = *node;
        copy->next = NULL;
    }
    return copy;
}

// A constant takes the type of the other values, so that a text need not know of constants.
static bool cast_constant(Checker *checker, Node **argument, Type type) {
    Node *cast = copy_of(checker, *argument);
    if (cast) {
        cast->form = FORM_ASTYPE;
        cast->meaning = MEANING_COMPUTED;
        cast->shape.type = type;
        cast->operands = *argument;
        *argument = cast;
    }
    return cast != NULL;
}

static bool share_type(Checker *checker, Arguments *arguments, const char *kinds) {
    const Node *call = arguments->call;
    const Node *leader = arguments->at[0];
    assert(leader);
    for (int i = 1; i < arguments->count; i++) {
        leader = kinds[i] == 'v' ? leading_operand(leader, arguments->at[i]) : leader;
    }
    arguments->all_constant = node_is_constant(leader);
    const bool becomes_float =
        arguments->all_constant && form_rules[call->form].domain == FLOATS_ONLY;
    arguments->type = becomes_float ? TYPE_F64 : leader->shape.type;
    bool shared = becomes_float || check_domain(checker, call, leader);
    for (int i = 0; shared && i < arguments->count; i++) {
        shared = kinds[i] != 'v' || check_same_type(checker, call, leader, arguments->at[i]);
    }
    return shared;
}

static bool take_arguments(Checker *checker, Arguments *arguments) {
    const char *kinds = argument_kinds(arguments->call->form);
    Node *argument = arguments->call->operands;
    for (int i = 0; i < arguments->count; i++, argument = argument->next) {
        if (!check_kind(checker, arguments->call, argument, kinds[i]) ||
            !(arguments->at[i] = copy_of(checker, argument))) {
            return false;
        }
    }
    return (!argument || check_axis_number(checker, argument->operands)) &&
           share_type(checker, arguments, kinds);
}

static bool link_arguments(Checker *checker, Arguments *arguments) {
    const char *kinds = argument_kinds(arguments->call->form);
    for (int i = arguments->count - 1; i >= 0; i--) {
        if (kinds[i] == 'v' && node_is_constant(arguments->at[i]) &&
            !cast_constant(checker, &arguments->at[i], arguments->type)) {
            return false;
        }
        arguments->at[i]->next = i + 1 < arguments->count ? arguments->at[i + 1] : NULL;
    }
    return true;
}

// Shapes

static bool require_shape(Checker *checker, const Arguments *arguments, int place, bool holds,
                          const char *wanted) {
    const Node *argument = arguments->at[place];
    assert(argument);
    return holds ||
           refuse(checker, argument->start, "'%s' needs %s here, not %d x %d",
                  arguments->call->name->text, wanted, argument->shape.rows, argument->shape.cols);
}

static bool is_vector(Shape shape) {
    return shape.rows == 1 || shape.cols == 1;
}

static double constant_of(const Node *node) {
    return number_cast(node_number(node), TYPE_F64).real;
}

static bool check_histogram(Checker *checker, const Arguments *arguments) {
    const Node *low = arguments->at[2];
    const Node *high = arguments->at[3];
    assert(low && high);
    return require_shape(checker, arguments, 2, shape_elements(low->shape) == 1, "a scalar") &&
           require_shape(checker, arguments, 3, shape_elements(high->shape) == 1, "a scalar") &&
           (!node_is_constant(low) || !node_is_constant(high) ||
            constant_of(low) <= constant_of(high) ||
            refuse(checker, high->start, "histogram's high must not be below its low"));
}

static bool check_right_side(Checker *checker, const Arguments *arguments) {
    const Node *right = arguments->at[1];
    assert(right);
    const int32_t rows = arguments->at[0]->shape.rows;
    return right->shape.rows == rows ||
           refuse(checker, right->start, "solve(A, B) needs %d rows in B, not %d%s", rows,
                  right->shape.rows, right->shape.cols == rows ? "; is a .T missing?" : "");
}

static bool check_signal(Checker *checker, const Arguments *arguments) {
    assert(arguments->at[1]);
    const Shape shape = arguments->at[0]->shape;
    const Shape imaginary = arguments->at[1]->shape;
    return require_shape(checker, arguments, 0, shape.cols > 1 || shape.rows == 1,
                         "rows (.T makes a row of a column)") &&
           require_shape(checker, arguments, 0, (shape.cols & (shape.cols - 1)) == 0,
                         "rows whose length is a power of two") &&
           require_shape(checker, arguments, 1,
                         imaginary.rows == shape.rows && imaginary.cols == shape.cols,
                         "the shape of the real part");
}

static bool check_shapes(Checker *checker, const Arguments *arguments) {
    const Form form = arguments->call->form;
    const Shape first = arguments->at[0]->shape;
    if (form_broadcasts(form)) {
        return broadcast_operands(checker, arguments->call, arguments->type);
    }
    if (form == FORM_SOLVE || form == FORM_CHOLESKY || form == FORM_EIGVALSH || form == FORM_EIGH) {
        return require_shape(checker, arguments, 0, first.rows == first.cols, "a square matrix") &&
               (form != FORM_SOLVE || check_right_side(checker, arguments));
    }
    if (form == FORM_SEARCHSORTED || form == FORM_CHOICE) {
        return require_shape(checker, arguments, 0, is_vector(first), "one row or one column");
    }
    if (form == FORM_QUANTILE && arguments->call->operands->next->next) {
        return require_shape(checker, arguments, 1, is_vector(arguments->at[1]->shape),
                             "one row or one column");
    }
    if (form == FORM_FFT || form == FORM_IFFT) {
        return check_signal(checker, arguments);
    }
    return form != FORM_HISTOGRAM || check_histogram(checker, arguments);
}

// Texts

// Only the library knows this name.
static bool name_transform(Syntax *library, Error *error) {
    const char *word = form_rules[FORM_TRANSFORM].word;
    Name *name = name_intern(&library->names, word, strlen(word), error);
    if (name) {
        name->function = FORM_TRANSFORM;
    }
    return name != NULL;
}

static bool parse_library(Checker *checker) {
    static char path[] = "library.wu";
    Syntax *library = &checker->workunit->library;
    const SourceText source = {path, library_text, (int32_t)strlen(library_text)};
    return library->written_count > 0 ||
           (syntax_create(library, checker->error) && name_transform(library, checker->error) &&
            parse_workunit(&source, library, checker->error));
}

static bool suits_tuned_transform(const Arguments *arguments) {
    const Form form = arguments->call->form;
    const Shape shape = arguments->at[0]->shape;
    return (form == FORM_FFT || form == FORM_IFFT) && shape.cols >= SHORTEST_FOURIER_ROW &&
           shape.cols <= ROW_TILE;
}

static const char *suffix_for(const Arguments *arguments) {
    const Node *axis = node_operand(arguments->call, arguments->count);
    if (axis) {
        return node_integer(axis->operands) == 0 ? "_axis0" : "_axis1";
    }
    if (suits_tuned_transform(arguments)) {
        return "_tuned";
    }
    if (arguments->call->form == FORM_DIAG) {
        return is_vector(arguments->at[0]->shape) ? "_vector" : "";
    }
    return arguments->type == TYPE_F32 ? "_f32" : arguments->type == TYPE_F64 ? "" : "_integer";
}

// The text with the suffix, or else the plain one.
static const Clause *find_text(Checker *checker, const Arguments *arguments) {
    Syntax *library = &checker->workunit->library;
    const char *word = form_rules[arguments->call->form].word;
    char text[32];
    snprintf(text, sizeof text, "%s%s", word, suffix_for(arguments));
    const Name *name = name_intern(&library->names, text, strlen(text), checker->error);
    if (name && name->def == NONE) {
        name = name_intern(&library->names, word, strlen(word), checker->error);
    }
    return name ? &library->written[name->def] : NULL;
}

bool check_library_call(Checker *checker, Node *node, Node *results, int count) {
    Arguments arguments = {.call = node, .count = form_rules[node->form].operands};
    if (!check_argument_count(checker, node) || !take_arguments(checker, &arguments) ||
        !check_shapes(checker, &arguments) || !link_arguments(checker, &arguments) ||
        !parse_library(checker)) {
        return false;
    }
    const Expansion expansion = {.call = node,
                                 .def = find_text(checker, &arguments),
                                 .is_library = true,
                                 .arguments = arguments.at[0],
                                 .results = results,
                                 .result_count = count,
                                 .folds = arguments.all_constant && form_broadcasts(node->form)};
    return expansion.def && write_out_call(checker, &expansion);
}
