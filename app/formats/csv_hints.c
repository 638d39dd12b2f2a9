// Errors for a table that does not load, with the arguments of `load` that would settle them.
#include "formats/csv_reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool csv_hint(CsvReader *table, const char *format, ...) {
    char *message = table->error->message;
    size_t used = strlen(message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof table->error->message - used, format, arguments);
    va_end(arguments);
    return false;
}

bool csv_refuse_no_rows(CsvReader *table) {
    table->lines->number = 0;
    if (table->given->header > 0 || table->given->footer > 0 || columns_are_given(table)) {
        return refuse(table, "holds no row of numbers in the lines and columns that load's "
                             "arguments leave");
    }
    return refuse(table, "holds no row of numbers; for an unusual separator write, say, "
                         "separator=\"|\"; put a label that starts with # or %% in quotes");
}

bool csv_refuse_first_column(CsvReader *table, const char *reason) {
    table->lines->number = table->first_line;
    return refuse(table,
                  "the first column could be labels, as %s; write labels=1 to skip it, or "
                  "labels=0 to read it",
                  reason);
}

int64_t csv_footer_to_suggest(CsvReader *table, int most_rows_below) {
    CsvReader ahead = *table;
    Error ignored;
    ahead.error = &ignored;
    int64_t line = table->lines->number, last = table->counted, hint = 0;
    for (int rows = 0; rows <= most_rows_below && last - table->counted < 4 * SNIFF_ROWS &&
                       csv_next_cells(&ahead);) {
        if (ahead.kind == LINE_END) {
            int64_t given = table->given->footer;
            hint = (given > 0 ? table->last_counted + given : last) - table->counted + 1;
            break;
        }
        RowSummary row = csv_summarise_row(&ahead);
        rows += is_regular(&ahead, &row);
        last = ahead.counted;
    }
    table->lines->number = line;
    return hint;
}

bool csv_hint_skipping(CsvReader *table, int most_rows_below) {
    if (table->matrix->rows == 0) {
        return table->header_hint > 0 &&
               csv_hint(table, "; if the line is not data, write header=%" PRId64,
                        table->header_hint);
    }
    int64_t footer = csv_footer_to_suggest(table, most_rows_below);
    return footer > 0 &&
           csv_hint(table, "; if the data ends above it, write footer=%" PRId64, footer);
}

// Names the argument that reads only the columns where this row has numbers.
static bool hint_columns(CsvReader *table) {
    enum { MOST_LISTED = 100 };
    char list[MOST_LISTED * 12] = "";
    int64_t column = 0, first = 0, count = 0;
    Span rest = line_cells(table);
    for (TextCell cell; next_cell(table, &rest, &cell) && column < table->body.width; column++) {
        if (cell.is_number || cell_kind(&cell) == CELL_MISSING) {
            first = count++ == 0 ? column : first;
            size_t used = strlen(list);
            snprintf(list + used, sizeof list - used, "%s%" PRId64, used ? ", " : "", column);
        }
    }
    if (count > 0 && first + count == column) {
        return csv_hint(table, "; to skip the columns of text, write labels=%" PRId64, first);
    }
    return count > 0 &&
           (count > MOST_LISTED
                ? csv_hint(table, "; list the columns to read in columns=[...]")
                : csv_hint(table, "; to read only the numbers, write columns=[%s]", list));
}

bool csv_hint_decimal(CsvReader *table, const TextCell *cell) {
    bool found = false;
    for (const char *mark = ".,"; *mark; mark++) {
        TextCell tried = *cell;
        cell_parse_grouped(&tried, *mark);
        if (tried.is_number) {
            csv_hint(table, "%s decimal=\"%c\" for %.15g", found ? ", or" : "; write", *mark,
                     tried.number.value);
            found = true;
        }
    }
    return found;
}

bool csv_refuse_gap(CsvReader *table, const TextCell *cell, int64_t column) {
    if (cell->text.start == cell->text.end) {
        (void)refuse(table, "the cell in column %" PRId64 " is empty", column + 1);
    } else {
        (void)refuse(table, "`%s` in column %" PRId64 " is not a number", cell_excerpt(cell).text,
                     column + 1);
    }
    csv_hint(table, "; write missing=nan, or another value for such cells");
    if (column >= table->filled_width && !table->picks) {
        return hint_columns(table);
    }
    if (column == 0 && table->matrix->rows == 0 && !table->picks && table->body.whole_firsts == 0 &&
        table->body.labelled == 0) {
        csv_hint(table, "; or labels=1 to skip the column");
    }
    // A row with numbers is data, unless more of a header follows it.
    return table->matrix->rows == 0 &&
           (csv_summarise_row(table).count[CELL_NUMBER] == 0 ||
            table->header_hint > table->counted) &&
           csv_hint_skipping(table, 0);
}

bool csv_refuse_cell(CsvReader *table, const TextCell *cell, int64_t column) {
    Excerpt shown = cell_excerpt(cell);
    (void)refuse(table, "`%s` in column %" PRId64 " is not a number", shown.text, column + 1);
    if (csv_hint_decimal(table, cell)) {
        return false;
    }
    if (strchr(shown.text, '|') && !table->given->separator) {
        return csv_hint(table, "; write separator=\"|\" if that separates the cells");
    }
    CellKind kind = cell_kind(cell);
    if (strchr(shown.text, '?') && !memchr(cell->text.start, '?', span_length(cell->text))) {
        csv_hint(table,
                 "; each ? is a byte outside ASCII, as in a typographic minus sign or space");
    } else if (kind == CELL_BOOL) {
        csv_hint(table, "; save true and false as 1 and 0");
    } else if (kind == CELL_PLACEHOLDER) {
        csv_hint(table, "; in the file, write nan for a missing value");
    } else if (kind == CELL_NUMBER_LIKE) {
        csv_hint(table, "; a number takes no unit, brackets or sign other than a leading + or -");
    }
    bool in_every_row = table->matrix->rows == 0 && table->header_hint == 0;
    return in_every_row ? !table->picks && hint_columns(table) : csv_hint_skipping(table, 0);
}

bool csv_refuse_length(CsvReader *table, int64_t width) {
    const BodyShape *body = &table->body;
    (void)refuse(table, "the row has %" PRId64 " cell%s, but line %" PRId64 " has %" PRId64, width,
                 width == 1 ? "" : "s", body->line, body->width);
    if (width > body->width && width <= body->cells) {
        return csv_hint(table, "; write missing=nan, or another value for the empty cells there");
    }
    if (table->separator == ',' && width + body->width == 3 && !table->given->separator) {
        csv_hint(table, "; if each row is one number, write decimal=\",\"");
    }
    return csv_hint_skipping(table, 0);
}
