// What the files of the table reader share. A table is read from its start three times:
//
// 1. csv_layout.c sniffs the separator and the usual shape of a row in the first lines.
// 2. It then counts the lines above the data, and decides on a column of labels.
// 3. csv.c stores the numbers.
//
// The arguments of `load` replace what the first two would work out. Nothing that could be data is
// skipped unasked, and nothing that could be names is kept: the error names the argument to add.
#pragma once
#include "formats/cells.h"
#include "formats/readers.h"

enum { SNIFF_ROWS = 64, SNIFF_BYTES = 1 << 20, NOT_READ = -1 };

typedef enum LineKind {
    LINE_BLANK,
    LINE_COMMENT,
    LINE_EMPTY_ROW, // separators alone
    LINE_CELLS,
    LINE_END, // of the file, or the start of the footer
} LineKind;

// What one line's cells hold.
typedef struct RowSummary {
    int64_t cells, width;      // with and without the empty cells at its end
    int64_t count[CELL_KINDS]; // in the columns that are read, up to `width`
    int64_t bare_numbers;      // those not in quotes, in any column
    CellKind first, first_read;
    bool first_quoted, first_whole;
    bool all_whole, rising; // the numbers that are read
    bool counts_from_zero;  // 0, 1, 2, ..., after an empty first cell if there is one
} RowSummary;

// What most of the first rows look like under one separator.
typedef struct BodyShape {
    char separator;
    int64_t rows, votes;
    int64_t cells, width, line; // the commonest length, and a line that has it
    int64_t lead;               // of that length over all others, in votes
    int64_t labelled;           // votes for a first column of text, less those against
    int64_t whole_firsts;       // rows that start with a whole number
    int64_t spaced_rows;        // like `a 1,200`, which can be cut at the space or the comma
    int64_t halved_rows;        // like `1,25`, which may be one number with a decimal comma
    bool has_stray_zero;        // one of those is like `1,05` or `-0,5`, as two numbers seldom are
    bool has_bare_numbers;
} BodyShape;

// What the last line above the data says of the columns.
typedef enum Heading {
    HEADING_NONE,   // a title, or no line
    HEADING_FULL,   // a cell for each column
    HEADING_CORNER, // the same, but the first is empty
    HEADING_SHORT,  // one cell short, as R writes it above row names
} Heading;

// A column named in `columns=`, and its place in the matrix.
typedef struct PickedColumn {
    int64_t column, place;
} PickedColumn;

typedef struct CsvReader {
    Lines *lines;
    Error *error;
    const TableOptions *given;
    PickedColumn *picks; // by rising column, and then one that no column reaches; NULL to read all
    int64_t last_pick;   // the highest of those columns

    Span line;
    LineKind kind;
    int64_t counted;      // lines so far, as `header=` and `footer=` count them
    int64_t last_counted; // the last above the footer

    BodyShape body;
    char separator;
    unsigned parse_flags;
    int64_t header, labels;
    int64_t header_hint;  // the `header=` that would skip a first row that fails to load, or 0
    int64_t filled_width; // of the first rows; `body.width` is larger if the header names more
    Heading heading;
    bool labels_guessed; // from their text alone

    Matrix *matrix;
    size_t capacity;
    bool looked_ahead;
    int64_t first_line, first_value;
    bool counting;       // the first column has so far gone up by one from 0 or 1
    bool numbers_follow; // the last column that `columns=` names, in the first row
    char mark;           // the decimal mark, once one has been seen
    bool mark_is_clear;  // some number shows that it does not group thousands
    int64_t mark_line;   // where it was first seen,
    Excerpt mark_cell;   // and in what
    int64_t octave_name_line, octave_variables;
} CsvReader;

#define refuse(table, ...) fail((table)->error, CAUSE_INPUT, __VA_ARGS__)

// ---- csv_scan.c ----

// Moves to the next line, and sets `line` and `kind`.
bool csv_next_line(CsvReader *table);

