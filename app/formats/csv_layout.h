// Where the numbers are in a table of text: its delimiter, titles, header and row labels.
// A row or column is skipped only if it cannot be data with a slip in it.
#pragma once
#include "formats/cells.h"

typedef enum Labels { LABELS_NONE, LABELS_TEXT, LABELS_UNDER_HEADER } Labels;

typedef struct CsvLayout {
    char delimiter;
    Labels labels;
    int64_t skipped_rows;    // titles and headers
    int64_t header_width;    // the cells of the last of them
    int64_t first_row_cells; // empty ones at its end included

    // The first row or column goes 0, 1, 2, ...: it is data, but may have been meant as labels.
    bool counts_columns, counts_rows;
    bool counts_after_label; // the first row is like `name,2020,2021`
    bool may_be_one_column;  // rows like `1,5` under a single cell
} CsvLayout;

// Reads up to the first row of data, and gives that row.
bool csv_find_layout(Lines *lines, CsvLayout *layout, Span *first_row, Error *error);

static inline unsigned csv_liberties(char delimiter) {
    return delimiter == ';' || delimiter == '\t' ? ALLOW_COMMA : 0;
}

// `# text`, as savetxt writes it. Excel's `#N/A` and a label `#1` are not comments.
bool csv_is_comment(Span line);

typedef enum CellKind {
    CELL_EMPTY,
    CELL_NUMBER,
    CELL_MISSING, // NA, #DIV/0! and the like
    CELL_GARBLED, // meant as a number: 1,234.5 or $12
    CELL_TEXT,
    CELL_KINDS
} CellKind;

CellKind csv_cell_kind(const Cell *cell);
