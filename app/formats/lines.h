// A text file line by line, in bounded memory. Lines end in LF, CRLF or CR.
#pragma once
#include "formats/source.h"
#include "formats/span.h"

#include <stdint.h>

// Starts as {source, name}.
typedef struct Lines {
    Source *source;
    const char *name;
    bool quotes;    // a line goes on while a cell's quote is open
    char separator; // after which a quote may open, besides the usual ones; or 0
    bool has_hash;  // the line last given has a `#`
    int64_t values; // the reader's count of numbers so far, which bounds the text without any
    int64_t number; // of the line last given, and so the place of an error; 0 for the whole file

    char *buffer;
    size_t capacity, at, size;
    int64_t lines_passed, bytes_passed;
    bool ended;
} Lines;

// Gives a line without its ending, valid until the next call. At the end, `start` is NULL.
bool lines_next(Lines *lines, Span *line, Error *error);
bool lines_rewind(Lines *lines, Error *error);
void lines_free(Lines *lines);
