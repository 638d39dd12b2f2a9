// The reader of each input format. Each fills a matrix that starts as {0}, which the caller frees
// even on failure. Their messages leave the file's name and line to the caller.
#pragma once
#include "formats/lines.h"
#include "formats/load.h"

// `type` is NULL for the file's own.
bool npy_read(Source *source, const Type *type, Matrix *matrix, FileTraits *traits, Error *error);
bool mtx_read(Lines *lines, const Type *type, Matrix *matrix, FileTraits *traits, Error *error);
bool csv_read(Lines *lines, const Type *type, const TableOptions *options, Matrix *matrix,
              Error *error);
