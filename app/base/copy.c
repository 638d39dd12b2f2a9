#include "base/copy.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE = 64 << 10 };

static bool check_same(FILE *source, const char *from, const char *to, Error *error) {
    FILE *copy = fopen(to, "rb");
    if (!copy) {
        return fail_errno(error, CAUSE_SYSTEM, "read", to);
    }
    char a[PIECE], b[PIECE];
    bool same = true;
    for (size_t size = PIECE; same && size == PIECE;) {
        size = fread(a, 1, PIECE, source);
        same = fread(b, 1, PIECE, copy) == size && memcmp(a, b, size) == 0;
    }
    bool done =
        ferror(source) || ferror(copy)
            ? fail_errno(error, CAUSE_SYSTEM, "read", ferror(source) ? from : to)
            : same || fail(error, CAUSE_INPUT, "%s is in the way: it differs from %s", to, from);
    fclose(copy);
    return done;
}

static bool pour(FILE *source, const char *path) {
    FILE *copy = fopen(path, "wb");
    if (!copy) {
        return false;
    }
    char piece[PIECE];
    bool written = true;
    for (size_t size = PIECE; written && size == PIECE;) {
        size = fread(piece, 1, PIECE, source);
        written = !ferror(source) && fwrite(piece, 1, size, copy) == size;
    }
    return fclose(copy) == 0 && written;
}

static bool write_copy(FILE *source, const char *from, const char *to, Error *error) {
    char *aside = file_aside(to, error);
    bool done = aside && pour(source, aside);
    if (aside && !done) {
        error_from_errno(error, CAUSE_SYSTEM, ferror(source) ? "read" : "write",
                         ferror(source) ? from : to);
        remove(aside);
    }
    done = done && file_commit(aside, to, error);
    free(aside);
    return done;
}

bool file_copy(const char *from, const char *to, Error *error) {
    FILE *source = fopen(from, "rb");
    if (!source) {
        return fail_errno(error, CAUSE_SYSTEM, "read", from);
    }
    bool done = (file_exists(to) ? check_same : write_copy)(source, from, to, error);
    fclose(source);
    return done;
}
