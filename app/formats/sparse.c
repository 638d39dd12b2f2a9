#include "formats/sparse.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

// A product keeps the rows' starts and the entries' columns in one row of i32.
static bool require_room(int64_t rows, int64_t cols, int64_t entries, Error *error) {
    enum { SIDE_LIMIT = 1 << 30, MOST_ENTRIES = 1000000000 };
    return (rows >= 1 && cols >= 1 && larger(rows, cols) < SIDE_LIMIT && entries < MOST_ENTRIES) ||
           fail(error, CAUSE_INPUT,
                "a sparse %" PRId64 " x %" PRId64 " matrix is beyond the limits: 1 to 2^30-1 rows "
                "and columns, and 10^9 entries",
                rows, cols);
}

bool sparse_start(Sparse *sparse, Type type, int64_t rows, int64_t cols, Error *error) {
    *sparse = (Sparse){.type = type, .rows = rows, .cols = cols};
    return require_room(rows, cols, 0, error);
}

void sparse_free(Sparse *sparse) {
    free(sparse->entries);
    sparse->entries = NULL;
}

bool sparse_add(Sparse *sparse, int64_t row, int64_t col, Widest value, Error *error) {
    if (row < 0 || row >= sparse->rows || col < 0 || col >= sparse->cols) {
        return fail(error, CAUSE_INPUT,
                    "the entry (%" PRId64 ", %" PRId64 ") is outside its %" PRId64 " x %" PRId64
                    " matrix",
                    row, col, sparse->rows, sparse->cols);
    }
    if (!require_room(sparse->rows, sparse->cols, (int64_t)sparse->count, error) ||
        !reserve(&sparse->entries, &sparse->capacity, sparse->count + 1, sizeof(SparseEntry),
                 error)) {
        return false;
    }
    sparse->entries[sparse->count++] = (SparseEntry){(int32_t)row, (int32_t)col, value};
    return true;
}

// A counting sort, which keeps the order of equal keys.
static SparseEntry *sorted_entries(const Sparse *sparse, bool by_row, Error *error) {
    const int64_t keys = by_row ? sparse->rows : sparse->cols;
    int32_t *starts = allocate((size_t)keys + 1, sizeof *starts, error);
    SparseEntry *sorted = starts ? allocate(sparse->count, sizeof *sorted, error) : NULL;
    for (size_t i = 0; sorted && i < sparse->count; i++) {
        starts[1 + (by_row ? sparse->entries[i].row : sparse->entries[i].col)]++;
    }
    for (int64_t key = 0; sorted && key < keys; key++) {
        starts[key + 1] += starts[key];
    }
    for (size_t i = 0; sorted && i < sparse->count; i++) {
        const SparseEntry entry = sparse->entries[i];
        sorted[starts[by_row ? entry.row : entry.col]++] = entry;
    }
    free(starts);
    return sorted;
}

SparseEntry *sparse_by_columns(const Sparse *sparse, Error *error) {
    return sorted_entries(sparse, false, error);
}

static bool sort_by(Sparse *sparse, bool by_row, Error *error) {
    SparseEntry *sorted = sorted_entries(sparse, by_row, error);
    if (sorted) {
        free(sparse->entries);
        sparse->entries = sorted;
        sparse->capacity = sparse->count;
    }
    return sorted != NULL;
}

static void drop_zeros(Sparse *sparse) {
    size_t kept = 0;
    for (size_t i = 0; i < sparse->count; i++) {
        const SparseEntry entry = sparse->entries[i];
        sparse->entries[kept] = entry;
        kept += type_is_float(sparse->type) ? entry.value.real != 0 : entry.value.integer != 0;
    }
    sparse->count = kept;
}

static bool is_in_order(const Sparse *sparse) {
    for (size_t i = 1; i < sparse->count; i++) {
        const SparseEntry *pair = &sparse->entries[i - 1];
        if (pair[0].row == pair[1].row ? pair[0].col > pair[1].col : pair[0].row > pair[1].row) {
            return false;
        }
    }
    return true;
}

bool sparse_gather(Sparse *sparse, Error *error) {
    if (!is_in_order(sparse) && !(sort_by(sparse, false, error) && sort_by(sparse, true, error))) {
        return false;
    }
    size_t kept = sparse->count > 0;
    for (size_t i = 1; i < sparse->count; i++) {
        const SparseEntry entry = sparse->entries[i];
        SparseEntry *last = &sparse->entries[kept - 1];
        if (entry.row != last->row || entry.col != last->col) {
            sparse->entries[kept++] = entry;
        } else if (type_is_float(sparse->type)) {
            last->value.real += entry.value.real;
        } else if (__builtin_add_overflow(last->value.integer, entry.value.integer,
                                          &last->value.integer)) {
            return fail(error, CAUSE_INPUT, "i64 cannot hold the sum of an entry's duplicates");
        }
    }
    sparse->count = kept;
    drop_zeros(sparse);
    return true;
}

bool sparse_cast(Sparse *sparse, Type type, Error *error) {
    const bool is_real = type_is_float(sparse->type);
    const Matrix shape = {type, sparse->rows, sparse->cols, NULL};
    for (size_t i = 0; i < sparse->count; i++) {
        Widest *value = &sparse->entries[i].value;
        union {
            float f32;
            int32_t i32;
            Widest wide;
        } cast;
        if (!(is_real ? store_real(type, &cast, 0, value->real)
                      : store_integer(type, &cast, 0, value->integer))) {
            const int64_t index = sparse->entries[i].row * shape.cols + sparse->entries[i].col;
            return refuse_cast(&shape, index, is_real, *value, error);
        }
        *value = type == TYPE_F32   ? (Widest){.real = cast.f32}
                 : type == TYPE_I32 ? (Widest){.integer = cast.i32}
                                    : cast.wide;
    }
    sparse->type = type;
    drop_zeros(sparse);
    return true;
}
