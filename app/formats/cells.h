// A line of text cut into cells.
#pragma once
#include "formats/excerpt.h"
#include "formats/lines.h"

enum { BLANKS = ' ' }; // as a delimiter: any run of spaces and tabs

typedef struct Cell {
    Span text; // without the blanks and quotes around it
    bool quoted;
} Cell;

// Takes the next cell from `rest`, whose start becomes NULL after the last.
bool cell_next(Span *rest, char delimiter, Cell *cell);

static inline Excerpt cell_excerpt(const Cell *cell) {
    return excerpt(cell->text.start, span_length(cell->text));
}
