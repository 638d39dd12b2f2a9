// The files of SciPy's save_npz: a zip of the arrays that a sparse matrix has in one of its
// formats.
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/readers.h"
#include "formats/zip.h"

#include <stdlib.h>
#include <string.h>

typedef enum Member { FORMAT, SHAPE, DATA, INDICES, STARTS, ROW, COL, OFFSETS, MEMBERS } Member;

static const char *const member_names[MEMBERS] = {
    "format.npy", "shape.npy", "data.npy", "indices.npy",
    "indptr.npy", "row.npy",   "col.npy",  "offsets.npy",
};

typedef struct SavedMatrix {
    ZipDirectory directory;
    ZipMember member;
    char format[4];
    Matrix arrays[MEMBERS]; // of i64, or `data` in its own type; all 0 if absent or empty
    int64_t block[2];       // the rows and columns that one index stands for
    Sparse *sparse;
    Error *error;
} SavedMatrix;

static bool read_exactly(void *member, void *to, size_t size, Error *error) {
    return zip_member_read(member, to, size, error);
}

// Three letters follow the header's line, in one byte each or in four.
static bool read_format(SavedMatrix *saved) {
    char text[512];
    const size_t size = (size_t)smaller(sizeof text, (int64_t)saved->member.left);
    if (!zip_member_read(&saved->member, text, size, saved->error)) {
        return false;
    }
    for (size_t at = size, letters = 3; at > 0 && letters > 0; at--) {
        if (text[at - 1] != '\0') {
            saved->format[--letters] = text[at - 1];
        }
    }
    return true;
}

static bool read_array(SavedMatrix *saved, Member member) {
    NpyHeader header;
    const Type places = TYPE_I64;
    Matrix *array = &saved->arrays[member];
    if (!npy_header_read(read_exactly, &saved->member, &header, saved->error)) {
        return false;
    }
    if (header.data_bytes != saved->member.left || array->data) {
        return fail(saved->error, CAUSE_INPUT, "it is damaged, or occurs twice");
    }
    if (member == DATA && header.rank == 3 && !header.fortran_order && header.data_bytes > 0) {
        memcpy(saved->block, (int64_t[]){header.shape[1], header.shape[2]}, sizeof saved->block);
        header.rank = 2;
        header.shape[1] *= header.shape[2];
    }
    array->type = npy_own_type(&header);
    return header.data_bytes == 0 ||
           npy_read_values(read_exactly, &saved->member, &header, member == DATA ? NULL : &places,
                           array, saved->error);
}

static bool read_member(SavedMatrix *saved, const ZipEntry *entry) {
    for (Member member = 0; member < MEMBERS; member++) {
        if (span_is((Span){entry->name, entry->name + entry->name_length}, member_names[member]) &&
            !(zip_member_open(&saved->member, entry, saved->error) &&
              (member == FORMAT ? read_format(saved) : read_array(saved, member)))) {
            error_prefix(saved->error, "%s: ", member_names[member]);
            return false;
        }
    }
    return true;
}

static bool read_members(SavedMatrix *saved) {
    bool done = zip_directory_read(saved->member.file, &saved->directory, saved->error);
    while (done && saved->directory.entries_left > 0) {
        ZipEntry entry;
        done = zip_directory_next(&saved->directory, &entry, saved->error) &&
               read_member(saved, &entry);
    }
    return done;
}

static int64_t length_of(const SavedMatrix *saved, Member member) {
    return saved->arrays[member].rows * saved->arrays[member].cols;
}

static const int64_t *places_in(const SavedMatrix *saved, Member member) {
    return saved->arrays[member].data;
}

static bool add_entry(SavedMatrix *saved, int64_t row, int64_t col, int64_t index) {
    const void *data = saved->arrays[DATA].data;
    const Type type = saved->arrays[DATA].type;
    const Widest value = type == TYPE_F32   ? (Widest){.real = ((const float *)data)[index]}
                         : type == TYPE_I32 ? (Widest){.integer = ((const int32_t *)data)[index]}
                                            : ((const Widest *)data)[index];
    return sparse_add(saved->sparse, row, col, value, saved->error);
}

static bool require_fit(SavedMatrix *saved, bool fits) {
    return fits ||
           fail(saved->error, CAUSE_INPUT, "its arrays do not make a %s matrix", saved->format);
}

