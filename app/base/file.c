#include "base/file.h"

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool file_is_regular(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool file_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool file_is_absent_or_empty(const char *path) {
    struct stat status;
    return stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0);
}

uint64_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool file_read_start(const char *path, char *bytes, size_t size) {
    FILE *file = file_is_regular(path) ? file_open_to_read(path) : NULL;
    if (!file) {
        return false;
    }
    bool done = fread(bytes, 1, size, file) == size || !ferror(file);
    fclose(file);
    return done;
}

static bool streams_are_equal(FILE *one, FILE *other) {
    char a[64 << 10], b[sizeof a];
    bool equal = true;
    for (size_t size = sizeof a; equal && size == sizeof a;) {
        size = fread(a, 1, sizeof a, one);
        equal = fread(b, 1, sizeof b, other) == size && memcmp(a, b, size) == 0;
    }
    return equal && !ferror(one) && !ferror(other);
}

bool files_are_equal(const char *path, const char *other) {
    FILE *first = file_open_to_read(path), *second = first ? file_open_to_read(other) : NULL;
    bool equal = second && streams_are_equal(first, second);
    if (second) {
        fclose(second);
    }
    if (first) {
        fclose(first);
    }
    return equal;
}

static bool read_stream(FILE *file, const char *path, size_t limit, char **text, size_t *size,
                        Error *error) {
    size_t capacity = 0;
    do {
        if (!reserve(text, &capacity, *size + 65536, 1, error)) {
            return false;
        }
        *size += fread(*text + *size, 1, capacity - *size - 1, file);
        if (ferror(file)) {
            return fail_errno(error, CAUSE_INPUT, "read", path);
        }
        if (*size > limit) {
            return fail(error, CAUSE_INPUT, "%s: longer than the limit of %s", path,
                        size_text((double)limit).text);
        }
    } while (!feof(file));
    (*text)[*size] = '\0';
    return true;
}

char *file_read(const char *path, size_t limit, size_t *size, Error *error) {
    FILE *file = file_open_to_read(path);
    if (!file) {
        error_from_errno(error, CAUSE_INPUT, "open", path);
        return NULL;
    }
    char *text = NULL;
    *size = 0;
    if (!read_stream(file, path, limit, &text, size, error)) {
        free(text);
        text = NULL;
    }
    fclose(file);
    return text;
}
