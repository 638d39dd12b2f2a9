#include "engine/slicer.h"

#include "base/numbers.h"

#include <assert.h>
#include <math.h>
#include <string.h>

// A place where the slice could end.
typedef struct Cut {
    Cursor cursor;
    int count;
    double seconds;
} Cut;

bool cursor_has_reached(const Cursor *cursor, const Program *program, Until until) {
    switch (until) {
    case UNTIL_BATCH_END: return cursor_between_batches(cursor, program);
    case UNTIL_BOUNDARY: return cursor_at_boundary(cursor, program);
    case UNTIL_OP_END: return cursor_at_op_start(cursor);
    case UNTIL_END: break;
    }
    return cursor_at_end(cursor, program);
}

bool cursor_can_launch(const Cursor *cursor, const Pace *pace) {
    const Plan *plan = &pace->plans[cursor->op];
    return plan->step_count > 0 && plan->lanes == cursor_op_lanes(cursor, pace->program);
}

static void fill_launch(Launch *launch, const Cursor *cursor, Piece piece, const Pace *pace) {
    *launch = (Launch){.op = &pace->program->ops[cursor->op],
                       .plan = &pace->plans[cursor->op],
                       .step = cursor->step,
                       .first = cursor->unit,
                       .count = piece.units,
                       .round_count = piece.rounds};
    memcpy(launch->rounds, cursor->rounds, sizeof launch->rounds);
}

// Gives the depth of the outermost loop passed, or NO_LOOP.
static int take_piece(Cut *cut, Piece piece, const Pace *pace) {
    Cursor *cursor = &cut->cursor;
    const Plan *plan = &pace->plans[cursor->op];
    cut->count++;
    cut->seconds += piece.seconds;
    cursor->pass_rounds = piece.rounds;
    cursor->unit += piece.units;
    if (cursor->unit < plan->steps[cursor->step].units) {
        return NO_LOOP;
    }
    cursor->unit = 0;
    if (++cursor->step < plan->step_count) {
        return NO_LOOP;
    }
    return cursor_enter(cursor, pace->program, cursor->op + 1);
}

// The depth of the one loop of which the way between two cursors is whole rounds, or NO_LOOP.
static int loop_between(const Cursor *from, const Cursor *to) {
    int found = NO_LOOP;
    int moved = 0;
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        found = from->rounds[depth] < to->rounds[depth] ? depth : found;
        moved += from->rounds[depth] != to->rounds[depth];
    }
    bool same_place = from->op == to->op && from->step == to->step && from->unit == to->unit &&
                      from->pass_rounds == to->pass_rounds && from->lanes == to->lanes;
    return same_place && moved == 1 ? found : NO_LOOP;
}

// The rounds of an open loop that follow those of the cursor's own pass through it.
static int64_t rounds_to_come(const Cursor *cursor, const Program *program, int depth) {
    const Op *marker = &program->ops[cursor->op];
    while (marker->kind != OP_LOOP || marker->loop.depth != depth) {
        marker--;
    }
    return marker->loop.count - cursor->rounds[depth] - cursor_pass_rounds(cursor, marker);
}

// Whole rounds of a loop, with time to spare, run again for the rounds that follow. Short kernels
// then cost the host next to nothing each.
static void repeat_rounds(Slice *slice, Cut *cut, const Cursor *start, const Program *program,
                          const Budget *budget) {
    int depth = loop_between(start, &cut->cursor);
    bool passes_goal = budget->until == UNTIL_BATCH_END ? depth == 0 : budget->until != UNTIL_END;
    if (depth == NO_LOOP || passes_goal) {
        return;
    }
    int64_t stride = cut->cursor.rounds[depth] - start->rounds[depth];
    int64_t room = rounds_to_come(&cut->cursor, program, depth) / stride;
    double in_time = fmax(0, budget->slice_seconds / cut->seconds - 1);
    slice->repeats = (int)fmin(in_time, (double)smaller(room, budget->repeats));
    slice->repeat_depth = depth;
    slice->repeat_stride = stride;
    cut->cursor.rounds[depth] += slice->repeats * stride;
    cut->seconds *= 1 + slice->repeats;
}

// All that device.h promises to be equal in slices with one signature.
static uint64_t sign(const Slice *slice, const Program *program) {
    const Launch *first = slice->launches;
    uint64_t hash = hash_word(slice->signature, (uint64_t)slice->first_trial);
    for (const Launch *launch = first; launch < first + slice->count; launch++) {
        const int64_t words[] = {
            launch->op - program->ops, launch->step,       launch->first, launch->count,
            launch->round_count,       launch->plan->lanes};
        for (int i = 0; i < COUNT_OF(words); i++) {
            hash = hash_word(hash, (uint64_t)words[i]);
        }
        for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
            int64_t shift = launch->rounds[depth] - first->rounds[depth];
            hash = shift ? hash_word(hash_word(hash, (uint64_t)~depth), (uint64_t)shift) : hash;
        }
    }
    return hash;
}

static bool must_end(const Cursor *cursor, const Pace *pace, const Budget *budget) {
    return cursor_has_reached(cursor, pace->program, budget->until) ||
           !cursor_can_launch(cursor, pace);
}

Forecast slice_cut(Slice *slice, Launch *launches, Cursor *cursor, const Pace *pace,
                   const Budget *budget) {
    assert(cursor_can_launch(cursor, pace));
    Cut cut = {.cursor = *cursor};
    Cut at_loop = cut;
    int outermost = NO_LOOP;
    bool is_probe = false;
    do {
        Piece piece = pace_piece(pace, &cut.cursor, budget->kernel_seconds);
        if (cut.count > 0 && piece.is_probe) {
            break;
        }
        if (cut.count > 0 && (cut.count == budget->launches ||
                              cut.seconds + piece.seconds > budget->slice_seconds)) {
            cut = outermost == NO_LOOP ? cut : at_loop;
            break;
        }
        is_probe = piece.is_probe;
        fill_launch(&launches[cut.count], &cut.cursor, piece, pace);
        int depth = take_piece(&cut, piece, pace);
        if (depth != NO_LOOP && depth <= outermost) {
            outermost = depth;
            at_loop = cut;
        }
    } while (!is_probe && !must_end(&cut.cursor, pace, budget));

    if (!is_probe && cut.count > 1) {
        repeat_rounds(slice, &cut, cursor, pace->program, budget);
    }
    *cursor = cut.cursor;
    slice->launches = launches;
    slice->count = cut.count;
    slice->signature = sign(slice, pace->program);
    return (Forecast){cut.seconds, pace->epoch, is_probe};
}
