// The one table of what an expression's node can be. The enum, the rules, the names that the parser
// knows and the cases of the checker are all made from it. Element-wise operators and functions
// come from program/opcodes.h.
#pragma once
#include "program/opcodes.h"

// Each `word` is as it is typed, and is hashed into digests: it must never change.
// clang-format off

// X(NAME, word, notation, family)
#define SYNTAX_FORMS(X) \
    X(NUMBER,    NULL,    NOTATION_OTHER,    FAMILY_OTHER) \
    X(TEXT,      NULL,    NOTATION_OTHER,    FAMILY_OTHER) \
    X(NAME,      NULL,    NOTATION_OTHER,    FAMILY_OTHER) \
    X(TYPE,      NULL,    NOTATION_OTHER,    FAMILY_OTHER) /* as an argument */ \
    X(OMITTED,   ".",     NOTATION_OTHER,    FAMILY_OTHER) /* a slice's bound */ \
    X(AXIS,      "axis",  NOTATION_OTHER,    FAMILY_OTHER) /* axis=operand */ \
    X(KEYWORD,   NULL,    NOTATION_OTHER,    FAMILY_OTHER) /* name=operand, in `load` */ \
    X(SLICE,     "slice", NOTATION_OTHER,    FAMILY_OTHER) \
    X(LIST,      "list",  NOTATION_OTHER,    FAMILY_OTHER) \
    X(INDEX,     "index", NOTATION_OTHER,    FAMILY_INDEX) \
    X(TRANSPOSE, ".T",    NOTATION_OTHER,    FAMILY_REARRANGEMENT) \
    X(POWER,     "**",    NOTATION_OPERATOR, FAMILY_POWER) \
    X(PRODUCT,   "@",     NOTATION_OPERATOR, FAMILY_PRODUCT)

// X(NAME, word), where TYPE_NAME is the type that it gives
#define CASTS(X) X(F32, "f32") X(F64, "f64") X(I32, "i32") X(I64, "i64")

// X(NAME, word, family, domain, operands, option, params), as in FormRule
#define MATRIX_FUNCTIONS(X) \
    X(WHERE,     "where",     FAMILY_WHERE,         ANY_TYPE,    3, FORM_NONE, \
      "condition, A, B") \
    X(ROWS,      "rows",      FAMILY_OTHER,         ANY_TYPE,    1, FORM_NONE, "A") \
    X(COLS,      "cols",      FAMILY_OTHER,         ANY_TYPE,    1, FORM_NONE, "A") \
    X(LOAD,      "load",      FAMILY_OTHER,         ANY_TYPE,    1, FORM_TYPE, "\"file\"") \
    X(ZEROS,     "zeros",     FAMILY_PATTERN,       ANY_TYPE,    2, FORM_TYPE, "rows, cols") \
    X(ONES,      "ones",      FAMILY_PATTERN,       ANY_TYPE,    2, FORM_TYPE, "rows, cols") \
    X(IDENTITY,  "identity",  FAMILY_PATTERN,       ANY_TYPE,    1, FORM_TYPE, "n") \
    X(ROW_INDEX, "row_index", FAMILY_PATTERN,       ANY_TYPE,    2, FORM_TYPE, "rows, cols") \
    X(COL_INDEX, "col_index", FAMILY_PATTERN,       ANY_TYPE,    2, FORM_TYPE, "rows, cols") \
    X(UNIFORM,   "uniform",   FAMILY_RANDOM,        FLOATS_ONLY, 2, FORM_TYPE, "rows, cols") \
    X(NORMAL,    "normal",    FAMILY_RANDOM,        FLOATS_ONLY, 2, FORM_TYPE, "rows, cols") \
    X(RANDINT,   "randint",   FAMILY_RANDOM,        ANY_TYPE,    4, FORM_TYPE, \
      "rows, cols, low, high") \
    X(FLIPUD,    "flipud",    FAMILY_REARRANGEMENT, ANY_TYPE,    1, FORM_NONE, "A") \
    X(FLIPLR,    "fliplr",    FAMILY_REARRANGEMENT, ANY_TYPE,    1, FORM_NONE, "A") \
    X(RESHAPE,   "reshape",   FAMILY_REARRANGEMENT, ANY_TYPE,    3, FORM_NONE, \
      "A, rows, cols") \
    X(SUM,       "sum",       FAMILY_REDUCTION,     ANY_TYPE,    1, FORM_AXIS, "A") \
    X(MIN,       "min",       FAMILY_REDUCTION,     ANY_TYPE,    1, FORM_AXIS, "A") \
    X(MAX,       "max",       FAMILY_REDUCTION,     ANY_TYPE,    1, FORM_AXIS, "A") \
    X(MEAN,      "mean",      FAMILY_REDUCTION,     FLOATS_ONLY, 1, FORM_AXIS, "A") \
    X(NORM,      "norm",      FAMILY_REDUCTION,     FLOATS_ONLY, 1, FORM_AXIS, "A") \
    X(TRACE,     "trace",     FAMILY_REDUCTION,     ANY_TYPE,    1, FORM_NONE, "A")

#define CALLS(X) CASTS(X) FUNCTIONS(X) MATRIX_FUNCTIONS(X)

// `CALLS(FORM_CASE)` gives the case labels of all calls.
#define FORM_CASE(name, ...) case FORM_##name:
#define FORM_ENUMERATOR(name, ...) FORM_##name,

typedef enum Form {
    FORM_NONE = 0, // no node has it; it marks an absent function or option
    SYNTAX_FORMS(FORM_ENUMERATOR)
    OPERATORS(FORM_ENUMERATOR)
    CALLS(FORM_ENUMERATOR)
    FORM_COUNT,
} Form;
// clang-format on

// How a form is written: with a sign between or before its operands, or as name(operands).
typedef enum Notation { NOTATION_OTHER, NOTATION_OPERATOR, NOTATION_CALL } Notation;

// Forms of one family are checked and lowered alike.
typedef enum Family {
    FAMILY_OTHER, // it computes nothing when the job runs
    FAMILY_ELEMENTWISE,
    FAMILY_POWER,
    FAMILY_WHERE,
    FAMILY_CAST,
    FAMILY_PATTERN,
    FAMILY_RANDOM,
    FAMILY_REARRANGEMENT,
    FAMILY_INDEX,
    FAMILY_REDUCTION,
    FAMILY_PRODUCT,
} Family;

typedef struct FormRule {
    const char *word;
    Notation notation;
    Family family;
    Domain domain;
    int operands;       // how many a call must have
    Form option;        // FORM_TYPE or FORM_AXIS if a call may end with one
    const char *params; // a call's parameters, for messages
    Opcode opcode;      // for FAMILY_ELEMENTWISE
    Type type;          // for FAMILY_CAST
} FormRule;

extern const FormRule form_rules[FORM_COUNT];

bool form_compares(Form form);
