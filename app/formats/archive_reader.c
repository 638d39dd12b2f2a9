// The file may come from a stranger: no size in it is believed until it has been held against the
// caller's limit.
#include "formats/archive_reader.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/excerpt.h"
#include "formats/npy_header.h"
#include "formats/zip_file.h"
#include "formats/zip_stream.h"

#include <errno.h>
#include <libdeflate.h>
#include <minizip/unzip.h>
#include <stdlib.h>
#include <string.h>

enum {
    MANIFEST_LIMIT = 32 << 20,
    DIRECTORY_ENTRY = 46, // bytes, before the member's name
    END_RECORD = 22,      // bytes, before the zip's comment
    UNCOUNTED = 0xffff,   // in a zip's directory: this many members, or more
};

static const char BAD_DIRECTORY[] = "the zip's directory is damaged";

typedef struct Place {
    unz64_file_pos entry;
    uint64_t header_size;
} Place;

struct ArchiveReader {
    const char *path;
    FILE *file;
    unzFile zip;
    uint64_t size_limit, members_size;
    Archive outline;
    Place *places; // of the outline's arrays
    size_t place_capacity;

    // The present member.
    unz_file_info64 member;
    char name[UINT16_MAX + 1];
    uint64_t left;
    uint32_t checksum;
};

// For a failed library call, which may have met a bad disk or run out of memory instead.
static bool damaged(ArchiveReader *reader, const char *what, Error *error) {
    if (ferror(reader->file) || errno == ENOMEM) {
        return fail_errno(error, CAUSE_SYSTEM, "read", "the file");
    }
    return fail(error, CAUSE_INPUT, "%s", what);
}

static bool name_member(const ArchiveReader *reader, Error *error) {
    error_prefix(error, "%s: ", excerpt(reader->name, reader->member.size_filename).text);
    return false;
}

static bool name_file(const ArchiveReader *reader, Error *error) {
    error_prefix(error, "%s: ", reader->path);
    return false;
}

// Stored members bypass minizip, which copies them byte by byte.
static bool read_piece(ArchiveReader *reader, void *to, unsigned size) {
    errno = 0;
    if (reader->member.compression_method == 0) {
        return fread(to, 1, size, reader->file) == size;
    }
    return unzReadCurrentFile(reader->zip, to, size) == (int)size;
}

static bool read_bytes(void *context, void *to, size_t size, Error *error) {
    ArchiveReader *reader = context;
    for (size_t done = 0; done < size; done += ARCHIVE_PIECE) {
        unsigned piece = (unsigned)smaller(ARCHIVE_PIECE, (int64_t)(size - done));
        if (piece > reader->left || !read_piece(reader, (char *)to + done, piece)) {
            return damaged(reader, "damaged or cut short", error);
        }
        // zlib's crc32 would take twice as long as reading the file from the page cache.
        reader->checksum = libdeflate_crc32(reader->checksum, (char *)to + done, piece);
        reader->left -= piece;
    }
    return reader->left > 0 || reader->checksum == reader->member.crc ||
           fail(error, CAUSE_INPUT, "damaged: its checksum is wrong");
}

static bool file_has(FILE *file, off_t offset, const char *bytes, size_t size) {
    bool same = fseeko(file, offset, SEEK_SET) == 0;
    for (size_t i = 0; same && i < size; i++) {
        same = getc(file) == (unsigned char)bytes[i];
    }
    return same;
}

static bool read_entry(ArchiveReader *reader, Error *error) {
    return unzGetCurrentFileInfo64(reader->zip, &reader->member, reader->name, sizeof reader->name,
                                   NULL, 0, NULL, 0) == UNZ_OK ||
           damaged(reader, BAD_DIRECTORY, error);
}

static bool open_member(ArchiveReader *reader, Error *error) {
    enum { HARMLESS_FLAGS = 0x080e, DEFLATE_MAX_RATIO = 1032 }; // speed, late sizes, UTF-8
    const unz_file_info64 *member = &reader->member;
    bool plausible =
        member->compression_method == 0
            ? member->compressed_size == member->uncompressed_size
            : member->compression_method == Z_DEFLATED &&
                  member->uncompressed_size / DEFLATE_MAX_RATIO <= member->compressed_size;
    if (!plausible || (member->flag & ~(uLong)HARMLESS_FLAGS) ||
        unzOpenCurrentFile(reader->zip) != UNZ_OK) {
        return damaged(reader, "damaged, encrypted, or neither stored nor deflated", error);
    }
    reader->left = member->uncompressed_size;
    reader->checksum = 0;
    // A member's name is stored twice. NumPy demands that the two agree, and minizip does not.
    uint64_t start = unzGetCurrentFileZStreamPos64(reader->zip);
    uint64_t name = start - unzGetLocalExtrafield(reader->zip, NULL, 0) - member->size_filename;
    return (file_has(reader->file, (off_t)name, reader->name, member->size_filename) &&
            fseeko(reader->file, (off_t)start, SEEK_SET) == 0) ||
           damaged(reader, "damaged: it has two names", error);
}

