// A workunit's inputs: .npy, Matrix Market and CSV files, gzipped or not.
#pragma once
#include "base/matrix.h"

// What a .npy file says of its array that a Matrix does not keep.
typedef struct FileTraits {
    bool one_dimensional, boolean;
} FileTraits;

// Reads the file at `path` in the format that the extension of `name` gives, and calls it `name`
// in messages. (Under BOINC the two differ.) Casts to `*type`, or keeps the file's own if NULL.
bool matrix_load(const char *path, const char *name, const Type *type, Matrix *matrix,
                 FileTraits *traits, Error *error);
