// Tables of text as inputs: the rows of numbers, once csv_layout.c has found where they start.
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/cast.h"
#include "formats/csv_layout.h"
#include "formats/look_ahead.h"
#include "formats/readers.h"

#include <inttypes.h>

typedef struct Table {
    Lines *lines;
    Error *error;
    CsvLayout layout;
    Matrix *matrix; // `cols` is 0 until the first row has been read
    size_t capacity;
    bool looked_ahead;
    int64_t first_line;
    int64_t total_line; // of the last row that is labelled as a total, or 0
    char mark;          // the decimal mark, once one has been seen
    int64_t mark_line;  // where it was first seen
    bool mark_is_clear; // some number shows that it does not group thousands
} Table;

#define refuse(table, ...) fail((table)->error, CAUSE_INPUT, __VA_ARGS__)

static bool refuse_empty(Table *table, int64_t column) {
    return refuse(table, "the cell in column %" PRId64 " is empty; write a number there, or nan",
                  column);
}

static const char *advice_for(const Cell *cell) {
    for (const char *at = cell->text.start; at < cell->text.end; at++) {
        if ((unsigned char)*at > '~') {
            return "; each ? is a byte outside ASCII, as in a typographic minus sign or space";
        }
    }
    switch (csv_cell_kind(cell)) {
    case CELL_MISSING: return "; write nan for a missing value";
    case CELL_GARBLED:
        return "; numbers take no units or thousands separators, and a decimal comma only beside "
               "semicolons or tabs";
    default: return "";
    }
}

static bool refuse_cell(Table *table, const Cell *cell, int64_t column) {
    return refuse(table, "`%s` in column %" PRId64 " is not a number%s", cell_excerpt(cell).text,
                  column, advice_for(cell));
}

// 1,234 might; 0,234 and 1,23 and 1234,567 cannot.
static bool might_group_thousands(Span text, char mark) {
    text.start += *text.start == '-' || *text.start == '+';
    size_t length = span_length(text);
    return length >= 5 && length <= 7 && text.end[-4] == mark && *text.start != '0';
}

static bool note_mark(Table *table, const Cell *cell, char mark) {
    if (!table->mark) {
        table->mark = mark;
        table->mark_line = table->lines->number;
    }
    table->mark_is_clear = table->mark_is_clear || !might_group_thousands(cell->text, mark);
    return mark == table->mark ||
           refuse(table,
                  "`%s` has `%c` but line %" PRId64 " has `%c`: use one decimal mark, and no "
                  "thousands separators",
                  cell_excerpt(cell).text, mark, table->mark_line, table->mark);
}

// The values that the table is known to have: those read, or once it is large, those ahead too.
static bool count_known(Table *table, int64_t *count) {
    enum { LARGE = 1 << 22 };
    const Matrix *matrix = table->matrix;
    *count = table->lines->values;
    if (*count < LARGE || matrix->cols == 0 || table->looked_ahead) {
        return true;
    }
    table->looked_ahead = true;
    int64_t most =
        smaller((int64_t)(host_memory_limit() / 2) / type_size(matrix->type), MAX_ELEMENTS);
    int64_t enough = most / matrix->cols + 2;
    int64_t rows = 0;
    bool counted = count_rows_ahead(table->lines->source, enough, &rows, table->error);
    *count = rows >= enough ? rows * matrix->cols : *count;
    return counted;
}

// A text's size says nothing ahead, so endless rows are stopped while half the memory is left.
static bool grow(Table *table) {
    int64_t count = 0, item_size = type_size(table->matrix->type);
    if (!count_known(table, &count)) {
        return false;
    }
    if (count >= MAX_ELEMENTS) {
        return refuse(table, "the matrix is beyond the limit of 2^32 elements");
    }
    if ((uint64_t)(count * item_size) > host_memory_limit() / 3) {
        return fail(table->error, CAUSE_NO_MEMORY,
                    "the matrix is past %s and still growing, too much for the memory here, %s",
                    size_text((double)(count * item_size)).text,
                    size_text((double)host_memory_limit()).text);
    }
    if (!reserve(&table->matrix->data, &table->capacity, (size_t)count + 1, (size_t)item_size,
                 table->error)) {
        return false;
    }
    table->capacity = (size_t)smaller((int64_t)table->capacity, MAX_ELEMENTS);
    return true;
}

static bool append(Table *table, const Cell *cell, int64_t column) {
    const Decimal *number = &cell->number;
    if (!cell->is_number) {
        return refuse_cell(table, cell, column);
    }
    if ((number->mark && !note_mark(table, cell, number->mark)) ||
        ((size_t)table->lines->values == table->capacity && !grow(table))) {
        return false;
    }
    Matrix *matrix = table->matrix;
    int64_t index = table->lines->values++, integer;
    bool stored = type_is_float(matrix->type)
                      ? store_real(matrix->type, matrix->data, index, number->value)
                      : decimal_to_integer(number, &integer) &&
                            store_integer(matrix->type, matrix->data, index, integer);
    return stored || refuse(table, "%s cannot hold `%s`, in column %" PRId64,
                            type_name(matrix->type), cell_excerpt(cell).text, column);
}

