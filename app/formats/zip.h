// Zip files: a reader that believes nothing it has not checked, and a writer of fixed bytes.
// "Wide" means zip64.
//
// Debian 12's minizip serves for neither: it crashes when an allocation fails and misreads sizes
// from 4 GiB, and the bytes of a result are promised for longer than any version of it lasts.
#pragma once
#include "base/atomic_file.h"

#include <stdint.h>
#include <stdio.h>
#include <zlib.h>

// The signatures of the format's records.
enum {
    LOCAL_HEADER = 0x04034b50,
    DIRECTORY_ENTRY = 0x02014b50,
    END_RECORD = 0x06054b50,
    WIDE_END_RECORD = 0x06064b50,
    WIDE_END_LOCATOR = 0x07064b50,
    WIDE_NUMBERS = 1, // the tag of an entry's extra field
};

// Reading

// Opens a zip, gzipped or not, as a stream that can seek. Refuses, with CAUSE_INPUT, a file that is
// no zip or that unpacks to more than `limit` bytes.
FILE *zip_file_open(const char *path, uint64_t limit, Error *error);

// Sets that error for a file past its limit, and gives false.
#define ZIP_TOO_LARGE "too large: it holds more than"
bool zip_refuse_size(uint64_t limit, Error *error);

// The unread fields of a record. Reading past its end is safe, and sets `overrun`.
typedef struct ZipFields {
    const unsigned char *at;
    size_t left;
    bool overrun; // a field was not there, and read as empty
} ZipFields;

typedef struct ZipEntry {
    const char *name; // into the directory, without a NUL
    size_t name_length;
    uint64_t offset, limit; // of its header, and of where its data must have ended
    uint64_t packed_size, size;
    uint32_t checksum;
    bool deflated;
} ZipEntry;

// A zip's list of members. It is refused wherever NumPy could see other members in it, or none.
// Starts as {0}.
typedef struct ZipDirectory {
    unsigned char *bytes; // the caller frees them, even on failure
    ZipFields rest;
    uint64_t offset, entries_left;
} ZipDirectory;

bool zip_directory_read(FILE *file, ZipDirectory *directory, Error *error);

// While `entries_left` is not 0.
bool zip_directory_next(ZipDirectory *directory, ZipEntry *entry, Error *error);

// Reads one member after another, stored or deflated. Starts as {file}, and must not move.
typedef struct ZipMember {
    FILE *file;
    ZipEntry entry;
    uint64_t left, packed_left;
    uint32_t checksum; // so far
    bool can_inflate;
    z_stream inflater;
    unsigned char packed[UINT16_MAX + 1]; // or a name
} ZipMember;

bool zip_member_open(ZipMember *member, const ZipEntry *entry, Error *error);

// Reading the last byte verifies the checksum.
bool zip_member_read(ZipMember *member, void *to, size_t size, Error *error);
void zip_member_free(ZipMember *member);

// Writing

// Writes stored members with fixed dates. Starts with its first two fields set, at the start of an
// empty file.
typedef struct ZipWriter {
    FILE *file;
    const Deadline *deadline;
    uint64_t size, member_count;
    unsigned char *directory; // the caller frees it
    size_t directory_size, directory_capacity;
} ZipWriter;

// A member holds `head` and then `data`. Both functions leave the cause of a failure in errno.
bool zip_add(ZipWriter *zip, const char *name, const void *head, size_t head_size, const void *data,
             size_t size);
bool zip_finish(ZipWriter *zip);
