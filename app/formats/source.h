// The bytes of a file, gzipped or not. Messages leave the file's name to the caller.
#pragma once
#include "base/error.h"

#include <stddef.h>
#include <zlib.h>

typedef struct Source {
    gzFile file;
    Cause unreadable; // the cause if the system will not open or read it
} Source;

bool source_open(Source *source, const char *path, Cause unreadable, Error *error);
void source_close(Source *source);
bool source_is_gzipped(const Source *source);
bool source_rewind(Source *source, Error *error);

// Gives fewer than `size` bytes only at the end, by which time a gzip's checksum has been verified.
bool source_read(Source *source, void *to, size_t size, size_t *got, Error *error);
