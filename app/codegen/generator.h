// What the parts of the generator share: generate.c, memory.c, lookups.c and reduce.c.
#pragma once
#include "codegen/arithmetic.h"
#include "codegen/generate.h"

// Elements in a buffer or in local memory.
typedef struct Region {
    int32_t buffer;  // or LOCAL_MEMORY
    Register start;  // bytes to the lane's or the team's part, or NO_REGISTER
    int64_t offset;  // further bytes
    Register exists; // false for a lane past the last
    Type type;
    bool aligned; // it starts on 16 bytes
} Region;

// An own access is to the thread's own element of an array, and a foreign one to any other.
typedef enum Touch { OWN_READ = 1, OWN_WRITE = 2, FOREIGN_READ = 4, FOREIGN_WRITE = 8 } Touch;

typedef struct Place {
    Home home;
    Region region;
    Register first_variable;

    uint8_t touches;                 // since the last barrier
    uint8_t announced;               // and those that are about to come
    uint8_t opening[MAX_LOOP_DEPTH]; // in each open loop, before its first barrier
} Place;

// The element in one of a thread's slots.
typedef struct Point {
    Index element, row, col;                // in the whole matrix
    Index part_element, part_row, part_col; // in the team's part of it
    Register in_part, in_matrix;            // truths; the second implies the first
} Point;

typedef struct OpenLoop {
    Register counter, end;
    bool diverges; // each thread has its own count
    bool has_barrier, has_barrier_for_buffers;
} OpenLoop;

typedef struct Generator {
    const Kernel *kernel;
    const Target *target;
    Teams teams;
    ThreadCode *code;

    Index member; // the thread's number in its team
    Index lane, tile;
    Register always, lane_exists; // truths

    Place *places; // one for each array, and a last one for the levels of reductions
    OpenLoop loops[MAX_LOOP_DEPTH];
    int open_loops;
    Register rounds[MAX_LOOP_DEPTH]; // by depth

    // Of the stage that is being written.
    const Stage *stage;
    Layout layout;
    Point points[MOST_SLOTS];
} Generator;

// generate.c

// A loop that runs at least once, while its counter goes from `first` to before `end`.
OpenLoop begin_count(ThreadCode *code, Register first, Register end);
void end_count(ThreadCode *code, const OpenLoop *loop);

// memory.c

// Gives each array its place. `team` is the team's number in its group.
void place_arrays(Generator *generator, Index team);

static inline Place *place_of_levels(const Generator *generator) {
    return &generator->places[generator->kernel->array_count];
}

// Where the condition is false, a load gives 0 and a store does nothing.
Register load_from(Generator *generator, const Region *region, Index at, Register condition);
void store_into(Generator *generator, const Region *region, Index at, Register value,
                Register condition);

// Adds atomically to one of the first 32-bit words of a region, and gives its old value.
Register add_to_word(Generator *generator, const Region *region, int word, Register value,
                     Register condition);

// A place's region for the one thread that stores an element, moved on by an i64 of elements.
Region region_for_store(Generator *generator, const Place *place, Register moved);

// An element of an array, for the point in a slot.
Register load_element(Generator *generator, int64_t array, int slot, Index at, Register condition);

// Stores each slot's value. `moved` is the value of the store's second operand, or NO_REGISTER.
void store_slots(Generator *generator, const Instruction *store, const Register *values,
                 Register moved);

// Where the point in a slot lies in a view.
Index view_at(Generator *generator, const View *view, int slot);
Index view_element(ThreadCode *code, const View *view, Index row, Index col);

// Accesses that are written together are first announced. `settle` then writes the barrier that any
// of them needs. Every thread of the group must come this way.
void announce(Generator *generator, Place *place, unsigned touches);
void announce_view(Generator *generator, const View *view, bool writes);
void settle(Generator *generator);
void synchronize(Generator *generator);

// Writes the barrier that an open loop needs between one round and the next, if any.
void end_round(Generator *generator);

// lookups.c. Each array has a register for each slot.

void write_merge(Generator *generator, const Instruction *merge, Register *places);
void write_sparse_product(Generator *generator, const Instruction *sparse, Register *totals);
void write_scatter(Generator *generator, const Instruction *scatter, const Register *values,
                   const Register *places);

// reduce.c

// Writes all of the stage's reductions. `values` has MOST_SLOTS terms for each instruction.
void write_reductions(Generator *generator, const Register *values);
