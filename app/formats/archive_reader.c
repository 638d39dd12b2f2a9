// The file may come from a volunteer, so every size in it is checked against the caller's limit
// before it is used.
#include "formats/archive_reader.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/text.h"
#include "formats/npy_header.h"
#include "formats/source.h"
#include "formats/zip.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MANIFEST_LIMIT = 32 << 20 };

static const char EXTENSION[] = ".npy";

typedef struct ArrayLocation {
    ZipEntry entry;
    uint64_t header_size;
} ArrayLocation;

struct ArchiveReader {
    const char *path;
    uint64_t size_limit, members_size;
    Archive outline;
    ArrayLocation *locations; // of the outline's arrays
    size_t location_capacity;
    ZipDirectory directory;
    ZipMember member;
};

static bool name_member(const ZipEntry *entry, Error *error) {
    error_prefix(error, "%s: ", excerpt(entry->name, entry->name_length).text);
    return false;
}

static bool name_file(const ArchiveReader *reader, Error *error) {
    error_prefix(error, "%s: ", reader->path);
    return false;
}

static bool read_manifest(ArchiveReader *reader, Error *error) {
    json_t **manifest = &reader->outline.manifest;
    size_t size = reader->member.left;
    if (*manifest || size > MANIFEST_LIMIT) {
        return fail(error, CAUSE_INPUT, *manifest ? "occurs twice" : "too long");
    }
    char *text = allocate(size, 1, error);
    bool done = text && zip_member_read(&reader->member, text, size, error);
    if (done) {
        errno = 0;
        *manifest = manifest_parse(text, size);
        done = json_is_object(*manifest) ||
               (errno == ENOMEM ? fail_errno(error, CAUSE_SYSTEM, "read", "it")
                                : fail(error, CAUSE_INPUT, "not a JSON object"));
    }
    free(text);
    return done;
}

static bool read_exactly(void *member, void *to, size_t size, Error *error) {
    return zip_member_read(member, to, size, error);
}

static bool outline_array(ArchiveReader *reader, const ZipEntry *entry, Error *error) {
    NpyHeader header;
    Type type;
    if (!npy_header_read(read_exactly, &reader->member, &header, error)) {
        return false;
    }
    if (!npy_native_type(&header, &type) || header.fortran_order) {
        return fail(error, CAUSE_INPUT,
                    "has the wrong type: not a little-endian, row-major f32, f64, i32 or i64");
    }
    if (header.data_bytes != reader->member.left) {
        return fail(error, CAUSE_INPUT, "its size does not match its shape %s",
                    tuple_text(header.rank, header.shape).text);
    }
    size_t index = reader->outline.count;
    if (!reserve(&reader->locations, &reader->location_capacity, index + 1, sizeof(ArrayLocation),
                 error)) {
        return false;
    }
    reader->locations[index] = (ArrayLocation){*entry, header.size};
    char *name =
        format_text(error, "%.*s", (int)(entry->name_length - strlen(EXTENSION)), entry->name);
    bool done =
        name && archive_declare(&reader->outline, name, type, header.rank, header.shape, error);
    free(name);
    return done;
}

// Printable, so that later messages may show it as it is.
static bool is_array_name(const char *name, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (name[i] < ' ' || name[i] > '~') {
            return false;
        }
    }
    size_t size = strlen(EXTENSION);
    return length > size && memcmp(name + length - size, EXTENSION, size) == 0;
}

static bool outline_member(ArchiveReader *reader, const ZipEntry *entry, Error *error) {
    if (entry->size > reader->size_limit - reader->members_size) {
        return zip_refuse_size(reader->size_limit, error);
    }
    reader->members_size += entry->size;
    bool is_manifest = entry->name_length == strlen(MANIFEST_NAME) &&
                       memcmp(entry->name, MANIFEST_NAME, entry->name_length) == 0;
    if (!is_manifest && !is_array_name(entry->name, entry->name_length)) {
        return fail(error, CAUSE_INPUT, "an extra member, neither an array nor %s", MANIFEST_NAME);
    }
    return zip_member_open(&reader->member, entry, error) &&
           (is_manifest ? read_manifest(reader, error) : outline_array(reader, entry, error));
}

static bool read_outline(ArchiveReader *reader, Error *error) {
    bool done = zip_directory_read(reader->member.file, &reader->directory, error);
    while (done && reader->directory.entries_left > 0) {
        ZipEntry entry;
        done = zip_directory_next(&reader->directory, &entry, error) &&
               (outline_member(reader, &entry, error) || name_member(&entry, error));
    }
    return done && (reader->outline.manifest ||
                    fail(error, CAUSE_INPUT, "the member %s is missing", MANIFEST_NAME));
}

