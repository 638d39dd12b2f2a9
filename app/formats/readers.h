// The reader of each input format. Each fills a matrix that starts as {0}, which the caller frees
// even on failure. Their messages leave the file's name and line to the caller.
#pragma once
#include "formats/lines.h"
#include "formats/load.h"
#include "formats/npy_header.h"
#include "formats/sparse.h"

// How a file starts.
#define NPY_MARK "\x93NUMPY"
#define ZIP_MARK "PK\3\4"

// `type` is NULL for the file's own.
bool npy_read(Source *source, const Type *type, Matrix *matrix, FileTraits *traits, Error *error);
bool mtx_read(Lines *lines, const Type *type, Matrix *matrix, FileTraits *traits, Error *error);
bool csv_read(Lines *lines, const Type *type, const TableOptions *options, Matrix *matrix,
              Error *error);

// What follows a .npy header, and the type that it has unless another is asked for.
bool npy_read_values(ReadExactly *read, void *context, const NpyHeader *header, const Type *type,
                     Matrix *matrix, Error *error);
Type npy_own_type(const NpyHeader *header);
bool npy_expect_end(Source *source, Error *error);

// Casts items in row-major order. So many more must be readable after them.
enum { NPY_SPARE_ITEMS = 8 };
bool npy_convert(const NpyHeader *header, const char *bytes, Matrix *matrix, Error *error);

// Each gives gathered entries, of the file's own type.
bool mtx_read_sparse(Lines *lines, Sparse *sparse, Error *error);
bool scipy_read(const char *path, Sparse *sparse, Error *error);
