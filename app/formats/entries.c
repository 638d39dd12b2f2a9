#include "formats/entries.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/readers.h"
#include "formats/zip.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool read_from_file(void *file, void *to, size_t size, Error *error) {
    return fread(to, 1, size, file) == size ||
           (ferror(file) ? fail_errno(error, CAUSE_SYSTEM, "read", "the file")
                         : fail(error, CAUSE_INPUT, "the file is cut short"));
}

static bool read_from_member(void *member, void *to, size_t size, Error *error) {
    return zip_member_read(member, to, size, error);
}

static int64_t time_of_change(FILE *file) {
    struct stat status;
    return fstat(fileno(file), &status) == 0 ? system_time_of_change(&status) : -1;
}

static bool hold_items(Entries *entries, ReadExactly *read, void *context, Error *error) {
    const uint64_t bytes = entries->header.data_bytes;
    if (bytes > host_memory_limit()) {
        return fail(error, CAUSE_NO_MEMORY,
                    "its %s exceed the memory; only load_each reads piece by piece, and only an "
                    ".npy that is not compressed",
                    size_text((double)bytes).text);
    }
    entries->bytes = allocate_bulk((size_t)larger(1, (int64_t)bytes), error);
    return entries->bytes && read(context, entries->bytes, (size_t)bytes, error);
}

static bool open_plain(Entries *entries, const char *path, Error *error) {
    entries->file = file_open_to_read(path);
    if (!entries->file) {
        return fail_errno(error, CAUSE_INPUT, "open", "the file");
    }
    entries->changed = time_of_change(entries->file);
    if (!npy_header_read(read_from_file, entries->file, &entries->header, error)) {
        return false;
    }
    const uint64_t size = entries->header.size + entries->header.data_bytes;
    return file_size(path) == size ||
           fail(error, CAUSE_INPUT,
                file_size(path) < size ? "the file is cut short" : "more data follows the array");
}

static bool open_packed(Entries *entries, Source *source, Error *error) {
    return npy_header_read(source_read_exactly, source, &entries->header, error) &&
           hold_items(entries, source_read_exactly, source, error) && npy_expect_end(source, error);
}

// Members

static bool names_array(const ZipEntry *entry, const char *member) {
    const size_t length = strlen(member);
    return entry->name_length == length + 4 && memcmp(entry->name, member, length) == 0 &&
           memcmp(entry->name + length, ".npy", 4) == 0;
}

static void list_array(const ZipEntry *entry, char *list, size_t size) {
    const size_t used = strlen(list);
    const int length = (int)entry->name_length - 4;
    if (length > 0 && memcmp(entry->name + length, ".npy", 4) == 0) {
        snprintf(list + used, size - used, "%s\"%.*s\"", used ? ", " : "", length, entry->name);
    }
}

static bool find_member(FILE *file, ZipDirectory *directory, const char *member, ZipEntry *found,
                        Error *error) {
    char list[300] = "";
    bool done = zip_directory_read(file, directory, error);
    while (done && directory->entries_left > 0) {
        ZipEntry entry;
        done = zip_directory_next(directory, &entry, error);
        if (done && member && names_array(&entry, member)) {
            done = !found->name || fail(error, CAUSE_INPUT, "it has \"%s\" twice", member);
            *found = entry;
        } else if (done) {
            list_array(&entry, list, sizeof list);
        }
    }
    for (char *at = list; *at; at++) {
        *at = *at >= ' ' && *at <= '~' ? *at : '?'; // a stranger's bytes stay off the terminal
    }
    return done && (found->name ||
                    fail(error, CAUSE_INPUT, "after the file, name one of its arrays; it has %s",
                         *list ? list : "none"));
}

static bool open_member(Entries *entries, const char *path, const char *member, Error *error) {
    ZipMember *reader = allocate(1, sizeof *reader, error);
    if (!reader) {
        return false;
    }
    ZipDirectory directory = {0};
    ZipEntry entry = {0};
    reader->file = zip_file_open(path, host_memory_limit() + file_size(path), error);
    const bool done = reader->file &&
                      find_member(reader->file, &directory, member, &entry, error) &&
                      zip_member_open(reader, &entry, error) &&
                      npy_header_read(read_from_member, reader, &entries->header, error) &&
                      (entries->header.data_bytes == reader->left ||
                       fail(error, CAUSE_INPUT, "the array \"%s\" is damaged", member)) &&
                      hold_items(entries, read_from_member, reader, error);
    if (reader->file) {
        fclose(reader->file);
    }
    zip_member_free(reader);
    free(reader);
    free(directory.bytes);
    return done;
}

// Opening

static bool open_matrix(Entries *entries, const char *path, const Type *type,
                        const TableOptions *options, Error *error) {
    Matrix matrix;
    FileTraits traits;
    if (!matrix_load(path, entries->name, type, options, &matrix, &traits, error)) {
        return false;
    }
    entries->bytes = matrix.data;
    entries->extra_bytes = traits.extra_bytes;
    entries->header = (NpyHeader){.kind = type_is_float(matrix.type) ? 'f' : 'i',
                                  .item_size = (int)type_size(matrix.type),
                                  .rank = 2,
                                  .shape = {matrix.rows, matrix.cols},
                                  .data_bytes = matrix_bytes(&matrix)};
    return true;
}

