// A line of text cut into cells, and what a cell holds.
#pragma once
#include "base/text.h"
#include "formats/decimal.h"

enum { BLANKS = ' ' }; // as a delimiter: any run of spaces and tabs

typedef struct TextCell {
    Span text; // without the blanks and quotes around it
    bool quoted, is_number;
    Decimal number;
} TextCell;

// Takes the next cell from `rest`, whose start becomes NULL after the last.
bool cell_next_any(Span *rest, char delimiter, unsigned parse_flags, TextCell *cell);

// The same, in one pass over a cell that is a bare number.
static inline bool cell_next(Span *rest, char delimiter, unsigned parse_flags, TextCell *cell) {
    if (!rest->start) {
        return false;
    }
    const char *start = rest->start;
    while (start < rest->end && *start == ' ') {
        start++;
    }
    const char *end = decimal_scan((Span){start, rest->end}, parse_flags, &cell->number);
    if (!end || (end < rest->end && *end != delimiter && !(delimiter == BLANKS && *end == '\t'))) {
        return cell_next_any(rest, delimiter, parse_flags, cell);
    }
    cell->text = (Span){start, end};
    cell->quoted = false;
    cell->is_number = true;
    rest->start = end < rest->end ? end + 1 : NULL;
    return true;
}

static inline Excerpt cell_excerpt(const TextCell *cell) {
    return excerpt(cell->text.start, span_length(cell->text));
}

// Reads the cell again, knowing its decimal mark. The other mark may then group thousands.
void cell_parse_grouped(TextCell *cell, char mark);

typedef enum CellKind {
    CELL_EMPTY,
    CELL_NUMBER,
    CELL_MISSING,     // NA, n/a or ?, which `missing=` fills as it does an empty cell
    CELL_PLACEHOLDER, // any other stand-in for a number: -, NULL, #DIV/0!
    CELL_NUMBER_LIKE, // starts like a number: 12kg, <0.01, $5
    CELL_BOOL,
    CELL_DATE, // or a time of day
    CELL_WORD,
    CELL_KINDS,
} CellKind;

CellKind cell_kind(const TextCell *cell);

// Whether text that starts with `#` is an error such as #N/A or #DIV/0!, and so no comment.
bool starts_with_spreadsheet_error(Span text);
