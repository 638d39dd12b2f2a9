#include "engine/cursor.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <assert.h>
#include <string.h>

int64_t cursor_pass_rounds(const Cursor *cursor, const Op *marker) {
    switch (marker->loop.kind) {
    case LOOP_FIXED: return marker->loop.stride;
    case LOOP_OF_TRIALS: return cursor->lanes;
    case LOOP_IN_KERNEL: break;
    }
    return larger(1, cursor->pass_rounds);
}

int64_t cursor_loop_count(const Cursor *cursor, const Op *marker) {
    return marker->loop.kind == LOOP_OF_TRIALS && cursor->window ? cursor->window
                                                                 : marker->loop.count;
}

static void begin_batch(Cursor *cursor, const Op *marker) {
    if (marker->loop.kind == LOOP_OF_TRIALS) {
        cursor->lanes =
            smaller(cursor->full_lanes, cursor_loop_count(cursor, marker) - cursor->rounds[0]);
    }
}

int cursor_enter(Cursor *cursor, const Program *program, int32_t op) {
    int outermost = NO_LOOP;
    int fresh = NO_LOOP; // the outermost loop whose round began here, and so has done nothing yet
    for (; op < program->op_count && op_is_marker(&program->ops[op]); op++) {
        const Op *marker = &program->ops[op];
        const int depth = marker->loop.depth;
        int64_t *round = &cursor->rounds[depth];
        outermost = depth < outermost ? depth : outermost;
        // A body without operations is left at once, however many rounds it has.
        bool empty = fresh <= depth;
        if (marker->kind == OP_LOOP) {
            fresh = empty ? fresh : depth;
            begin_batch(cursor, marker);
        } else if (!empty && (*round += cursor_pass_rounds(cursor, marker)) <
                                 cursor_loop_count(cursor, marker)) {
            op = marker->loop.partner;
            fresh = depth;
            begin_batch(cursor, marker);
        } else {
            *round = 0;
            fresh = fresh < depth ? fresh : NO_LOOP;
            cursor->lanes = marker->loop.kind == LOOP_OF_TRIALS ? 0 : cursor->lanes;
        }
    }
    cursor->op = op;
    cursor->step = 0;
    cursor->unit = 0;
    cursor->pass_rounds = 0;
    return outermost;
}

bool cursor_at_end(const Cursor *cursor, const Program *program) {
    return cursor->op == program->op_count;
}

bool cursor_at_op_start(const Cursor *cursor) {
    return cursor->step == 0 && cursor->unit == 0;
}

static const Boundary *last_boundary(const Cursor *cursor, const Program *program) {
    return &program->boundaries[program->ops[cursor->op].boundary];
}

bool cursor_at_boundary(const Cursor *cursor, const Program *program) {
    return cursor_at_end(cursor, program) ||
           (cursor_at_op_start(cursor) && last_boundary(cursor, program)->op == cursor->op);
}

static bool at_start_of_batch(const Cursor *cursor, const Program *program) {
    Cursor start = {.rounds = {cursor->rounds[0]}, .lanes = cursor->lanes};
    cursor_enter(&start, program, program->trials_op + 1);
    return start.op == cursor->op && memcmp(start.rounds, cursor->rounds, sizeof start.rounds) == 0;
}

bool cursor_between_batches(const Cursor *cursor, const Program *program) {
    return cursor_at_boundary(cursor, program) &&
           (cursor->lanes == 0 || at_start_of_batch(cursor, program));
}

bool cursor_is_committed(const Cursor *cursor, const Program *program) {
    return !cursor_at_boundary(cursor, program) &&
           program->ops[cursor->op - cursor_at_op_start(cursor)].overwrites;
}

int64_t cursor_op_lanes(const Cursor *cursor, const Program *program) {
    return program->ops[cursor->op].per_lane ? cursor->lanes : 1;
}

// `trials` is the last statement outside loops. NULL if there is none.
static const SourceLoop *trials_loop(const Program *program) {
    for (int32_t i = program->loop_count - 1; program->trials_op != NONE && i >= 0; i--) {
        if (program->loops[i].outer == NONE) {
            return &program->loops[i];
        }
    }
    return NULL;
}

bool statement_is_in_trials(const Program *program, int32_t statement) {
    const SourceLoop *trials = trials_loop(program);
    return trials && trials->statement < statement && statement <= trials->end_statement;
}

