// An archive as an .npz file. Every byte is fixed by the archive's contents.
#include "base/file.h"
#include "base/memory.h"
#include "formats/archive.h"
#include "formats/npy_header.h"
#include "formats/zip_writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { STREAM_BUFFER = 1 << 20 };

static bool write_array(ZipWriter *zip, const Array *array, Error *error) {
    char header[NPY_HEADER_ROOM];
    size_t header_size = npy_header_write(array, header);
    char *name = format_text(error, "%s.npy", array->name);
    bool done = name && zip_add(zip, name, header, header_size, array->data, array_bytes(array));
    free(name);
    return done;
}

static bool write_manifest(ZipWriter *zip, const json_t *manifest) {
    char *text = manifest_text(manifest);
    bool done = text && zip_add(zip, MANIFEST_NAME, text, strlen(text), "\n", 1);
    free(text);
    return done;
}

// On failure errno has the cause, unless it was a lack of memory.
static bool write_zip(FILE *file, const Archive *archive, const Deadline *deadline, Error *error) {
    ZipWriter zip = {.file = file, .deadline = deadline};
    bool done = write_manifest(&zip, archive->manifest);
    for (size_t i = 0; done && i < archive->count; i++) {
        done = write_array(&zip, &archive->arrays[i], error);
    }
    done = done && zip_finish(&zip);
    free(zip.directory);
    return done;
}

static bool write_file(const char *aside, const Archive *archive, const Deadline *deadline,
                       Error *error) {
    char *buffer = allocate_bulk(STREAM_BUFFER, error);
    FILE *file = buffer ? fopen(aside, "wb") : NULL;
    bool done = file && setvbuf(file, buffer, _IOFBF, STREAM_BUFFER) == 0 &&
                write_zip(file, archive, deadline, error);
    done = file && fclose(file) == 0 && done;
    free(buffer);
    return done;
}

bool archive_write_aside(const char *path, const Archive *archive, const Deadline *deadline,
                         Error *error) {
    char *aside = file_aside(path, error);
    if (!aside) {
        return false;
    }
    errno = 0;
    bool done = write_file(aside, archive, deadline, error);
    if (!done) {
        errno = errno ? errno : ENOMEM;
        error_from_errno(error, CAUSE_SYSTEM, "write", path);
        remove(aside);
    }
    free(aside);
    return done;
}
