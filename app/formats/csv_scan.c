// Steps through a table's lines, and summarises the cells of one.
#include "formats/csv_reader.h"

#include <string.h>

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

bool csv_next_line(CsvReader *table) {
    if (!lines_next(table->lines, &table->line, table->error)) {
        return false;
    }
    LineKind kind = table->line.start ? line_kind(table->line, table->given->separator) : LINE_END;
    table->counted += kind == LINE_CELLS || (kind == LINE_EMPTY_ROW && table->counted > 0);
    table->kind = table->counted > table->last_counted ? LINE_END : kind;
    return true;
}

bool csv_next_cells(CsvReader *table) {
    do {
        if (!csv_next_line(table)) {
            return false;
        }
    } while (table->kind != LINE_CELLS && table->kind != LINE_END);
    return true;
}

bool csv_rewind(CsvReader *table) {
    table->counted = 0;
    return lines_rewind(table->lines, table->error);
}

void csv_set_separator(CsvReader *table, char separator) {
    table->separator = separator;
    table->parse_flags = ALLOW_FORTRAN_EXPONENT | (separator == ',' ? 0 : ALLOW_COMMA);
}

Span csv_cut_comment(const CsvReader *table, Span line) {
    int64_t first_column = table->picks ? table->last_pick : table->labels;
    const char *number_end = NULL;
    Span rest = line;
    TextCell cell;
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
            TextCell before;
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

RowSummary csv_summarise_row(const CsvReader *table) {
    RowSummary row = {.all_whole = true, .rising = true, .counts_from_zero = true};
    Span rest = line_cells(table);
    const PickedColumn *pick = table->picks;
    int64_t empty = 0, read = 0;
    double previous = 0;
    for (TextCell cell; next_cell(table, &rest, &cell); row.cells++) {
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