// Moves to the next line that has cells, or to the end.
bool csv_next_cells(CsvReader *table);

bool csv_rewind(CsvReader *table);

void csv_set_separator(CsvReader *table, char separator);

// Ends the line at a `#` that follows a number. One in `#N/A`, `1.#INF` or a label stays.
Span csv_cut_comment(const CsvReader *table, Span line);

RowSummary csv_summarise_row(const CsvReader *table);

// ---- csv_layout.c ----

// Sets the separator, the header, the footer and the labels, and goes back to the first line.
bool csv_find_layout(CsvReader *table);

// ---- csv_hints.c ----

// Adds to the message of a refusal, and gives false.
PRINTF_LIKE(2) bool csv_hint(CsvReader *table, const char *format, ...);

// Names the argument that skips the present line, if there is one. The line is lost.
bool csv_hint_skipping(CsvReader *table, int most_rows_below);

// Whether the cell would be a number under some `decimal=`, which it then names.
bool csv_hint_decimal(CsvReader *table, const TextCell *cell);

// The `footer=` that would skip this line and those below, or 0 if that would lose too much.
int64_t csv_footer_to_suggest(CsvReader *table, int most_rows_below);

// Each of these sets the error, with the arguments that would settle it, and gives false.
bool csv_refuse_no_rows(CsvReader *table);
bool csv_refuse_first_column(CsvReader *table, const char *reason);
bool csv_refuse_gap(CsvReader *table, const TextCell *cell, int64_t column);
bool csv_refuse_cell(CsvReader *table, const TextCell *cell, int64_t column);
bool csv_refuse_length(CsvReader *table, int64_t width);

// ---- Inline, as they run for every row or cell ----

static inline bool next_cell(const CsvReader *table, Span *rest, TextCell *cell) {
    if (!cell_next(rest, table->separator, table->parse_flags, cell)) {
        return false;
    }
    char mark = table->given->decimal;
    if (mark && (!cell->is_number || (cell->number.mark && cell->number.mark != mark))) {
        cell_parse_grouped(cell, mark);
    }
    return true;
}

// A column's place in the matrix, or NOT_READ. Ask for each column in turn, with `*pick` starting
// at `table->picks`.
static inline int64_t place_of(const CsvReader *table, int64_t column, const PickedColumn **pick) {
    if (*pick) {
        return (*pick)->column == column ? (*pick)++->place : NOT_READ;
    }
    return column < table->labels ? NOT_READ : column - table->labels;
}

static inline bool reads_first_column(const CsvReader *table) {
    return table->picks ? table->picks->column == 0 : table->labels == 0;
}

// Whether an argument says which columns to read.
static inline bool columns_are_given(const CsvReader *table) {
    return table->picks || table->given->labels != NOT_GIVEN;
}

static inline Span line_cells(const CsvReader *table) {
    return table->lines->has_hash ? csv_cut_comment(table, table->line) : table->line;
}

static inline bool is_name(CellKind kind) {
    return kind == CELL_WORD || kind == CELL_DATE;
}

static inline int64_t count_names(const RowSummary *row) {
    return row->count[CELL_WORD] + row->count[CELL_DATE];
}

static inline int64_t count_gaps(const RowSummary *row) {
    return row->count[CELL_EMPTY] + row->count[CELL_MISSING] + row->count[CELL_PLACEHOLDER];
}

// Cells that are neither numbers nor gaps.
static inline int64_t count_texts(const RowSummary *row) {
    return count_names(row) + row->count[CELL_NUMBER_LIKE] + row->count[CELL_BOOL];
}

// Whether the line is a row like the others, perhaps with gaps.
static inline bool is_regular(const CsvReader *table, const RowSummary *row) {
    const BodyShape *body = &table->body;
    return row->count[CELL_NUMBER] > 0 && count_texts(row) == 0 &&
           (table->picks || (row->width <= body->width && row->cells >= body->width));
}
