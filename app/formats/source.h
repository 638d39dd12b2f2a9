// The bytes of a file, gzipped or not. Messages leave the file's name to the caller.
#pragma once
#include "base/error.h"
#include "formats/span.h"

#include <stddef.h>
#include <stdint.h>
#include <zlib.h>

typedef struct Source {
    gzFile file;
    Cause unreadable; // the cause if the system will not open or read it
    char head[256];   // the bytes that source_peek has read,
    Span unread;      // and those of them that source_read has yet to give
} Source;

bool source_open(Source *source, const char *path, Cause unreadable, Error *error);
void source_close(Source *source);
bool source_is_gzipped(const Source *source);
bool source_rewind(Source *source, Error *error);

// Gives fewer than `size` bytes only at the end, by which time a gzip's checksum has been verified.
bool source_read(Source *source, void *to, size_t size, size_t *got, Error *error);

// For a Source: fails at the end.
bool source_read_exactly(void *source, void *to, size_t size, Error *error);

// Gives the first bytes of a file that has just been opened, with a NUL after them. They are read
// again without a rewind, which a pipe would refuse.
bool source_peek(Source *source, Span *start, Error *error);

// Counts the lines to come that are not empty, until there are `enough`, and goes back to where it
// was. That is several times faster than parsing them, so a gzipped table that expands without end
// can be refused before it fills the memory. Gives 0 without looking unless the gzip has so far
// expanded more than measured numbers can.
bool source_count_lines_ahead(Source *source, int64_t enough, int64_t *rows, Error *error);
