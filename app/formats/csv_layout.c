#include "formats/csv_layout.h"

#include "base/numbers.h"

#include <string.h>

enum { SURVEY_ROWS = 64, SURVEY_BYTES = 1 << 20 };

// In order of precedence: a row of decimal commas between semicolons also splits at its commas.
static const char delimiters[] = {';', '\t', ',', BLANKS};

typedef struct Row {
    int64_t cells, width; // with and without the empty cells at its end
    int64_t count[CELL_KINDS];
    int64_t quoted;
    CellKind first;
    bool first_quoted;
    double first_value;
    bool all_whole;
    bool counts_from_zero; // 0, 1, 2, ...
    bool counts_on;        // after the first cell: 2020, 2021, ...
} Row;

// What the first rows of data look like under one delimiter.
typedef struct Body {
    char delimiter;
    int64_t rows, labelled_rows;
    int64_t counted_rows; // that start with one more than the row before
    bool has_fractions;
    Row last;
} Body;

bool csv_is_comment(Span line) {
    return line.start < line.end && line.start[0] == '#' &&
           (span_length(line) == 1 || line.start[1] == ' ' || line.start[1] == '#');
}

static bool is_missing(Span text) {
    static const char *const words[] = {"NA",     "N/A",    "<NA>",    "NULL",   "None",  "-",
                                        "--",     ".",      "?",       "#N/A",   "#NUM!", "#REF!",
                                        "#NAME?", "#NULL!", "#DIV/0!", "#VALUE!"};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (span_is(text, words[i])) {
            return true;
        }
    }
    return false;
}

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

// 31.12.2024, unlike 1.234.567.
static bool is_dotted_date(Span text) {
    const char *dot = memchr(text.start, '.', span_length(text));
    return dot && text.end - dot > 3 && (dot[2] == '.' || dot[3] == '.');
}

// The length of a currency sign, minus sign or space outside ASCII, in UTF-8 or Windows-1252.
static size_t foreign_sign_length(Span text) {
    static const char *const signs[] = {"\u20ac", "\u00a3", "\u00a5", "\u2212", "\u2013", "\u2019",
                                        "\u00a0", "\u202f", "\ufeff", "\x80",   "\xa3",   "\xa0"};
    for (int i = 0; i < COUNT_OF(signs); i++) {
        size_t length = strlen(signs[i]);
        if (span_length(text) >= length && memcmp(text.start, signs[i], length) == 0) {
            return length;
        }
    }
    return 0;
}

// Digits among the signs that people put in numbers. Dates and times are text.
static bool is_garbled(Span text) {
    bool has_digit = false;
    for (const char *at = text.start; at < text.end; at++) {
        bool after_digit = at > text.start && is_one_of(at[-1], "0123456789");
        size_t foreign = foreign_sign_length((Span){at, text.end});
        if (is_one_of(*at, "0123456789")) {
            has_digit = true;
        } else if (foreign) {
            at += foreign - 1;
        } else if (!is_one_of(*at, ".,;'\"$%() \t") && !(is_one_of(*at, "eE") && after_digit) &&
                   !(is_one_of(*at, "+-") && !(after_digit && at + 1 < text.end))) {
            return false;
        }
    }
    return has_digit && !is_dotted_date(text);
}

CellKind csv_cell_kind(const Cell *cell) {
    return cell->is_number                      ? CELL_NUMBER
           : cell->text.start == cell->text.end ? CELL_EMPTY
           : is_missing(cell->text)             ? CELL_MISSING
           : is_garbled(cell->text)             ? CELL_GARBLED
                                                : CELL_TEXT;
}

static Row describe_row(Span line, char delimiter) {
    Row row = {.all_whole = true, .counts_from_zero = true, .counts_on = true};
    double previous = 0;
    Cell cell;
    while (cell_next(&line, delimiter, csv_liberties(delimiter), &cell)) {
        Decimal number = cell.is_number ? cell.number : (Decimal){0};
        CellKind kind = csv_cell_kind(&cell);
        if (row.cells == 0) {
            row.first = kind;
            row.first_quoted = cell.quoted;
            row.first_value = number.value;
        }
        row.all_whole &= kind != CELL_NUMBER || number.whole;
        row.counts_from_zero &= number.fits && number.integer == row.cells;
        row.counts_on &= row.cells < 2 || (number.whole && number.value == previous + 1);
        previous = number.value;
        row.count[kind]++;
        row.quoted += cell.quoted;
        row.cells++;
        row.width = kind == CELL_EMPTY ? row.width : row.cells;
    }
    row.count[CELL_EMPTY] -= row.cells - row.width;
    return row;
}

// Gaps do not count against a delimiter: they are errors that another one would hide.
static bool looks_like_data(const Row *row, char delimiter) {
    return row->count[CELL_NUMBER] > 0 && row->count[CELL_GARBLED] == 0 &&
           row->count[CELL_TEXT] == (row->first == CELL_TEXT) &&
           (row->cells > 1 || delimiter == BLANKS);
}

// The body that the line counts for, or NULL.
static Body *survey_line(Span line, Body *bodies) {
    for (int i = 0; i < COUNT_OF(delimiters); i++) {
        if (delimiters[i] != BLANKS && !memchr(line.start, delimiters[i], span_length(line))) {
            continue;
        }
        Row row = describe_row(line, delimiters[i]);
        if (looks_like_data(&row, delimiters[i])) {
            Body *body = &bodies[i];
            body->delimiter = delimiters[i];
            body->counted_rows += row.first == CELL_NUMBER &&
                                  (body->rows ? row.first_value == body->last.first_value + 1
                                              : row.first_value == 0 || row.first_value == 1);
            body->rows++;
            body->labelled_rows += row.first == CELL_TEXT;
            body->has_fractions |= !row.all_whole;
            body->last = row;
            return body;
        }
    }
    return NULL;
}

