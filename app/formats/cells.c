#include "formats/cells.h"

#include "base/numbers.h"

#include <string.h>

static inline const char *skip_padding(const char *at, const char *end, char delimiter) {
    while (at < end && (*at == ' ' || (*at == '\t' && delimiter != '\t'))) {
        at++;
    }
    return at;
}

static inline const char *find_delimiter(const char *at, const char *end, char delimiter) {
    char other = delimiter == BLANKS ? '\t' : delimiter;
    while (at < end && *at != delimiter && *at != other) {
        at++;
    }
    return at;
}

static inline Span trim_end(Span span) {
    while (span.end > span.start && is_blank(span.end[-1])) {
        span.end--;
    }
    return span;
}

static const char *find_closing_quote(const char *at, const char *end) {
    while (at < end && (*at != '"' || (at + 1 < end && at[1] == '"'))) {
        at += *at == '"' ? 2 : 1;
    }
    return at;
}

bool cell_next_any(Span *rest, char delimiter, unsigned parse_flags, TextCell *cell) {
    if (!rest->start) {
        return false;
    }
    const char *start = skip_padding(rest->start, rest->end, delimiter);
    if (start == rest->end && delimiter == BLANKS) {
        return false;
    }
    bool opens = start < rest->end && *start == '"';
    const char *closing = opens ? find_closing_quote(start + 1, rest->end) : start;
    const char *end = find_delimiter(closing, rest->end, delimiter);
    cell->text = trim_end((Span){start, end});
    cell->quoted = opens && cell->text.end == closing + 1;
    if (cell->quoted) {
        cell->text = trim_end((Span){skip_padding(start + 1, closing, BLANKS), closing});
    }
    cell->is_number = decimal_parse(cell->text, parse_flags, &cell->number);
    rest->start = end < rest->end ? end + 1 : NULL;
    return true;
}

static const char *skip_digits(const char *at, const char *end) {
    while (at < end && is_numeral(*at)) {
        at++;
    }
    return at;
}

void cell_parse_grouped(TextCell *cell, char mark) {
    enum { GROUP = 3 };
    const unsigned parse_flags = ALLOW_FORTRAN_EXPONENT | ALLOW_COMMA;
    const char *end = cell->text.end, *first = cell->text.start;
    first += first < end && (*first == '-' || *first == '+');
    const char *at = skip_digits(first, end), group_mark = mark == ',' ? '.' : ',';
    Span text = cell->text;
    char plain[64];
    if (at > first && at - first <= GROUP && *first != '0' && span_length(text) <= sizeof plain) {
        char *to = mempcpy(plain, text.start, (size_t)(at - text.start));
        for (; at < end && *at == group_mark && skip_digits(at + 1, end) == at + 1 + GROUP;
             at += 1 + GROUP) {
            to = mempcpy(to, at + 1, GROUP);
        }
        if (at == end || *at == mark) {
            text = (Span){plain, mempcpy(to, at, (size_t)(end - at))};
        }
    }
    cell->is_number = decimal_parse(text, parse_flags, &cell->number) &&
                      (!cell->number.mark || cell->number.mark == mark);
}

bool starts_with_spreadsheet_error(Span text) {
    const char *at = text.start + 1;
    while (at < text.end && ((*at >= 'A' && *at <= 'Z') || (unsigned char)*at > '~' ||
                             (at > text.start + 1 && (*at == '/' || *at == '0')))) {
        at++;
    }
    Span name = {text.start + 1, at};
    bool exclaims = at < text.end && (*at == '!' || *at == '?') && span_length(name) > 2;
    return exclaims || span_is(name, "N/A") || span_is(name, "N/D") || span_is(name, "NV");
}

// The length of a sign that people put before a number, or 0.
static size_t sign_length(Span text) {
    static const char *const signs[] = {"\u2212", "\u2013", "\u00b1",       "\u2264",
                                        "\u2265", "\u20ac", "\u00a3",       "\u00a5",
                                        "\u00a0", "\u202f", BYTE_ORDER_MARK};
    if ((unsigned char)*text.start <= '~') {
        return strchr("+-<>=~$('\" ", *text.start) != NULL;
    }
    for (int i = 0; i < COUNT_OF(signs); i++) {
        if (span_starts_with(text, signs[i])) {
            return strlen(signs[i]);
        }
    }
    // One such byte alone is not UTF-8, so nothing says that it is no sign.
    return span_length(text) > 1 && (unsigned char)text.start[1] <= '~';
}

static bool starts_like_number(Span text) {
    for (size_t sign; text.start < text.end && (sign = sign_length(text)) > 0;) {
        text.start += sign;
    }
    text.start += span_length(text) > 1 && (*text.start == '.' || *text.start == ',');
    return (text.start < text.end && is_numeral(*text.start)) || span_starts_with(text, "nan(");
}

static bool starts_with_month(Span text) {
    static const char *const months[] = {"jan", "feb", "mar", "apr", "may", "jun",
                                         "jul", "aug", "sep", "oct", "nov", "dec"};
    for (int i = 0; i < COUNT_OF(months); i++) {
        if (span_starts_with(text, months[i])) {
            return true;
        }
    }
    return false;
}

// 2024-01-05, 5.1.2024, 2024-01, 01/2024, 5-Jan-24, 2024Q1 or 10:00, but not 1.234.567 or 1/2.
static bool is_date(Span text) {
    const char *at = skip_digits(text.start, text.end);
    ptrdiff_t first = at - text.start;
    if (first == 8 && text.end - at > 1 && *at == 'T') { // 20240105T1000
        return true;
    }
    if (first == 0 || first > 4 || text.end - at < 2) {
        return false;
    }
    char mark = strchr("-/.: ", *at) ? *at++ : '\0';
    const char *next = skip_digits(at, text.end);
    ptrdiff_t second = next - at;
    if (second == 0) {
        bool is_period = first == 4 && strchr("QWM", *at) && at + 1 < text.end && is_numeral(at[1]);
        return is_period || starts_with_month((Span){at, text.end});
    }
    if (mark == ':' || mark == ' ') {
        return mark == ':' && second == 2;
    }
    if (next == text.end) {
        return mark != '.' && (first == 4 || second == 4);
    }
    return second <= 2 && *next == mark && next + 1 < text.end && is_numeral(next[1]);
}

// `Na` is sodium.
static bool is_missing(Span text) {
    return (span_is(text, "NA") && memcmp(text.start, "Na", 2) != 0) || span_is(text, "n/a") ||
           span_is(text, "?");
}

static bool is_placeholder(Span text) {
    return span_is(text, "<NA>") || span_is(text, "NULL") || span_is(text, "None") ||
           span_is(text, "-") || span_is(text, "--") || span_is(text, ".") ||
           (*text.start == '#' && starts_with_spreadsheet_error(text));
}

CellKind cell_kind(const TextCell *cell) {
    Span text = cell->text;
    return cell->is_number                                   ? CELL_NUMBER
           : text.start == text.end                          ? CELL_EMPTY
           : is_date(text)                                   ? CELL_DATE
           : starts_like_number(text)                        ? CELL_NUMBER_LIKE
           : is_missing(text)                                ? CELL_MISSING
           : is_placeholder(text)                            ? CELL_PLACEHOLDER
           : span_is(text, "true") || span_is(text, "false") ? CELL_BOOL
                                                             : CELL_WORD;
}
