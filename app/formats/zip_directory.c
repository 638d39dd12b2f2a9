#include "formats/zip_directory.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "formats/zip_format.h"

#include <zlib.h>

enum {
    END_SIZE = 22, // without the zip's comment
    LOCATOR_SIZE = 20,
    WIDE_END_SIZE = 56,
    TAIL_SIZE = WIDE_END_SIZE + LOCATOR_SIZE + END_SIZE + UINT16_MAX,
    NEWEST_VERSION = 63,
    HARMLESS_FLAGS = 0x080e, // the level of deflate, sizes after the data, names in UTF-8
};

// What the records at the file's end say of the directory.
typedef struct Ending {
    size_t at; // of the first of those records, within the tail
    uint64_t disks, entries, size, offset;
} Ending;

static bool has_signature(const unsigned char *at, uint32_t signature) {
    return take_number(&(Fields){at, 4, false}, 4) == signature;
}

static bool read_wide_ending(const unsigned char *tail, Ending *ending) {
    if (ending->at < LOCATOR_SIZE + WIDE_END_SIZE) {
        return false;
    }
    ending->at -= LOCATOR_SIZE + WIDE_END_SIZE;
    Fields record = {tail + ending->at, WIDE_END_SIZE, false};
    bool is_record = take_number(&record, 4) == WIDE_END_RECORD;
    take_fields(&record, 12); // its size, and versions
    ending->disks = take_number(&record, 8);
    take_fields(&record, 8); // entries on this disk
    ending->entries = take_number(&record, 8);
    ending->size = take_number(&record, 8);
    ending->offset = take_number(&record, 8);
    return is_record;
}

static bool find_ending(const unsigned char *tail, size_t size, Ending *ending) {
    if (size < END_SIZE) {
        return false;
    }
    size_t at = size - END_SIZE;
    while (at > 0 && !has_signature(tail + at, END_RECORD)) {
        at--;
    }
    Fields record = {tail + at, size - at, false};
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
    Ending ending;
    if (!find_ending(tail, tail_size, &ending)) {
        return fail(error, CAUSE_INPUT, "cut short or damaged: it does not end as a zip does");
    }
    uint64_t end = tail_offset + ending.at;
    if (ending.disks != 0 || ending.offset > end || ending.size != end - ending.offset) {
        return refuse_directory(error);
    }
    directory->bytes = allocate(ending.size, 1, error);
    directory->rest = (Fields){directory->bytes, ending.size, false};
    directory->offset = ending.offset;
    directory->entries_left = ending.entries;
    return directory->bytes && move_within(file, ending.offset, error) &&
           read_fully(file, directory->bytes, ending.size, error);
}

// All ones stand for a number that the extra field holds, in this order.
static bool widen(ZipEntry *entry, Fields extra) {
    uint64_t *const numbers[] = {&entry->size, &entry->packed_size, &entry->offset};
    while (extra.left >= 4 && !extra.overrun) {
        bool is_wide = take_number(&extra, 2) == WIDE_NUMBERS;
        Fields field = take_fields(&extra, take_number(&extra, 2));
        for (int i = 0; is_wide && i < COUNT_OF(numbers); i++) {
            *numbers[i] = *numbers[i] == UINT32_MAX ? take_number(&field, 8) : *numbers[i];
        }
        extra.overrun |= field.overrun;
    }
    return !extra.overrun;
}

bool zip_directory_next(ZipDirectory *directory, ZipEntry *entry, Error *error) {
    Fields *record = &directory->rest;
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
    Fields extra = take_fields(record, extra_size);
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
