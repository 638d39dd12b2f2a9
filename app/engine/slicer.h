// Cuts the next slice from a program: a pure function of cursor, pace and budget.
#pragma once
#include "engine/cursor.h"
#include "engine/pace.h"

typedef struct Budget {
    double slice_seconds, kernel_seconds;
    int launches;
    bool one_statement; // end at the next statement boundary
    int repeats;        // the most that the device allows
} Budget;

// Fills `launches` with at least one, moves the cursor past them and sets the slice's launches,
// count, repeats and signature, whose value on entry is the seed. Slices end where a loop goes
// round if they can, so that they recur.
Forecast slice_cut(Slice *slice, Launch *launches, Cursor *cursor, const Pace *pace,
                   int64_t first_trial, const Budget *budget);