static char likeliest_delimiter(Span line, char otherwise) {
    for (int i = 0; delimiters[i] != BLANKS; i++) {
        if (memchr(line.start, delimiters[i], span_length(line))) {
            return delimiters[i];
        }
    }
    return otherwise;
}

// The delimiter under which most of the first rows are data. A title may pass for one such row.
static bool survey(Lines *lines, Body *best, Error *error) {
    Body bodies[COUNT_OF(delimiters)] = {{0}};
    const Body *leader = NULL;
    *best = (Body){.delimiter = BLANKS};
    while (best->rows < SURVEY_ROWS && (best->rows == 0 || lines->bytes_passed < SURVEY_BYTES)) {
        Span line;
        if (!lines_next(lines, &line, error)) {
            return false;
        }
        if (!line.start) {
            break;
        }
        if (line.start == line.end || csv_is_comment(line)) {
            continue;
        }
        const Body *body = survey_line(line, bodies);
        bool loses_ties = body && body != leader && body->last.cells == 1; // may be a cut row
        if (body && body->rows - loses_ties >= best->rows) {
            leader = body;
            *best = *body;
        } else if (best->rows == 0) { // so that the error names a cell
            best->delimiter = likeliest_delimiter(line, best->delimiter);
        }
        if (best->rows == 0 && lines->bytes_passed > SURVEY_BYTES && lines->number > SURVEY_ROWS) {
            break;
        }
    }
    return lines_rewind(lines, error);
}

// pandas' `,0,1,2`. Under a full header it is data with a gap instead.
static bool is_header_over_labels(const Row *row, const Row *above) {
    bool under_header = above->width == row->width && above->count[CELL_EMPTY] == 0;
    return row->first == CELL_EMPTY && row->count[CELL_EMPTY] == 1 &&
           (row->count[CELL_NUMBER] == 0 || (!under_header && above->first != CELL_EMPTY) ||
            above->width == 0);
}

static bool is_title(const Row *row, const Body *body) {
    int64_t numbers = row->count[CELL_NUMBER], texts = row->count[CELL_TEXT];
    bool fits = row->width == body->last.width;
    bool labelled = 2 * body->labelled_rows > body->rows;
    bool has_slips = row->count[CELL_MISSING] + row->count[CELL_GARBLED] > 0;
    if (numbers == 0) {
        bool label_and_slips = labelled && fits && has_slips && texts == 1;
        return texts > 0 && !label_and_slips;
    }
    // `Run 7` or `Run 7 of the assay`
    return row->first == CELL_TEXT && body->rows > 0 &&
           (labelled ? !fits && texts > 1 : texts > numbers || (!fits && texts == numbers));
}

static bool is_counted(const Body *body) {
    return body->rows > 2 && body->counted_rows == body->rows;
}

static bool find_labels(const Row *header, const Row *row, const Body *body, CsvLayout *layout,
                        Error *error) {
    bool one_short = header->width > 0 && header->width == row->width - 1 &&
                     header->count[CELL_TEXT] == header->width;
    bool named_by_r = one_short && row->first_quoted && row->quoted == 1; // write.table
    bool under_empty_cell = header->first == CELL_EMPTY && header->count[CELL_EMPTY] == 1 &&
                            header->width >= row->width;
    layout->labels = under_empty_cell || named_by_r ? LABELS_UNDER_HEADER
                     : row->first == CELL_TEXT      ? LABELS_TEXT
                                                    : LABELS_NONE;
    if (layout->labels == LABELS_NONE && one_short && header->width > 1 && is_counted(body)) {
        return fail(error, CAUSE_INPUT,
                    "the header is one cell short and the first column counts the rows: if they "
                    "are labels, start the header with an empty cell, \"\"; if data, name them");
    }
    return true;
}

bool csv_find_layout(Lines *lines, CsvLayout *layout, Span *first_row, Error *error) {
    Body body;
    if (!survey(lines, &body, error)) {
        return false;
    }
    *layout = (CsvLayout){.delimiter = body.delimiter};
    Row header = {.first = CELL_TEXT}, row;
    for (;;) {
        if (!lines_next(lines, first_row, error)) {
            return false;
        }
        if (!first_row->start) {
            lines->number = 0;
            return fail(error, CAUSE_INPUT, "holds no row of numbers");
        }
        row = describe_row(*first_row, body.delimiter);
        if (csv_is_comment(*first_row)) {
            layout->skipped_rows++;
        } else if (row.width > 0) {
            if (!is_header_over_labels(&row, &header) && !is_title(&row, &body)) {
                break;
            }
            layout->skipped_rows++;
            // pandas gives the name of an index a row of its own, under the header.
            bool names_labels =
                header.first == CELL_EMPTY && row.width == 1 && row.cells == header.cells;
            header = names_labels ? header : row;
        }
    }
    layout->header_width = header.width;
    layout->first_row_cells = row.cells;
    if (!find_labels(&header, &row, &body, layout, error)) {
        return false;
    }
    layout->counts_columns =
        row.counts_from_zero && header.width == 0 && (row.width > 1 || body.has_fractions);
    layout->counts_after_label =
        layout->labels == LABELS_TEXT && header.width == 0 && row.width > 2 && row.counts_on;
    layout->may_be_one_column = body.delimiter == ',' && header.cells == 1 && row.width == 2 &&
                                layout->labels == LABELS_NONE && !body.has_fractions;
    layout->counts_rows = layout->labels == LABELS_NONE && row.width > 1 && is_counted(&body);
    return true;
}
