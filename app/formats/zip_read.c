// Reads a zip: opens the file, then lists its directory, then gives the bytes of any member.
#include "base/memory.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/source.h"
#include "formats/zip.h"

#include <libdeflate.h>
#include <string.h>

static ZipFields take_fields(ZipFields *fields, size_t size) {
    fields->overrun |= size > fields->left;
    ZipFields taken = {fields->at, fields->overrun ? 0 : size, false};
    fields->at += taken.left;
    fields->left -= taken.left;
    return taken;
}

static uint64_t take_number(ZipFields *fields, size_t width) {
    ZipFields bytes = take_fields(fields, width);
    uint64_t number = 0;
    while (bytes.left > 0) {
        number = number << 8 | bytes.at[--bytes.left];
    }
    return number;
}

// A file that ends too soon is CAUSE_INPUT, and one that cannot be read CAUSE_SYSTEM.
static bool read_fully(FILE *file, void *to, size_t size, Error *error) {
    return fread(to, 1, size, file) == size ||
           (ferror(file) ? fail_errno(error, CAUSE_SYSTEM, "read", "the file")
                         : fail(error, CAUSE_INPUT, "damaged or cut short"));
}

// The offset must lie within the file, or a refusal to seek would pass for the system's fault.
static bool move_within(FILE *file, uint64_t offset, Error *error) {
    return fseeko(file, (off_t)offset, SEEK_SET) == 0 ||
           fail_errno(error, CAUSE_SYSTEM, "read", "the file");
}

// Opening the file

static const char ZIP_MAGIC[4] = "PK\3\4";

