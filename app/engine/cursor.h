// A place in the run of a program, down to a unit of one kernel.
#pragma once
#include "workunit/program.h"

// Rests on a real operation or at the end, never on a loop marker.
typedef struct Cursor {
    int32_t op;
    int step;
    int64_t unit;
    int64_t rounds[MAX_LOOP_DEPTH];
} Cursor;

enum { NO_LOOP = MAX_LOOP_DEPTH };

// Moves to the start of operation `op`, or on from there through loop markers. Gives the depth of
// the outermost loop that began, went round or ended on the way, or NO_LOOP.
int cursor_enter(Cursor *cursor, const Program *program, int32_t op);

// Whether the loops that are open at `op` have these rounds.
bool rounds_are_valid(const Program *program, int32_t op, const int64_t *rounds);

bool cursor_at_end(const Cursor *cursor, const Program *program);
bool cursor_between_statements(const Cursor *cursor, const Program *program);
int32_t cursor_statement(const Cursor *cursor, const Program *program);
