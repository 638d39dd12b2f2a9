#include "base/path.h"

#include "base/folder.h"
#include "base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_beside(const char *file, const char *name, Error *error) {
    int folder_length = name[0] == '/' ? 0 : (int)(path_name(file) - file);
    return format_text(error, "%.*s%s", folder_length, file, name);
}

char *path_follow_links(const char *path, Error *error) {
    char *followed = format_text(error, "%s", path);
    for (int links = 0; followed && links < MAX_LINKS; links++) {
        char target[PATH_MAX + 1] = {0};
        if (readlink(followed, target, PATH_MAX) < 0) {
            break;
        }
        char *next = path_beside(followed, target, error);
        free(followed);
        followed = next;
    }
    return followed;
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