static bool add_block(SavedMatrix *saved, int64_t row, int64_t col, int64_t index) {
    const int64_t rows = saved->block[0];
    const int64_t cols = saved->block[1];
    bool added = require_fit(saved, row >= 0 && row < saved->sparse->rows / rows && col >= 0 &&
                                        col < saved->sparse->cols / cols);
    for (int64_t k = 0; added && k < rows * cols; k++) {
        added =
            add_entry(saved, row * rows + k / cols, col * cols + k % cols, index * rows * cols + k);
    }
    return added;
}

static bool add_compressed(SavedMatrix *saved, bool by_rows) {
    const int64_t lines = by_rows ? saved->sparse->rows / saved->block[0] : saved->sparse->cols;
    const int64_t count = smaller(length_of(saved, INDICES),
                                  length_of(saved, DATA) / (saved->block[0] * saved->block[1]));
    const int64_t *starts = places_in(saved, STARTS);
    bool added = require_fit(saved, starts && length_of(saved, STARTS) == lines + 1 && !starts[0]);
    for (int64_t line = 0; added && line < lines; line++) {
        added = require_fit(saved, starts[line] <= starts[line + 1] && starts[line + 1] <= count);
        for (int64_t k = starts[line]; added && k < starts[line + 1]; k++) {
            const int64_t across = places_in(saved, INDICES)[k];
            added = by_rows ? add_block(saved, line, across, k) : add_block(saved, across, line, k);
        }
    }
    return added;
}

static bool add_coordinates(SavedMatrix *saved) {
    const int64_t count = length_of(saved, DATA);
    bool added =
        require_fit(saved, length_of(saved, ROW) == count && length_of(saved, COL) == count);
    for (int64_t k = 0; added && k < count; k++) {
        added = add_entry(saved, places_in(saved, ROW)[k], places_in(saved, COL)[k], k);
    }
    return added;
}

// Each row of `data` is a diagonal, by column. What lies outside the matrix is padding.
static bool add_diagonals(SavedMatrix *saved) {
    const Matrix *data = &saved->arrays[DATA];
    if (!data->data) {
        return true;
    }
    bool added = require_fit(saved, length_of(saved, OFFSETS) == data->rows);
    for (int64_t diagonal = 0; added && diagonal < data->rows; diagonal++) {
        const int64_t offset = places_in(saved, OFFSETS)[diagonal];
        for (int64_t col = 0; added && col < smaller(data->cols, saved->sparse->cols); col++) {
            added = offset > col || offset <= col - saved->sparse->rows ||
                    add_entry(saved, col - offset, col, diagonal * data->cols + col);
        }
    }
    return added;
}

static bool add_entries(SavedMatrix *saved) {
    if (length_of(saved, SHAPE) != 2 || !saved->format[0]) {
        return fail(saved->error, CAUSE_INPUT,
                    "this is no sparse matrix; save it with scipy.sparse.save_npz");
    }
    const int64_t *shape = places_in(saved, SHAPE);
    if (!sparse_start(saved->sparse, saved->arrays[DATA].type, shape[0], shape[1], saved->error)) {
        return false;
    }
    const char *format = saved->format;
    if (strcmp(format, "csr") == 0 || strcmp(format, "csc") == 0 || strcmp(format, "bsr") == 0) {
        return add_compressed(saved, format[2] == 'r');
    }
    return strcmp(format, "coo") == 0   ? add_coordinates(saved)
           : strcmp(format, "dia") == 0 ? add_diagonals(saved)
                                        : fail(saved->error, CAUSE_INPUT,
                                               "its format is not csr, csc, bsr, coo or dia; save "
                                               "S.tocsr()");
}

bool scipy_read(const char *path, Sparse *sparse, Error *error) {
    SavedMatrix *saved = allocate(1, sizeof *saved, error);
    if (!saved) {
        return false;
    }
    saved->sparse = sparse;
    saved->error = error;
    saved->block[0] = saved->block[1] = 1;
    saved->member.file = zip_file_open(path, host_memory_limit(), error);
    const bool done = saved->member.file && read_members(saved) && add_entries(saved);
    if (saved->member.file) {
        fclose(saved->member.file);
    }
    zip_member_free(&saved->member);
    free(saved->directory.bytes);
    for (Member member = 0; member < MEMBERS; member++) {
        matrix_free(&saved->arrays[member]);
    }
    free(saved);
    return done && sparse_gather(sparse, error);
}
