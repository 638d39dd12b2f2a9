// Writes and renames files so that a crash leaves each path with a whole file, old or new. Strings
// that are returned belong to the caller.
#pragma once
#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// A name beside `path` to write to, so that `path` never holds half a file.
char *file_aside(const char *path, Error *error);

// Syncs `aside`, renames it to `path` and syncs the folder. On failure `aside` is removed.
bool file_commit(const char *aside, const char *path, Error *error);

// For a file that does not count yet. It fails with errno set.
bool file_write_plainly(const char *path, const void *bytes, size_t size);

// Writes aside, then commits. For Lockstep's private files, as it replaces whatever is there.
// The user's files go through formats/output_file.h.
bool file_write(const char *path, const void *bytes, size_t size, Error *error);

// Renames NAME.EXT to NAME.TAG.EXT, or if that is taken to NAME.TAG-2.EXT and so on. Gives the new
// path, or NULL.
char *file_rename_beside(const char *path, const char *tag, Error *error);

// Renames `path`, if it exists.
bool file_move(const char *path, const char *to, Error *error);

// A clock time after which a long write is given up. Another thread may move it.
typedef _Atomic double Deadline;

// A write of few bytes is always finished, so its deadline never passes. Nor does a NULL one.
bool is_short_write(uint64_t bytes);
bool deadline_passed(const Deadline *deadline, uint64_t bytes_done);

// Syncs a file in pieces, as one fsync cannot be given up halfway.
bool file_sync(const char *path, const Deadline *deadline, Error *error);
