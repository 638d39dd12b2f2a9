// An .npz file as an archive. The file may come from a stranger: no size in it is believed until it
// has been held against the caller's limit, and a fault of this machine is never blamed on it.
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/archive.h"
#include "formats/excerpt.h"
#include "formats/npy_header.h"
#include "formats/source.h"
#include "formats/zip_stream.h"

#include <errno.h>
#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>

enum {
    MANIFEST_LIMIT = 16 << 20,
    HEADERS_LIMIT = 256 << 20,
    HEADER_BYTES_PER_DATA_BYTE = 256, // a member's headers may dwarf its one 4-byte number
    PIECE = 256 << 10,                // stays in cache between the read and the checksum
    UNCOUNTED = 0xffff,               // in a zip's directory: this many members, or more
};

static const char ZIP_MAGIC[4] = "PK\3\4";

typedef struct Reader {
    const char *path;
    FILE *file;
    unzFile zip;
    uint64_t data_limit, data_left, file_limit, members_left; // all in bytes
    unz_file_info64 member;
    char name[UINT16_MAX + 1];
    uLong checksum; // of the member so far
    Error *error;
} Reader;

// For a failed library call, which may have met a bad disk or run out of memory instead.
static bool damaged(Reader *reader, const char *what) {
    if (ferror(reader->file) || errno == ENOMEM) {
        return fail_errno(reader->error, CAUSE_SYSTEM, "read", "the file");
    }
    return fail(reader->error, CAUSE_INPUT, "%s", what);
}

static bool too_large(Reader *reader) {
    return fail(reader->error, CAUSE_INPUT, "holds more than the %s of arrays expected",
                size_text((double)reader->data_limit).text);
}

// Stored members bypass minizip, which copies them byte by byte.
static bool read_piece(Reader *reader, void *to, unsigned size) {
    if (reader->member.compression_method == 0) {
        return fread(to, 1, size, reader->file) == size;
    }
    return unzReadCurrentFile(reader->zip, to, size) == (int)size;
}

static bool read_bytes(void *context, void *to, size_t size, Error *error) {
    (void)error;
    Reader *reader = context;
    for (size_t done = 0; done < size; done += PIECE) {
        unsigned piece = (unsigned)smaller(PIECE, (int64_t)(size - done));
        if (!read_piece(reader, (char *)to + done, piece)) {
            return damaged(reader, "damaged or cut short");
        }
        reader->checksum = crc32(reader->checksum, (Bytef *)to + done, piece);
    }
    return true;
}

static bool read_manifest(Reader *reader, Archive *archive) {
    size_t size = reader->member.uncompressed_size;
    if (archive->manifest || size > MANIFEST_LIMIT) {
        return fail(reader->error, CAUSE_INPUT, archive->manifest ? "occurs twice" : "too long");
    }
    char *text = allocate(size, 1, reader->error);
    bool done = text && read_bytes(reader, text, size, reader->error);
    if (done) {
        archive->manifest = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
        done = json_is_object(archive->manifest) || damaged(reader, "not a JSON object");
    }
    free(text);
    return done;
}

static bool read_array(Reader *reader, Archive *archive) {
    NpyHeader header;
    Type type;
    if (!npy_header_read(read_bytes, reader, &header, reader->error)) {
        return false;
    }
    if (!npy_native_type(&header, &type) || header.fortran_order) {
        return fail(reader->error, CAUSE_INPUT,
                    "has the wrong type: not a little-endian, row-major f32, f64, i32 or i64");
    }
    if (header.data_bytes > reader->data_left) {
        return too_large(reader);
    }
    if (header.size + header.data_bytes != reader->member.uncompressed_size) {
        return fail(reader->error, CAUSE_INPUT, "its size does not match its shape %s",
                    tuple_text(header.rank, header.shape).text);
    }
    reader->data_left -= header.data_bytes;
    reader->name[strlen(reader->name) - strlen(".npy")] = '\0';
    Array *array =
        archive_add(archive, reader->name, type, header.rank, header.shape, reader->error);
    return array && read_bytes(reader, array->data, header.data_bytes, reader->error);
}

// Printable, so that later messages may show it as it is.
static bool is_array_name(const char *name, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (name[i] < ' ' || name[i] > '~') {
            return false;
        }
    }
    return length > strlen(".npy") && strcmp(name + length - strlen(".npy"), ".npy") == 0;
}

static bool open_member(Reader *reader) {
    enum { ENCRYPTED = 1, DEFLATE_MAX_RATIO = 1032 };
    const unz_file_info64 *member = &reader->member;
    if (member->uncompressed_size > reader->members_left) {
        return too_large(reader);
    }
    reader->members_left -= member->uncompressed_size;
    reader->checksum = 0;
    bool stored = member->compression_method == 0;
    bool plausible =
        stored ? member->compressed_size == member->uncompressed_size
               : member->compression_method == Z_DEFLATED &&
                     member->uncompressed_size / DEFLATE_MAX_RATIO <= member->compressed_size;
    if (!plausible || (member->flag & ENCRYPTED) || unzOpenCurrentFile(reader->zip) != UNZ_OK) {
        return damaged(reader, "damaged, encrypted, or neither stored nor deflated");
    }
    off_t start = (off_t)unzGetCurrentFileZStreamPos64(reader->zip);
    return !stored || fseeko(reader->file, start, SEEK_SET) == 0 || damaged(reader, "damaged");
}

