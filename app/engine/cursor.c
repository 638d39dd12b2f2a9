#include "engine/cursor.h"

static bool is_marker(const Op *op) {
    return op->kind == OP_LOOP || op->kind == OP_END;
}

int cursor_enter(Cursor *cursor, const Program *program, int32_t op) {
    int outermost = NO_LOOP;
    int fresh = NO_LOOP; // the outermost loop whose round began here, and so has done nothing yet
    for (; op < program->op_count && is_marker(&program->ops[op]); op++) {
        const Op *marker = &program->ops[op];
        int depth = marker->loop.depth;
        outermost = depth < outermost ? depth : outermost;
        // A body without operations is left at once, however many rounds it has.
        bool empty = fresh <= depth;
        if (marker->kind == OP_LOOP) {
            fresh = empty ? fresh : depth;
        } else if (!empty && ++cursor->rounds[depth] < marker->loop.count) {
            op = marker->loop.partner;
            fresh = depth;
        } else {
            cursor->rounds[depth] = 0;
            fresh = fresh < depth ? fresh : NO_LOOP;
        }
    }
    cursor->op = op;
    cursor->step = 0;
    cursor->unit = 0;
    return outermost;
}

bool rounds_are_valid(const Program *program, int32_t op, const int64_t *rounds) {
    int64_t last_round[MAX_LOOP_DEPTH] = {0};
    for (const Op *marker = program->ops; marker < program->ops + op; marker++) {
        if (is_marker(marker)) {
            last_round[marker->loop.depth] = marker->kind == OP_LOOP ? marker->loop.count - 1 : 0;
        }
    }
    for (int depth = 0; depth < MAX_LOOP_DEPTH; depth++) {
        if (rounds[depth] < 0 || rounds[depth] > last_round[depth]) {
            return false;
        }
    }
    return true;
}

bool cursor_at_end(const Cursor *cursor, const Program *program) {
    return cursor->op == program->op_count;
}

int32_t cursor_statement(const Cursor *cursor, const Program *program) {
    return cursor_at_end(cursor, program) ? program->statement_count
                                          : program->ops[cursor->op].statement;
}

bool cursor_between_statements(const Cursor *cursor, const Program *program) {
    return cursor_at_end(cursor, program) ||
           (cursor->step == 0 && cursor->unit == 0 &&
            program->statements[cursor_statement(cursor, program)].first_op == cursor->op);
}