// Leaves the header as it is unless the file is one of NumPy's.
static bool open_numpy(Entries *entries, const char *path, const char *member, Error *error) {
    Source source;
    if (!source_open(&source, path, CAUSE_INPUT, error)) {
        return false;
    }
    Span head;
    bool done = source_peek(&source, &head, error);
    if (done && span_starts_with(head, ZIP_MARK)) {
        done = open_member(entries, path, member, error);
    } else if (done && member) {
        done = fail(error, CAUSE_INPUT, "only an .npz has arrays with names; leave out \"%s\"",
                    member);
    } else if (done && span_starts_with(head, NPY_MARK)) {
        done = source_is_gzipped(&source) ? open_packed(entries, &source, error)
                                          : open_plain(entries, path, error);
    }
    source_close(&source);
    return done;
}

static bool measure_entries(Entries *entries, const Type *type, Error *error) {
    const NpyHeader *header = &entries->header;
    const int64_t items = (int64_t)(header->data_bytes / (uint64_t)header->item_size);
    if (items == 0) {
        return fail(error, CAUSE_INPUT, "the array is empty");
    }
    entries->type = type ? *type : npy_own_type(header);
    entries->count = header->rank > 0 ? header->shape[0] : 1;
    entries->entry_items = items / entries->count;
    return true;
}

bool entries_open(Entries *entries, const char *path, const char *name, const char *member,
                  const Type *type, const TableOptions *options, Error *error) {
    if (!(entries->name = format_text(error, "%s", name))) {
        return false;
    }
    if (options && member) {
        return fail(error, CAUSE_INPUT, "%s: an .npz is not a table, so it takes no name=", name);
    }
    bool opened = options || open_numpy(entries, path, member, error);
    if (opened && entries->header.item_size == 0 &&
        !open_matrix(entries, path, type, options, error)) {
        return false;
    }
    if (!opened || !measure_entries(entries, type, error)) {
        error_prefix(error, "%s: ", name);
        return false;
    }
    return true;
}

void entries_close(Entries *entries) {
    if (entries->file) {
        fclose(entries->file);
    }
    free_bulk(entries->bytes);
    free(entries->name);
    *entries = (Entries){0};
}

// Reading

int64_t entries_at_once(const Entries *entries) {
    enum { PIECE_ITEMS = 1 << 20 };
    return smaller(entries->count, larger(1, PIECE_ITEMS / entries->entry_items));
}

static bool fetch(const Entries *entries, int64_t item, int64_t count, void *to, Error *error) {
    const int64_t size = entries->header.item_size;
    if (entries->bytes) {
        memcpy(to, entries->bytes + item * size, (size_t)(count * size));
        return true;
    }
    const off_t offset = (off_t)entries->header.size + item * size;
    return (fseeko(entries->file, offset, SEEK_SET) == 0 ||
            fail_errno(error, CAUSE_SYSTEM, "read", "the file")) &&
           read_from_file(entries->file, to, (size_t)(count * size), error);
}

// Of an entry's item, in row-major order, from its place in column-major order.
static int64_t row_major_place(const NpyHeader *header, int64_t place) {
    int64_t result = 0;
    for (int axis = 1; axis < header->rank; axis++) {
        result = result * header->shape[axis] + place % header->shape[axis];
        place /= header->shape[axis];
    }
    return result;
}

// In Fortran's order, the same item of all entries lies together.
static bool fetch_transposing(const Entries *entries, int64_t first, int64_t count, char *to,
                              Error *error) {
    const int64_t size = entries->header.item_size;
    char *run = allocate((size_t)count, (size_t)size, error);
    bool done = run != NULL;
    for (int64_t place = 0; done && place < entries->entry_items; place++) {
        done = fetch(entries, place * entries->count + first, count, run, error);
        char *item = to + row_major_place(&entries->header, place) * size;
        for (int64_t i = 0; done && i < count; i++) {
            memcpy(item + i * entries->entry_items * size, run + i * size, (size_t)size);
        }
    }
    free(run);
    return done;
}

bool entries_read_stored(const Entries *entries, int64_t first, int64_t count, void *to,
                         Error *error) {
    const int64_t items = entries->entry_items;
    const bool done =
        (entries->header.fortran_order ? fetch_transposing(entries, first, count, to, error)
                                       : fetch(entries, first * items, count * items, to, error)) &&
        (entries->bytes || time_of_change(entries->file) == entries->changed ||
         fail(error, CAUSE_INPUT, "the file has changed since the job read it first"));
    if (!done) {
        error_prefix(error, "%s: ", entries->name);
    }
    return done;
}

bool entries_read(const Entries *entries, int64_t first, int64_t count, void *to, Error *error) {
    Type native;
    if (npy_native_type(&entries->header, &native) && native == entries->type) {
        return entries_read_stored(entries, first, count, to, error);
    }
    const int64_t at_once = smaller(count, entries_at_once(entries));
    char *stored = allocate((size_t)(at_once * entries->entry_items) + NPY_SPARE_ITEMS,
                            (size_t)entries->header.item_size, error);
    bool done = stored != NULL;
    for (int64_t at = 0; done && at < count; at += at_once) {
        Matrix piece = {entries->type, smaller(at_once, count - at), entries->entry_items,
                        (char *)to + at * entries->entry_items * type_size(entries->type)};
        done = entries_read_stored(entries, first + at, piece.rows, stored, error);
        if (done && !(done = npy_convert(&entries->header, stored, &piece, error))) {
            error_prefix(error, "%s: ", entries->name);
        }
    }
    free(stored);
    return done;
}
