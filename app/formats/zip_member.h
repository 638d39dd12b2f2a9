// The bytes of one member of a zip after another, stored or deflated.
#pragma once
#include "formats/zip_directory.h"

#include <zlib.h>

// Starts as {file}, and must not move.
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
