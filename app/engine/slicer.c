#include "engine/slicer.h"

#include "base/numbers.h"
#include "engine/execution.h"

#include <math.h>

// A place where the slice could end.
typedef struct Cut {
    Cursor cursor;
    int count;
    double seconds;
    uint64_t signature;
} Cut;

int64_t affine_value(const Affine *affine, const int64_t *rounds, int64_t first_trial) {
    uint64_t value = (uint64_t)affine->constant + (affine->adds_first_trial ? first_trial : 0);
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        value += (uint64_t)affine->per_round[depth] * (uint64_t)rounds[depth];
    }
    return (int64_t)value;
}

static void fill_launch(Launch *launch, const Cursor *cursor, int64_t units, const Pace *pace,
                        int64_t first_trial) {
    const Op *op = &pace->program->ops[cursor->op];
    *launch =
        (Launch){op, pace->plans[cursor->op].variant, cursor->step, cursor->unit, units, {0}, {0}};
    for (int i = 0; i < op->moving_count; i++) {
        const Affine *affine = &pace->program->affines[op->moving[i]];
        launch->moving[i] = affine_value(affine, cursor->rounds, first_trial);
    }
}

// Gives the depth of the outermost loop passed, or NO_LOOP.
static int take_piece(Cut *cut, Piece piece, const Pace *pace) {
    Cursor *cursor = &cut->cursor;
    const Plan *plan = &pace->plans[cursor->op];
    cut->signature = hash_word(cut->signature, (uint64_t)cursor->op * MAX_STEPS + cursor->step);
    cut->signature = hash_word(cut->signature, (uint64_t)cursor->unit);
    cut->signature = hash_word(cut->signature, (uint64_t)piece.units);
    cut->count++;
    cut->seconds += piece.seconds;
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

static bool must_end(const Cursor *cursor, const Program *program, const Budget *budget) {
    return budget->one_statement ? cursor_between_statements(cursor, program)
                                 : cursor_at_end(cursor, program);
}

// The depth of the one loop of which the way between two cursors is whole rounds, or NO_LOOP.
static int loop_between(const Cursor *from, const Cursor *to) {
    int found = NO_LOOP;
    int moved = 0;
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        found = from->rounds[depth] < to->rounds[depth] ? depth : found;
        moved += from->rounds[depth] != to->rounds[depth];
    }
    bool same_place = from->op == to->op && from->step == to->step && from->unit == to->unit;
    return same_place && moved == 1 ? found : NO_LOOP;
}

static int64_t rounds_of_loop(const Program *program, int32_t inner_op, int depth) {
    const Op *marker = &program->ops[inner_op];
    while (marker->kind != OP_LOOP || marker->loop.depth != depth) {
        marker--;
    }
    return marker->loop.count;
}

// Whole rounds of a loop, with time to spare, run again for the rounds that follow. Short kernels
// then cost the host next to nothing each. Gives the number of repeats.
static int repeat_rounds(Cut *cut, const Cursor *start, Launch *launches, const Program *program,
                         const Budget *budget) {
    int depth = loop_between(start, &cut->cursor);
    if (depth == NO_LOOP || budget->repeats == 0) {
        return 0;
    }
    int64_t *round = &cut->cursor.rounds[depth];
    int64_t stride = *round - start->rounds[depth];
    int64_t room = (rounds_of_loop(program, start->op, depth) - 1 - *round) / stride;
    double in_time = fmax(0, budget->slice_seconds / cut->seconds - 1);
    int repeats = (int)fmin(in_time, (double)smaller(room, budget->repeats));
    for (Launch *launch = launches; launch < launches + cut->count; launch++) {
        for (int i = 0; i < launch->op->moving_count; i++) {
            uint64_t per_round = (uint64_t)program->affines[launch->op->moving[i]].per_round[depth];
            launch->moving_step[i] = (int64_t)(per_round * (uint64_t)stride);
        }
    }
    *round += repeats * stride;
    cut->seconds *= 1 + repeats;
    return repeats;
}

Forecast slice_cut(Slice *slice, Launch *launches, Cursor *cursor, const Pace *pace,
                   int64_t first_trial, const Budget *budget) {
    Cut cut = {.cursor = *cursor, .signature = slice->signature};
    Cut at_loop = cut;
    int outermost = NO_LOOP;
    bool is_probe = false;
    do {
        const Cursor *at = &cut.cursor;
        Piece piece = pace_piece(pace, at->op, at->step, at->unit, budget->kernel_seconds);
        if (cut.count > 0 && piece.is_probe) {
            break;
        }
        if (cut.count > 0 && (cut.count == budget->launches ||
                              cut.seconds + piece.seconds > budget->slice_seconds)) {
            cut = outermost == NO_LOOP ? cut : at_loop;
            break;
        }
        is_probe = piece.is_probe;
        fill_launch(&launches[cut.count], at, piece.units, pace, first_trial);
        int depth = take_piece(&cut, piece, pace);
        if (depth != NO_LOOP && depth <= outermost) {
            outermost = depth;
            at_loop = cut;
        }
    } while (!is_probe && !must_end(&cut.cursor, pace->program, budget));

    bool may_repeat = !is_probe && !budget->one_statement && cut.count > 1;
    slice->repeats = may_repeat ? repeat_rounds(&cut, cursor, launches, pace->program, budget) : 0;
    *cursor = cut.cursor;
    slice->launches = launches;
    slice->count = cut.count;
    slice->signature = cut.signature;
    return (Forecast){cut.seconds, pace->epoch, is_probe};
}
