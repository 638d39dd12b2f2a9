// Reads a table of text into a matrix, once its layout is known. csv_reader.h has the whole plan.
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/csv_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// The values that the table is known to have: those read, or once it is large, those ahead too.
static bool count_known(CsvReader *table, int64_t *count) {
    enum { LARGE = 1 << 22 };
    const Matrix *matrix = table->matrix;
    if (*count < LARGE || table->looked_ahead) {
        return true;
    }
    table->looked_ahead = true;
    int64_t most =
        smaller((int64_t)(host_memory_limit() / 2) / type_size(matrix->type), MAX_ELEMENTS);
    int64_t enough = most / matrix->cols + 2;
    int64_t rows = 0;
    bool counted = source_count_lines_ahead(table->lines->source, enough, &rows, table->error);
    *count = rows >= enough ? rows * matrix->cols : *count;
    return counted;
}

// A text's size says nothing ahead, so endless rows are stopped while half the memory is left.
static bool grow(CsvReader *table, int64_t count) {
    int64_t item_size = type_size(table->matrix->type);
    if (!count_known(table, &count)) {
        return false;
    }
    if (count > MAX_ELEMENTS) {
        return refuse(table, "the matrix is beyond the limit of 2^32 elements");
    }
    if ((uint64_t)(count * item_size) > host_memory_limit() / 3) {
        return fail(table->error, CAUSE_NO_MEMORY,
                    "the matrix is past %s and still growing, too much for the memory here, %s",
                    size_text((double)(count * item_size)).text,
                    size_text((double)host_memory_limit()).text);
    }
    if (!reserve(&table->matrix->data, &table->capacity, (size_t)count, (size_t)item_size,
                 table->error)) {
        return false;
    }
    table->capacity = (size_t)smaller((int64_t)table->capacity, MAX_ELEMENTS);
    return true;
}

static inline bool make_room_for_row(CsvReader *table) {
    int64_t count = (table->matrix->rows + 1) * table->matrix->cols;
    return (size_t)count <= table->capacity || grow(table, count);
}

static inline bool store_number(Matrix *matrix, int64_t index, const Decimal *number) {
    int64_t integer;
    return type_is_float(matrix->type)
               ? !number->overflows && store_real(matrix->type, matrix->data, index, number->value)
               : decimal_to_integer(number, &integer) &&
                     store_integer(matrix->type, matrix->data, index, integer);
}

static bool refuse_number(CsvReader *table, const Decimal *number, const char *text,
                          int64_t column) {
    Type type = table->matrix->type;
    int64_t integer;
    if (number->overflows) {
        return refuse(table,
                      "`%s` in column %" PRId64
                      " is too large for f64; in the file, write inf for an infinity",
                      text, column + 1);
    }
    return refuse(table, "%s cannot hold `%s`, in column %" PRId64 "; load the file as %s",
                  type_name(type), text, column + 1,
                  type_name(wider_type(type, decimal_to_integer(number, &integer))));
}

static bool store_missing(CsvReader *table, int64_t index, int64_t column) {
    const Decimal *missing = &table->given->missing;
    return store_number(table->matrix, index, missing) ||
           refuse_number(table, missing, "missing", column);
}

// 1,234 might; 0,234 and 1,23 and 1234,567 cannot.
static bool might_group_thousands(const TextCell *cell) {
    TextCell grouped = *cell;
    cell_parse_grouped(&grouped, cell->number.mark == ',' ? '.' : ',');
    return grouped.is_number;
}

static bool note_mark(CsvReader *table, const TextCell *cell) {
    char mark = cell->number.mark;
    if (!table->mark) {
        table->mark = mark;
        table->mark_line = table->lines->number;
        table->mark_cell = cell_excerpt(cell);
        table->mark_is_clear = table->given->decimal || (mark == '.' && table->separator != ';');
    }
    if (mark == table->mark) {
        table->mark_is_clear = table->mark_is_clear || !might_group_thousands(cell);
        return true;
    }
    bool may_group = might_group_thousands(cell);
    (void)refuse(table, "`%s` has `%c` but line %" PRId64 " has `%c`; use one decimal mark",
                 cell_excerpt(cell).text, mark, table->mark_line, table->mark);
    return (may_group || !table->mark_is_clear) &&
           csv_hint(table, ", or write decimal=\"%c\" if the other groups thousands",
                    may_group ? table->mark : mark);
}

static bool check_mark(CsvReader *table) {
    if (!table->mark || table->mark_is_clear) {
        return true;
    }
    const char *text = table->mark_cell.text;
    table->lines->number = table->mark_line;
    (void)refuse(table, "`%s` has two meanings", text);
    csv_hint_decimal(table, &(TextCell){.text = {text, text + strlen(text)}});
    return false;
}

