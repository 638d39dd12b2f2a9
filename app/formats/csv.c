// Tables of text as inputs. The file is read from its start three times:
//
// 1. `survey` finds the separator and the usual shape of a row in the first lines.
// 2. `find_header` counts the lines above the data, and decides on a column of labels.
// 3. `read_rows` stores the numbers.
//
// The arguments of `load` replace what the first two would work out. Nothing that could be data is
// skipped unasked, and nothing that could be names is kept: the error names the argument to add.
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/cells.h"
#include "formats/readers.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SURVEY_ROWS = 64, SURVEY_BYTES = 1 << 20, NOT_READ = -1 };

typedef enum LineKind {
    LINE_BLANK,
    LINE_COMMENT,
    LINE_EMPTY_ROW, // separators alone
    LINE_CELLS,
    LINE_END, // of the file, or the start of the footer
} LineKind;

// A summary of one line's cells.
typedef struct Row {
    int64_t cells, width;      // with and without the empty cells at its end
    int64_t count[CELL_KINDS]; // in the columns that are read, up to `width`
    int64_t bare_numbers;      // those not in quotes, in any column
    CellKind first, first_read;
    bool first_quoted, first_whole;
    bool all_whole, rising; // the numbers that are read
    bool counts_from_zero;  // 0, 1, 2, ..., after an empty first cell if there is one
} Row;

// What most of the first rows look like under one separator.
typedef struct Body {
    char separator;
    int64_t rows, votes;
    int64_t cells, width, line; // the commonest length, and a line that has it
    int64_t lead;               // of that length over all others, in votes
    int64_t labelled;           // votes for a first column of text, less those against
    int64_t whole_firsts;       // rows that start with a whole number
    int64_t spaced_rows;        // like `a 1,200`, which can be cut at the space or the comma
    bool has_bare_numbers;
} Body;

// What the last line above the data says of the columns.
typedef enum Heading {
    HEADING_NONE,   // a title, or no line
    HEADING_FULL,   // a cell for each column
    HEADING_CORNER, // the same, but the first is empty
    HEADING_SHORT,  // one cell short, as R writes it above row names
} Heading;

// A column named in `columns=`, and its place in the matrix.
typedef struct Pick {
    int64_t column, place;
} Pick;

typedef struct Table {
    Lines *lines;
    Error *error;
    const TableOptions *given;
    Pick *picks;       // by rising column, and then one that no column reaches; NULL to read all
    int64_t last_pick; // the highest of those columns

    Span line;
    LineKind kind;
    int64_t counted;      // lines so far, as `header=` and `footer=` count them
    int64_t last_counted; // the last above the footer

    Body body;
    char separator;
    unsigned liberties;
    int64_t header, labels;
    int64_t header_hint; // the `header=` that would skip a first row that fails to load, or 0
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
} Table;

#define refuse(table, ...) fail((table)->error, CAUSE_INPUT, __VA_ARGS__)

// Adds to the message of a refusal, and gives false.
PRINTF_LIKE(2) static bool advise(Table *table, const char *format, ...) {
    char *message = table->error->message;
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof table->error->message - used, format, arguments);
    va_end(arguments);
    return false;
}

// ---- Lines and cells ----

static inline LineKind line_kind(Span line, char given_separator) {
    const char *at = line.start;
    if (is_numeral(*at) || *at == '-') {
        return LINE_CELLS;
    }
    while (at < line.end && is_blank(*at)) {
        at++;
    }
    if (at == line.end) {
        return LINE_BLANK;
    }
    if (*at == '%' || (*at == '#' && !starts_with_spreadsheet_error((Span){at, line.end}))) {
        return LINE_COMMENT;
    }
    while (at < line.end &&
           (is_blank(*at) || *at == '"' ||
            (given_separator ? *at == given_separator : *at == ',' || *at == ';'))) {
        at++;
    }
    return at == line.end ? LINE_EMPTY_ROW : LINE_CELLS;
}

static inline bool next_line(Table *table) {
    if (!lines_next(table->lines, &table->line, table->error)) {
        return false;
    }
    LineKind kind = table->line.start ? line_kind(table->line, table->given->separator) : LINE_END;
    table->counted += kind == LINE_CELLS || (kind == LINE_EMPTY_ROW && table->counted > 0);
    table->kind = table->counted > table->last_counted ? LINE_END : kind;
    return true;
}

static bool next_cells(Table *table) {
    do {
        if (!next_line(table)) {
            return false;
        }
    } while (table->kind != LINE_CELLS && table->kind != LINE_END);
    return true;
}

static bool rewind_table(Table *table) {
    table->counted = 0;
    return lines_rewind(table->lines, table->error);
}

static void set_separator(Table *table, char separator) {
    table->separator = separator;
    table->liberties = ALLOW_FORTRAN_EXPONENT | (separator == ',' ? 0 : ALLOW_COMMA);
}

