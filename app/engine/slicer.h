// Cuts the next slice from a program: a pure function of cursor, pace and budget.
#pragma once
#include "engine/pace.h"

// Where a slice must end, at the latest.
typedef enum Until { UNTIL_END, UNTIL_BATCH_END, UNTIL_BOUNDARY, UNTIL_OP_END } Until;

typedef struct Budget {
    double slice_seconds, kernel_seconds;
    int launches;
    int repeats; // the most that the device allows
    Until until;
} Budget;

bool cursor_has_reached(const Cursor *cursor, const Program *program, Until until);

// Whether the cursor's operation has steps on the device, planned for the lanes of its batch.
bool cursor_can_launch(const Cursor *cursor, const Pace *pace);

// Fills `launches` with at least one, moves the cursor past them and completes the slice, which
// comes with its buffers, its first trial and the seed of its signature. Slices end where a loop
// goes round if they can, so that they recur.
Forecast slice_cut(Slice *slice, Launch *launches, Cursor *cursor, const Pace *pace,
                   const Budget *budget);
