// Tells an input's format, and hands the file to that format's reader.
#include "formats/load.h"

#include "formats/readers.h"

#include <inttypes.h>
#include <string.h>

typedef enum Format { FORMAT_NPY, FORMAT_MTX, FORMAT_TABLE } Format;

static bool has_extension(const char *name, const char *extension) {
    Span rest = {name, name + strlen(name)};
    if (span_length(rest) >= 3 && span_is((Span){rest.end - 3, rest.end}, ".gz")) {
        rest.end -= 3;
    }
    return span_length(rest) >= strlen(extension) &&
           span_is((Span){rest.end - strlen(extension), rest.end}, extension);
}

// A format's own mark comes first. Without it, the reader that the extension names says what is
// wrong with the file.
static Format format_of(Span head, const char *name) {
    Span text = {head.start + strspn(head.start, BYTE_ORDER_MARK " \t\r\n"), head.end};
    bool has_banner =
        span_starts_with(text, "%%MatrixMarket") || span_starts_with(text, "%MatrixMarket");
    return span_starts_with(head, NPY_MARK)            ? FORMAT_NPY
           : has_banner || has_extension(name, ".mtx") ? FORMAT_MTX
           : has_extension(name, ".npy")               ? FORMAT_NPY
                                                       : FORMAT_TABLE;
}

static bool read_file(Lines *lines, const Type *type, const TableOptions *options, Matrix *matrix,
                      FileTraits *traits, Error *error) {
    Span head;
    if (!source_peek(lines->source, &head, error)) {
        return false;
    }
    if (span_starts_with(head, ZIP_MARK)) {
        return fail(error, CAUSE_INPUT,
                    "this is a zip, as an .npz or .xlsx is. Name an array of an .npz, as in "
                    "load(file, \"x\"), and save a spreadsheet as CSV");
    }
    const Format format = format_of(head, lines->name);
    if (options && format != FORMAT_TABLE) {
        return fail(error, CAUSE_INPUT,
                    "a %s file is not a table; give load only its name and type",
                    format == FORMAT_NPY ? "NumPy" : "Matrix Market");
    }
    switch (format) {
    case FORMAT_NPY: return npy_read(lines->source, type, matrix, traits, error);
    case FORMAT_MTX: return mtx_read(lines, type, matrix, traits, error);
    case FORMAT_TABLE: break;
    }
    return csv_read(lines, type, options ? options : &NO_TABLE_OPTIONS, matrix, error);
}

static void name_place(const Lines *lines, Error *error) {
    if (lines->number > 0) {
        error_prefix(error, "%s:%" PRId64 ": ", lines->name, lines->number);
    } else {
        error_prefix(error, "%s: ", lines->name);
    }
}

bool matrix_load(const char *path, const char *name, const Type *type, const TableOptions *options,
                 Matrix *matrix, FileTraits *traits, Error *error) {
    *matrix = (Matrix){0};
    *traits = (FileTraits){0};
    Source source;
    Lines lines = {.source = &source, .name = name};
    bool done = source_open(&source, path, CAUSE_INPUT, error);
    if (done) {
        done = read_file(&lines, type, options, matrix, traits, error);
        source_close(&source);
    }
    if (!done) {
        matrix_free(matrix);
        name_place(&lines, error);
    }
    lines_free(&lines);
    return done;
}

static bool read_sparse_file(Lines *lines, const char *path, Sparse *sparse, Error *error) {
    Span head;
    if (!source_peek(lines->source, &head, error)) {
        return false;
    }
    if (span_starts_with(head, ZIP_MARK)) {
        return scipy_read(path, sparse, error);
    }
    return format_of(head, lines->name) == FORMAT_MTX
               ? mtx_read_sparse(lines, sparse, error)
               : fail(error, CAUSE_INPUT,
                      "load_sparse reads a coordinate Matrix Market file, or one from "
                      "scipy.sparse.save_npz");
}

bool sparse_load(const char *path, const char *name, const Type *type, Sparse *sparse,
                 Error *error) {
    Source source;
    Lines lines = {.source = &source, .name = name};
    bool done = source_open(&source, path, CAUSE_INPUT, error);
    if (done) {
        done = read_sparse_file(&lines, path, sparse, error) &&
               sparse_cast(sparse, type ? *type : sparse->type, error);
        source_close(&source);
    }
    if (!done) {
        name_place(&lines, error);
    }
    lines_free(&lines);
    return done;
}
