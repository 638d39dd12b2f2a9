// A workunit's text, and messages that point into it.
#pragma once
#include "base/error.h"

#include <stdint.h>

enum { MAX_SOURCE_BYTES = 16 << 20 };

// Positions are byte offsets into `text`, which ends with its only NUL.
typedef struct SourceText {
    char *path;
    char *text;
    int32_t length;
} SourceText;

// Puts "file:line:column: " before the message that is already set, and the source line after it.
void source_locate(const SourceText *source, int32_t at, Error *error);

// `return refuse(...)`, for any context that has a `source` and an `error`.
#define refuse(context, at, ...)                                                                   \
    (error_set((context)->error, CAUSE_INPUT, __VA_ARGS__),                                        \
     source_locate((context)->source, at, (context)->error), false)

int source_line(const SourceText *source, int32_t at);

// Where the text proper starts: after a UTF-8 byte-order mark, if it has one.
int32_t source_start(const SourceText *source);

// A stretch of the text to quote in a message, or "..." if it is long or spans lines.
typedef struct Quote {
    char text[160];
} Quote;
Quote source_quote(const SourceText *source, int32_t start, int32_t end);

// The bytes of the UTF-8 character at `text`, or 0 if it is malformed.
int decode_character(const char *text, uint32_t *code);
