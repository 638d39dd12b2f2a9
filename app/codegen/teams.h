// How threads share a kernel's work. A team of threads runs one lane, or one tile of one, and small
// teams share a group. Each thread holds a few elements of a stage, in its slots.
#pragma once
#include "program/kernel.h"

enum { MOST_SLOTS = 256 };

// What the code may rely on.
typedef struct Target {
    int processors; // multiprocessors, compute units or cores
    int group_size; // the most threads in a group: a power of two, from 32 to 256
    int64_t local_bytes;
    int warp_size; // threads that BARRIER_WARP holds together; 0 where there is no such barrier
    bool exact_division; // of f32, and square roots too
} Target;

typedef struct Teams {
    int size;       // threads; a power of two
    int per_group;  // 1 for a kernel with tiles
    bool odd_sizes; // runs may be cut short to suit a product, which costs reductions more memory
} Teams;

// For a kernel that will run on up to so many lanes.
Teams choose_teams(const Kernel *kernel, const Target *target, int64_t most_lanes);

// The elements of a thread: `runs` runs of `width` neighbours in row-major order. Slot s is element
// s % width of run s / width. All of a kernel's stages of one shape have one layout.
typedef struct Layout {
    int64_t rows, cols; // of the team's part of the stage; a flat tile is one row
    int width, runs;

    // A thread's runs lie one below another, so that it holds a block. Otherwise the runs are dealt
    // out to the threads in turn.
    bool stacked;
    bool solo; // each thread holds all the elements: it is alone, or there is only one
} Layout;

Layout layout_of(const Kernel *kernel, Teams teams, int64_t rows, int64_t cols);

static inline int layout_slots(const Layout *layout) {
    return layout->width * layout->runs;
}

typedef enum Home { HOME_BUFFER, HOME_LOCAL_MEMORY, HOME_VARIABLES } Home;

Home home_of(const Kernel *kernel, Teams teams, int32_t array);

// One level of a reduction in local memory: `length` partial results for each of `lines` totals.
typedef struct Level {
    int64_t lines, length;
} Level;

// How many neighbouring terms a thread can combine by itself, and the level that this gives.
int64_t terms_in_thread(const Layout *layout, Axis axis);
Level first_level(const Layout *layout, Axis axis);

// How many of a level's neighbours make one partial result of the next.
int64_t level_fan(Level level);
Level next_level(Level level);
int64_t level_bytes(Level level, Type type);

// A tile that adds to a short array would fight the others over it, so its team first keeps a tally
// in local memory. This gives the tally's bytes, or 0 for any other instruction.
int64_t tally_bytes(const Kernel *kernel, const Instruction *instruction);

// A team's local memory holds its arrays, in order, and then one stage's tally or the levels of its
// reductions.
int64_t local_array_bytes(const Kernel *kernel, Teams teams, int32_t array);
int64_t team_local_bytes(const Kernel *kernel, Teams teams);

// Whether the elements of a view follow each other evenly, in row-major order.
bool view_is_flat(const View *view, int64_t rows, int64_t cols);
