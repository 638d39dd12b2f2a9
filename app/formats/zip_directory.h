// A zip's list of members. It is refused wherever NumPy could see other members in it, or none.
#pragma once
#include "formats/zip_fields.h"

typedef struct ZipEntry {
    const char *name; // into the directory, without a NUL
    size_t name_length;
    uint64_t offset, limit; // of its header, and of where its data must have ended
    uint64_t packed_size, size;
    uint32_t checksum;
    bool deflated;
} ZipEntry;

// Starts as {0}.
typedef struct ZipDirectory {
    unsigned char *bytes; // the caller frees them, even on failure
    Fields rest;
    uint64_t offset, entries_left;
} ZipDirectory;

bool zip_directory_read(FILE *file, ZipDirectory *directory, Error *error);

// While `entries_left` is not 0.
bool zip_directory_next(ZipDirectory *directory, ZipEntry *entry, Error *error);
