// Lowering turns a checked workunit into a program. This is what its files share.
//
// Operations are first written on storages: one for each temporary, and one for each value or group
// of values that a loop carries. Storages whose lives do not overlap then come to share buffers.
#pragma once
#include "workunit/contents.h"
#include "workunit/fusion.h"

typedef enum Use {
    USE_NONE,      // its only writer was sent elsewhere
    USE_TEMPORARY, // read once, within its statement
    USE_VALUE,     // a preset or a variable's value, which several names may share
    USE_CARRIED,   // assigned again and again, so one variable's alone
    USE_OUTPUT,
} Use;

typedef struct Storage {
    int64_t bytes;
    Use use;
    int32_t first_op, end_op; // it is occupied from the first up to, but not at, the end
    int32_t last_statement;   // that needs a value in it, or NONE for a temporary
    int32_t last_reader;      // the latest statement so far that has read it
    int32_t buffer;
} Storage;

// What lowering notes about an assignment.
typedef struct Binding {
    int32_t storage;
    int32_t last_statement; // of all the assignments whose home this is
    bool names_preset;
} Binding;

typedef struct OpenLoop {
    int32_t op;
    int32_t index; // the affine of its index
} OpenLoop;

typedef struct Lowering {
    const Workunit *workunit;
    Program *program;
    Error *error;
    int32_t statement;
    Binding *bindings;       // by statement
    int32_t *known_storages; // by Known
    Storage *storages;
    int32_t storage_count;
    size_t storage_capacity, op_capacity, affine_capacity, variable_capacity, output_capacity;
    OpenLoop loops[MAX_LOOP_DEPTH];
    int depth;
    Affine draws;   // made so far in the present stream
    int32_t stream; // an affine
} Lowering;

// lower_expression.c

// Emits what cannot be fused, and leaves the rest in `value`.
bool lower_expression(Lowering *lowering, const Node *node, Fused *value);

// lower_elementwise.c

// The same for an operand that takes `type` if it is a constant.
bool lower_operand(Lowering *lowering, const Node *node, Type type, Fused *value);
bool lower_unary(Lowering *lowering, const Node *node, Fused *value);
bool lower_binary(Lowering *lowering, const Node *node, Fused *value);
bool lower_where(Lowering *lowering, const Node *node, Fused *value);

// These change `value`, first emitting as much as keeps the rest within one kernel's limits.
bool value_apply(Lowering *lowering, Fused *value, Opcode opcode, int argument);
bool value_combine(Lowering *lowering, Fused *value, Opcode opcode, Fused *operand);
bool value_cast(Lowering *lowering, Fused *value, Type type);

// emit.c

bool add_affine(Lowering *lowering, const Affine *affine, int32_t *index);
bool add_storage(Lowering *lowering, Use use, int64_t bytes, int32_t *index);
bool emit(Lowering *lowering, const Op *op);

// Makes a view of this shape the operation's next input.
void add_input(const Lowering *lowering, Op *op, View view, int64_t rows, int64_t cols);

// A map or reduction that runs the value's code, with no `out` yet.
Op op_of_code(const Lowering *lowering, OpKind kind, const Fused *value);

// Emits an operation into a new temporary of this type and shape, which `value` then views.
bool emit_temporary(Lowering *lowering, Op *op, Type type, int64_t rows, int64_t cols,
                    Fused *value);

// Whether a map of the value may write to a storage: it reads no element there but its own.
bool can_map_into(const Lowering *lowering, const Fused *value, int32_t storage);

// A storage that the value reads and may be written over, or NO_BUFFER. Temporaries come first;
// `last` says that this is the statement's last operation, which may also take a dying value's.
int32_t find_spent_storage(const Lowering *lowering, const Fused *value, bool last);

// Works the value out into a temporary, and leaves a dense view of that.
bool materialize(Lowering *lowering, Fused *value);

static inline int64_t fused_bytes(const Fused *value) {
    return value->rows * value->cols * type_size(value->type);
}

// lower_store.c

bool lower_assignment(Lowering *lowering, const Clause *clause);
bool lower_output(Lowering *lowering, const Clause *clause);

// buffers.c: gives each storage a buffer, and renumbers the program from storages to buffers.
bool assign_buffers(Lowering *lowering);

// cost.c: fills in the program's needs, flops and bytes.
bool measure_program(Program *program, Error *error);
