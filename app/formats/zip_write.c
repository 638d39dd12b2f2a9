// Writes a zip. Equal members give equal bytes.
#include "base/memory.h"
#include "base/numbers.h"
#include "formats/zip.h"

#include <errno.h>
#include <libdeflate.h>
#include <string.h>

enum {
    PLAIN_VERSION = 20,
    WIDE_VERSION = 45,           // zip64, for what does not fit in 32 bits
    FIRST_DOS_DATE = 0x00210000, // 1980-01-01 00:00
    PIECE = 256 << 10,           // stays in cache between its checksum and its copy
};

// Little-endian numbers, one after another.
typedef struct ZipRecord {
    unsigned char bytes[128];
    size_t size;
} ZipRecord;

typedef struct Member {
    const char *name;
    uint64_t offset, size;
    uint32_t checksum;
    ZipRecord extra;
} Member;

static void put(ZipRecord *record, int width, uint64_t value) {
    for (int byte = 0; byte < width; byte++) {
        record->bytes[record->size++] = (unsigned char)(value >> 8 * byte);
    }
}

// All ones stand for a number that a zip64 record holds.
static void put_clipped(ZipRecord *record, int width, uint64_t value) {
    put(record, width, value >> 8 * width ? UINT64_MAX : value);
}

static ZipRecord wide_numbers(uint64_t size, uint64_t offset) {
    ZipRecord extra = {0};
    int count = 2 * (size >= UINT32_MAX) + (offset >= UINT32_MAX);
    if (count > 0) {
        put(&extra, 2, WIDE_NUMBERS);
        put(&extra, 2, 8 * (uint64_t)count);
    }
    if (size >= UINT32_MAX) {
        put(&extra, 8, size);
        put(&extra, 8, size);
    }
    if (offset >= UINT32_MAX) {
        put(&extra, 8, offset);
    }
    return extra;
}

// The fields that a member's header and its directory entry share.
static void describe(ZipRecord *record, const Member *member) {
    bool wide = member->size >= UINT32_MAX || member->offset >= UINT32_MAX;
    put(record, 2, wide ? WIDE_VERSION : PLAIN_VERSION);
    put(record, 4, 0); // no flags, no compression
    put(record, 4, FIRST_DOS_DATE);
    put(record, 4, member->checksum);
    put_clipped(record, 4, member->size);
    put_clipped(record, 4, member->size);
    put(record, 2, strlen(member->name));
    put(record, 2, member->extra.size);
}

static bool write_bytes(ZipWriter *zip, const void *bytes, size_t size) {
    zip->size += size;
    return fwrite(bytes, 1, size, zip->file) == size;
}

static bool write_header(ZipWriter *zip, const Member *member) {
    ZipRecord header = {0};
    put(&header, 4, LOCAL_HEADER);
    describe(&header, member);
    return write_bytes(zip, header.bytes, header.size) &&
           write_bytes(zip, member->name, strlen(member->name)) &&
           write_bytes(zip, member->extra.bytes, member->extra.size);
}

static bool write_data(ZipWriter *zip, Member *member, const unsigned char *bytes, size_t size) {
    for (size_t done = 0; done < size; done += PIECE) {
        size_t piece = (size_t)smaller(PIECE, (int64_t)(size - done));
        if (deadline_passed(zip->deadline, zip->size)) {
            errno = ETIMEDOUT;
            return false;
        }
        member->checksum = libdeflate_crc32(member->checksum, bytes + done, piece);
        if (!write_bytes(zip, bytes + done, piece)) {
            return false;
        }
    }
    return true;
}

static bool move_to(ZipWriter *zip, uint64_t offset) {
    zip->size = offset;
    return fseeko(zip->file, (off_t)offset, SEEK_SET) == 0;
}

static bool add_to_directory(ZipWriter *zip, const void *bytes, size_t size) {
    Error lack;
    if (!reserve(&zip->directory, &zip->directory_capacity, zip->directory_size + size, 1, &lack)) {
        errno = ENOMEM;
        return false;
    }
    memcpy(zip->directory + zip->directory_size, bytes, size);
    zip->directory_size += size;
    return true;
}

static bool list_member(ZipWriter *zip, Member *member) {
    member->extra = wide_numbers(member->size, member->offset);
    ZipRecord entry = {0};
    put(&entry, 4, DIRECTORY_ENTRY);
    put(&entry, 2, 0); // made by no particular system
    describe(&entry, member);
    put(&entry, 4, 0); // no comment, first disk
    put(&entry, 6, 0); // no attributes
    put_clipped(&entry, 4, member->offset);
    zip->member_count++;
    return add_to_directory(zip, entry.bytes, entry.size) &&
           add_to_directory(zip, member->name, strlen(member->name)) &&
           add_to_directory(zip, member->extra.bytes, member->extra.size);
}

bool zip_add(ZipWriter *zip, const char *name, const void *head, size_t head_size, const void *data,
             size_t size) {
    if (strlen(name) > UINT16_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    Member member = {name, zip->size, head_size + size, 0, wide_numbers(head_size + size, 0)};
    if (!write_header(zip, &member) || !write_data(zip, &member, head, head_size) ||
        !write_data(zip, &member, data, size)) {
        return false;
    }
    uint64_t end = zip->size; // the header is written again, now with the checksum
    return move_to(zip, member.offset) && write_header(zip, &member) && move_to(zip, end) &&
           list_member(zip, &member);
}

static void put_wide_end(ZipRecord *end, const ZipWriter *zip) {
    put(end, 4, WIDE_END_RECORD);
    put(end, 8, 44); // the bytes that follow in this record
    put(end, 2, WIDE_VERSION);
    put(end, 2, WIDE_VERSION);
    put(end, 8, 0); // disks
    put(end, 8, zip->member_count);
    put(end, 8, zip->member_count);
    put(end, 8, zip->directory_size);
    put(end, 8, zip->size);
    put(end, 4, WIDE_END_LOCATOR);
    put(end, 4, 0);
    put(end, 8, zip->size + zip->directory_size);
    put(end, 4, 1); // disks in all
}

bool zip_finish(ZipWriter *zip) {
    ZipRecord end = {0};
    if (zip->size >= UINT32_MAX || zip->member_count >= UINT16_MAX) {
        put_wide_end(&end, zip);
    }
    put(&end, 4, END_RECORD);
    put(&end, 4, 0); // disks
    put_clipped(&end, 2, zip->member_count);
    put_clipped(&end, 2, zip->member_count);
    put_clipped(&end, 4, zip->directory_size);
    put_clipped(&end, 4, zip->size);
    put(&end, 2, 0); // no comment
    return write_bytes(zip, zip->directory, zip->directory_size) &&
           write_bytes(zip, end.bytes, end.size);
}
