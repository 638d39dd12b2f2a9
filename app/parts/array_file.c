#include "parts/array_file.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/system.h"
#include "formats/entries.h"
#include "formats/npy_header.h"
#include "formats/zip.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

// NumPy's name for any other type is as long as that for one of ours.
static void rename_type(char *header, size_t size, const NpyHeader *items) {
    char *name = (char *)memmem(header, size, "'<", 2) + 1;
    name[0] = items->item_size == 1 ? '|' : items->big_endian ? '>' : '<';
    name[1] = items->kind;
    name[2] = (char)('0' + items->item_size);
}

static bool write_header(gzFile file, const LoadedArray *loaded) {
    const Matrix *matrix = loaded->matrix;
    Array array = {.type = matrix->type, .rank = 2, .shape = {matrix->rows, matrix->cols}};
    if (loaded->one_dimensional) {
        array = (Array){.type = matrix->type, .rank = 1, .shape = {matrix->cols}};
    }
    char header[NPY_HEADER_ROOM];
    size_t size = npy_header_write(&array, header);
    if (loaded->boolean) {
        rename_type(header, size, &(NpyHeader){.kind = 'b', .item_size = 1});
    }
    return gzfwrite(header, 1, size, file) == size;
}

// In every type, false has been loaded as bytes that are all zero.
static bool write_bools(gzFile file, const Matrix *matrix) {
    static const char ZERO[8];
    size_t size = (size_t)type_size(matrix->type);
    const char *item = matrix->data, *end = item + matrix_bytes(matrix);
    bool written = true;
    for (; written && item < end; item += size) {
        written = gzputc(file, memcmp(item, ZERO, size) != 0) >= 0;
    }
    return written;
}

static bool write_values(gzFile file, const Matrix *matrix) {
    return gzfwrite(matrix->data, 1, matrix_bytes(matrix), file) == matrix_bytes(matrix);
}

static bool add_vector(ZipWriter *zip, const char *name, Type type, const void *data,
                       size_t count) {
    const Array array = {.type = type, .rank = 1, .shape = {(int64_t)count}};
    char header[NPY_HEADER_ROOM];
    const size_t size = npy_header_write(&array, header);
    return zip_add(zip, name, header, size, data, array_bytes(&array));
}

// The coordinate format. `room` can hold an 8-byte number for each entry.
static bool add_sparse(ZipWriter *zip, const Sparse *sparse, void *room) {
    static const char format[] = "\x93NUMPY\x01\x00\x36\x00"
                                 "{'descr':'|S3','fortran_order':False,'shape':()}     \n";
    const SparseEntry *entries = sparse->entries;
    bool added = zip_add(zip, "format.npy", format, sizeof format - 1, "coo", 3) &&
                 add_vector(zip, "shape.npy", TYPE_I64, (int64_t[]){sparse->rows, sparse->cols}, 2);
    for (int axis = 0; added && axis < 2; axis++) {
        for (size_t i = 0; i < sparse->count; i++) {
            ((int32_t *)room)[i] = axis == 0 ? entries[i].row : entries[i].col;
        }
        added = add_vector(zip, axis == 0 ? "row.npy" : "col.npy", TYPE_I32, room, sparse->count);
    }
    for (size_t i = 0; i < sparse->count; i++) {
        store_exactly(sparse->type, room, (int64_t)i, entries[i].value);
    }
    return added && add_vector(zip, "data.npy", sparse->type, room, sparse->count) &&
           zip_finish(zip);
}

static bool write_sparse(const char *path, const Sparse *sparse, Error *error) {
    void *room = allocate(sparse->count, sizeof(Widest), error);
    if (!room) {
        return false;
    }
    ZipWriter zip = {.file = fopen(path, "wb")};
    bool written = zip.file && add_sparse(&zip, sparse, room);
    written = zip.file && fclose(zip.file) == 0 && written;
    written = written || fail_errno(error, CAUSE_SYSTEM, "write", path);
    free(zip.directory);
    free(room);
    return written;
}

static gzFile open_output(const char *path, bool gzip) {
    errno = ENOMEM; // zlib leaves errno alone when it runs out
    return gzopen(path, gzip ? "wbe" : "wbeT");
}

bool array_file_write(const char *path, const LoadedArray *array, bool gzip, Error *error) {
    if (array->sparse) {
        return write_sparse(path, array->sparse, error);
    }
    gzFile file = open_output(path, gzip);
    bool written = file && write_header(file, array) &&
                   (array->boolean ? write_bools : write_values)(file, array->matrix);
    written = file && gzclose_w(file) == Z_OK && written;
    return written || fail_errno(error, CAUSE_SYSTEM, "write", path);
}

static bool write_slice_header(gzFile file, const Entries *entries, int64_t count) {
    Array array = {.type = TYPE_F64, .rank = entries->header.rank};
    memcpy(array.shape, entries->header.shape, sizeof array.shape);
    array.shape[0] = count;
    char header[NPY_HEADER_ROOM];
    const size_t size = npy_header_write(&array, header);
    rename_type(header, size, &entries->header);
    return gzfwrite(header, 1, size, file) == size;
}

bool slice_file_write(const char *path, const LoadedArray *array, Range trials, bool gzip,
                      Error *error) {
    int64_t first = 0;
    const Entries *entries = series_entries(array->series, trials.first, &first);
    const int64_t at_once = smaller(trials.count, entries_at_once(entries));
    const size_t entry_bytes = (size_t)(entries->entry_items * entries->header.item_size);
    void *piece = allocate((size_t)at_once, entry_bytes, error);
    gzFile file = piece ? open_output(path, gzip) : NULL;
    bool written = file && write_slice_header(file, entries, trials.count);
    bool read = piece != NULL;
    for (int64_t at = 0; written && read && at < trials.count; at += at_once) {
        const size_t count = (size_t)smaller(at_once, trials.count - at);
        read = entries_read_stored(entries, first + at, (int64_t)count, piece, error);
        written = read && gzfwrite(piece, entry_bytes, count, file) == count;
    }
    written = file && gzclose_w(file) == Z_OK && written;
    const bool done = read && (written || fail_errno(error, CAUSE_SYSTEM, "write", path));
    free(piece);
    return done;
}
