// A workunit's inputs: .npy, Matrix Market and tables of text, gzipped or not.
#pragma once
#include "base/matrix.h"
#include "formats/decimal.h"

enum { NOT_GIVEN = -1 };

// The arguments of `load` that describe a table. The reader works out those that are left out.
typedef struct TableOptions {
    int64_t header, footer, labels; // or NOT_GIVEN
    const int64_t *columns;
    int64_t column_count; // 0 for all
    bool has_missing;
    Decimal missing;
    char separator, decimal; // or 0
} TableOptions;

#define NO_TABLE_OPTIONS                                                                           \
    ((TableOptions){.header = NOT_GIVEN, .footer = NOT_GIVEN, .labels = NOT_GIVEN})

// What is known of a file that its Matrix does not keep.
typedef struct FileTraits {
    bool one_dimensional, boolean; // as a .npy file says
    uint64_t extra_bytes; // that reading it took beyond the matrix, apart from small buffers
} FileTraits;

// Reads the file at `path`, and calls it `name` in messages. (Under BOINC the two differ.) Casts to
// `*type`, or keeps the file's own if NULL. `options` is NULL unless the file must be a table.
bool matrix_load(const char *path, const char *name, const Type *type, const TableOptions *options,
                 Matrix *matrix, FileTraits *traits, Error *error);
