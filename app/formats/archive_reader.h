// An .npz file read in steps: first its outline, then the data of any array, piece by piece.
// A malformed file gives CAUSE_INPUT, and a fault of this machine never does.
#pragma once
#include "formats/archive.h"

enum { ARCHIVE_PIECE = 256 << 10 }; // a good size to take at a time: it stays in cache

typedef struct ArchiveReader ArchiveReader;

// Neither the file, once gunzipped, nor its members together may be larger than `size_limit`.
ArchiveReader *archive_open(const char *path, uint64_t size_limit, Error *error);
void archive_close(ArchiveReader *reader);

// The `size_limit` within which any zip program can store an archive of this outline.
bool archive_size_limit(const Archive *outline, uint64_t *size_limit, Error *error);

// Opens a file whose size no workunit gives. Unless `any_size` is set it may unpack to 256 MiB plus
// 20 times its own size, which only a highly compressed file exceeds.
ArchiveReader *archive_open_unknown(const char *path, bool any_size, Error *error);

// Opens two files when no workunit gives a size limit: the outline of one that is known to end
// limits the other. `readers` start as NULL, and the caller closes them even on failure.
bool archive_open_pair(const char *const paths[2], bool any_size, ArchiveReader *readers[2],
                       Error *error);

const char *archive_path(const ArchiveReader *reader);
const Archive *archive_outline(const ArchiveReader *reader);

// Moves to the start of the data of an array that the outline has.
bool archive_seek(ArchiveReader *reader, const char *name, Error *error);

// The next bytes of that array. Taking the last of them verifies its checksum.
bool archive_take(ArchiveReader *reader, void *to, size_t size, Error *error);

// Reads every array: into a new archive, or for the sake of the checksums alone.
bool archive_load(ArchiveReader *reader, Archive *archive, Error *error);
bool archive_verify(ArchiveReader *reader, Error *error);
