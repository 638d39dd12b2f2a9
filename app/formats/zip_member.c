#include "formats/zip_member.h"

#include "base/numbers.h"
#include "formats/zip_format.h"

#include <libdeflate.h>
#include <string.h>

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
    Fields header = {bytes, sizeof bytes, false};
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
