// An array of any number of axes, read as a series of entries along the first. A plain .npy stays
// on the disk, so that it may be larger than memory.
#pragma once
#include "formats/load.h"
#include "formats/npy_header.h"

#include <stdio.h>

// Starts as {0}.
typedef struct Entries {
    char *name;       // for messages
    NpyHeader header; // of the items as they are stored
    Type type;        // to which they are cast
    int64_t count, entry_items;
    uint64_t extra_bytes; // that opening it took beyond `bytes`

    char *bytes; // all items, or NULL if they are in the file
    FILE *file;
    int64_t changed; // when that was last written
} Entries;

// As matrix_load. `member` names an array of an .npz, and is NULL for any other file. The caller
// closes the entries even on failure.
bool entries_open(Entries *entries, const char *path, const char *name, const char *member,
                  const Type *type, const TableOptions *options, Error *error);
void entries_close(Entries *entries);

// So many entries in row-major order: cast, or as they are stored.
bool entries_read(const Entries *entries, int64_t first, int64_t count, void *to, Error *error);
bool entries_read_stored(const Entries *entries, int64_t first, int64_t count, void *to,
                         Error *error);

// How many make a piece that is worth a read, but small beside the memory.
int64_t entries_at_once(const Entries *entries);

static inline uint64_t entries_memory(const Entries *entries) {
    return entries->bytes ? entries->header.data_bytes : 0;
}
