#include "formats/cells.h"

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

bool cell_next_any(Span *rest, char delimiter, unsigned liberties, Cell *cell) {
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
    cell->is_number = decimal_parse(cell->text, liberties, &cell->number);
    rest->start = end < rest->end ? end + 1 : NULL;
    return true;
}
