// The state in which the graph is built, shared by statements.c and values.c.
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
    uint64_t draws; // so far in the present stream, with every open loop in round 0

    int32_t block;
    int32_t block_values; // made since the last cut
    double block_work;
    double block_variables; // elements in the live variables that the block might never store

    // A hash table of recent values, for sharing. It is emptied when half full, as values are
    // shared only within a block, and a table of them all would not stay in cache.
    int32_t *table;
    int32_t table_count;
} Builder;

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
