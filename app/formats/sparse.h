// Sparse matrices in host memory: coordinate Matrix Market files, and those of SciPy's save_npz.
#pragma once
#include "formats/cast.h"

typedef struct SparseEntry {
    int32_t row, col;
    Widest value;
} SparseEntry;

// Once it is loaded, its entries are in row-major order, each at a place of its own and not 0, and
// `type` holds their values exactly. Starts as {0}.
typedef struct Sparse {
    Type type;
    int64_t rows, cols;
    SparseEntry *entries;
    size_t count, capacity;
} Sparse;

// As matrix_load.
bool sparse_load(const char *path, const char *name, const Type *type, Sparse *sparse,
                 Error *error);
void sparse_free(Sparse *sparse);

// The entries in column-major order, in new memory.
SparseEntry *sparse_by_columns(const Sparse *sparse, Error *error);

// For the readers. Entries come in any order, as f64 or i64 by `type`.

// Refuses a shape that is beyond the limits.
bool sparse_start(Sparse *sparse, Type type, int64_t rows, int64_t cols, Error *error);
bool sparse_add(Sparse *sparse, int64_t row, int64_t col, Widest value, Error *error);

// Sorts the entries, adds up those at one place in their order, and drops zeros.
bool sparse_gather(Sparse *sparse, Error *error);

// Casts gathered entries, as a dense matrix's are, and drops those that become 0.
bool sparse_cast(Sparse *sparse, Type type, Error *error);