Position cursor_position(const Cursor *cursor, const Program *program) {
    assert(!cursor_at_end(cursor, program) && cursor_at_boundary(cursor, program));
    if (cursor->lanes > 0 && at_start_of_batch(cursor, program)) {
        return (Position){
            trials_loop(program)->statement + 1, {cursor->skipped + cursor->rounds[0]}, 0};
    }
    const Boundary *boundary = last_boundary(cursor, program);
    Position position = {.statement = boundary->statement, .lanes = cursor->lanes};
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        position.rounds[depth] = cursor->rounds[depth] + boundary->round_offsets[depth];
    }
    position.rounds[0] += cursor->skipped;
    return position;
}

// `open` has the OP_LOOP that is open at each depth, or NULL.
static bool stands_for(const Boundary *boundary, const Op *const *open, const Position *position) {
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        const Op *loop = open[depth];
        int64_t round = position->rounds[depth] - boundary->round_offsets[depth];
        if (round < 0 || round >= (loop ? loop->loop.count : 1) ||
            (loop && loop->loop.kind == LOOP_FIXED && round % loop->loop.stride != 0)) {
            return false;
        }
    }
    return true;
}

int32_t boundary_at(const Program *program, const Position *position) {
    if (position->statement == 0) {
        return 0;
    }
    const Op *open[MAX_LOOP_DEPTH] = {0};
    const Op *op = program->ops;
    for (int32_t i = 0; position->lanes <= program->most_lanes && i < program->boundary_count;
         i++) {
        const Boundary *boundary = &program->boundaries[i];
        for (; op - program->ops < boundary->op; op++) {
            if (op_is_marker(op)) {
                open[op->loop.depth] = op->kind == OP_LOOP ? op : NULL;
            }
        }
        if (boundary->statement == position->statement && stands_for(boundary, open, position)) {
            return i;
        }
    }
    return NONE;
}

int32_t cursor_place(Cursor *cursor, const Program *program, const Position *position) {
    const int32_t found = boundary_at(program, position);
    assert(found != NONE);
    const Boundary *boundary = &program->boundaries[found];
    *cursor =
        (Cursor){.op = boundary->op, .lanes = position->lanes, .full_lanes = cursor->full_lanes};
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        cursor->rounds[depth] = position->rounds[depth] - boundary->round_offsets[depth];
    }
    if (position->lanes == 0 && statement_is_in_trials(program, position->statement)) {
        begin_batch(cursor, &program->ops[program->trials_op]);
    }
    return found;
}

int loops_open_at(const Program *program, int32_t statement) {
    int32_t loop = program->statements[statement].loop;
    return loop == NONE ? 0 : program->loops[loop].depth + 1;
}

static bool lanes_are_valid(const Program *program, const Position *position) {
    if (!statement_is_in_trials(program, position->statement)) {
        return position->lanes == 0;
    }
    int64_t fewest = position->statement == trials_loop(program)->statement + 1 ? 0 : 1;
    return fewest <= position->lanes &&
           position->lanes <= program->trial_count - position->rounds[0];
}

bool position_is_valid(const Program *program, const Position *position) {
    if (position->statement < 0 || position->statement >= program->statement_count) {
        return false;
    }
    int64_t last_round[MAX_LOOP_DEPTH] = {0};
    for (int32_t at = program->statements[position->statement].loop; at != NONE;
         at = program->loops[at].outer) {
        last_round[program->loops[at].depth] = program->loops[at].count - 1;
    }
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        if (position->rounds[depth] < 0 || position->rounds[depth] > last_round[depth]) {
            return false;
        }
    }
    return lanes_are_valid(program, position);
}

static int64_t passes_through(const Op *marker, int64_t lanes) {
    switch (marker->loop.kind) {
    case LOOP_FIXED: return marker->loop.count / marker->loop.stride;
    case LOOP_OF_TRIALS: return divide_up(marker->loop.count, lanes);
    case LOOP_IN_KERNEL: break;
    }
    return 1;
}

double *count_executions(const Program *program, int64_t lanes, Error *error) {
    double *executions = allocate((size_t)program->op_count, sizeof *executions, error);
    double passes[MAX_LOOP_DEPTH + 1] = {1};
    int open = 0;
    for (int32_t i = 0; executions && i < program->op_count; i++) {
        const Op *op = &program->ops[i];
        switch (op->kind) {
        case OP_LOOP:
            passes[open + 1] = passes[open] * (double)passes_through(op, lanes);
            open++;
            break;
        case OP_END: open--; break;
        case OP_KERNEL:
        case OP_PRODUCT:
        case OP_ROWS: executions[i] = passes[open]; break;
        }
    }
    return executions;
}
