// The syntax tree. The parser builds it, the checker fills in what each part means, and the digest,
// lowering and part text only read it.
#pragma once
#include "language/number.h"
#include "language/source_text.h"
#include "program/program.h"

enum { MAX_EXPRESSION_DEPTH = 256 };

#define FORM_OF_OPCODE(name, ...) FORM_##name,

typedef enum Form {
    FORM_NUMBER,
    FORM_TEXT,
    FORM_NAME,
    FORM_TYPE,    // as an argument
    FORM_OMITTED, // a slice's bound
    FORM_AXIS,    // axis=operand
    FORM_KEYWORD, // name=operand, in `load`
    FORM_SLICE,
    FORM_LIST,
    FORM_INDEX,
    FORM_TRANSPOSE,
    FORM_POWER,
    FORM_PRODUCT,
    OPERATORS(FORM_OF_OPCODE) // such as FORM_ADD

    FORM_F32, // calls from here on; the casts are in the order of Type
    FORM_F64,
    FORM_I32,
    FORM_I64,
    FUNCTIONS(FORM_OF_OPCODE) // such as FORM_EXP
    FORM_WHERE,
    FORM_ROWS,
    FORM_COLS,
    FORM_LOAD,
    FORM_ZEROS,
    FORM_ONES,
    FORM_IDENTITY,
    FORM_ROW_INDEX,
    FORM_COL_INDEX,
    FORM_UNIFORM,
    FORM_NORMAL,
    FORM_RANDINT,
    FORM_FLIPUD,
    FORM_FLIPLR,
    FORM_RESHAPE,
    FORM_SUM,
    FORM_MIN,
    FORM_MAX,
    FORM_MEAN,
    FORM_NORM,
    FORM_TRACE,
    FORM_COUNT,
    FIRST_FUNCTION = FORM_F32,
} Form;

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
    const char *word; // as typed, and as hashed into digests: never to be changed
    Family family;
    Domain domain;
    int operands;       // that a call must have
    Form option;        // FORM_TYPE or FORM_AXIS if a call may end with one
    const char *params; // of a call, for messages
    Opcode opcode;      // of FAMILY_ELEMENTWISE
} FormRule;

extern const FormRule form_rules[FORM_COUNT];

typedef struct Shape {
    int32_t rows, cols;
    uint8_t type;
    bool scalar;
} Shape;

typedef enum Meaning {
    MEANING_COMPUTED,
    MEANING_CONSTANT,
    MEANING_TEXT,
    MEANING_MATRIX, // a loaded file or a literal
    MEANING_VARIABLE,
    MEANING_LOOP_INDEX,
} Meaning;

typedef struct Name Name;

typedef struct Node {
    struct Node *operands, *next;
    Name *name; // of FORM_NAME, FORM_TEXT and FORM_KEYWORD
    union {
        uint64_t bits;      // MEANING_CONSTANT
        Name *text;         // MEANING_TEXT
        int32_t matrix;     // MEANING_MATRIX: which of the workunit's
        int32_t assignment; // MEANING_VARIABLE: the last clause before this that assigned it
        int loop_depth;     // MEANING_LOOP_INDEX
        int64_t first;      // FORM_SLICE
    };
    int32_t start, at, end; // `at` is where a message points: the operator, or else the start
    Shape shape;
    uint16_t depth;
    uint8_t form, meaning;
} Node;

typedef enum ClauseKind {
    CLAUSE_ASSIGNMENT,
    CLAUSE_LOCKSTEP,
    CLAUSE_PARAM,
    CLAUSE_SEED,
    CLAUSE_REPEAT,
    CLAUSE_TRIALS,
    CLAUSE_END,
    CLAUSE_OUTPUT,
    CLAUSE_KINDS,
} ClauseKind;

extern const char *const clause_words[CLAUSE_KINDS];

// A statement as written.
typedef struct Clause {
    ClauseKind kind;
    int32_t at, name_at;
    Name *name;        // what it defines; for a loop the index, or NULL
    Node *value;       // for a loop the count
    Node *first_trial; // or NULL
    int32_t loop;      // the clause that opens the innermost loop round this one, or NONE
    union {
        struct { // of a loop
            uint64_t draws_per_round;
            int32_t end;
        };
        struct {                    // of an assignment
            int32_t previous, next; // the name's neighbouring assignments, or NONE
            int32_t home;           // an earlier assignment whose storage it shares, or itself
            int32_t last_use;       // the last clause before which the value is live, or NONE
            int32_t last_mention;   // the last that names it, if only in rows() or cols()
            bool carried;           // round a loop, from or to another assignment
        };
    };
} Clause;

// Each distinct name or string is held once.
struct Name {
    int32_t length;
    int32_t assignments; // in the whole text
    int32_t defined_by;  // the clause that gives it its meaning at the checker's place, or NONE
    int32_t output;      // the clause that outputs under this name, or NONE
    int32_t input;       // the input file of this name, or NONE
    uint8_t function;    // a Form, or 0
    uint8_t statement;   // the ClauseKind that this word starts
    bool reserved;
    char text[];
};

typedef struct Block Block;

// Owns the nodes and names.
typedef struct Syntax {
    Clause *clauses;
    size_t clause_count, clause_capacity;
    Name **names; // a hash table
    size_t name_count, name_slots;
    Block *blocks;
} Syntax;

// Enters the reserved words and the functions.
bool syntax_create(Syntax *syntax, Error *error);
void syntax_free(Syntax *syntax);
Node *syntax_node(Syntax *syntax, Error *error);
Name *syntax_name(Syntax *syntax, const char *text, size_t length, Error *error);

// The first of the assignments that share this one's storage.
int32_t assignment_home(const Syntax *syntax, int32_t assignment);

// The operand at a 0-based place, or NULL.
Node *node_operand(const Node *node, int place);

static inline Number node_number(const Node *node) {
    return number_of_bits(node->shape.type, node->bits);
}

static inline bool node_is_constant(const Node *node) {
    return node->meaning == MEANING_CONSTANT;
}

static inline int64_t node_integer(const Node *node) {
    return (int64_t)node->bits;
}

// Whether an assignment only gives a name to a constant.
static inline bool clause_names_constant(const Clause *clause) {
    return clause->name->assignments == 1 && node_is_constant(clause->value);
}

void node_set_number(Node *node, Number number);

static inline int64_t shape_elements(Shape shape) {
    return (int64_t)shape.rows * shape.cols;
}

static inline Shape scalar_shape(Type type) {
    return (Shape){.rows = 1, .cols = 1, .type = type, .scalar = true};
}