static bool read_contents(Reader *reader, Archive *archive) {
    size_t length = reader->member.size_filename;
    if (length == strlen(MANIFEST_NAME) && strcmp(reader->name, MANIFEST_NAME) == 0) {
        return read_manifest(reader, archive);
    }
    return is_array_name(reader->name, length)
               ? read_array(reader, archive)
               : fail(reader->error, CAUSE_INPUT, "an extra member, neither an array nor %s",
                      MANIFEST_NAME);
}

static bool read_member(Reader *reader, Archive *archive) {
    errno = 0;
    if (unzGetCurrentFileInfo64(reader->zip, &reader->member, reader->name, sizeof reader->name,
                                NULL, 0, NULL, 0) != UNZ_OK) {
        return damaged(reader, "the zip's directory is damaged");
    }
    Excerpt name = excerpt(reader->name, reader->member.size_filename);
    bool done = open_member(reader) && read_contents(reader, archive) &&
                (reader->checksum == reader->member.crc ||
                 fail(reader->error, CAUSE_INPUT, "damaged: its checksum is wrong"));
    unzCloseCurrentFile(reader->zip);
    if (!done) {
        error_prefix(reader->error, "%s: ", name.text);
    }
    return done;
}

static bool read_members(Reader *reader, Archive *archive) {
    int status = unzGoToFirstFile(reader->zip);
    for (; status == UNZ_OK; status = unzGoToNextFile(reader->zip)) {
        if (!read_member(reader, archive)) {
            return false;
        }
    }
    bool ran_off_the_end = status == UNZ_BADZIPFILE && archive->count + 1 >= UNCOUNTED;
    if (status != UNZ_END_OF_LIST_OF_FILE && !ran_off_the_end) {
        return damaged(reader, "the zip's directory is damaged");
    }
    return archive->manifest ||
           fail(reader->error, CAUSE_INPUT, "the member %s is missing", MANIFEST_NAME);
}

static bool read_zip(Reader *reader, Archive *archive) {
    zlib_filefunc64_def stream = zip_stream(reader->file);
    errno = 0;
    reader->zip = unzOpen2_64("", &stream);
    if (!reader->zip) {
        return damaged(reader, "cut short or damaged: the zip's directory is missing");
    }
    bool done = read_members(reader, archive);
    unzClose(reader->zip);
    return done;
}

// A zip is read from its end, so a gzipped one is unpacked into a nameless file first.
static bool unpack(Reader *reader, Source *source) {
    const char *const scratch = "a temporary file";
    reader->file = tmpfile();
    if (!reader->file || fwrite(ZIP_MAGIC, sizeof ZIP_MAGIC, 1, reader->file) != 1) {
        return fail_errno(reader->error, CAUSE_SYSTEM, "write", scratch);
    }
    char *piece = reader->name; // as yet unused
    uint64_t total = 0;
    for (size_t got = 1; got > 0; total += got) {
        if (total > reader->file_limit) {
            return too_large(reader);
        }
        if (!source_read(source, piece, sizeof reader->name, &got, reader->error)) {
            return false;
        }
        if (fwrite(piece, 1, got, reader->file) != got) {
            return fail_errno(reader->error, CAUSE_SYSTEM, "write", scratch);
        }
    }
    return fflush(reader->file) == 0 || fail_errno(reader->error, CAUSE_SYSTEM, "write", scratch);
}

static bool open_plainly(Reader *reader) {
    reader->file = fopen(reader->path, "rb");
    if (!reader->file || fseeko(reader->file, 0, SEEK_END) != 0) {
        return fail_errno(reader->error, CAUSE_SYSTEM, "read", "the file");
    }
    return (uint64_t)ftello(reader->file) <= reader->file_limit || too_large(reader);
}

static bool open_file(Reader *reader) {
    Source source;
    if (!source_open(&source, reader->path, CAUSE_SYSTEM, reader->error)) {
        return false;
    }
    char magic[sizeof ZIP_MAGIC] = {0};
    size_t got = 0;
    bool done = source_read(&source, magic, sizeof magic, &got, reader->error) &&
                (memcmp(magic, ZIP_MAGIC, sizeof magic) == 0 ||
                 fail(reader->error, CAUSE_INPUT, got ? "not an .npz file" : "empty")) &&
                (source_is_gzipped(&source) ? unpack(reader, &source) : open_plainly(reader));
    source_close(&source);
    return done;
}

bool archive_read(const char *path, uint64_t data_limit, Archive *archive, Error *error) {
    *archive = (Archive){0};
    Reader *reader = allocate(1, sizeof *reader, error);
    if (!reader) {
        return false;
    }
    int64_t data = data_limit < INT64_MAX / 2 ? (int64_t)data_limit : INT64_MAX / 2;
    int64_t headers =
        smaller(data, HEADERS_LIMIT / HEADER_BYTES_PER_DATA_BYTE) * HEADER_BYTES_PER_DATA_BYTE;
    reader->path = path;
    reader->error = error;
    reader->data_limit = reader->data_left = (uint64_t)data;
    reader->file_limit = reader->members_left = (uint64_t)(data + headers + MANIFEST_LIMIT);
    bool done = open_file(reader) && read_zip(reader, archive);
    if (reader->file) {
        fclose(reader->file);
    }
    free(reader);
    if (!done) {
        error_prefix(error, "%s: ", path);
        archive_free(archive);
    }
    return done;
}