ArchiveReader *archive_open(const char *path, uint64_t size_limit, Error *error) {
    ArchiveReader *reader = allocate(1, sizeof *reader, error);
    if (!reader) {
        return NULL;
    }
    reader->path = path;
    reader->size_limit = size_limit;
    reader->member.file = zip_file_open(path, size_limit, error);
    if (!reader->member.file || !read_outline(reader, error)) {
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
    if (reader->member.file) {
        fclose(reader->member.file);
    }
    zip_member_free(&reader->member);
    free(reader->directory.bytes);
    archive_free(&reader->outline);
    free(reader->locations);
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

static bool skip(ArchiveReader *reader, uint64_t size, Error *error) {
    char piece[64 << 10];
    bool done = true;
    for (uint64_t at = 0; done && at < size; at += sizeof piece) {
        done = archive_take(reader, piece, smaller(sizeof piece, (int64_t)(size - at)), error);
    }
    return done;
}

bool archive_seek(ArchiveReader *reader, const char *name, Error *error) {
    const ArrayLocation *location =
        &reader->locations[archive_find(&reader->outline, name) - reader->outline.arrays];
    if (!zip_member_open(&reader->member, &location->entry, error)) {
        return name_member(&location->entry, error) || name_file(reader, error);
    }
    return skip(reader, location->header_size, error);
}

bool archive_take(ArchiveReader *reader, void *to, size_t size, Error *error) {
    return zip_member_read(&reader->member, to, size, error) ||
           name_member(&reader->member.entry, error) || name_file(reader, error);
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
    bool done = true;
    for (size_t i = 0; done && i < reader->outline.count; i++) {
        done = archive_seek(reader, reader->outline.arrays[i].name, error) &&
               skip(reader, reader->member.left, error);
    }
    return done;
}

static uint64_t unpacking_limit(const char *path, bool any_size) {
    enum { ALLOWANCE = 256 << 20, RATIO = 20 };
    return any_size ? INT64_MAX : ALLOWANCE + RATIO * file_size(path);
}

ArchiveReader *archive_open_unknown(const char *path, bool any_size, Error *error) {
    ArchiveReader *reader = archive_open(path, unpacking_limit(path, any_size), error);
    if (!reader && !any_size && strstr(error->message, ZIP_TOO_LARGE)) {
        const Error refusal = *error;
        error_set(error, refusal.cause, "%s; give --any-size if you trust it", refusal.message);
    }
    return reader;
}

// Only unpacking tells how long a gzip is, so both are unpacked in turns until one ends or passes
// its limit.
static int first_to_end(Source sources[2], const uint64_t limits[2]) {
    uint64_t sizes[2] = {0};
    char piece[64 << 10];
    Error ignored; // opening the archive will meet it again
    for (int turn = 0;; turn = !turn) {
        size_t got = 0;
        if (!source_read(&sources[turn], piece, sizeof piece, &got, &ignored) || got == 0 ||
            (sizes[turn] += got) > limits[turn]) {
            return turn;
        }
    }
}

// No workunit says how large the files may be, so one that is known to end bounds the other.
static int safer_to_open(const char *const paths[2], const uint64_t limits[2]) {
    Source sources[2];
    Error ignored;
    if (!source_open(&sources[0], paths[0], CAUSE_SYSTEM, &ignored)) {
        return 0;
    }
    int safer = 1;
    if (source_open(&sources[1], paths[1], CAUSE_SYSTEM, &ignored)) {
        safer = !source_is_gzipped(&sources[0])   ? 0
                : !source_is_gzipped(&sources[1]) ? 1
                                                  : first_to_end(sources, limits);
        source_close(&sources[1]);
    }
    source_close(&sources[0]);
    return safer;
}

bool archive_open_pair(const char *const paths[2], bool any_size, ArchiveReader *readers[2],
                       Error *error) {
    const uint64_t limits[2] = {unpacking_limit(paths[0], any_size),
                                unpacking_limit(paths[1], any_size)};
    int safer = safer_to_open(paths, limits);
    uint64_t limit = 0;
    readers[safer] = archive_open_unknown(paths[safer], any_size, error);
    return readers[safer] && archive_size_limit(archive_outline(readers[safer]), &limit, error) &&
           (readers[!safer] = archive_open(paths[!safer], limit, error));
}