static bool read_manifest(ArchiveReader *reader, Error *error) {
    json_t **manifest = &reader->outline.manifest;
    size_t size = reader->member.uncompressed_size;
    if (*manifest || size > MANIFEST_LIMIT) {
        return fail(error, CAUSE_INPUT, *manifest ? "occurs twice" : "too long");
    }
    char *text = allocate(size, 1, error);
    bool done = text && read_bytes(reader, text, size, error);
    if (done) {
        *manifest = json_from_text(text, size, JSON_REJECT_DUPLICATES, NULL);
        done = json_is_object(*manifest) || damaged(reader, "not a JSON object", error);
    }
    free(text);
    return done;
}

static bool outline_array(ArchiveReader *reader, Error *error) {
    NpyHeader header;
    Type type;
    if (!npy_header_read(read_bytes, reader, &header, error)) {
        return false;
    }
    if (!npy_native_type(&header, &type) || header.fortran_order) {
        return fail(error, CAUSE_INPUT,
                    "has the wrong type: not a little-endian, row-major f32, f64, i32 or i64");
    }
    if (header.data_bytes != reader->left) {
        return fail(error, CAUSE_INPUT, "its size does not match its shape %s",
                    tuple_text(header.rank, header.shape).text);
    }
    size_t index = reader->outline.count;
    if (!reserve(&reader->places, &reader->place_capacity, index + 1, sizeof(Place), error)) {
        return false;
    }
    reader->places[index].header_size = header.size;
    unzGetFilePos64(reader->zip, &reader->places[index].entry);
    char *extension = strrchr(reader->name, '.');
    *extension = '\0';
    bool done =
        archive_declare(&reader->outline, reader->name, type, header.rank, header.shape, error);
    *extension = '.';
    return done;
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

static bool outline_member(ArchiveReader *reader, Error *error) {
    if (reader->member.uncompressed_size > reader->size_limit - reader->members_size) {
        return refuse_size(reader->size_limit, error);
    }
    reader->members_size += reader->member.uncompressed_size;
    size_t length = reader->member.size_filename;
    bool is_manifest = length == strlen(MANIFEST_NAME) && strcmp(reader->name, MANIFEST_NAME) == 0;
    if (!is_manifest && !is_array_name(reader->name, length)) {
        return fail(error, CAUSE_INPUT, "an extra member, neither an array nor %s", MANIFEST_NAME);
    }
    return open_member(reader, error) &&
           (is_manifest ? read_manifest(reader, error) : outline_array(reader, error));
}

// minizip believes the directory's count, but NumPy would also see members beyond it.
static bool directory_ends_at(const ArchiveReader *reader, uint64_t offset) {
    return file_has(reader->file, (off_t)offset, "PK\5\6", 4) ||
           file_has(reader->file, (off_t)offset, "PK\6\6", 4);
}

static bool read_outline(ArchiveReader *reader, Error *error) {
    const unz_file_info64 *member = &reader->member;
    uint64_t end = 0;
    int status = unzGoToFirstFile(reader->zip);
    for (; status == UNZ_OK; status = unzGoToNextFile(reader->zip)) {
        if (!read_entry(reader, error)) {
            return false;
        }
        if (!outline_member(reader, error)) {
            return name_member(reader, error);
        }
        end = unzGetOffset64(reader->zip) + DIRECTORY_ENTRY + member->size_filename +
              member->size_file_extra + member->size_file_comment;
    }
    bool ran_off_the_end = status == UNZ_BADZIPFILE && reader->outline.count + 1 >= UNCOUNTED;
    if ((status != UNZ_END_OF_LIST_OF_FILE && !ran_off_the_end) ||
        !directory_ends_at(reader, end)) {
        return damaged(reader, BAD_DIRECTORY, error);
    }
    return reader->outline.manifest ||
           fail(error, CAUSE_INPUT, "the member %s is missing", MANIFEST_NAME);
}

// minizip takes a file that lacks its last bytes, or has more after them.
static bool ends_cleanly(const ArchiveReader *reader) {
    unz_global_info64 zip;
    return unzGetGlobalInfo64(reader->zip, &zip) == UNZ_OK &&
           fseeko(reader->file, -(off_t)(END_RECORD + zip.size_comment), SEEK_END) == 0 &&
           file_has(reader->file, ftello(reader->file), "PK\5\6", 4);
}

static bool open_zip(ArchiveReader *reader, Error *error) {
    zlib_filefunc64_def stream = zip_stream(reader->file);
    errno = 0;
    reader->zip = unzOpen2_64("", &stream);
    return (reader->zip && ends_cleanly(reader)) ||
           damaged(reader, "cut short or damaged: it does not end as a zip does", error);
}

ArchiveReader *archive_open(const char *path, uint64_t size_limit, Error *error) {
    ArchiveReader *reader = allocate(1, sizeof *reader, error);
    if (!reader) {
        return NULL;
    }
    reader->path = path;
    reader->size_limit = size_limit;
    reader->file = zip_file_open(path, size_limit, error);
    if (!reader->file || !open_zip(reader, error) || !read_outline(reader, error)) {
        name_file(reader, error);
        archive_close(reader);
        return NULL;
    }
    return reader;
}

void archive_close(ArchiveReader *reader) {
    if (!reader) {
        return;
    }
    if (reader->zip) {
        unzClose(reader->zip);
    }
    if (reader->file) {
        fclose(reader->file);
    }
    archive_free(&reader->outline);
    free(reader->places);
    free(reader);
}

bool archive_size_limit(const Archive *outline, uint64_t *size_limit, Error *error) {
    enum { SLACK = 64 << 10, MEMBER_HEADERS = 1024, INDENTED_JSON = 4, DEFLATE_GROWTH = 512 };
    char *manifest = manifest_text(outline->manifest);
    if (!manifest) {
        return fail(error, CAUSE_NO_MEMORY, "out of memory");
    }
    uint64_t size = SLACK + INDENTED_JSON * strlen(manifest);
    free(manifest);
    for (size_t i = 0; i < outline->count; i++) {
        const Array *array = &outline->arrays[i];
        size += MEMBER_HEADERS + 2 * strlen(array->name) + array_bytes(array);
    }
    *size_limit = size + size / DEFLATE_GROWTH;
    return true;
}

const char *archive_path(const ArchiveReader *reader) {
    return reader->path;
}

const Archive *archive_outline(const ArchiveReader *reader) {
    return &reader->outline;
}

static bool skip_header(ArchiveReader *reader, uint64_t size, Error *error) {
    char piece[NPY_HEADER_ROOM];
    bool done = true;
    for (uint64_t at = 0; done && at < size; at += sizeof piece) {
        done = read_bytes(reader, piece, smaller(sizeof piece, (int64_t)(size - at)), error);
    }
    return done;
}

bool archive_seek(ArchiveReader *reader, const char *name, Error *error) {
    const Place *place =
        &reader->places[archive_find(&reader->outline, name) - reader->outline.arrays];
    errno = 0;
    bool done = (unzGoToFilePos64(reader->zip, &place->entry) == UNZ_OK ||
                 damaged(reader, BAD_DIRECTORY, error)) &&
                read_entry(reader, error) && open_member(reader, error) &&
                skip_header(reader, place->header_size, error);
    return done || name_member(reader, error) || name_file(reader, error);
}

bool archive_take(ArchiveReader *reader, void *to, size_t size, Error *error) {
    return read_bytes(reader, to, size, error) || name_member(reader, error) ||
           name_file(reader, error);
}

bool archive_load(ArchiveReader *reader, Archive *archive, Error *error) {
    *archive = (Archive){.manifest = json_incref(reader->outline.manifest)};
    for (size_t i = 0; i < reader->outline.count; i++) {
        const Array *form = &reader->outline.arrays[i];
        Array *array = archive_add(archive, form->name, form->type, form->rank, form->shape, error);
        if (!array || !archive_seek(reader, form->name, error) ||
            !archive_take(reader, array->data, array_bytes(array), error)) {
            archive_free(archive);
            return false;
        }
    }
    return true;
}

bool archive_verify(ArchiveReader *reader, Error *error) {
    char *piece = allocate_bulk(ARCHIVE_PIECE, error);
    bool done = piece != NULL;
    for (size_t i = 0; done && i < reader->outline.count; i++) {
        const Array *array = &reader->outline.arrays[i];
        done = archive_seek(reader, array->name, error);
        while (done && reader->left > 0) {
            done =
                archive_take(reader, piece, smaller(ARCHIVE_PIECE, (int64_t)reader->left), error);
        }
    }
    free(piece);
    return done;
}

static bool data_fits(const ArchiveReader *reader, uint64_t data_limit, Error *error) {
    uint64_t size = 0;
    for (size_t i = 0; i < reader->outline.count; i++) {
        size += array_bytes(&reader->outline.arrays[i]);
    }
    return size <= data_limit || refuse_size(data_limit, error) || name_file(reader, error);
}

bool archive_read(const char *path, uint64_t data_limit, Archive *archive, Error *error) {
    enum { HEADER_SHARE = 256, SMALL_DATA = 1 << 20 }; // headers may dwarf one 4-byte number
    *archive = (Archive){0};
    int64_t data = data_limit < INT64_MAX / 2 ? (int64_t)data_limit : INT64_MAX / 2;
    ArchiveReader *reader =
        archive_open(path, data + HEADER_SHARE * smaller(data, SMALL_DATA) + MANIFEST_LIMIT, error);
    bool done =
        reader && data_fits(reader, data_limit, error) && archive_load(reader, archive, error);
    archive_close(reader);
    return done;
}
