// Writes a zip of stored members with fixed dates.
#pragma once
#include "base/destination.h"

#include <stdio.h>

// Starts with its first two fields set, at the start of an empty file.
typedef struct ZipWriter {
    FILE *file;
    const Deadline *deadline;
    uint64_t size, member_count;
    unsigned char *directory; // the caller frees it
    size_t directory_size, directory_capacity;
} ZipWriter;

// A member holds `head` and then `data`. Both functions leave the cause of a failure in errno.
bool zip_add(ZipWriter *zip, const char *name, const void *head, size_t head_size, const void *data,
             size_t size);
bool zip_finish(ZipWriter *zip);
