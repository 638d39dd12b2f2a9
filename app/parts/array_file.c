#include "parts/array_file.h"

#include "base/system.h"
#include "formats/npy_header.h"

#include <errno.h>
#include <string.h>
#include <zlib.h>

static bool write_header(gzFile file, const LoadedArray *loaded) {
    const Matrix *matrix = loaded->matrix;
    Array array = {.type = matrix->type, .rank = 2, .shape = {matrix->rows, matrix->cols}};
    if (loaded->one_dimensional) {
        array = (Array){.type = matrix->type, .rank = 1, .shape = {matrix->cols}};
    }
    char header[NPY_HEADER_ROOM];
    size_t size = npy_header_write(&array, header);
    if (loaded->boolean) { // no Type is bool, but NumPy's name for it is as long as theirs
        static const char BOOL[3] = "|b1";
        memcpy((char *)memmem(header, size, "'<", 2) + 1, BOOL, sizeof BOOL);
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

bool array_file_write(const char *path, const LoadedArray *array, bool gzip, Error *error) {
    errno = ENOMEM; // zlib leaves errno alone when it runs out
    gzFile file = gzopen(path, gzip ? "wbe" : "wbeT");
    bool written = file && write_header(file, array) &&
                   (array->boolean ? write_bools : write_values)(file, array->matrix);
    written = file && gzclose_w(file) == Z_OK && written;
    return written || fail_errno(error, CAUSE_SYSTEM, "write", path);
}
