#include "formats/zip_file.h"

#include "base/memory.h"
#include "formats/source.h"

#include <string.h>

static const char ZIP_MAGIC[4] = "PK\3\4";

bool refuse_size(uint64_t limit, Error *error) {
    return fail(error, CAUSE_INPUT, "too large: it holds more than the %s that it may",
                size_text((double)limit).text);
}

// A zip is read from its end, so a gzipped one is unpacked into a nameless file first.
static bool unpack(Source *source, uint64_t limit, FILE **file, Error *error) {
    char piece[64 << 10];
    size_t size = sizeof ZIP_MAGIC;
    memcpy(piece, ZIP_MAGIC, size);
    *file = tmpfile();
    for (uint64_t total = size; size > 0; total += size) {
        if (total > limit) {
            return refuse_size(limit, error);
        }
        if (!*file || fwrite(piece, 1, size, *file) != size || fflush(*file) != 0) {
            return fail_errno(error, CAUSE_SYSTEM, "write", "a temporary file");
        }
        if (!source_read(source, piece, sizeof piece, &size, error)) {
            return false;
        }
    }
    return true;
}

static bool open_plainly(const char *path, uint64_t limit, FILE **file, Error *error) {
    *file = fopen(path, "rbe");
    if (!*file || fseeko(*file, 0, SEEK_END) != 0) {
        return fail_errno(error, CAUSE_SYSTEM, "read", "the file");
    }
    return (uint64_t)ftello(*file) <= limit || refuse_size(limit, error);
}

FILE *zip_file_open(const char *path, uint64_t limit, Error *error) {
    Source source;
    if (!source_open(&source, path, CAUSE_SYSTEM, error)) {
        return NULL;
    }
    FILE *file = NULL;
    char magic[sizeof ZIP_MAGIC] = {0};
    size_t got = 0;
    bool done = source_read(&source, magic, sizeof magic, &got, error) &&
                (memcmp(magic, ZIP_MAGIC, sizeof magic) == 0 ||
                 fail(error, CAUSE_INPUT, got ? "not an .npz file" : "empty")) &&
                (source_is_gzipped(&source) ? unpack(&source, limit, &file, error)
                                            : open_plainly(path, limit, &file, error));
    source_close(&source);
    if (!done && file) {
        fclose(file);
    }
    return done ? file : NULL;
}
