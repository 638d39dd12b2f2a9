// The state in which the graph is built, shared by statements.c, values.c, sequences.c and parts.c.
#pragma once
#include "lower/graph.h"

// A loop of the source, in one of the copies of its body.
typedef struct OpenLoop {
    const Clause *clause;
    int64_t count;
    int64_t offset;  // the source's round less the program's
    bool goes_round; // it is not unrolled here
} OpenLoop;

// What the builder knows of an assignment.
typedef struct Binding {
    int32_t value;
    int32_t holding;     // its open span, or NONE
    int32_t next_dying;  // the next assignment with the same last use
    int32_t first_dying; // the first whose last use is this statement
    bool names_preset;

    // Above 0 for a formula: a few steps from constants and the indices of elements. It has no
    // value, and no checkpoint holds it, as it is built again wherever it is named.
    uint8_t formula_steps;
} Binding;

enum { SHARING_SLOTS = 1 << 14 };

typedef struct Builder {
    Compiler *compiler;
    const Clause *clauses;
    int32_t statement;
    Binding *bindings; // by statement
    int32_t *presets;  // the value of each Known, or 0

    OpenLoop open[MAX_LOOP_DEPTH];
    int depth;
    int32_t loops[MAX_LOOP_DEPTH]; // the open loops of the program
    int level;                     // how many
    bool in_trials;

    int32_t block;
    int32_t block_values; // made since the last cut
    double block_work;
    double block_variables; // elements in the live variables that the block might never store

    // A hash table of recent values, for sharing. It is emptied when half full, as values are
    // shared only within a block, and a table of them all would not stay in cache.
    int32_t *table;
    int32_t table_count;
} Builder;

// statements.c. What follows cannot fuse with what came before, though no cut lies between.
void split_block(Builder *builder);

// values.c

static inline const Definition *defined(const Builder *builder, int32_t value) {
    return &value_at(builder->compiler, value)->is;
}

// Gives the value with this definition, in the outermost block where it can be computed.
int32_t share_value(Builder *builder, Definition definition);

// A value of its own, in the present block.
int32_t add_value(Builder *builder, Definition definition);

Definition definition_of(ValueKind kind, Type type, int64_t rows, int64_t cols);

// With the type and shape of its first operand.
Definition definition_like(const Builder *builder, ValueKind kind, int32_t operand);
int32_t affine_value(Builder *builder, Affine affine);

// Adds `factor` times the round of the open loop at a depth.
void affine_add_round(Affine *affine, const Builder *builder, int depth, uint64_t factor);

int32_t expression_value(Builder *builder, const Node *node);

// The operand at a place. A constant takes the type of its operation.
int32_t operand_value(Builder *builder, const Node *node, int place);

// The indices that a subscript stands for. A slice counts with VALUE_ROW or VALUE_COL.
int32_t subscript_value(Builder *builder, const Node *subscript, ValueKind counted);

int32_t constant_value(Builder *builder, Number number, int64_t rows, int64_t cols);
int32_t integer_value(Builder *builder, int64_t integer, Type type);
int32_t counting_value(Builder *builder, ValueKind kind, int64_t rows, int64_t cols);
int32_t cast_value(Builder *builder, int32_t operand, Type type);
int32_t transposed_value(Builder *builder, int32_t operand);
int32_t reshaped_value(Builder *builder, int32_t operand, int64_t rows, int64_t cols);

// Operands broadcast. `b` is NONE for a unary opcode.
int32_t arithmetic_value(Builder *builder, Opcode opcode, int32_t a, int32_t b);
int32_t selected_value(Builder *builder, int32_t condition, int32_t a, int32_t b);
int32_t gathered_value(Builder *builder, int32_t source, int32_t rows, int32_t cols);

// One level of a reduction: all of it, unless the matrix must be cut into tiles.
int32_t reduce_once(Builder *builder, int32_t operand, Reduction reduction, Axis axis, Type type);

// Reduces level by level until the value has the shape of `result`.
int32_t reduce_to(Builder *builder, int32_t value, Reduction reduction, Shape result);

// Arithmetic with a whole number, in the value's type.
static inline int32_t with_integer(Builder *builder, Opcode opcode, int32_t a, int64_t integer) {
    return arithmetic_value(builder, opcode, a,
                            integer_value(builder, integer, defined(builder, a)->type));
}

// outputs.c

void build_output(Builder *builder, const Clause *clause);

// sequences.c

int32_t extreme_place_value(Builder *builder, const Node *node);
int32_t sequence_value(Builder *builder, const Node *node);

// Rows of keys in order, and what went with each key. The cargo may be NONE.
typedef struct Sorted {
    int32_t keys, cargo;
} Sorted;
Sorted sort_rows(Builder *builder, Sorted rows);

// Along each row, the running sum for OPCODE_ADD, or the running maximum.
int32_t scan_rows(Builder *builder, Opcode opcode, int32_t value);

// Element (i, j) is the source's (i, cols[i, j]).
int32_t picked_in_rows(Builder *builder, int32_t source, int32_t cols);

// parts.c

int32_t joined_value(Builder *builder, const Node *node);
int32_t assigned_value(Builder *builder, const Node *node);
