// A stretch of text that need not end in a NUL.
#pragma once
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct Span {
    const char *start, *end;
} Span;

static inline size_t span_length(Span span) {
    return (size_t)(span.end - span.start);
}

static inline bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static inline bool is_numeral(char c) {
    return c >= '0' && c <= '9';
}

// Both ignore case. Inline, so that the length of a literal is a constant.
static inline bool span_starts_with(Span span, const char *word) {
    return span_length(span) >= strlen(word) && (*span.start | 0x20) == (*word | 0x20) &&
           strncasecmp(span.start, word, strlen(word)) == 0;
}

static inline bool span_is(Span span, const char *word) {
    return span_length(span) == strlen(word) && span_starts_with(span, word);
}
