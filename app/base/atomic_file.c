#include "base/atomic_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SYNC_PIECE = 16 << 20 };

char *file_aside(const char *path, Error *error) {
    return format_text(error, "%s.part", path);
}

static bool sync_path(const char *path) {
    int descriptor = system_open_to_sync(path);
    if (descriptor < 0) {
        return false;
    }
    bool synced = system_sync(descriptor);
    int code = errno;
    close(descriptor);
    errno = code;
    return synced;
}

bool file_commit(const char *aside, const char *path, Error *error) {
    char *folder = path_beside(path, ".", error);
    bool done = folder && ((sync_path(aside) && system_rename(aside, path)) ||
                           fail_errno(error, CAUSE_SYSTEM, "write", path));
    if (done) {
        sync_path(folder); // some file systems cannot sync a folder; the file is whole anyway
    } else {
        file_remove(aside);
    }
    free(folder);
    return done;
}

bool file_write_plainly(const char *path, const void *bytes, size_t size) {
    FILE *file = file_open_to_write(path);
    if (!file) {
        return false;
    }
    bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

bool file_write(const char *path, const void *bytes, size_t size, Error *error) {
    char *aside = file_aside(path, error);
    if (!aside) {
        return false;
    }
    bool done = file_write_plainly(aside, bytes, size);
    if (done) {
        done = file_commit(aside, path, error);
    } else {
        error_from_errno(error, CAUSE_SYSTEM, "write", path);
        file_remove(aside);
    }
    free(aside);
    return done;
}

// A long name is cut, so that the tag cannot push it beyond the file system's limit.
static char *tagged_path(const char *path, const char *tag, int number, Error *error) {
    enum { LONGEST_STEM = 200, LONGEST_EXTENSION = 16 };
    const char *name = path_name(path), *end = name + strlen(name), *dot = strrchr(name, '.');
    const char *extension = dot && dot > name && end - dot <= LONGEST_EXTENSION ? dot : end;
    int kept = (int)(name - path + smaller(extension - name, LONGEST_STEM));
    return number == 1 ? format_text(error, "%.*s.%s%s", kept, path, tag, extension)
                       : format_text(error, "%.*s.%s-%d%s", kept, path, tag, number, extension);
}

// Creates the file, empty, as a rename alone would replace one that took the name meanwhile.
static char *reserve_tagged_path(const char *path, const char *tag, Error *error) {
    for (int number = 1;; number++) {
        char *tagged = tagged_path(path, tag, number, error);
        if (!tagged || system_create_file(tagged)) {
            return tagged;
        }
        bool taken = errno == EEXIST || fail_errno(error, CAUSE_SYSTEM, "write", tagged);
        free(tagged);
        if (!taken) {
            return NULL;
        }
    }
}

char *file_rename_beside(const char *path, const char *tag, Error *error) {
    char *tagged = reserve_tagged_path(path, tag, error);
    if (tagged && !system_rename(path, tagged)) {
        error_from_errno(error, CAUSE_SYSTEM, "rename", path);
        file_remove(tagged);
        free(tagged);
        return NULL;
    }
    return tagged;
}

bool file_move(const char *path, const char *to, Error *error) {
    return system_rename(path, to) || errno == ENOENT ||
           fail_errno(error, CAUSE_SYSTEM, "write", to);
}

bool is_short_write(uint64_t bytes) {
    return bytes < SYNC_PIECE;
}

bool deadline_passed(const Deadline *deadline, uint64_t bytes_done) {
    return deadline && !is_short_write(bytes_done) && clock_seconds() > *deadline;
}

static bool sync_pieces(int descriptor, uint64_t size, const Deadline *deadline) {
    for (uint64_t done = 0; done + SYNC_PIECE < size; done += SYNC_PIECE) {
        if (deadline_passed(deadline, done)) {
            errno = ETIMEDOUT;
            return false;
        }
        if (!system_sync_piece(descriptor, done, SYNC_PIECE)) {
            return false;
        }
    }
    return system_sync(descriptor);
}

bool file_sync(const char *path, const Deadline *deadline, Error *error) {
    int descriptor = system_open_to_sync(path);
    if (descriptor < 0) {
        return fail_errno(error, CAUSE_SYSTEM, "write", path);
    }
    bool synced = sync_pieces(descriptor, file_size(path), deadline) ||
                  fail_errno(error, CAUSE_SYSTEM, "write", path);
    close(descriptor);
    return synced;
}