static bool store_other(CsvReader *table, const TextCell *cell, int64_t index, int64_t column) {
    CellKind kind = cell_kind(cell);
    if (kind != CELL_EMPTY && kind != CELL_MISSING) {
        return csv_refuse_cell(table, cell, column);
    }
    return table->given->has_missing ? store_missing(table, index, column)
                                     : csv_refuse_gap(table, cell, column);
}

static bool store_cell(CsvReader *table, const TextCell *cell, int64_t index, int64_t column) {
    if (!cell->is_number) {
        return store_other(table, cell, index, column);
    }
    if (cell->number.mark && !note_mark(table, cell)) {
        return false;
    }
    return store_number(table->matrix, index, &cell->number) ||
           refuse_number(table, &cell->number, cell_excerpt(cell).text, column);
}

static bool is_total(Span label) {
    label.end -= label.end > label.start && label.end[-1] == ':';
    return span_is(label, "total") || span_is(label, "totals") || span_is(label, "grand total") ||
           span_is(label, "subtotal") || span_is(label, "sum");
}

static bool refuse_label(CsvReader *table, const TextCell *label) {
    bool is_empty = label->text.start == label->text.end;
    (void)refuse(table, "`%s` in column 1 could be data or a label", cell_excerpt(label).text);
    if (!label->is_number && csv_hint_decimal(table, label)) {
        return csv_hint(table, "; or labels=1 to skip the column");
    }
    if (is_empty) {
        (void)refuse(table, "the cell in column 1 is empty, where other rows have a label");
    }
    if (table->matrix->rows == 0 && table->header_hint > 0 &&
        csv_summarise_row(table).count[CELL_NUMBER] == 0) {
        return csv_hint_skipping(table, 0);
    }
    return csv_hint(table, "; write labels=1 to skip the column%s",
                    is_empty ? "" : ", or save it as plain numbers to read it");
}

static bool check_label(CsvReader *table, const TextCell *label) {
    enum { SUMMARY_ROWS = 8 }; // such as a mean and a count, under the total
    if (table->given->footer == NOT_GIVEN && is_total(label->text)) {
        (void)refuse(table, "the row `%s` could be a summary; write footer=0 to read it",
                     cell_excerpt(label).text);
        return csv_hint_skipping(table, SUMMARY_ROWS);
    }
    if (!table->labels_guessed) {
        return true;
    }
    CellKind kind = cell_kind(label);
    return is_name(kind) || kind == CELL_MISSING || kind == CELL_PLACEHOLDER ||
           refuse_label(table, label);
}

static inline void follow_counter(CsvReader *table, const TextCell *cell) {
    int64_t row = table->matrix->rows;
    bool whole = cell->is_number && cell->number.fits;
    if (row == 0 && whole && (cell->number.integer == 0 || cell->number.integer == 1)) {
        table->first_value = cell->number.integer;
    }
    table->counting = whole && cell->number.integer == table->first_value + row;
}

static bool check_counter(CsvReader *table) {
    const Matrix *matrix = table->matrix;
    if (columns_are_given(table) || table->labels_guessed) {
        return true;
    }
    if (table->heading == HEADING_SHORT) {
        bool by_r = table->counting && table->first_value == 1 && matrix->rows > 1;
        return by_r || csv_refuse_first_column(table, "the header is one cell short");
    }
    return table->heading != HEADING_NONE || !table->counting || matrix->rows < 3 ||
           matrix->cols < 2 || csv_refuse_first_column(table, "it has no name and counts the rows");
}

// Free text may follow the columns that are picked. If numbers do, a row of another length
// has probably shifted its cells.
static bool check_picked_length(CsvReader *table, int64_t cells, int64_t width,
                                bool numbers_follow) {
    if (cells <= table->last_pick) {
        (void)refuse(table,
                     "the row has %" PRId64 " cell%s, so no column %" PRId64 " counting "
                     "from 0",
                     cells, cells == 1 ? "" : "s", table->last_pick);
        return csv_hint_skipping(table, 0);
    }
    table->numbers_follow |= numbers_follow && table->matrix->rows == 0;
    return (width <= table->body.cells && cells >= table->body.width) ||
           !(numbers_follow || table->numbers_follow) || csv_refuse_length(table, width);
}

// Stores up to `most` bare numbers, and gives their count. It stops before any cell that needs a
// second look, so that most of a large table passes through this short loop alone.
static inline int64_t store_plain_cells(const CsvReader *table, Span *rest, int64_t index,
                                        int64_t most) {
    Matrix matrix = *table->matrix;
    const char separator = table->separator, mark = table->mark_is_clear ? table->mark : '\0';
    const char *at = rest->start, *const end = rest->end;
    int64_t count = 0;
    for (; at && count < most; count++) {
        while (at < end && *at == ' ') {
            at++;
        }
        Decimal number;
        const char *after = decimal_scan((Span){at, end}, table->parse_flags, &number);
        if (!after || (after < end && *after != separator) ||
            (number.mark && number.mark != mark) ||
            !store_number(&matrix, index + count, &number)) {
            break;
        }
        at = after < end ? after + 1 : NULL;
    }
    rest->start = at;
    return count;
}