bool zip_refuse_size(uint64_t limit, Error *error) {
    return fail(error, CAUSE_INPUT, ZIP_TOO_LARGE " the %s that it may",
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
            return zip_refuse_size(limit, error);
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
    *file = file_open_to_read(path);
    if (!*file || fseeko(*file, 0, SEEK_END) != 0) {
        return fail_errno(error, CAUSE_SYSTEM, "read", "the file");
    }
    return (uint64_t)ftello(*file) <= limit || zip_refuse_size(limit, error);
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

// The directory

enum {
    END_SIZE = 22, // without the zip's comment
    LOCATOR_SIZE = 20,
    WIDE_END_SIZE = 56,
    TAIL_SIZE = WIDE_END_SIZE + LOCATOR_SIZE + END_SIZE + UINT16_MAX,
    NEWEST_VERSION = 63,
    HARMLESS_FLAGS = 0x080e, // the level of deflate, sizes after the data, names in UTF-8
};

// What the records at the file's end say of the directory.
typedef struct ZipEnding {
    size_t at; // of the first of those records, within the tail
    uint64_t disks, entries, size, offset;
} ZipEnding;

static bool has_signature(const unsigned char *at, uint32_t signature) {
    return take_number(&(ZipFields){at, 4, false}, 4) == signature;
}

static bool read_wide_ending(const unsigned char *tail, ZipEnding *ending) {
    if (ending->at < LOCATOR_SIZE + WIDE_END_SIZE) {
        return false;
    }
    ending->at -= LOCATOR_SIZE + WIDE_END_SIZE;
    ZipFields record = {tail + ending->at, WIDE_END_SIZE, false};
    bool is_record = take_number(&record, 4) == WIDE_END_RECORD;
    take_fields(&record, 12); // its size, and versions
    ending->disks = take_number(&record, 8);
    take_fields(&record, 8); // entries on this disk
    ending->entries = take_number(&record, 8);
    ending->size = take_number(&record, 8);
    ending->offset = take_number(&record, 8);
    return is_record;
}

static bool find_ending(const unsigned char *tail, size_t size, ZipEnding *ending) {
    if (size < END_SIZE) {
        return false;
    }
    size_t at = size - END_SIZE;
    while (at > 0 && !has_signature(tail + at, END_RECORD)) {
        at--;
    }
    ZipFields record = {tail + at, size - at, false};
    bool is_record = take_number(&record, 4) == END_RECORD;
    ending->at = at;
    ending->disks = take_number(&record, 4);
    take_fields(&record, 2); // entries on this disk
    ending->entries = take_number(&record, 2);
    ending->size = take_number(&record, 4);
    ending->offset = take_number(&record, 4);
    size_t comment_size = take_number(&record, 2);
    bool wide = at >= LOCATOR_SIZE && has_signature(tail + at - LOCATOR_SIZE, WIDE_END_LOCATOR);
    return is_record && comment_size == record.left && (!wide || read_wide_ending(tail, ending));
}

static bool refuse_directory(Error *error) {
    return fail(error, CAUSE_INPUT, "the zip's directory is damaged");
}

bool zip_directory_read(FILE *file, ZipDirectory *directory, Error *error) {
    off_t file_size = fseeko(file, 0, SEEK_END) == 0 ? ftello(file) : -1;
    if (file_size < 0) {
        return fail_errno(error, CAUSE_SYSTEM, "read", "the file");
    }
    unsigned char tail[TAIL_SIZE];
    size_t tail_size = (size_t)smaller(file_size, TAIL_SIZE);
    uint64_t tail_offset = (uint64_t)file_size - tail_size;
    if (!move_within(file, tail_offset, error) || !read_fully(file, tail, tail_size, error)) {
        return false;
    }
    ZipEnding ending;
    if (!find_ending(tail, tail_size, &ending)) {
        return fail(error, CAUSE_INPUT, "cut short or damaged: it does not end as a zip does");
    }
    uint64_t end = tail_offset + ending.at;
    if (ending.disks != 0 || ending.offset > end || ending.size != end - ending.offset) {
        return refuse_directory(error);
    }
    directory->bytes = allocate(ending.size, 1, error);
    directory->rest = (ZipFields){directory->bytes, ending.size, false};
    directory->offset = ending.offset;
    directory->entries_left = ending.entries;
    return directory->bytes && move_within(file, ending.offset, error) &&
           read_fully(file, directory->bytes, ending.size, error);
}

// All ones stand for a number that the extra field holds, in this order.
static bool widen(ZipEntry *entry, ZipFields extra) {
    uint64_t *const numbers[] = {&entry->size, &entry->packed_size, &entry->offset};
    while (extra.left >= 4 && !extra.overrun) {
        bool is_wide = take_number(&extra, 2) == WIDE_NUMBERS;
        ZipFields field = take_fields(&extra, take_number(&extra, 2));
        for (int i = 0; is_wide && i < COUNT_OF(numbers); i++) {
            *numbers[i] = *numbers[i] == UINT32_MAX ? take_number(&field, 8) : *numbers[i];
        }
        extra.overrun |= field.overrun;
    }
    return !extra.overrun;
}

bool zip_directory_next(ZipDirectory *directory, ZipEntry *entry, Error *error) {
    ZipFields *record = &directory->rest;
    bool is_entry = take_number(record, 4) == DIRECTORY_ENTRY;
    take_fields(record, 2); // the system that made it
    uint64_t version = take_number(record, 2) & 0xff;
    uint64_t flags = take_number(record, 2);
    uint64_t method = take_number(record, 2);
    take_fields(record, 4); // the date
    entry->checksum = (uint32_t)take_number(record, 4);
    entry->packed_size = take_number(record, 4);
    entry->size = take_number(record, 4);
    entry->name_length = take_number(record, 2);
    size_t extra_size = take_number(record, 2);
    size_t comment_size = take_number(record, 2);
    take_fields(record, 8); // its disk, and attributes
    entry->offset = take_number(record, 4);
    entry->limit = directory->offset;
    entry->deflated = method == Z_DEFLATED;
    entry->name = (const char *)take_fields(record, entry->name_length).at;
    ZipFields extra = take_fields(record, extra_size);
    take_fields(record, comment_size);
    bool count_holds = (--directory->entries_left == 0) == (record->left == 0);
    if (!is_entry || record->overrun || !count_holds || !widen(entry, extra)) {
        return refuse_directory(error);
    }
    return (version <= NEWEST_VERSION && !(flags & ~(uint64_t)HARMLESS_FLAGS) &&
            (method == 0 || entry->deflated)) ||
           fail(error, CAUSE_INPUT,
                "a member is damaged, encrypted, or neither stored nor deflated");
}

// Members

enum {
    HEADER_SIZE = 30, // before the name
    DEFLATE_MAX_RATIO = 1032,
    PIECE = 256 << 10, // stays in cache between the read and the checksum
};

static bool refuse_member(Error *error) {
    return fail(error, CAUSE_INPUT, "damaged or cut short");
}

static bool lack_memory(Error *error) {
    return fail(error, CAUSE_NO_MEMORY, "out of memory while reading");
}

// Sizes are the directory's to give, as a zip written to a pipe has none in its headers.
static bool pass_header(ZipMember *member, Error *error) {
    const ZipEntry *entry = &member->entry;
    unsigned char bytes[HEADER_SIZE];
    if (!move_within(member->file, entry->offset, error) ||
        !read_fully(member->file, bytes, sizeof bytes, error)) {
        return false;
    }
    ZipFields header = {bytes, sizeof bytes, false};
    bool is_header = take_number(&header, 4) == LOCAL_HEADER;
    take_fields(&header, 22);
    size_t name_length = take_number(&header, 2);
    size_t extra_size = take_number(&header, 2);
    uint64_t start = entry->offset + HEADER_SIZE + name_length + extra_size;
    if (!is_header || name_length != entry->name_length || start > entry->limit ||
        entry->packed_size > entry->limit - start) {
        return refuse_member(error);
    }
    return read_fully(member->file, member->packed, name_length, error) &&
           (memcmp(member->packed, entry->name, name_length) == 0 || refuse_member(error)) &&
           read_fully(member->file, member->packed, extra_size, error);
}

static bool start_inflating(ZipMember *member, Error *error) {
    member->inflater.avail_in = 0;
    member->can_inflate =
        member->can_inflate || inflateInit2(&member->inflater, -MAX_WBITS) == Z_OK;
    return (member->can_inflate && inflateReset(&member->inflater) == Z_OK) || lack_memory(error);
}

bool zip_member_open(ZipMember *member, const ZipEntry *entry, Error *error) {
    member->entry = *entry;
    member->left = entry->size;
    member->packed_left = entry->packed_size;
    member->checksum = 0;
    bool plausible = entry->deflated ? entry->size / DEFLATE_MAX_RATIO <= entry->packed_size
                                     : entry->size == entry->packed_size;
    return ((plausible && entry->offset < entry->limit) || refuse_member(error)) &&
           pass_header(member, error) && (!entry->deflated || start_inflating(member, error));
}

// The member's last piece must also end the deflated data.
static bool inflate_piece(ZipMember *member, void *to, size_t size, Error *error) {
    z_stream *stream = &member->inflater;
    stream->next_out = to;
    stream->avail_out = (uInt)size;
    bool is_last = size == member->left;
    int status = Z_OK;
    while (status == Z_OK && (stream->avail_out > 0 || is_last)) {
        if (stream->avail_in == 0) {
            stream->next_in = member->packed;
            stream->avail_in = (uInt)smaller(sizeof member->packed, (int64_t)member->packed_left);
            member->packed_left -= stream->avail_in;
            if (!read_fully(member->file, member->packed, stream->avail_in, error)) {
                return false;
            }
        }
        status = inflate(stream, Z_NO_FLUSH);
    }
    if (status == Z_MEM_ERROR) {
        return lack_memory(error);
    }
    return (stream->avail_out == 0 && status == (is_last ? Z_STREAM_END : Z_OK)) ||
           fail(error, CAUSE_INPUT, "damaged: it does not inflate to its stated size");
}

bool zip_member_read(ZipMember *member, void *to, size_t size, Error *error) {
    if (size > member->left) {
        return refuse_member(error);
    }
    for (char *at = to, *end = at + size; at < end;) {
        size_t piece = (size_t)smaller(PIECE, end - at);
        if (!(member->entry.deflated ? inflate_piece(member, at, piece, error)
                                     : read_fully(member->file, at, piece, error))) {
            return false;
        }
        // zlib's crc32 would take twice as long as reading the file from the page cache.
        member->checksum = libdeflate_crc32(member->checksum, at, piece);
        member->left -= piece;
        at += piece;
    }
    return member->left > 0 || member->checksum == member->entry.checksum ||
           fail(error, CAUSE_INPUT, "damaged: its checksum is wrong");
}

void zip_member_free(ZipMember *member) {
    if (member->can_inflate) {
        inflateEnd(&member->inflater);
    }
}
