#include "formats/load.h"

#include "base/numbers.h"
#include "formats/readers.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

typedef struct Format {
    const char *extension;
    bool (*read_text)(Lines *, const Type *, Matrix *, Error *); // NULL for .npy
} Format;

static const Format formats[] = {
    {".npy", NULL}, {".mtx", mtx_read}, {".csv", csv_read}, {".tsv", csv_read}, {".txt", csv_read},
};

static bool ends_with(const char *name, size_t length, const char *ending) {
    size_t size = strlen(ending);
    return length >= size && strncasecmp(name + length - size, ending, size) == 0;
}

static const Format *find_format(const char *name, Error *error) {
    size_t length = strlen(name);
    length -= ends_with(name, length, ".gz") ? strlen(".gz") : 0;
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (ends_with(name, length, formats[i].extension)) {
            return &formats[i];
        }
    }
    error_set(error, CAUSE_INPUT,
              "the name must end in .npy, .mtx, .csv, .tsv or .txt, with or without .gz");
    return NULL;
}

bool matrix_load(const char *path, const char *name, const Type *type, Matrix *matrix,
                 FileTraits *traits, Error *error) {
    *matrix = (Matrix){0};
    *traits = (FileTraits){0};
    const Format *format = find_format(name, error);
    Source source;
    Lines lines = {.source = &source, .name = name};
    bool done = format && source_open(&source, path, CAUSE_INPUT, error);
    if (done) {
        done = format->read_text ? format->read_text(&lines, type, matrix, error)
                                 : npy_read(&source, type, matrix, traits, error);
        source_close(&source);
    }
    if (!done) {
        matrix_free(matrix);
        if (lines.number > 0) {
            error_prefix(error, "%s:%" PRId64 ": ", name, lines.number);
        } else {
            error_prefix(error, "%s: ", name);
        }
    }
    lines_free(&lines);
    return done;
}
