#include "engine/slicer.h"

#include "base/numbers.h"

#include <assert.h>
#include <math.h>
#include <string.h>

// A place where the slice could end.
typedef struct SliceEnd {
    Cursor cursor;
    int count;
    double seconds;
} SliceEnd;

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

static void fill_launch(Launch *launch, const Cursor *cursor, LaunchSize size, const Pace *pace) {
    *launch = (Launch){.op = &pace->program->ops[cursor->op],
                       .plan = &pace->plans[cursor->op],
                       .step = cursor->step,
                       .first = cursor->unit,
                       .count = size.units,
                       .round_count = size.rounds};
    memcpy(launch->rounds, cursor->rounds, sizeof launch->rounds);
}

// Gives the depth of the outermost loop passed, or NO_LOOP.
static int pass_launch(SliceEnd *end, LaunchSize size, const Pace *pace) {
    Cursor *cursor = &end->cursor;
    const Plan *plan = &pace->plans[cursor->op];
    end->count++;
    end->seconds += size.seconds;
    cursor->pass_rounds = size.rounds;
    cursor->unit += size.units;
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
    return cursor_loop_count(cursor, marker) - cursor->rounds[depth] -
           cursor_pass_rounds(cursor, marker);
}

// Whole rounds of a loop, with time to spare, run again for the rounds that follow. Short kernels
// then cost the host next to nothing each.
static void repeat_rounds(Slice *slice, SliceEnd *end, const Cursor *start, const Program *program,
                          const Budget *budget) {
    int depth = loop_between(start, &end->cursor);
    bool passes_goal = budget->until == UNTIL_BATCH_END ? depth == 0 : budget->until != UNTIL_END;
    if (depth == NO_LOOP || passes_goal) {
        return;
    }
    int64_t stride = end->cursor.rounds[depth] - start->rounds[depth];
    int64_t room = rounds_to_come(&end->cursor, program, depth) / stride;
    double in_time = fmax(0, budget->slice_seconds / end->seconds - 1);
    slice->repeats = (int)fmin(in_time, (double)smaller(room, budget->repeats));
    slice->repeat_depth = depth;
    slice->repeat_stride = stride;
    end->cursor.rounds[depth] += slice->repeats * stride;
    end->seconds *= 1 + slice->repeats;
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
            hash = shift ? hash_word(hash_word(hash, ~(uint64_t)depth), (uint64_t)shift) : hash;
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
    SliceEnd end = {.cursor = *cursor};
    SliceEnd at_loop = end;
    int outermost = NO_LOOP;
    bool is_probe = false;
    do {
        LaunchSize size = pace_next_launch(pace, &end.cursor, budget->kernel_seconds);
        if (end.count > 0 && size.is_probe) {
            break;
        }
        if (end.count > 0 &&
            (end.count == budget->launches || end.seconds + size.seconds > budget->slice_seconds)) {
            end = outermost == NO_LOOP ? end : at_loop;
            break;
        }
        is_probe = size.is_probe;
        fill_launch(&launches[end.count], &end.cursor, size, pace);
        int depth = pass_launch(&end, size, pace);
        if (depth != NO_LOOP && depth <= outermost) {
            outermost = depth;
            at_loop = end;
        }
    } while (!is_probe && !must_end(&end.cursor, pace, budget));

    if (!is_probe && end.count > 1) {
        repeat_rounds(slice, &end, cursor, pace->program, budget);
    }
    *cursor = end.cursor;
    slice->launches = launches;
    slice->count = end.count;
    slice->signature = sign(slice, pace->program);
    return (Forecast){end.seconds, pace->epoch, is_probe};
}
