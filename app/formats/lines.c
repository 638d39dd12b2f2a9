#include "formats/lines.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    PIECE = 256 << 10,
    LINE_SHARE_OF_MEMORY = 8,
    // So much text may come without numbers, which ends a gzip of endless comments or blanks.
    FREE_TEXT = 16 << 20,
    TEXT_PER_VALUE = 1024,
};

// Keeps the unfinished line and reads at least as much again, so that rescanning it stays linear.
static bool refill(Lines *lines, Error *error) {
    size_t kept = lines->size - lines->at;
    size_t wanted = kept > PIECE ? kept : PIECE;
    bool first = lines->size == 0;
    if (kept > PIECE && 2 * kept > host_memory_limit() / LINE_SHARE_OF_MEMORY) {
        return fail(error, CAUSE_INPUT, "the line is too long for the memory here: over %s",
                    size_text((double)kept).text);
    }
    if (!reserve(&lines->buffer, &lines->capacity, kept + wanted + 1, 1, error)) {
        return false;
    }
    memmove(lines->buffer, lines->buffer + lines->at, kept);
    size_t got = 0;
    if (!source_read(lines->source, lines->buffer + kept, wanted, &got, error)) {
        return false;
    }
    lines->size = kept + got;
    lines->buffer[lines->size] = '\0';
    lines->ended = got < wanted;
    lines->at = first && strncmp(lines->buffer, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    return true;
}

// What follows the quote that closes the one before `at`, or a NUL. Two quotes stand for one.
static const char *skip_quoted(const char *at, int64_t *breaks) {
    for (; *at && (*at != '"' || *++at == '"'); at++) {
        *breaks += *at == '\n' || (*at == '\r' && at[1] != '\n');
    }
    return at;
}

// A quote in a comment need not be closed.
static bool may_start_comment(const char *start, const char *at) {
    if (*at == '#') {
        return at == start || is_blank(at[-1]) || is_numeral(at[-1]);
    }
    while (at > start && is_blank(at[-1])) {
        at--;
    }
    return at == start;
}

// The line's ending, or a NUL. `open` tells whether that NUL came inside quotes.
static const char *find_ending(Lines *lines, const char *start, int64_t *breaks, bool *open) {
    bool quotes = lines->quotes;
    lines->has_hash = false;
    for (const char *at = start;; at++) {
        if ((unsigned char)*at > '%') {
            continue;
        }
        if (*at == '"' && quotes &&
            (at == start || strchr(",; \t", at[-1]) || at[-1] == lines->separator)) {
            const char *inside = at + 1;
            at = skip_quoted(inside, breaks);
            *open = at == inside || at[-1] != '"';
        }
        if (*at == '\n' || *at == '\r' || *at == '\0') {
            return at;
        }
        if (*at == '#' || *at == '%') {
            lines->has_hash |= *at == '#';
            quotes = quotes && !may_start_comment(start, at);
        }
    }
}

static bool pass_line(Lines *lines, Span line, int64_t breaks, Error *error) {
    size_t ending = line.end[0] == '\r' && line.end[1] == '\n' ? 2 : line.end[0] != '\0';
    if (lines->bytes_passed > FREE_TEXT + TEXT_PER_VALUE * lines->values) {
        return fail(error, CAUSE_INPUT, "more than %s of text holds next to no numbers",
                    size_text(FREE_TEXT).text);
    }
    lines->at += span_length(line) + ending;
    lines->bytes_passed += (int64_t)(span_length(line) + ending);
    lines->lines_passed += 1 + breaks;
    return true;
}

bool lines_next(Lines *lines, Span *line, Error *error) {
    if (lines->size == 0 && !lines->ended && !refill(lines, error)) {
        return false;
    }
    lines->number = lines->lines_passed + 1;
    for (;;) {
        int64_t breaks = 0;
        bool open = false;
        const char *start = lines->buffer + lines->at;
        const char *limit = lines->buffer + lines->size;
        *line = (Span){start, find_ending(lines, start, &breaks, &open)};
        if (line->end < limit && *line->end == '\0') {
            return fail(error, CAUSE_INPUT,
                        "holds a NUL byte, so it is UTF-16 or not text; save it as CSV in UTF-8, "
                        "or as .npy");
        }
        if (lines->ended && start == limit) {
            *line = (Span){0};
            lines->number = lines->lines_passed;
            return true;
        }
        if (lines->ended || line->end + 1 < limit) { // the byte after a CR must be in sight
            return open ? fail(error, CAUSE_INPUT, "a quote is never closed")
                        : pass_line(lines, *line, breaks, error);
        }
        if (!refill(lines, error)) {
            return false;
        }
    }
}

bool lines_rewind(Lines *lines, Error *error) {
    *lines = (Lines){.source = lines->source,
                     .name = lines->name,
                     .quotes = lines->quotes,
                     .separator = lines->separator,
                     .buffer = lines->buffer,
                     .capacity = lines->capacity};
    return source_rewind(lines->source, error);
}

void lines_free(Lines *lines) {
    free(lines->buffer);
}
