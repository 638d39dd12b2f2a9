// Places in a run: a Position in the source's terms, and a Cursor in the program's.
#pragma once
#include "program/program.h"

// Between two statements. It means the same to every program lowered from one workunit.
typedef struct Position {
    int32_t statement;              // the next to run
    int64_t rounds[MAX_LOOP_DEPTH]; // done by each open loop; 0 for the deeper ones
    int64_t lanes;                  // trials in flight, from rounds[0] on; 0 between batches
} Position;

// Down to a unit of one kernel. It rests on a real operation or at the end, never on a loop marker.
typedef struct Cursor {
    int32_t op;
    int step;
    int64_t unit;
    int64_t rounds[MAX_LOOP_DEPTH]; // of the open OP_LOOPs; 0 at the other depths
    int64_t pass_rounds;            // that each launch of the operation runs; 0 until it begins
    int64_t lanes;                  // of the batch; 0 outside `trials`
    int64_t full_lanes;             // of each batch that begins with enough trials left

    // With a window, the loop of `trials` takes its trials alone, from round 0, and then ends.
    int64_t skipped, window; // trials before it and in it; else 0
} Cursor;

// Moves to the start of operation `op`, or on from there through loop markers. Gives the depth of
// the outermost loop that began, went round or ended on the way, or NO_LOOP.
int cursor_enter(Cursor *cursor, const Program *program, int32_t op);

// The rounds of a loop; of `trials`, those in the window.
int64_t cursor_loop_count(const Cursor *cursor, const Op *marker);

// How many rounds the cursor's pass through an open loop does.
int64_t cursor_pass_rounds(const Cursor *cursor, const Op *marker);

bool cursor_at_end(const Cursor *cursor, const Program *program);
bool cursor_at_op_start(const Cursor *cursor);
bool cursor_at_boundary(const Cursor *cursor, const Program *program);

// At a boundary where no trial is half done.
bool cursor_between_batches(const Cursor *cursor, const Program *program);

// Whether the variables of the last boundary may have been overwritten since.
bool cursor_is_committed(const Cursor *cursor, const Program *program);

// The lanes that the cursor's operation runs for.
int64_t cursor_op_lanes(const Cursor *cursor, const Program *program);

// The cursor must be at a boundary other than the end.
Position cursor_position(const Cursor *cursor, const Program *program);

// The program's boundary at a position. NONE if it has none there, or too few lanes.
int32_t boundary_at(const Program *program, const Position *position);

// Puts the cursor on that boundary, which must exist, and gives it. The cursor keeps `full_lanes`.
// It has no window, and may stand on a marker, until cursor_enter moves it on.
int32_t cursor_place(Cursor *cursor, const Program *program, const Position *position);

// Whether the source has this position, whatever boundaries the program has.
bool position_is_valid(const Program *program, const Position *position);

// The number of the source's loops that are open before a statement.
int loops_open_at(const Program *program, int32_t statement);

bool statement_is_in_trials(const Program *program, int32_t statement);

// How often each operation runs in batches of so many lanes, counting a LOOP_IN_KERNEL as one
// pass; 0 for markers. Released with free().
double *count_executions(const Program *program, int64_t lanes, Error *error);
