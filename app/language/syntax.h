// The syntax tree. The parser builds it, the checker fills in what each part means, and the digest,
// lowering and part text only read it.
#pragma once
#include "language/forms.h"
#include "language/names.h"
#include "language/number.h"
#include "language/source_text.h"
#include "program/program.h"

enum { MAX_EXPRESSION_DEPTH = 256 };

typedef struct Shape {
    int32_t rows, cols;
    uint8_t type;
    bool scalar;
} Shape;

typedef enum Meaning {
    MEANING_COMPUTED = 0, // as in a new Node
    MEANING_CONSTANT,
    MEANING_TEXT,
    MEANING_MATRIX, // a loaded file or a literal
    MEANING_VARIABLE,
    MEANING_LOOP_INDEX,
} Meaning;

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
    CLAUSE_ASSIGNMENT = 0, // as in a new Name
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

// Owns the nodes and names.
typedef struct Syntax {
    Clause *clauses;
    size_t clause_count, clause_capacity;
    NameTable names;
    Arena nodes;
} Syntax;

// Enters the reserved words and the functions.
bool syntax_create(Syntax *syntax, Error *error);
void syntax_free(Syntax *syntax);
Node *syntax_node(Syntax *syntax, Error *error);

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
