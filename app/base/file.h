// Files and paths. Strings that are returned belong to the caller.
#pragma once
#include "base/error.h"

#include <stddef.h>

bool file_exists(const char *path);
bool file_is_regular(const char *path);
bool file_is_absent_or_empty(const char *path);

// Up to `size` bytes from the start of a regular file. False for any other, or if it is unreadable.
bool file_read_start(const char *path, char *bytes, size_t size);

// False also if either cannot be read.
bool files_are_equal(const char *path, const char *other);

// The whole file with a NUL after it, or NULL. A file longer than `limit` is refused.
char *file_read(const char *path, size_t limit, size_t *size, Error *error);

// A name beside `path` to write to, so that `path` never holds half a file.
char *file_aside(const char *path, Error *error);

// Syncs `aside`, renames it to `path` and syncs the folder. On failure `aside` is removed.
bool file_commit(const char *aside, const char *path, Error *error);

// Writes aside, then commits. For Lockstep's private files, as it replaces whatever is there.
// The user's files go through formats/output_file.h.
bool file_write(const char *path, const void *bytes, size_t size, Error *error);

// Renames NAME.EXT to NAME.TAG.EXT, or if that is taken to NAME.TAG-2.EXT and so on. Gives the new
// path, or NULL.
char *file_rename_beside(const char *path, const char *tag, Error *error);

// Creates a folder and those above it.
bool folder_create(const char *path, Error *error);

// The part after the last separator.
const char *path_name(const char *path);

// `name` as seen from the folder that holds `file`; an absolute name stays as it is.
char *path_beside(const char *file, const char *name, Error *error);

// Puts the cache there, unless LOCKSTEP_CACHE is set. The text must last; call it before any thread
// uses the cache.
void cache_prefer_folder(const char *folder);

// A file in Lockstep's cache folder, which is created.
char *cache_path(const char *name, Error *error);
