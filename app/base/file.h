// Examines and reads files.
#pragma once
#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

bool file_exists(const char *path);
bool file_is_regular(const char *path);
bool file_is_folder(const char *path);
bool file_is_absent_or_empty(const char *path);

// 0 if there is no such file.
uint64_t file_size(const char *path);

// Up to `size` bytes from the start of a regular file. False for any other, or if it is unreadable.
bool file_read_start(const char *path, char *bytes, size_t size);

// False also if either cannot be read.
bool files_are_equal(const char *path, const char *other);

// The whole file in new memory with a NUL after it, or NULL. A file longer than `limit` is refused.
char *file_read(const char *path, size_t limit, size_t *size, Error *error);
