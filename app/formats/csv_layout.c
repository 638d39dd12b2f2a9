// Works out a table's layout: its separator, header, footer and labels.
#include "base/numbers.h"
#include "base/system.h"
#include "formats/csv_reader.h"

#include <inttypes.h>
#include <string.h>

// ---- Sniffing the separator and the shape of a row ----

// In order of precedence: a row of decimal commas between semicolons also splits at its commas.
static const char separators[] = {';', '\t', ',', BLANKS};

// A line of numbers outvotes several that only have a number among their words, as titles do.
enum { WEAK_VOTE = 1, FULL_VOTE = 4 };

static bool may_separate(const CsvReader *table, char separator) {
    Span line = table->line;
    if (separator == ',' && table->given->decimal == ',') {
        return memchr(line.start, '"', span_length(line)) != NULL; // as in "1,5","2,5"
    }
    return separator == BLANKS || memchr(line.start, separator, span_length(line));
}

// Gaps do not count against a separator: they are errors that another one would hide.
static int vote_of(const CsvReader *table, const RowSummary *row) {
    bool must_cut = table->separator != BLANKS && !table->given->separator;
    if (row->count[CELL_NUMBER] == 0 || (must_cut && row->cells == 1)) {
        return 0;
    }
    bool has_label = !columns_are_given(table) && (is_name(row->first) || row->first == CELL_BOOL);
    return count_texts(row) == has_label ? FULL_VOTE : WEAK_VOTE;
}

static bool splits_at_spaces_too(CsvReader *table, const RowSummary *row) {
    if (table->separator != ',' || row->cells != 2 || row->first != CELL_WORD) {
        return false;
    }
    csv_set_separator(table, BLANKS);
    RowSummary spaced = csv_summarise_row(table);
    return vote_of(table, &spaced) == FULL_VOTE && spaced.first == CELL_WORD;
}

static void note_halves(const CsvReader *table, BodyShape *body) {
    Span line = line_cells(table);
    TextCell cell;
    if (table->separator == ',' && cell_next(&line, ';', ALLOW_COMMA, &cell) && !line.start &&
        cell.is_number && cell.number.mark == ',') {
        const char *comma = memchr(cell.text.start, ',', span_length(cell.text));
        body->halved_rows++;
        body->has_stray_zero |=
            span_starts_with(cell.text, "-0,") ||
            (comma[1] == '0' && comma + 2 < cell.text.end && is_numeral(comma[2]));
    }
}

// Boyer and Moore's majority vote finds the commonest length.
static void add_to_body(CsvReader *table, BodyShape *body, const RowSummary *row, int vote) {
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
    note_halves(table, body);
    body->spaced_rows += splits_at_spaces_too(table, row);
    table->lines->values += row->count[CELL_NUMBER];
}

