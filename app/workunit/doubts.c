// Habits from NumPy, R and MATLAB that give a valid workunit with an unexpected result.
#include "workunit/doubts.h"

#include "base/log.h"

#include <inttypes.h>

typedef struct Doubts {
    const SourceText *source;
    bool noted_wrap, noted_pairing;
} Doubts;

// As when counting from 1: A[n, n] is A[0, 0].
static void note_wrap(Doubts *doubts, const Node *index, int64_t length) {
    if (doubts->noted_wrap || !node_is_constant(index)) {
        return;
    }
    int64_t written = node_integer(index);
    if (written >= length || written < -length) {
        doubts->noted_wrap = true;
        log_note("%s:%d: the index %" PRId64 " is outside 0 to %" PRId64
                 ", so it wraps round to %" PRId64,
                 doubts->source->path, source_line(doubts->source, index->start), written,
                 length - 1, (written % length + length) % length);
    }
}

// NumPy's A[p, :] takes whole rows. Here a row p that happens to be as long as the slice pairs
// with it, as any permutation of a square matrix would.
static void note_pairing(Doubts *doubts, const Node *row, const Node *col) {
    bool of_rows = col->form == FORM_SLICE;
    Shape index = (of_rows ? row : col)->shape;
    Shape slice = (of_rows ? col : row)->shape;
    if (doubts->noted_pairing || of_rows == (row->form == FORM_SLICE) ||
        shape_elements(slice) == 1 || index.rows != slice.rows || index.cols != slice.cols) {
        return;
    }
    doubts->noted_pairing = true;
    const char *wanted = of_rows ? "row" : "column";
    const char *other = of_rows ? "column" : "row";
    log_note("%s:%d: a %s of indices picks one element from each %s here; for whole %ss, turn it "
             "into a %s with .T",
             doubts->source->path, source_line(doubts->source, (of_rows ? row : col)->start),
             wanted, other, wanted, other);
}

static void visit(Doubts *doubts, const Node *node) {
    if (node->form == FORM_INDEX) {
        const Node *matrix = node->operands;
        const Node *row = matrix->next;
        note_wrap(doubts, row, matrix->shape.rows);
        note_wrap(doubts, row->next, matrix->shape.cols);
        note_pairing(doubts, row, row->next);
    }
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        visit(doubts, operand);
    }
}

void note_doubts(const Workunit *workunit) {
    Doubts doubts = {.source = &workunit->source};
    bool has_output = false;
    for (size_t i = 0; i < workunit->syntax.clause_count; i++) {
        const Clause *clause = &workunit->syntax.clauses[i];
        has_output = has_output || clause->kind == CLAUSE_OUTPUT;
        if (clause->value) {
            visit(&doubts, clause->value);
        }
    }
    if (!has_output) {
        log_note("%s: the result will hold no values; write 'output name = value' to keep one",
                 workunit->source.path);
    }
}
