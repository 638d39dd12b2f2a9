#include "base/file.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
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

bool file_is_absent_or_empty(const char *path) {
    struct stat status;
    return stat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size == 0);
}

bool file_read_start(const char *path, char *bytes, size_t size) {
    int descriptor = file_is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (descriptor < 0) {
        return false;
    }
    bool done = read(descriptor, bytes, size) >= 0;
    close(descriptor);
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
    FILE *first = fopen(path, "rbe"), *second = first ? fopen(other, "rbe") : NULL;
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
    FILE *file = fopen(path, "rb");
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

char *file_aside(const char *path, Error *error) {
    return format_text(error, "%s.part", path);
}

static bool sync_path(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    bool synced = fsync(descriptor) == 0;
    int code = errno;
    close(descriptor);
    errno = code;
    return synced;
}

bool file_commit(const char *aside, const char *path, Error *error) {
    char *folder = path_beside(path, ".", error);
    bool done = folder && ((sync_path(aside) && rename(aside, path) == 0) ||
                           fail_errno(error, CAUSE_SYSTEM, "write", path));
    if (done) {
        sync_path(folder); // some file systems cannot sync a folder; the file is whole anyway
    } else {
        remove(aside);
    }
    free(folder);
    return done;
}

static bool write_plainly(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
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
    bool done = write_plainly(aside, bytes, size);
    if (done) {
        done = file_commit(aside, path, error);
    } else {
        error_from_errno(error, CAUSE_SYSTEM, "write", path);
        remove(aside);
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

static bool create_new(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return descriptor >= 0 && close(descriptor) == 0;
}

// Creates the file, empty, as a rename alone would replace one that took the name meanwhile.
static char *reserve_tagged_path(const char *path, const char *tag, Error *error) {
    for (int number = 1;; number++) {
        char *tagged = tagged_path(path, tag, number, error);
        if (!tagged || create_new(tagged)) {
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
    if (tagged && rename(path, tagged) != 0) {
        error_from_errno(error, CAUSE_SYSTEM, "rename", path);
        remove(tagged);
        free(tagged);
        return NULL;
    }
    return tagged;
}

bool folder_create(const char *path, Error *error) {
    char *partial = format_text(error, "%s/", path);
    bool done = partial != NULL;
    for (char *slash = partial; done && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        done = mkdir(partial, 0777) == 0 || errno == EEXIST ||
               fail_errno(error, CAUSE_SYSTEM, "create", partial);
        *slash = '/';
    }
    free(partial);
    return done;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_beside(const char *file, const char *name, Error *error) {
    int folder_length = name[0] == '/' ? 0 : (int)(path_name(file) - file);
    return format_text(error, "%.*s%s", folder_length, file, name);
}

static const char *setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

static const char *preferred_cache;

void cache_prefer_folder(const char *folder) {
    preferred_cache = folder;
}

static char *cache_folder(Error *error) {
    if (setting("LOCKSTEP_CACHE")) {
        return format_text(error, "%s", setting("LOCKSTEP_CACHE"));
    }
    if (preferred_cache) {
        return format_text(error, "%s", preferred_cache);
    }
    if (setting("XDG_CACHE_HOME")) {
        return format_text(error, "%s/lockstep", setting("XDG_CACHE_HOME"));
    }
    if (setting("HOME")) {
        return format_text(error, "%s/.cache/lockstep", setting("HOME"));
    }
    error_set(error, CAUSE_SYSTEM, "no cache folder: set LOCKSTEP_CACHE or HOME");
    return NULL;
}

char *cache_path(const char *name, Error *error) {
    char *folder = cache_folder(error);
    char *path =
        folder && folder_create(folder, error) ? format_text(error, "%s/%s", folder, name) : NULL;
    free(folder);
    return path;
}