// Counts the line for the first separator that makes the most of it. Gives that body, or NULL.
static const BodyShape *sniff_line(CsvReader *table, BodyShape *bodies) {
    char given = table->given->separator;
    RowSummary best_row = {0};
    int best = 0, best_vote = 0;
    for (int i = 0; i < (given ? 1 : COUNT_OF(separators)) && best_vote < FULL_VOTE; i++) {
        if (given || may_separate(table, separators[i])) {
            csv_set_separator(table, given ? given : separators[i]);
            RowSummary row = csv_summarise_row(table);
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
    csv_set_separator(table, given ? given : separators[best]);
    add_to_body(table, &bodies[best], &best_row, best_vote);
    return &bodies[best];
}

// For a table with no number at all, so that the error can name a cell.
static char likeliest_separator(const CsvReader *table) {
    const char *separator = separators;
    while (!may_separate(table, *separator)) {
        separator++;
    }
    return table->given->separator ? table->given->separator : *separator;
}

static bool has_seen_enough(const CsvReader *table) {
    const BodyShape *body = &table->body;
    bool far = table->lines->bytes_passed > SNIFF_BYTES;
    if (body->rows == 0) {
        return far && table->counted > table->header + SNIFF_ROWS;
    }
    // Only the whole file can tell a last column of gaps from a separator that ends every row.
    bool width_is_open = table->given->has_missing && body->width < body->cells;
    return (far || body->votes >= SNIFF_ROWS * FULL_VOTE) &&
           (!width_is_open || table->lines->values > MAX_ELEMENTS);
}

static bool sniff(CsvReader *table) {
    BodyShape bodies[COUNT_OF(separators)] = {{0}};
    const BodyShape *leader = NULL;
    table->body.separator = BLANKS;
    while (!has_seen_enough(table)) {
        if (!csv_next_cells(table)) {
            return false;
        }
        if (table->kind == LINE_END) {
            break;
        }
        if (table->counted <= table->header) {
            continue;
        }
        const BodyShape *body = sniff_line(table, bodies);
        bool loses_ties = body && body != leader && body->cells == 1; // it may be a row cut short
        if (body && body->votes - loses_ties >= table->body.votes) {
            leader = body;
            table->body = *body;
        } else if (!leader) {
            table->body.separator = likeliest_separator(table);
        }
    }
    csv_set_separator(table, table->body.separator);
    if (table->body.cells == 1 && table->separator == BLANKS) {
        table->parse_flags &= ~(unsigned)ALLOW_COMMA; // among lone numbers, `1,5` may be two
    }
    return csv_rewind(table);
}

static bool find_footer(CsvReader *table) {
    int64_t total = 0;
    do {
        total = table->counted;
        if (!csv_next_cells(table)) {
            return false;
        }
        table->lines->values += (int64_t)span_length(table->line); // at least its numbers
    } while (table->kind != LINE_END && total <= MAX_ELEMENTS);
    table->last_counted = total - table->given->footer;
    return csv_rewind(table);
}

// ---- The header and the labels ----

// pandas' `,x,y` and `,0,1,2`.
static bool is_corner_header(const CsvReader *table, const RowSummary *row) {
    bool of_names = count_names(row) > 0 && row->count[CELL_NUMBER] == 0 &&
                    count_gaps(row) == reads_first_column(table);
    return row->first == CELL_EMPTY && row->width >= table->body.width &&
           (of_names || row->counts_from_zero);
}

// A line as wide as the rows is a header if it is mostly names, like `name,age,2020`.
static bool is_header(const CsvReader *table, const RowSummary *row) {
    bool labelled = !reads_first_column(table);
    int64_t numbers = row->count[CELL_NUMBER], names = count_names(row);
    return is_name(row->first_read) && count_gaps(row) == 0 &&
           (numbers == 0 || (!labelled && row->all_whole)) &&
           names + labelled > numbers + count_texts(row) - names;
}

// For a line that is not as wide as the rows.
static bool is_title(const CsvReader *table, const RowSummary *row, bool under_header) {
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

static bool can_skip(const CsvReader *table, const RowSummary *row, bool under_header) {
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
typedef struct HeaderLine {
    RowSummary row;
    int64_t line;
    bool has_space;
    bool is_prose; // it has a space after a comma
} HeaderLine;

static HeaderLine describe_above(const CsvReader *table, const RowSummary *row) {
    return (HeaderLine){*row, table->lines->number,
                        memchr(table->line.start, ' ', span_length(table->line)) != NULL,
                        memmem(table->line.start, span_length(table->line), ", ", 2) != NULL};
}

// A title may happen to split into as many parts as there are columns. It then differs from the
// header below it in being prose or, where spaces separate cells, by a blank line between them.
static bool is_under_header(const CsvReader *table, const HeaderLine *above,
                            const HeaderLine *next) {
    bool set_apart = (above->is_prose && !next->is_prose) ||
                     (table->separator == BLANKS && next->line > above->line + 1);
    return above->line > 0 && above->row.width == table->body.width &&
           !(set_apart && (is_header(table, &next->row) || is_corner_header(table, &next->row)));
}

// Moves to the first line that cannot be skipped, and gives the header, or else the last title.
static bool pass_header(CsvReader *table, HeaderLine *header, RowSummary *row) {
    while (csv_next_cells(table)) {
        if (table->kind == LINE_END) {
            return true;
        }
        *row = csv_summarise_row(table);
        HeaderLine next = describe_above(table, row);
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

static Heading heading_of(const CsvReader *table, const HeaderLine *header,
                          const RowSummary *first_row) {
    const RowSummary *row = &header->row;
    int64_t width = table->body.width;
    bool has_true_cells = !header->is_prose && table->separator != BLANKS;
    if (row->first == CELL_EMPTY &&
        (row->width == width || (row->width > width && has_true_cells))) {
        return HEADING_CORNER;
    }
    if (row->width == width) {
        return HEADING_FULL;
    }
    bool is_short = row->width > 0 && row->width == width - 1 && row->cells < first_row->cells &&
                    row->bare_numbers == 0 && !header->is_prose &&
                    header->line + 1 == table->lines->number;
    return is_short ? HEADING_SHORT : HEADING_NONE;
}

// Whether every row after the first has a decimal mark, as pandas writes a column of floats.
static bool is_zero_above_floats(const CsvReader *table) {
    return table->body.whole_firsts == 1;
}

static bool is_quoted_unlike_others(const CsvReader *table, const RowSummary *row) {
    bool needs_quotes = table->separator == table->given->decimal && !row->all_whole;
    return row->bare_numbers == 0 && table->body.has_bare_numbers && !needs_quotes;
}

static bool lacks_only_first_cell(const CsvReader *table, const RowSummary *row) {
    return row->first == CELL_EMPTY && count_gaps(row) == reads_first_column(table) &&
           table->body.labelled != 0;
}

// Why the first row could be a header, or NULL.
static const char *likeness_to_header(const CsvReader *table, const RowSummary *row) {
    int64_t numbers = row->count[CELL_NUMBER];
    if (row->counts_from_zero && (row->width > 1 || is_zero_above_floats(table))) {
        return "it counts the columns from 0";
    }
    if (lacks_only_first_cell(table, row)) {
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

// An empty first cell needs an argument of its own, whichever way the row is taken.
static bool refuse_first_row(CsvReader *table, const RowSummary *row, const char *likeness) {
    const char *if_skipped = "", *if_read = "";
    if (lacks_only_first_cell(table, row) && !columns_are_given(table)) {
        if_skipped = table->labels_guessed ? "" : ", labels=1";
        if_read = table->labels_guessed       ? ", labels=1"
                  : table->given->has_missing ? ""
                                              : ", missing=nan";
    }
    return refuse(table,
                  "this row could be a header, as %s; write header=%" PRId64 "%s to skip it%s, or "
                  "header=%" PRId64 "%s to read it",
                  likeness, table->counted, if_skipped, *if_skipped ? " and the first column" : "",
                  table->counted - 1, if_read);
}

// With no header to count the columns, the rows alone must show the separator.
static bool check_separator(CsvReader *table) {
    const BodyShape *body = &table->body;
    if (table->given->separator || body->rows == 0) {
        return true;
    }
    if (body->spaced_rows == body->rows) {
        return refuse(table, "the cells could end at the comma or at the space; write "
                             "separator=\",\" or separator=\" \"");
    }
    return table->given->decimal || body->halved_rows < body->rows || !body->has_stray_zero ||
           refuse(table, "each row could be one number or two; write decimal=\",\" for one, or "
                         "separator=\",\" for two");
}

static bool check_first_row(CsvReader *table, const HeaderLine *header, const RowSummary *row) {
    const RowSummary *above = &header->row;
    bool surely_short = table->heading == HEADING_SHORT &&
                        (above->first_quoted || (above->width > 1 && table->separator != BLANKS));
    bool has_header = table->heading == HEADING_FULL || table->heading == HEADING_CORNER;
    if (has_header || surely_short) {
        return true;
    }
    if (!check_separator(table)) {
        return false;
    }
    const char *likeness = likeness_to_header(table, row);
    return table->given->header != NOT_GIVEN || table->body.rows < 2 || !likeness ||
           !is_regular(table, row) || refuse_first_row(table, row, likeness);
}

// A line of one cell above two columns is a title, unless whole numbers start the rows: they may
// be R's row names, or the first halves of numbers with decimal commas.
static bool check_lone_heading(CsvReader *table, const HeaderLine *header, const RowSummary *row) {
    table->heading = HEADING_NONE;
    bool may_be_halves = table->separator == ',' && row->all_whole;
    if (table->given->header != NOT_GIVEN || table->body.whole_firsts < table->body.rows ||
        (header->has_space && !may_be_halves)) {
        return true;
    }
    csv_refuse_first_column(table, "the header is one cell short");
    return may_be_halves && csv_hint(table, ", or decimal=\",\" if each row is one number");
}

static bool find_labels(CsvReader *table, const HeaderLine *header, const RowSummary *row) {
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
    case HEADING_CORNER: return csv_refuse_first_column(table, "the header has no name for it");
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
static bool find_header_hint(CsvReader *table, RowSummary row) {
    int64_t hint = table->counted;
    for (int i = 0; i < 4 * SNIFF_ROWS && table->kind != LINE_END; i++) {
        if (!is_regular(table, &row) || is_quoted_unlike_others(table, &row)) {
            hint = table->counted;
        } else if (i > 0) {
            table->header_hint = hint;
            break;
        }
        if (!csv_next_cells(table)) {
            return false;
        }
        row = csv_summarise_row(table);
    }
    return true;
}

static bool find_header(CsvReader *table) {
    table->labels_guessed = !columns_are_given(table) && table->body.labelled > 0;
    table->labels += table->labels_guessed;
    HeaderLine header = {0};
    RowSummary row = {0};
    if (!pass_header(table, &header, &row)) {
        return false;
    }
    if (table->kind == LINE_END) {
        return csv_refuse_no_rows(table);
    }
    table->first_line = table->lines->number;
    BodyShape *body = &table->body;
    if (body->rows == 0) {
        *body = (BodyShape){.cells = row.cells, .width = row.width, .line = table->first_line};
    }
    // A header may name last columns that have only gaps. A title with gaps of its own names none.
    table->filled_width = body->width;
    int64_t corner = header.row.first == CELL_EMPTY && reads_first_column(table);
    if (header.row.width <= body->cells && header.row.count[CELL_EMPTY] == corner) {
        body->width = larger(body->width, header.row.width);
    }
    table->heading = heading_of(table, &header, &row);
    return check_first_row(table, &header, &row) && find_labels(table, &header, &row) &&
           find_header_hint(table, row) && csv_rewind(table);
}

bool csv_find_layout(CsvReader *table) {
    return (table->given->footer <= 0 || find_footer(table)) && sniff(table) && find_header(table);
}