static bool read_row(CsvReader *table) {
    const int64_t cols = table->matrix->cols, start = table->matrix->rows * cols;
    const PickedColumn *pick = table->picks;
    int64_t column = 0, width = 0;
    bool numbers_follow = false;
    for (Span rest = line_cells(table);; column++) {
        if (!pick && column >= table->labels && (column > 0 || !table->counting)) {
            int64_t done = column - table->labels;
            int64_t count = store_plain_cells(table, &rest, start + done, cols - done);
            column += count;
            width = count > 0 ? column : width;
        }
        TextCell cell;
        if (!rest.start || !next_cell(table, &rest, &cell)) {
            break;
        }
        int64_t place = place_of(table, column, &pick);
        width = cell.text.start == cell.text.end ? width : column + 1;
        if (column == 0 && table->counting) {
            follow_counter(table, &cell);
        }
        if (place != NOT_READ) {
            if (place < cols && !store_cell(table, &cell, start + place, column)) {
                return false;
            }
        } else if (column == 0 && !check_label(table, &cell)) {
            return false;
        } else if (pick && column == table->last_pick + 1) {
            numbers_follow = cell.is_number;
        }
    }
    table->lines->values += larger(width, 1);
    return pick ? check_picked_length(table, column, width, numbers_follow)
                : (width <= table->body.width && column >= table->body.width) ||
                      csv_refuse_length(table, width);
}

// Rows of separators alone. They are rows only if more data follows.
typedef struct EmptyRows {
    int64_t count, line;
} EmptyRows;

static bool is_empty_row_of_table(const CsvReader *table) {
    if (table->kind == LINE_BLANK) { // tabs alone look blank, but may be a row
        return table->separator == '\t' && table->body.width > 1 &&
               csv_summarise_row(table).cells >= table->body.width;
    }
    return table->separator != BLANKS || table->body.width > 1;
}

// Above the first row, they are inside the table only if they lie under its header.
static void note_empty_row(const CsvReader *table, EmptyRows *empty) {
    bool inside = table->matrix->rows > 0 || table->heading != HEADING_NONE ||
                  (table->given->header != NOT_GIVEN && table->given->has_missing);
    if (inside && is_empty_row_of_table(table) && empty->count++ == 0) {
        empty->line = table->lines->number;
    }
}

static bool fill_empty_rows(CsvReader *table, EmptyRows *empty) {
    Matrix *matrix = table->matrix;
    table->counting = false;
    for (; empty->count > 0; empty->count--, matrix->rows++) {
        if (!make_room_for_row(table)) {
            return false;
        }
        for (int64_t col = 0; col < matrix->cols; col++) {
            if (!store_missing(table, matrix->rows * matrix->cols + col, col + table->labels)) {
                table->lines->number = empty->line;
                return false;
            }
        }
    }
    return true;
}

static bool refuse_empty_rows(CsvReader *table, const EmptyRows *empty) {
    table->lines->number = empty->line;
    (void)refuse(table, "the row has only separators; write missing=nan to read it as a row, or ");
    return table->matrix->rows == 0 && table->counted - 1 == table->header + empty->count
               ? csv_hint(table, "header=%" PRId64 " to skip it", table->counted - 1)
               : csv_hint(table, "delete the line");
}

static bool add_row(CsvReader *table, EmptyRows *empty) {
    if ((empty->count > 0 && table->given->has_missing && !fill_empty_rows(table, empty)) ||
        !make_room_for_row(table) || !read_row(table) ||
        (empty->count > 0 && !refuse_empty_rows(table, empty))) {
        return false;
    }
    table->matrix->rows++;
    return true;
}

// Octave's own format gives each variable a `# name:` line and then a `# type:` line.
static bool check_declared_layout(CsvReader *table) {
    Span line = table->line;
    if (span_starts_with(line, "%%MatrixMarket")) {
        return refuse(table, "a Matrix Market banner must be the first line; move it there");
    }
    if (span_starts_with(line, "# name: ")) {
        table->octave_name_line = table->lines->number;
    }
    if (!table->octave_name_line || table->octave_name_line + 1 != table->lines->number ||
        !span_starts_with(line, "# type: ")) {
        return true;
    }
    if (table->octave_variables++ > 0 && table->given->footer == NOT_GIVEN) {
        int64_t footer = csv_footer_to_suggest(table, 4 * SNIFF_ROWS) - 1;
        (void)refuse(table, "a second Octave variable starts here; save one to a file");
        return footer > 0 && csv_hint(table, ", or write footer=%" PRId64 " for the first", footer);
    }
    return span_is(line, "# type: matrix") || table->given->header != NOT_GIVEN ||
           refuse(table,
                  "Octave's `%s` is not laid out as a table; save full(double(A)) with "
                  "`save -ascii`, or write header=%" PRId64 " to read the numbers as they stand",
                  excerpt(line.start, span_length(line)).text, table->header);
}