static bool check_label(Table *table, const Cell *cell) {
    if (span_is(cell->text, "total") || span_is(cell->text, "grand total") ||
        span_is(cell->text, "sum")) {
        table->total_line = table->lines->number;
    }
    return table->layout.labels == LABELS_UNDER_HEADER || !cell->is_number ||
           refuse(table,
                  "the row starts with the number `%s`, but line %" PRId64 " starts with text: "
                  "mend that line, or put an empty header cell above a column of labels",
                  cell_excerpt(cell).text, table->first_line);
}

// `width` counts up to the last cell that is not empty, and `cells` all of them.
static bool end_row(Table *table, int64_t width, int64_t cells) {
    Matrix *matrix = table->matrix;
    int64_t labels = table->layout.labels != LABELS_NONE;
    if (matrix->rows++ == 0) {
        matrix->cols = width - labels;
        if (cells > width && table->layout.header_width > width) {
            return refuse_empty(table, width + 1);
        }
        return matrix->cols > 0 || refuse(table, "the row has a label but no numbers");
    }
    int64_t expected = matrix->cols + labels;
    if (width < expected && cells > width) {
        return refuse_empty(table, width + 1);
    }
    if (width > expected && table->layout.first_row_cells >= width) {
        table->lines->number = table->first_line;
        return refuse_empty(table, expected + 1);
    }
    return width == expected ||
           refuse(table, "the row has %" PRId64 " cell%s, but line %" PRId64 " has %" PRId64, width,
                  width == 1 ? "" : "s", table->first_line, expected);
}

static bool read_row(Table *table, Span line) {
    int64_t width = 0, cells = 0;
    const char delimiter = table->layout.delimiter;
    Cell cell = {0};
    while (cell_next(&line, delimiter, csv_liberties(delimiter), &cell)) {
        cells++;
        if (cell.text.start == cell.text.end) {
            continue;
        }
        if (++width != cells) {
            return refuse_empty(table, width);
        }
        bool is_label = cells == 1 && table->layout.labels != LABELS_NONE;
        if (!(is_label ? check_label(table, &cell) : append(table, &cell, cells))) {
            return false;
        }
    }
    if (width == 0) { // pandas writes "" for a missing value in a lone column
        return !(cells == 1 && cell.quoted) || refuse_empty(table, 1);
    }
    return end_row(table, width, cells);
}

static void give_notices(const Table *table) {
    const CsvLayout *layout = &table->layout;
    const char *name = table->lines->name;
    if (layout->skipped_rows > 0) {
        log_note("%s: skipped %" PRId64 " title, header or comment row%s; the numbers start on "
                 "line %" PRId64,
                 name, layout->skipped_rows, layout->skipped_rows == 1 ? "" : "s",
                 table->first_line);
    }
    if (layout->labels != LABELS_NONE) {
        log_note("%s: skipped the first column, as row labels", name);
    }
    if (layout->counts_columns) {
        log_note("%s:%" PRId64 ": read 0, 1, ... as data; if it is pandas' header, save with "
                 "header=False",
                 name, table->first_line);
    }
    if (layout->counts_after_label) {
        log_note("%s:%" PRId64 ": read this row as data; if it is a header, empty its first cell",
                 name, table->first_line);
    }
    if (layout->may_be_one_column) {
        log_note("%s: read two columns; if it is one with decimal commas, save it with points",
                 name);
    }
    if (layout->counts_rows) {
        log_note("%s: read the first column, which counts the rows, as data; labels need an empty "
                 "header cell above them",
                 name);
    }
    if (table->total_line) {
        log_note("%s:%" PRId64 ": read the row of totals as data", name, table->total_line);
    }
    if (!table->mark_is_clear && table->mark == (layout->delimiter == ';' ? '.' : ',')) {
        log_note("%s:%" PRId64 ": read `%c` as the decimal mark, not as a thousands separator",
                 name, table->mark_line, table->mark);
    }
}

bool csv_read(Lines *lines, const Type *type, Matrix *matrix, Error *error) {
    Table table = {.lines = lines, .error = error, .matrix = matrix};
    matrix->type = type ? *type : TYPE_F64;
    lines->quotes = true;
    Span line;
    if (!csv_find_layout(lines, &table.layout, &line, error)) {
        return false;
    }
    table.first_line = lines->number;
    while (line.start) {
        bool is_comment = *line.start == '#' && csv_is_comment(line);
        table.layout.skipped_rows += is_comment;
        if ((!is_comment && !read_row(&table, line)) || !lines_next(lines, &line, error)) {
            return false;
        }
    }
    if (larger(matrix->rows, matrix->cols) > MAX_DIMENSION) {
        return refuse(&table, "the matrix is beyond the limit of 2^31-1 rows or columns");
    }
    give_notices(&table);
    return true;
}
