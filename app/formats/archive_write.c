// An archive as an .npz file. Every byte is fixed by the archive's contents.
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/archive.h"
#include "formats/npy_header.h"
#include "formats/zip_stream.h"

#include <errno.h>
#include <minizip/zip.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_DOS_DATE = 0x00210000, // 1980-01-01 00:00
    PIECE = 256 << 10,           // stays in cache between minizip's checksum and its copy
    STREAM_BUFFER = 1 << 20,
};

typedef struct Writer {
    zipFile zip;
    const Deadline *deadline;
    uint64_t written;
} Writer;

static bool write_bytes(Writer *writer, const char *bytes, size_t size) {
    for (size_t done = 0; done < size; done += PIECE) {
        unsigned piece = (unsigned)smaller(PIECE, (int64_t)(size - done));
        if (deadline_passed(writer->deadline, writer->written)) {
            errno = ETIMEDOUT;
            return false;
        }
        if (zipWriteInFileInZip(writer->zip, bytes + done, piece) != ZIP_OK) {
            return false;
        }
        writer->written += piece;
    }
    return true;
}

static bool write_member(Writer *writer, const char *name, const char *head, size_t head_size,
                         const void *data, size_t size) {
    const zip_fileinfo info = {.dosDate = FIRST_DOS_DATE};
    zipFile zip = writer->zip;
    int zip64 = head_size + size >= UINT32_MAX;
    return zipOpenNewFileInZip64(zip, name, &info, NULL, 0, NULL, 0, NULL, 0, 0, zip64) == ZIP_OK &&
           write_bytes(writer, head, head_size) && write_bytes(writer, data, size) &&
           zipCloseFileInZip(zip) == ZIP_OK;
}

static bool write_array(Writer *writer, const Array *array, Error *error) {
    char header[NPY_HEADER_ROOM];
    size_t header_size = npy_header_write(array, header);
    char *name = format_text(error, "%s.npy", array->name);
    bool done =
        name && write_member(writer, name, header, header_size, array->data, array_bytes(array));
    free(name);
    return done;
}

static bool write_manifest(Writer *writer, const json_t *manifest) {
    char *text = manifest_text(manifest);
    bool done = text && write_member(writer, MANIFEST_NAME, text, strlen(text), "\n", 1);
    free(text);
    return done;
}

// On failure errno has the cause, unless it was a lack of memory.
static bool write_zip(FILE *file, const Archive *archive, const Deadline *deadline, Error *error) {
    zlib_filefunc64_def stream = zip_stream(file);
    zipFile zip = zipOpen2_64("", APPEND_STATUS_CREATE, NULL, &stream);
    if (!zip) {
        return false;
    }
    Writer writer = {zip, deadline, 0};
    bool done = write_manifest(&writer, archive->manifest);
    for (size_t i = 0; done && i < archive->count; i++) {
        done = write_array(&writer, &archive->arrays[i], error);
    }
    return zipClose(zip, NULL) == ZIP_OK && done && !ferror(file);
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

bool archive_write(const char *path, const Archive *archive, Error *error) {
    char *aside = file_aside(path, error);
    bool done =
        aside && archive_write_aside(path, archive, NULL, error) && file_commit(aside, path, error);
    free(aside);
    return done;
}