static bool check_comment(CsvReader *table) {
    if (table->counted < table->header) {
        return table->given->header != NOT_GIVEN || check_declared_layout(table);
    }
    if (!reads_first_column(table)) {
        RowSummary row = csv_summarise_row(table);
        if (is_regular(table, &row) && row.cells >= table->body.width &&
            row.width <= table->body.cells) {
            return refuse(table, "the line could be a comment or a labelled row; put its label in "
                                 "quotes to read it, or delete the line");
        }
    }
    return check_declared_layout(table);
}

static bool read_line(CsvReader *table, EmptyRows *empty) {
    switch (table->kind) {
    case LINE_CELLS: return table->counted <= table->header || add_row(table, empty);
    case LINE_COMMENT: return check_comment(table);
    case LINE_EMPTY_ROW:
    case LINE_BLANK:
        if (table->counted < table->header + (table->kind == LINE_EMPTY_ROW && table->header > 0)) {
            return true;
        }
        if (table->body.width == 1 &&
            span_is(table->line, "\"\"")) { // pandas' NaN in a lone column
            return add_row(table, empty);
        }
        note_empty_row(table, empty);
        return true;
    case LINE_END: break;
    }
    return true;
}

static bool read_rows(CsvReader *table) {
    Matrix *matrix = table->matrix;
    matrix->cols = table->picks ? table->given->column_count : table->body.width - table->labels;
    if (matrix->cols < 1) {
        return csv_refuse_no_rows(table);
    }
    table->counting = true;
    EmptyRows empty = {0};
    do {
        if (!csv_next_line(table) || !read_line(table, &empty)) {
            return false;
        }
    } while (table->kind != LINE_END);
    if (larger(matrix->rows, matrix->cols) > MAX_DIMENSION) {
        return refuse(table, "the matrix is beyond the limit of 2^31-1 rows or columns");
    }
    return check_mark(table) && check_counter(table);
}

static int compare_picks(const void *a, const void *b) {
    int64_t left = ((const PickedColumn *)a)->column, right = ((const PickedColumn *)b)->column;
    return (left > right) - (left < right);
}

static bool sort_picks(CsvReader *table) {
    int64_t count = table->given->column_count;
    PickedColumn *picks = table->picks =
        allocate((size_t)count + 1, sizeof(PickedColumn), table->error);
    if (!picks) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        picks[i] = (PickedColumn){table->given->columns[i], i};
    }
    qsort(picks, (size_t)count, sizeof(PickedColumn), compare_picks);
    picks[count].column = INT64_MAX;
    table->last_pick = picks[count - 1].column;
    for (int64_t i = 0; i < count; i++) {
        if (picks[i].column == picks[i + 1].column) {
            return refuse(table, "columns= lists %" PRId64 " twice", picks[i].column);
        }
    }
    return picks->column >= table->labels ||
           refuse(table,
                  "columns= counts among all columns, and labels= skips its %" PRId64
                  "; leave labels= out",
                  picks->column);
}

static void note_skipped(const CsvReader *table) {
    int64_t header = table->given->header == NOT_GIVEN ? table->header : 0;
    const char *name = table->lines->name;
    if (header > 0) {
        log_note("%s: skipped %" PRId64 " line%s of titles and header; the data starts on line "
                 "%" PRId64,
                 name, header, header == 1 ? "" : "s", table->first_line);
    }
    if (table->labels > 0 && !columns_are_given(table)) {
        log_note("%s: skipped the first column, as row labels", name);
    }
}

bool csv_read(Lines *lines, const Type *type, const TableOptions *options, Matrix *matrix,
              Error *error) {
    CsvReader table = {.lines = lines,
                       .error = error,
                       .given = options,
                       .last_counted = INT64_MAX,
                       .header = larger(options->header, 0),
                       .labels = larger(options->labels, 0),
                       .matrix = matrix};
    matrix->type = type ? *type : TYPE_F64;
    lines->quotes = true;
    lines->separator = options->separator;
    bool done = (options->column_count == 0 || sort_picks(&table)) && csv_find_layout(&table) &&
                read_rows(&table);
    if (done) {
        note_skipped(&table);
    }
    free(table.picks);
    return done;
}