static inline bool next_cell(const Table *table, Span *rest, Cell *cell) {
    if (!cell_next(rest, table->separator, table->liberties, cell)) {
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
static inline int64_t place_of(const Table *table, int64_t column, const Pick **pick) {
    if (*pick) {
        return (*pick)->column == column ? (*pick)++->place : NOT_READ;
    }
    return column < table->labels ? NOT_READ : column - table->labels;
}

static bool reads_first_column(const Table *table) {
    return table->picks ? table->picks->column == 0 : table->labels == 0;
}

// Whether an argument says which columns to read.
static bool columns_are_given(const Table *table) {
    return table->picks || table->given->labels != NOT_GIVEN;
}

// Ends the line at a `#` that follows a number. One in `#N/A`, `1.#INF` or a label stays.
static Span cut_comment(const Table *table, Span line) {
    int64_t first_column = table->picks ? table->last_pick : table->labels;
    const char *number_end = NULL;
    Span rest = line;
    Cell cell;
    for (int64_t column = 0; rest.start; column++) {
        const char *start = rest.start;
        if (!next_cell(table, &rest, &cell)) {
            break;
        }
        const char *hash =
            cell.quoted ? NULL : memchr(cell.text.start, '#', span_length(cell.text));
        if (hash && column >= first_column &&
            !starts_with_spreadsheet_error((Span){hash, line.end})) {
            if (hash == cell.text.start && number_end) {
                return (Span){line.start, number_end};
            }
            Cell before;
            if (hash > cell.text.start && hash[-1] != '.' &&
                next_cell(table, &(Span){start, hash}, &before) && before.is_number) {
                return (Span){line.start, hash};
            }
        }
        bool ends_row = cell.is_number || cell_kind(&cell) == CELL_MISSING;
        number_end = ends_row && column >= first_column && rest.start ? rest.start - 1 : NULL;
    }
    return line;
}

static inline Span line_cells(const Table *table) {
    return table->lines->has_hash ? cut_comment(table, table->line) : table->line;
}

static Row describe_row(const Table *table) {
    Row row = {.all_whole = true, .rising = true, .counts_from_zero = true};
    Span rest = line_cells(table);
    const Pick *pick = table->picks;
    int64_t empty = 0, read = 0;
    double previous = 0;
    for (Cell cell; next_cell(table, &rest, &cell); row.cells++) {
        CellKind kind = cell.is_number ? CELL_NUMBER : cell_kind(&cell);
        bool whole = cell.is_number && cell.number.fits;
        if (row.cells == 0) {
            row.first = kind;
            row.first_quoted = cell.quoted;
            row.first_whole = whole;
        }
        if (kind != CELL_EMPTY) {
            int64_t expected = row.width - (row.width > 0 && row.first == CELL_EMPTY);
            row.counts_from_zero &= whole && cell.number.integer == expected;
            row.width = row.cells + 1;
            row.count[CELL_EMPTY] = empty;
            row.bare_numbers += cell.is_number && !cell.quoted;
        }
        if (place_of(table, row.cells, &pick) == NOT_READ) {
            continue;
        }
        row.first_read = read++ == 0 ? kind : row.first_read;
        if (cell.is_number) {
            row.all_whole &= whole;
            row.rising &= row.count[CELL_NUMBER] == 0 || cell.number.value > previous;
            previous = cell.number.value;
        }
        *(kind == CELL_EMPTY ? &empty : &row.count[kind]) += 1;
    }
    return row;
}

static bool is_name(CellKind kind) {
    return kind == CELL_WORD || kind == CELL_DATE;
}

static int64_t count_names(const Row *row) {
    return row->count[CELL_WORD] + row->count[CELL_DATE];
}

static int64_t count_gaps(const Row *row) {
    return row->count[CELL_EMPTY] + row->count[CELL_MISSING] + row->count[CELL_PLACEHOLDER];
}

// Cells that are neither numbers nor gaps.
static int64_t count_texts(const Row *row) {
    return count_names(row) + row->count[CELL_NUMBER_LIKE] + row->count[CELL_BOOL];
}

// Whether the line is a row like the others, perhaps with gaps.
static bool is_regular(const Table *table, const Row *row) {
    const Body *body = &table->body;
    return row->count[CELL_NUMBER] > 0 && count_texts(row) == 0 &&
           (table->picks || (row->width <= body->width && row->cells >= body->width));
}

// ---- The survey ----

// In order of precedence: a row of decimal commas between semicolons also splits at its commas.
static const char separators[] = {';', '\t', ',', BLANKS};

// A line of numbers outvotes several that only have a number among their words, as titles do.
enum { WEAK_VOTE = 1, FULL_VOTE = 4 };

static bool may_separate(const Table *table, char separator) {
    Span line = table->line;
    if (separator == ',' && table->given->decimal == ',') {
        return memchr(line.start, '"', span_length(line)) != NULL; // as in "1,5","2,5"
    }
    return separator == BLANKS || memchr(line.start, separator, span_length(line));
}

// Gaps do not count against a separator: they are errors that another one would hide.
static int vote_of(const Table *table, const Row *row) {
    bool must_cut = table->separator != BLANKS && !table->given->separator;
    if (row->count[CELL_NUMBER] == 0 || (must_cut && row->cells == 1)) {
        return 0;
    }
    bool has_label = !columns_are_given(table) && (is_name(row->first) || row->first == CELL_BOOL);
    return count_texts(row) == has_label ? FULL_VOTE : WEAK_VOTE;
}

static bool splits_at_spaces_too(Table *table, const Row *row) {
    if (table->separator != ',' || row->cells != 2 || row->first != CELL_WORD) {
        return false;
    }
    set_separator(table, BLANKS);
    Row spaced = describe_row(table);
    return vote_of(table, &spaced) == FULL_VOTE && spaced.first == CELL_WORD;
}

// Boyer and Moore's majority vote finds the commonest length.
static void add_to_body(Table *table, Body *body, const Row *row, int vote) {
    body->separator = table->separator;
    body->rows++;
    body->votes += vote;
    body->lead += row->cells == body->cells ? vote : -vote;
    if (body->lead < 0 || (body->lead == 0 && body->labelled > 0)) { // the first may be a title
        body->cells = row->cells;
        body->lead = vote;
        body->width = body->labelled = 0;
        body->has_bare_numbers = false;
    }
    if (row->cells == body->cells && row->width > body->width) {
        body->width = row->width;
        body->line = table->lines->number;
    }
    bool is_text = is_name(row->first) || row->first == CELL_NUMBER_LIKE || row->first == CELL_BOOL;
    body->labelled += is_text ? vote : row->first == CELL_NUMBER ? -vote : 0;
    body->whole_firsts += row->first_whole;
    body->has_bare_numbers |=
        vote == FULL_VOTE && row->cells == body->cells && row->bare_numbers > 0;
    body->spaced_rows += splits_at_spaces_too(table, row);
    table->lines->values += row->count[CELL_NUMBER];
}

// Counts the line for the first separator that makes the most of it. Gives that body, or NULL.
static const Body *survey_line(Table *table, Body *bodies) {
    char given = table->given->separator;
    Row best_row = {0};
    int best = 0, best_vote = 0;
    for (int i = 0; i < (given ? 1 : COUNT_OF(separators)) && best_vote < FULL_VOTE; i++) {
        if (given || may_separate(table, separators[i])) {
            set_separator(table, given ? given : separators[i]);
            Row row = describe_row(table);
            if (vote_of(table, &row) > best_vote) {
                best_vote = vote_of(table, &row);
                best_row = row;
                best = i;
            }
        }
    }
    if (best_vote == 0) {
        return NULL;
    }
    set_separator(table, given ? given : separators[best]);
    add_to_body(table, &bodies[best], &best_row, best_vote);
    return &bodies[best];
}

// For a table with no number at all, so that the error can name a cell.
static char likeliest_separator(const Table *table) {
    const char *separator = separators;
    while (!may_separate(table, *separator)) {
        separator++;
    }
    return table->given->separator ? table->given->separator : *separator;
}

static bool has_seen_enough(const Table *table) {
    const Body *body = &table->body;
    bool far = table->lines->bytes_passed > SURVEY_BYTES;
    if (body->rows == 0) {
        return far && table->counted > table->header + SURVEY_ROWS;
    }
    // Only the whole file can tell a last column of gaps from a separator that ends every row.
    bool width_is_open = table->given->has_missing && body->width < body->cells;
    return (far || body->votes >= SURVEY_ROWS * FULL_VOTE) &&
           (!width_is_open || table->lines->values > MAX_ELEMENTS);
}

static bool survey(Table *table) {
    Body bodies[COUNT_OF(separators)] = {{0}};
    const Body *leader = NULL;
    table->body.separator = BLANKS;
    while (!has_seen_enough(table)) {
        if (!next_cells(table)) {
            return false;
        }
        if (table->kind == LINE_END) {
            break;
        }
        if (table->counted <= table->header) {
            continue;
        }
        const Body *body = survey_line(table, bodies);
        bool loses_ties = body && body != leader && body->cells == 1; // it may be a row cut short
        if (body && body->votes - loses_ties >= table->body.votes) {
            leader = body;
            table->body = *body;
        } else if (!leader) {
            table->body.separator = likeliest_separator(table);
        }
    }
    set_separator(table, table->body.separator);
    if (table->body.cells == 1 && table->separator == BLANKS) {
        table->liberties &= ~(unsigned)ALLOW_COMMA; // among lone numbers, `1,5` may be two
    }
    return rewind_table(table);
}

static bool find_footer(Table *table) {
    int64_t total = 0;
    do {
        total = table->counted;
        if (!next_cells(table)) {
            return false;
        }
        table->lines->values += (int64_t)span_length(table->line); // at least its numbers
    } while (table->kind != LINE_END && total <= MAX_ELEMENTS);
    table->last_counted = total - table->given->footer;
    return rewind_table(table);
}

// ---- The header and the labels ----

// pandas' `,x,y` and `,0,1,2`.
static bool is_corner_header(const Table *table, const Row *row) {
    bool of_names = count_names(row) > 0 && row->count[CELL_NUMBER] == 0 &&
                    count_gaps(row) == reads_first_column(table);
    return row->first == CELL_EMPTY && row->width >= table->body.width &&
           (of_names || row->counts_from_zero);
}

// A line as wide as the rows is a header if it is mostly names, like `name,age,2020`.
static bool is_header(const Table *table, const Row *row) {
    bool labelled = !reads_first_column(table);
    int64_t numbers = row->count[CELL_NUMBER], names = count_names(row);
    return is_name(row->first_read) && count_gaps(row) == 0 &&
           (numbers == 0 || (!labelled && row->all_whole)) &&
           names + labelled > numbers + count_texts(row) - names;
}

// For a line that is not as wide as the rows.
static bool is_title(const Table *table, const Row *row, bool under_header) {
    bool labelled = !reads_first_column(table);
    int64_t numbers = row->count[CELL_NUMBER], names = count_names(row);
    if (row->width < table->body.width && row->cells >= table->body.width) { // padded
        if (count_gaps(row) > 0 || (labelled && under_header)) {
            return false;
        }
    }
    bool starts_with_name = is_name(row->first) || (row->first == CELL_EMPTY && labelled);
    if (labelled || table->picks) {
        return starts_with_name && (names > 0 || row->count[CELL_NUMBER_LIKE] + numbers == 0);
    }
    return starts_with_name && names >= numbers; // as in `Run 7`
}

static bool can_skip(const Table *table, const Row *row, bool under_header) {
    if (is_corner_header(table, row)) {
        return !under_header;
    }
    if (row->width != table->body.width) {
        return is_title(table, row, under_header);
    }
    bool label_is_skipped = columns_are_given(table) && !reads_first_column(table);
    return !under_header && (label_is_skipped || is_name(row->first)) && is_header(table, row);
}

// A line above the data.
typedef struct Above {
    Row row;
    int64_t line;
    bool has_space;
    bool is_prose; // it has a space after a comma
} Above;

static Above describe_above(const Table *table, const Row *row) {
    return (Above){*row, table->lines->number,
                   memchr(table->line.start, ' ', span_length(table->line)) != NULL,
                   memmem(table->line.start, span_length(table->line), ", ", 2) != NULL};
}

// A title may happen to split into as many parts as there are columns. It then differs from the
// header below it in being prose or, where spaces separate cells, by a blank line between them.
static bool is_under_header(const Table *table, const Above *above, const Above *next) {
    bool set_apart = (above->is_prose && !next->is_prose) ||
                     (table->separator == BLANKS && next->line > above->line + 1);
    return above->line > 0 && above->row.width == table->body.width &&
           !(set_apart && (is_header(table, &next->row) || is_corner_header(table, &next->row)));
}

// Moves to the first line that cannot be skipped, and gives the header, or else the last title.
static bool pass_header(Table *table, Above *header, Row *row) {
    while (next_cells(table)) {
        if (table->kind == LINE_END) {
            return true;
        }
        *row = describe_row(table);
        Above next = describe_above(table, row);
        bool under_header = is_under_header(table, header, &next);
        if (table->given->header != NOT_GIVEN ? table->counted > table->header
                                              : !can_skip(table, row, under_header)) {
            return true;
        }
        table->header = larger(table->header, table->counted);
        bool may_be_short_header = row->width == table->body.width - 1 && row->width > 1;
        if (!under_header || row->width == table->body.width || may_be_short_header) {
            *header = next;
        }
    }
    return false;
}

static Heading heading_of(const Table *table, const Above *header, const Row *first_row) {
    const Row *row = &header->row;
    int64_t width = table->body.width;
    bool has_true_cells = !header->is_prose && table->separator != BLANKS;
    if (row->width == width || (row->width > width && has_true_cells)) {
        return row->first == CELL_EMPTY ? HEADING_CORNER : HEADING_FULL;
    }
    bool is_short = row->width > 0 && row->width == width - 1 && row->cells < first_row->cells &&
                    row->bare_numbers == 0 && !header->is_prose &&
                    header->line + 1 == table->lines->number;
    return is_short ? HEADING_SHORT : HEADING_NONE;
}

// Whether every row after the first has a decimal mark, as pandas writes a column of floats.
static bool is_zero_above_floats(const Table *table) {
    return table->body.whole_firsts == 1;
}

static bool is_quoted_unlike_others(const Table *table, const Row *row) {
    bool needs_quotes = table->separator == table->given->decimal && !row->all_whole;
    return row->bare_numbers == 0 && table->body.has_bare_numbers && !needs_quotes;
}

// Why the first row could be a header, or NULL.
static const char *likeness_to_header(const Table *table, const Row *row) {
    int64_t numbers = row->count[CELL_NUMBER];
    if (row->counts_from_zero && (row->width > 1 || is_zero_above_floats(table))) {
        return "it counts the columns from 0";
    }
    if (row->first == CELL_EMPTY && count_gaps(row) == reads_first_column(table) &&
        table->body.labelled != 0) {
        return "only its first cell is empty";
    }
    if (is_quoted_unlike_others(table, row)) {
        return "its numbers are in quotes, unlike those below";
    }
    if (row->first == CELL_WORD && numbers > 1 && row->all_whole && row->rising &&
        count_gaps(row) == 0) {
        return "it is a word and then rising whole numbers";
    }
    return NULL;
}

static bool check_first_row(Table *table, const Above *header, const Row *row) {
    const Row *above = &header->row;
    bool surely_short = table->heading == HEADING_SHORT &&
                        (above->first_quoted || (above->width > 1 && table->separator != BLANKS));
    bool has_header = table->heading == HEADING_FULL || table->heading == HEADING_CORNER;
    if (has_header || surely_short) {
        return true;
    }
    if (!table->given->separator && table->body.rows > 0 &&
        table->body.spaced_rows == table->body.rows) {
        return refuse(table, "the cells could end at the comma or at the space; write "
                             "separator=\",\" or separator=\" \"");
    }
    const char *likeness = likeness_to_header(table, row);
    return table->given->header != NOT_GIVEN || table->body.rows < 2 || !likeness ||
           !is_regular(table, row) ||
           refuse(table,
                  "this row could be a header, as %s; write header=%" PRId64 " to skip it, or "
                  "header=%" PRId64 " to read it",
                  likeness, table->counted, table->counted - 1);
}

static bool refuse_first_column(Table *table, const char *reason) {
    table->lines->number = table->first_line;
    return refuse(table,
                  "the first column could be labels, as %s; write labels=1 to skip it, or "
                  "labels=0 to read it",
                  reason);
}

// A line of one cell above two columns is a title, unless whole numbers start the rows: they may
// be R's row names, or the first halves of numbers with decimal commas.
static bool check_lone_heading(Table *table, const Above *header, const Row *row) {
    table->heading = HEADING_NONE;
    bool may_be_halves = table->separator == ',' && row->all_whole;
    if (table->given->header != NOT_GIVEN || table->body.whole_firsts < table->body.rows ||
        (header->has_space && !may_be_halves)) {
        return true;
    }
    refuse_first_column(table, "the header is one cell short");
    return may_be_halves && advise(table, ", or decimal=\",\" if each row is one number");
}

static bool find_labels(Table *table, const Above *header, const Row *row) {
    if (columns_are_given(table)) {
        return true;
    }
    if (table->heading == HEADING_CORNER && is_corner_header(table, &header->row)) {
        table->labels = 1;
        table->labels_guessed = false;
        return true;
    }
    if (table->labels_guessed) {
        return true;
    }
    switch (table->heading) {
    case HEADING_CORNER: return refuse_first_column(table, "the header has no name for it");
    case HEADING_SHORT:
        if (header->row.width == 1 && !(row->first_quoted && row->bare_numbers > 0)) {
            return check_lone_heading(table, header, row);
        }
        table->labels = 1; // `check_counter` holds them to 1, 2, 3, ...
        return true;
    case HEADING_FULL:
    case HEADING_NONE: break;
    }
    return true;
}

// Looks on from an irregular first row for the end of a header of several lines.
static bool find_header_hint(Table *table, Row row) {
    int64_t hint = table->counted;
    for (int i = 0; i < 4 * SURVEY_ROWS && table->kind != LINE_END; i++) {
        if (!is_regular(table, &row) || is_quoted_unlike_others(table, &row)) {
            hint = table->counted;
        } else if (i > 0) {
            table->header_hint = hint;
            break;
        }
        if (!next_cells(table)) {
            return false;
        }
        row = describe_row(table);
    }
    return true;
}

static bool refuse_no_rows(Table *table) {
    table->lines->number = 0;
    if (table->given->header > 0 || table->given->footer > 0 || columns_are_given(table)) {
        return refuse(table, "holds no row of numbers in the lines and columns that load's "
                             "arguments leave");
    }
    return refuse(table, "holds no row of numbers; for an unusual separator write, say, "
                         "separator=\"|\"; put a label that starts with # or %% in quotes");
}

static bool find_header(Table *table) {
    table->labels_guessed = !columns_are_given(table) && table->body.labelled > 0;
    table->labels += table->labels_guessed;
    Above header = {0};
    Row row = {0};
    if (!pass_header(table, &header, &row)) {
        return false;
    }
    if (table->kind == LINE_END) {
        return refuse_no_rows(table);
    }
    table->first_line = table->lines->number;
    Body *body = &table->body;
    if (body->rows == 0) {
        *body = (Body){.cells = row.cells, .width = row.width, .line = table->first_line};
    }
    if (header.row.width <= body->cells) { // it may name a last column that has only gaps
        body->width = larger(body->width, header.row.width);
    }
    table->heading = heading_of(table, &header, &row);
    return check_first_row(table, &header, &row) && find_labels(table, &header, &row) &&
           find_header_hint(table, row) && rewind_table(table);
}

// ---- Advice for a row that does not load ----

// The `footer=` that would skip this line and those below, or 0 if that would lose too much.
static int64_t find_footer_hint(Table *table, int most_rows_below) {
    Table ahead = *table;
    Error ignored;
    ahead.error = &ignored;
    int64_t line = table->lines->number, last = table->counted, hint = 0;
    for (int rows = 0; rows <= most_rows_below && last - table->counted < 4 * SURVEY_ROWS &&
                       next_cells(&ahead);) {
        if (ahead.kind == LINE_END) {
            int64_t given = table->given->footer;
            hint = (given > 0 ? table->last_counted + given : last) - table->counted + 1;
            break;
        }
        Row row = describe_row(&ahead);
        rows += is_regular(&ahead, &row);
        last = ahead.counted;
    }
    table->lines->number = line;
    return hint;
}

// Names the argument that skips the present line, if there is one. The line is lost.
static bool advise_skipping(Table *table, int most_rows_below) {
    if (table->matrix->rows == 0) {
        return table->header_hint > 0 &&
               advise(table, "; if the line is not data, write header=%" PRId64,
                      table->header_hint);
    }
    int64_t footer = find_footer_hint(table, most_rows_below);
    return footer > 0 &&
           advise(table, "; if the data ends above it, write footer=%" PRId64, footer);
}

// Names the argument that reads only the columns where this row has numbers.
static bool advise_columns(Table *table) {
    enum { MOST_LISTED = 100 };
    char list[MOST_LISTED * 12] = "";
    int64_t column = 0, first = 0, count = 0;
    Span rest = line_cells(table);
    for (Cell cell; next_cell(table, &rest, &cell) && column < table->body.width; column++) {
        if (cell.is_number || cell_kind(&cell) == CELL_MISSING) {
            first = count++ == 0 ? column : first;
            size_t used = strlen(list);
            snprintf(list + used, sizeof list - used, "%s%" PRId64, used ? ", " : "", column);
        }
    }
    if (count > 0 && first + count == column) {
        return advise(table, "; to skip the columns of text, write labels=%" PRId64, first);
    }
    return count > 0 &&
           (count > MOST_LISTED
                ? advise(table, "; list the columns to read in columns=[...]")
                : advise(table, "; to read only the numbers, write columns=[%s]", list));
}

// Whether the cell would be a number under some `decimal=`, which it then names.
static bool advise_mark(Table *table, const Cell *cell) {
    bool found = false;
    for (const char *mark = ".,"; *mark; mark++) {
        Cell tried = *cell;
        cell_parse_grouped(&tried, *mark);
        if (tried.is_number) {
            advise(table, "%s decimal=\"%c\" for %.15g", found ? ", or" : "; write", *mark,
                   tried.number.value);
            found = true;
        }
    }
    return found;
}

static bool refuse_gap(Table *table, const Cell *cell, int64_t column) {
    if (cell->text.start == cell->text.end) {
        (void)refuse(table, "the cell in column %" PRId64 " is empty", column + 1);
    } else {
        (void)refuse(table, "`%s` in column %" PRId64 " is not a number", cell_excerpt(cell).text,
                     column + 1);
    }
    advise(table, "; write missing=nan, or another value for such cells");
    if (column == 0 && table->matrix->rows == 0 && !table->picks && table->body.whole_firsts == 0 &&
        table->body.labelled == 0) {
        advise(table, "; or labels=1 to skip the column");
    }
    // A row with numbers is data, unless more of a header follows it.
    return table->matrix->rows == 0 &&
           (describe_row(table).count[CELL_NUMBER] == 0 || table->header_hint > table->counted) &&
           advise_skipping(table, 0);
}

static bool refuse_cell(Table *table, const Cell *cell, int64_t column) {
    Excerpt shown = cell_excerpt(cell);
    (void)refuse(table, "`%s` in column %" PRId64 " is not a number", shown.text, column + 1);
    if (advise_mark(table, cell)) {
        return false;
    }
    if (strchr(shown.text, '|') && !table->given->separator) {
        return advise(table, "; write separator=\"|\" if that separates the cells");
    }
    CellKind kind = cell_kind(cell);
    if (strchr(shown.text, '?') && !memchr(cell->text.start, '?', span_length(cell->text))) {
        advise(table, "; each ? is a byte outside ASCII, as in a typographic minus sign or space");
    } else if (kind == CELL_BOOL) {
        advise(table, "; save true and false as 1 and 0");
    } else if (kind == CELL_PLACEHOLDER) {
        advise(table, "; in the file, write nan for a missing value");
    } else if (kind == CELL_NUMBER_LIKE) {
        advise(table, "; a number takes no unit, brackets or sign other than a leading + or -");
    }
    bool in_every_row = table->matrix->rows == 0 && table->header_hint == 0;
    return in_every_row ? !table->picks && advise_columns(table) : advise_skipping(table, 0);
}

static bool refuse_length(Table *table, int64_t width) {
    const Body *body = &table->body;
    (void)refuse(table, "the row has %" PRId64 " cell%s, but line %" PRId64 " has %" PRId64, width,
                 width == 1 ? "" : "s", body->line, body->width);
    if (width > body->width && width <= body->cells) {
        return advise(table, "; write missing=nan, or another value for the empty cells there");
    }
    if (table->separator == ',' && width + body->width == 3 && !table->given->separator) {
        advise(table, "; if each row is one number, write decimal=\",\"");
    }
    return advise_skipping(table, 0);
}

// ---- The rows ----

// The values that the table is known to have: those read, or once it is large, those ahead too.
static bool count_known(Table *table, int64_t *count) {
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
static bool grow(Table *table, int64_t count) {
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

static inline bool make_room_for_row(Table *table) {
    int64_t count = (table->matrix->rows + 1) * table->matrix->cols;
    return (size_t)count <= table->capacity || grow(table, count);
}

static inline bool store_number(Matrix *matrix, int64_t index, const Decimal *number) {
    int64_t integer;
    return type_is_float(matrix->type)
               ? store_real(matrix->type, matrix->data, index, number->value)
               : decimal_to_integer(number, &integer) &&
                     store_integer(matrix->type, matrix->data, index, integer);
}

static bool refuse_number(Table *table, const Decimal *number, const char *text, int64_t column) {
    Type type = table->matrix->type;
    int64_t integer;
    return refuse(table, "%s cannot hold `%s`, in column %" PRId64 "; load the file as %s",
                  type_name(type), text, column + 1,
                  type_name(wider_type(type, decimal_to_integer(number, &integer))));
}

static bool store_missing(Table *table, int64_t index, int64_t column) {
    const Decimal *missing = &table->given->missing;
    return store_number(table->matrix, index, missing) ||
           refuse_number(table, missing, "missing", column);
}

// 1,234 might; 0,234 and 1,23 and 1234,567 cannot.
static bool might_group_thousands(const Cell *cell) {
    Cell grouped = *cell;
    cell_parse_grouped(&grouped, cell->number.mark == ',' ? '.' : ',');
    return grouped.is_number;
}

static bool note_mark(Table *table, const Cell *cell) {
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
           advise(table, ", or write decimal=\"%c\" if the other groups thousands",
                  may_group ? table->mark : mark);
}

static bool check_mark(Table *table) {
    if (!table->mark || table->mark_is_clear) {
        return true;
    }
    const char *text = table->mark_cell.text;
    table->lines->number = table->mark_line;
    (void)refuse(table, "`%s` has two meanings", text);
    advise_mark(table, &(Cell){.text = {text, text + strlen(text)}});
    return false;
}

static bool store_other(Table *table, const Cell *cell, int64_t index, int64_t column) {
    CellKind kind = cell_kind(cell);
    if (kind != CELL_EMPTY && kind != CELL_MISSING) {
        return refuse_cell(table, cell, column);
    }
    return table->given->has_missing ? store_missing(table, index, column)
                                     : refuse_gap(table, cell, column);
}

static bool store_cell(Table *table, const Cell *cell, int64_t index, int64_t column) {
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

static bool refuse_label(Table *table, const Cell *label) {
    bool is_empty = label->text.start == label->text.end;
    (void)refuse(table, "`%s` in column 1 could be data or a label", cell_excerpt(label).text);
    if (!label->is_number && advise_mark(table, label)) {
        return advise(table, "; or labels=1 to skip the column");
    }
    if (is_empty) {
        (void)refuse(table, "the cell in column 1 is empty, where other rows have a label");
    }
    if (table->matrix->rows == 0 && table->header_hint > 0 &&
        describe_row(table).count[CELL_NUMBER] == 0) {
        return advise_skipping(table, 0);
    }
    return advise(table, "; write labels=1 to skip the column%s",
                  is_empty ? "" : ", or save it as plain numbers to read it");
}

static bool check_label(Table *table, const Cell *label) {
    enum { SUMMARY_ROWS = 8 }; // such as a mean and a count, under the total
    if (table->given->footer == NOT_GIVEN && is_total(label->text)) {
        (void)refuse(table, "the row `%s` could be a summary; write footer=0 to read it",
                     cell_excerpt(label).text);
        return advise_skipping(table, SUMMARY_ROWS);
    }
    if (!table->labels_guessed) {
        return true;
    }
    CellKind kind = cell_kind(label);
    return is_name(kind) || kind == CELL_MISSING || kind == CELL_PLACEHOLDER ||
           refuse_label(table, label);
}

static inline void follow_counter(Table *table, const Cell *cell) {
    int64_t row = table->matrix->rows;
    bool whole = cell->is_number && cell->number.fits;
    if (row == 0 && whole && (cell->number.integer == 0 || cell->number.integer == 1)) {
        table->first_value = cell->number.integer;
    }
    table->counting = whole && cell->number.integer == table->first_value + row;
}

static bool check_counter(Table *table) {
    const Matrix *matrix = table->matrix;
    if (columns_are_given(table) || table->labels_guessed) {
        return true;
    }
    if (table->heading == HEADING_SHORT) {
        bool by_r = table->counting && table->first_value == 1 && matrix->rows > 1;
        return by_r || refuse_first_column(table, "the header is one cell short");
    }
    return table->heading != HEADING_NONE || !table->counting || matrix->rows < 3 ||
           matrix->cols < 2 || refuse_first_column(table, "it has no name and counts the rows");
}

// Free text may follow the columns that are picked. If numbers do, a row of another length
// has probably shifted its cells.
static bool check_picked_length(Table *table, int64_t cells, int64_t width, bool numbers_follow) {
    if (cells <= table->last_pick) {
        (void)refuse(table,
                     "the row has %" PRId64 " cell%s, so no column %" PRId64 " counting "
                     "from 0",
                     cells, cells == 1 ? "" : "s", table->last_pick);
        return advise_skipping(table, 0);
    }
    table->numbers_follow |= numbers_follow && table->matrix->rows == 0;
    return (width <= table->body.cells && cells >= table->body.width) ||
           !(numbers_follow || table->numbers_follow) || refuse_length(table, width);
}

// Stores up to `most` bare numbers, and gives their count. It stops before any cell that needs a
// second look, so that most of a large table passes through this short loop alone.
static inline int64_t store_plain_cells(const Table *table, Span *rest, int64_t index,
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
        const char *after = decimal_scan((Span){at, end}, table->liberties, &number);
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

static bool read_row(Table *table) {
    const int64_t cols = table->matrix->cols, start = table->matrix->rows * cols;
    const Pick *pick = table->picks;
    int64_t column = 0, width = 0;
    bool numbers_follow = false;
    for (Span rest = line_cells(table);; column++) {
        if (!pick && column >= table->labels && (column > 0 || !table->counting)) {
            int64_t done = column - table->labels;
            int64_t count = store_plain_cells(table, &rest, start + done, cols - done);
            column += count;
            width = count > 0 ? column : width;
        }
        Cell cell;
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
                      refuse_length(table, width);
}

// Rows of separators alone. They are rows only if more data follows.
typedef struct EmptyRows {
    int64_t count, line;
} EmptyRows;

static bool is_empty_row_of_table(const Table *table) {
    if (table->kind == LINE_BLANK) { // tabs alone look blank, but may be a row
        return table->separator == '\t' && table->body.width > 1 &&
               describe_row(table).cells >= table->body.width;
    }
    return table->separator != BLANKS || table->body.width > 1;
}

// Above the first row, they are inside the table only if they lie under its header.
static void note_empty_row(const Table *table, EmptyRows *empty) {
    bool inside = table->matrix->rows > 0 || table->heading != HEADING_NONE ||
                  (table->given->header != NOT_GIVEN && table->given->has_missing);
    if (inside && is_empty_row_of_table(table) && empty->count++ == 0) {
        empty->line = table->lines->number;
    }
}

static bool fill_empty_rows(Table *table, EmptyRows *empty) {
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

static bool refuse_empty_rows(Table *table, const EmptyRows *empty) {
    table->lines->number = empty->line;
    (void)refuse(table, "the row has only separators; write missing=nan to read it as a row, or ");
    return table->matrix->rows == 0 && table->counted - 1 == table->header + empty->count
               ? advise(table, "header=%" PRId64 " to skip it", table->counted - 1)
               : advise(table, "delete the line");
}

static bool add_row(Table *table, EmptyRows *empty) {
    if ((empty->count > 0 && table->given->has_missing && !fill_empty_rows(table, empty)) ||
        !make_room_for_row(table) || !read_row(table) ||
        (empty->count > 0 && !refuse_empty_rows(table, empty))) {
        return false;
    }
    table->matrix->rows++;
    return true;
}

// Octave's own format gives each variable a `# name:` line and then a `# type:` line.
static bool check_declared_layout(Table *table) {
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
        int64_t footer = find_footer_hint(table, 4 * SURVEY_ROWS) - 1;
        (void)refuse(table, "a second Octave variable starts here; save one to a file");
        return footer > 0 && advise(table, ", or write footer=%" PRId64 " for the first", footer);
    }
    return span_is(line, "# type: matrix") || table->given->header != NOT_GIVEN ||
           refuse(table,
                  "Octave's `%s` is not laid out as a table; save full(double(A)) with "
                  "`save -ascii`, or write header=%" PRId64 " to read the numbers as they stand",
                  excerpt(line.start, span_length(line)).text, table->header);
}

static bool check_comment(Table *table) {
    if (table->counted < table->header) {
        return table->given->header != NOT_GIVEN || check_declared_layout(table);
    }
    if (!reads_first_column(table)) {
        Row row = describe_row(table);
        if (is_regular(table, &row) && row.cells >= table->body.width &&
            row.width <= table->body.cells) {
            return refuse(table, "the line could be a comment or a labelled row; put its label in "
                                 "quotes to read it, or delete the line");
        }
    }
    return check_declared_layout(table);
}

static bool read_line(Table *table, EmptyRows *empty) {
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

static bool read_rows(Table *table) {
    Matrix *matrix = table->matrix;
    matrix->cols = table->picks ? table->given->column_count : table->body.width - table->labels;
    if (matrix->cols < 1) {
        return refuse_no_rows(table);
    }
    table->counting = true;
    EmptyRows empty = {0};
    do {
        if (!next_line(table) || !read_line(table, &empty)) {
            return false;
        }
    } while (table->kind != LINE_END);
    if (larger(matrix->rows, matrix->cols) > MAX_DIMENSION) {
        return refuse(table, "the matrix is beyond the limit of 2^31-1 rows or columns");
    }
    return check_mark(table) && check_counter(table);
}

static int compare_picks(const void *a, const void *b) {
    int64_t left = ((const Pick *)a)->column, right = ((const Pick *)b)->column;
    return (left > right) - (left < right);
}

static bool sort_picks(Table *table) {
    int64_t count = table->given->column_count;
    Pick *picks = table->picks = allocate((size_t)count + 1, sizeof(Pick), table->error);
    if (!picks) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        picks[i] = (Pick){table->given->columns[i], i};
    }
    qsort(picks, (size_t)count, sizeof(Pick), compare_picks);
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

static void note_skipped(const Table *table) {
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
    Table table = {.lines = lines,
                   .error = error,
                   .given = options,
                   .last_counted = INT64_MAX,
                   .header = larger(options->header, 0),
                   .labels = larger(options->labels, 0),
                   .matrix = matrix};
    matrix->type = type ? *type : TYPE_F64;
    lines->quotes = true;
    lines->separator = options->separator;
    bool done = (options->column_count == 0 || sort_picks(&table)) &&
                (options->footer <= 0 || find_footer(&table)) && survey(&table) &&
                find_header(&table) && read_rows(&table);
    if (done) {
        note_skipped(&table);
    }
    free(table.picks);
    return done;
}
