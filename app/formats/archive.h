// The container of results and checkpoints: a NumPy .npz with a member `lockstep.json`.
#pragma once
#include "base/atomic_file.h"
#include "base/matrix.h"
#include "formats/manifest.h"

#define MANIFEST_NAME "lockstep.json"

enum { MAX_RANK = 10 }; // eight loops round a matrix

typedef struct Array {
    char *name; // without ".npy"
    Type type;
    int rank;
    int64_t shape[MAX_RANK];
    void *data;    // row-major
    bool borrowed; // the data is someone else's to free
} Array;

// Owns all that it points to, but borrowed data. Starts as {0}.
typedef struct Archive {
    json_t *manifest;
    Array *arrays;
    size_t count, capacity;
    json_t *places; // of the arrays, by name
} Archive;

int64_t array_elements(const Array *array);
size_t array_bytes(const Array *array);

// A shape or an index as Python writes it, such as "(3,)".
typedef struct TupleText {
    char text[MAX_RANK * 22 + 4];
} TupleText;
TupleText tuple_text(int rank, const int64_t *numbers);

// Appends an array with uninitialised data, or refuses a name that is taken. The pointer holds
// until the next one is added.
Array *archive_add(Archive *archive, const char *name, Type type, int rank, const int64_t *shape,
                   Error *error);

// The same in two steps. An outline is an archive whose arrays have no data yet.
Array *archive_declare(Archive *archive, const char *name, Type type, int rank,
                       const int64_t *shape, Error *error);
bool array_allocate(Array *array, Error *error);

const Array *archive_find(const Archive *archive, const char *name);
void archive_free(Archive *archive);

// The manifest's digest, or NULL unless that is 64 hexadecimal digits.
const char *archive_digest(const Archive *archive);

// Writes the file that file_aside names for `path`. Equal archives give equal files. `deadline` may
// be NULL. A failure leaves no file aside.
bool archive_write_aside(const char *path, const Archive *archive, const Deadline *deadline,
                         Error *error);

// Writes and syncs `path` itself, which a crash may leave half written.
bool archive_write_in_place(const char *path, const Archive *archive, Error *error);
