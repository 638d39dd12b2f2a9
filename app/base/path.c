#include "base/path.h"

#include "base/folder.h"
#include "base/numbers.h"
#include "base/system.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_LINKS = 40, LONGEST_LINK = 4096 };

const char *path_name(const char *path) {
    const char *name = path + path_root_length(path);
    for (const char *separator; (separator = strpbrk(name, PATH_SEPARATORS));) {
        name = separator + 1;
    }
    return name;
}

char *path_beside(const char *file, const char *name, Error *error) {
    int folder_length = path_root_length(name) > 0 ? 0 : (int)(path_name(file) - file);
    return format_text(error, "%.*s%s", folder_length, file, name);
}

char *path_follow_links(const char *path, Error *error) {
    char *followed = format_text(error, "%s", path);
    for (int links = 0; followed && links < MAX_LINKS; links++) {
        char target[LONGEST_LINK + 1];
        if (!system_read_link(followed, target, sizeof target)) {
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
    for (int i = 0; i < COUNT_OF(CACHE_HOMES); i++) {
        const char *home = setting(CACHE_HOMES[i].variable);
        if (home) {
            return format_text(error, "%s/%s", home, CACHE_HOMES[i].below);
        }
    }
    error_set(error, CAUSE_SYSTEM, "no cache folder: set LOCKSTEP_CACHE or %s",
              CACHE_HOMES[COUNT_OF(CACHE_HOMES) - 1].variable);
    return NULL;
}

char *cache_path(const char *name, Error *error) {
    char *folder = cache_folder(error);
    char *path =
        folder && folder_create(folder, error) ? format_text(error, "%s/%s", folder, name) : NULL;
    free(folder);
    return path;
}
