#include "base/folder.h"

#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool is_listed(const char *name, const char *ending) {
    size_t length = strlen(name), size = strlen(ending);
    return name[0] != '.' && length >= size && strcmp(name + length - size, ending) == 0;
}

static bool add_name(Listing *listing, const char *name, Error *error) {
    if (!reserve(&listing->names, &listing->capacity, listing->count + 1, sizeof(char *), error)) {
        return false;
    }
    listing->names[listing->count] = format_text(error, "%s", name);
    return listing->names[listing->count++] != NULL;
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

bool folder_list(const char *folder, const char *ending, Listing *listing, Error *error) {
    DIR *stream = opendir(folder);
    if (!stream) {
        return fail_errno(error, CAUSE_INPUT, "open the folder", folder);
    }
    bool done = true;
    while (done) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            done = errno == 0 || fail_errno(error, CAUSE_SYSTEM, "read the folder", folder);
            break;
        }
        done = !is_listed(entry->d_name, ending) || add_name(listing, entry->d_name, error);
    }
    closedir(stream);
    if (done && listing->count > 1) {
        qsort(listing->names, listing->count, sizeof(char *), by_bytes);
    }
    return done;
}

void listing_free(Listing *listing) {
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->names[i]);
    }
    free(listing->names);
    *listing = (Listing){0};
}

bool folder_create(const char *path, Error *error) {
    char *partial = format_text(error, "%s/", path);
    bool done = partial != NULL;
    char *slash = done ? partial + path_root_length(partial) : NULL;
    while (done && *slash && (slash = strpbrk(slash + 1, PATH_SEPARATORS))) {
        char separator = *slash;
        *slash = '\0';
        done = system_create_folder(partial) || errno == EEXIST ||
               fail_errno(error, CAUSE_SYSTEM, "create", partial);
        *slash = separator;
    }
    free(partial);
    return done;
}
