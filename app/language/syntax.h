// The syntax tree. The parser builds it, the checker fills in what each part means, and the digest,
// lowering and part text only read it.
#pragma once
#include "language/forms.h"
#include "language/names.h"
#include "language/number.h"
#include "language/source_text.h"
#include "program/program.h"

// Results and checkpoints store values under their names. With ".npy" after it, an output's name
// must also serve as a file name when a result is unzipped.
enum { MAX_NAME_LENGTH = 251 };
enum { MAX_EXPRESSION_DEPTH = 256, MAX_LISTED_NAMES = 256 };

typedef struct Shape {
    int32_t rows, cols;
    uint8_t type;
    bool scalar;
} Shape;

typedef enum Meaning {
    MEANING_COMPUTED = 0, // as in a new Node
    MEANING_CONSTANT,
    MEANING_TEXT,
    MEANING_MATRIX,   // a loaded file or a literal
    MEANING_SPARSE,   // a loaded sparse matrix, or its transpose
    MEANING_ENTRY,    // the trial's own, of a loaded array
    MEANING_TYPE,     // that of its shape
    MEANING_VARIABLE, // also a call, which means the variable that holds its result
    MEANING_LOOP_INDEX,
} Meaning;

typedef struct Node {
    struct Node *operands, *next;
    Name *name; // of FORM_NAME, FORM_TEXT, FORM_KEYWORD and calls
    union {
        uint64_t bits; // MEANING_CONSTANT
        Name *text;    // MEANING_TEXT
        uint64_t draw; // FAMILY_RANDOM: its number, with every open loop in its first round
        struct {
            // MEANING_MATRIX, _ENTRY or _SPARSE: its Known; for a sparse product, its first
            // factor's.
            int32_t matrix;
            bool transposed; // MEANING_SPARSE
        };
        int32_t assignment; // MEANING_VARIABLE: the last clause before this that assigned it
        int loop_depth;     // MEANING_LOOP_INDEX
        int64_t first;      // FORM_SLICE
    };
    int32_t start, at, end; // `at` is where a message points: the operator, or else the start
    Shape shape;
    uint16_t depth;
    uint8_t form, meaning;
    bool is_update; // it was written as x += E, or the like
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
    CLAUSE_DEF,
    CLAUSE_RETURN,
    CLAUSE_KINDS,
} ClauseKind;

extern const char *const clause_words[CLAUSE_KINDS];

// A statement.
typedef struct Clause {
    ClauseKind kind;
    int32_t at, name_at, line;
    Name *name;        // what it defines; for a loop the index, or NULL
    Node *targets;     // in place of `name`, those that take a call's results; a def's arguments
    Node *value;       // for a loop the count; for `return` and `top … by` the first of a list
    Node *first_trial; // or NULL
    Node *portion;     // the BLOCK of `trials`, or the K of `top`; or NULL
    Summary summary;

    // The rest is set in the clauses that the checker places.
    uint64_t draws; // made in its stream before it, with every open loop in its first round
    int32_t call;   // whose body holds it, from 1; or 0
    int32_t loop;   // the clause that opens the innermost loop round this one, or NONE
    union {
        int32_t body_length; // of a written def: the clauses after it, up to its `return`
        struct {             // of a loop
            uint64_t draws_per_round;
            int32_t end;
        };
        struct {                    // of an assignment
            int32_t previous, next; // the name's neighbouring assignments, or NONE
            int32_t home;           // an earlier assignment whose storage it shares, or itself
            int32_t last_use;       // the last clause before which the value is live, or NONE
            int32_t last_mention;   // the last that names it, if only in rows() or cols()
            bool carried;           // round a loop, from or to another assignment
            bool is_argument;       // of a call
            bool is_traced;         // it is one operation, whose operands are live before the next
        };
    };
} Clause;

// Owns the nodes and names.
typedef struct Syntax {
    Clause *written; // by the parser: as the text has them
    Clause *clauses; // by the checker: as they run, with calls written out and no def
    size_t written_count, written_capacity, clause_count, clause_capacity;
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

// Of a checked load: the name of an array in its file, and its TYPE. Either may be NULL.
const Node *load_member(const Node *load);
const Node *load_type(const Node *load);

// How many nodes a list has.
int node_total(const Node *first);

static inline int operand_total(const Node *node) {
    return node_total(node->operands);
}

static inline bool list_is_nested(const Node *node) {
    return node->form == FORM_LIST && node->operands && node->operands->form == FORM_LIST;
}

// Of a checked product, or NULL.
const Node *sparse_operand(const Node *product);

// Of a checked sort or running sum: 0 down the columns, or 1 along the rows.
int sequence_axis(const Node *node);

// Whether each subscript of a checked A[R, C] is a slice or one index, so that no place comes
// twice.
bool picks_a_block(const Node *node);

static inline Number node_number(const Node *node) {
    return number_of_bits(node->shape.type, node->bits);
}

static inline bool node_is_constant(const Node *node) {
    return node->meaning == MEANING_CONSTANT;
}

static inline int64_t node_integer(const Node *node) {
    return (int64_t)node->bits;
}

// Whether an assignment only gives a name to a constant, a type or a sparse matrix.
static inline bool clause_is_static(const Clause *clause) {
    const Meaning meaning = clause->value->meaning;
    return clause->name->assignments == 1 &&
           (meaning == MEANING_CONSTANT || meaning == MEANING_TYPE || meaning == MEANING_SPARSE);
}

// What follows the `by` of an output, or NULL.
static inline Node *clause_score(const Clause *clause) {
    return clause->summary == SUMMARY_TOP ? clause->value->next : NULL;
}

void node_set_number(Node *node, Number number);

static inline int64_t shape_elements(Shape shape) {
    return (int64_t)shape.rows * shape.cols;
}

static inline Shape scalar_shape(Type type) {
    return (Shape){.rows = 1, .cols = 1, .type = type, .scalar = true};
}
