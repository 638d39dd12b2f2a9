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
    X(LIST,      "list",  NOTATION_OTHER,    FAMILY_JOIN) \
    X(CALL,      "call",  NOTATION_OTHER,    FAMILY_OTHER) /* of a def */ \
    X(DTYPE,     ".dtype", NOTATION_OTHER,   FAMILY_OTHER) \
    X(PUT,       "put",   NOTATION_OTHER,    FAMILY_ASSIGNMENT) /* A after A[R, C] = V */ \
    X(ADD_AT,    "add_at", NOTATION_OTHER,   FAMILY_ASSIGNMENT) /* and after += V */ \
    X(TRANSFORM, "transform", NOTATION_OTHER, FAMILY_SEQUENCE) /* the library's alone */ \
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
    X(TRACE,     "trace",     FAMILY_REDUCTION,     ANY_TYPE,    1, FORM_NONE, "A") \
    X(ASTYPE,       "astype",       FAMILY_CAST,          ANY_TYPE,      1, FORM_TYPE, "A, TYPE") \
    X(LOAD_SPARSE,  "load_sparse",  FAMILY_OTHER,         ANY_TYPE,      1, FORM_TYPE, \
      "\"file\"") \
    X(LOAD_EACH,    "load_each",    FAMILY_OTHER,         ANY_TYPE,      1, FORM_TYPE, \
      "\"file\"") \
    X(HSTACK,       "hstack",       FAMILY_JOIN,          ANY_TYPE,      1, FORM_NONE, \
      "A, B, ...") \
    X(VSTACK,       "vstack",       FAMILY_JOIN,          ANY_TYPE,      1, FORM_NONE, \
      "A, B, ...") \
    X(ARGMIN,       "argmin",       FAMILY_EXTREME,       ANY_TYPE,      1, FORM_AXIS, "A") \
    X(ARGMAX,       "argmax",       FAMILY_EXTREME,       ANY_TYPE,      1, FORM_AXIS, "A") \
    X(SORT,         "sort",         FAMILY_SEQUENCE,      ANY_TYPE,      1, FORM_AXIS, "A") \
    X(ARGSORT,      "argsort",      FAMILY_SEQUENCE,      ANY_TYPE,      1, FORM_AXIS, "A") \
    X(CUMSUM,       "cumsum",       FAMILY_SEQUENCE,      ANY_TYPE,      1, FORM_AXIS, "A") \
    X(FIXED_PRODUCT, "fixed_product", FAMILY_PRODUCT,     FLOATS_ONLY,   2, FORM_NONE, "A, B")

// The same for those whose text is in library.wu. The element-wise ones come first, up to `sign`.
#define LIBRARY_FUNCTIONS(X) \
    X(SIN,          "sin",          FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(COS,          "cos",          FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(TANH,         "tanh",         FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(ATAN2,        "atan2",        FAMILY_LIBRARY, FLOATS_ONLY,   2, FORM_NONE, "Y, X") \
    X(REAL_POWER,   "power",        FAMILY_LIBRARY, FLOATS_ONLY,   2, FORM_NONE, "A, B") \
    X(CLIP,         "clip",         FAMILY_LIBRARY, ANY_TYPE,      3, FORM_NONE, "A, low, high") \
    X(SIGN,         "sign",         FAMILY_LIBRARY, ANY_TYPE,      1, FORM_NONE, "A") \
    X(ROLL,         "roll",         FAMILY_LIBRARY, ANY_TYPE,      2, FORM_AXIS, "A, shift") \
    X(DIAG,         "diag",         FAMILY_LIBRARY, ANY_TYPE,      1, FORM_NONE, "A") \
    X(VAR,          "var",          FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_AXIS, "A") \
    X(STD,          "std",          FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_AXIS, "A") \
    X(MEDIAN,       "median",       FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_AXIS, "A") \
    X(QUANTILE,     "quantile",     FAMILY_LIBRARY, FLOATS_ONLY,   2, FORM_AXIS, "A, q") \
    X(BINCOUNT,     "bincount",     FAMILY_LIBRARY, INTEGERS_ONLY, 2, FORM_NONE, "K, n") \
    X(HISTOGRAM,    "histogram",    FAMILY_LIBRARY, FLOATS_ONLY,   4, FORM_NONE, \
      "A, bins, low, high") \
    X(SEARCHSORTED, "searchsorted", FAMILY_LIBRARY, ANY_TYPE,      2, FORM_NONE, "v, X") \
    X(PERMUTATION,  "permutation",  FAMILY_LIBRARY, ANY_TYPE,      1, FORM_NONE, "n") \
    X(CHOICE,       "choice",       FAMILY_LIBRARY, ANY_TYPE,      2, FORM_NONE, "weights, count") \
    X(SOLVE,        "solve",        FAMILY_LIBRARY, FLOATS_ONLY,   2, FORM_NONE, "A, B") \
    X(CHOLESKY,     "cholesky",     FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(QR,           "qr",           FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(EIGVALSH,     "eigvalsh",     FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(EIGH,         "eigh",         FAMILY_LIBRARY, FLOATS_ONLY,   1, FORM_NONE, "A") \
    X(FFT,          "fft",          FAMILY_LIBRARY, FLOATS_ONLY,   2, FORM_NONE, "re, im") \
    X(IFFT,         "ifft",         FAMILY_LIBRARY, FLOATS_ONLY,   2, FORM_NONE, "re, im")

#define CALLS(X) CASTS(X) FUNCTIONS(X) MATRIX_FUNCTIONS(X) LIBRARY_FUNCTIONS(X)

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
    FAMILY_EXTREME,  // the place of one
    FAMILY_SEQUENCE, // along rows or columns, which keep their length
    FAMILY_JOIN,
    FAMILY_ASSIGNMENT,
    FAMILY_LIBRARY,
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

// Whether it works element by element, on operands that broadcast.
bool form_broadcasts(Form form);

// By its last operand.
static inline bool form_divides_integers(Form form) {
    return form == FORM_FLOOR_DIVIDE || form == FORM_MODULO || form == FORM_MULMOD;
}

static inline bool form_loads(Form form) {
    return form == FORM_LOAD || form == FORM_LOAD_SPARSE || form == FORM_LOAD_EACH;
}

// Whether it takes the name of an array, and a table's arguments.
static inline bool form_loads_dense(Form form) {
    return form == FORM_LOAD || form == FORM_LOAD_EACH;
}

// Whether it calls a def, of the workunit or of the library.
static inline bool form_calls_text(Form form) {
    return form == FORM_CALL || form_rules[form].family == FAMILY_LIBRARY;
}
