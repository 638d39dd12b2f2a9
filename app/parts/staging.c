#include "parts/staging.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/system.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// In an existing folder. The list names, a line each, the files that are about to move out.
#define INNER_NAME "parts" STAGING_ENDING
#define LIST_NAME "_moving"

typedef struct Path {
    char text[4096 + 256];
} Path;

static Path path_in(const char *folder, const char *name) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static bool remove_if_there(const char *path, Error *error) {
    return file_remove(path) || errno == ENOENT || fail_errno(error, CAUSE_SYSTEM, "remove", path);
}

// Those that are no longer aside have moved.
static bool take_back_moved(const Staging *staging, Error *error) {
    const Path path = path_in(staging->aside, LIST_NAME);
    if (!file_exists(path.text)) {
        return true;
    }
    size_t size = 0;
    char *list = file_read(path.text, INT32_MAX, &size, error);
    bool done = list != NULL;
    for (char *name = list, *end; done && (end = strchr(name, '\n')); name = end + 1) {
        *end = '\0';
        done = strpbrk(name, PATH_SEPARATORS) || file_exists(path_in(staging->aside, name).text) ||
               remove_if_there(path_in(staging->folder, name).text, error);
    }
    free(list);
    return done && remove_if_there(path.text, error);
}

static bool empty_aside(const Staging *staging, Error *error) {
    Listing listing = {0};
    bool done = take_back_moved(staging, error) && folder_list(staging->aside, "", &listing, error);
    for (size_t i = 0; done && i < listing.count; i++) {
        done = remove_if_there(path_in(staging->aside, listing.names[i]).text, error);
    }
    listing_free(&listing);
    return done;
}

static bool take_lock(Staging *staging, const char *folder, Error *error) {
    int lock = -1;
    const bool locked = folder_lock(folder, &lock, error);
    staging->lock = lock + 1;
    return locked;
}

static void let_go(Staging *staging) {
    folder_unlock(staging->lock - 1);
    staging->lock = 0;
}

bool staging_open(Staging *staging, const char *folder, Error *error) {
    size_t length = strlen(folder);
    while (length > path_root_length(folder) && strchr(PATH_SEPARATORS, folder[length - 1])) {
        length--;
    }
    if (!(staging->folder = format_text(error, "%.*s", (int)length, folder))) {
        return false;
    }
    staging->is_new = !file_exists(staging->folder);
    staging->aside = format_text(error, staging->is_new ? "%s" STAGING_ENDING : "%s/" INNER_NAME,
                                 staging->folder);
    staging->is_open = staging->aside && (staging->is_new || take_lock(staging, folder, error)) &&
                       folder_create(staging->aside, error) &&
                       (!staging->is_new || take_lock(staging, staging->aside, error));
    return staging->is_open && empty_aside(staging, error);
}

bool staging_add(Staging *staging, const char *name, const char *original, StagedWriter *write,
                 const void *subject, Error *error) {
    const Path path = path_in(staging->aside, name);
    const Path target = path_in(staging->folder, name);
    const char *model = file_exists(target.text) ? target.text : original;
    if (file_exists(path.text)) {
        return fail(error, CAUSE_INPUT, "two files would be named %s; rename an input", name);
    }
    const int file = system_lock_file(path.text);
    if (file < 0) {
        return fail_errno(error, CAUSE_SYSTEM, "write", target.text);
    }
    system_copy_mode(file, model, true); // before any byte, as the original may be private
    const bool written = write(subject, path.text, error);
    system_copy_mode(file, model, false);
    close(file);
    return written;
}

static bool sync_aside(const Staging *staging, Error *error) {
    return system_sync_files_in(staging->aside) ||
           fail_errno(error, CAUSE_SYSTEM, "write", staging->folder);
}

// A file that replaces another is not listed, so that a failure leaves one of the two.
static bool list_moves(const Staging *staging, const Listing *files, Permit *permit,
                       const void *context, Error *error) {
    const Path path = path_in(staging->aside, LIST_NAME);
    FILE *list = file_open_to_write(path.text);
    bool done = list || fail_errno(error, CAUSE_SYSTEM, "write", staging->folder);
    for (size_t i = 0; done && i < files->count; i++) {
        const Path own = path_in(staging->aside, files->names[i]);
        const Path target = path_in(staging->folder, files->names[i]);
        if (!file_exists(target.text)) {
            fprintf(list, "%s\n", files->names[i]);
        } else {
            done = files_are_equal(own.text, target.text) ? remove_if_there(own.text, error)
                                                          : permit(context, target.text, error);
        }
    }
    const bool written = list && !ferror(list);
    const bool closed = list && fclose(list) == 0;
    return done &&
           ((written && closed) || fail_errno(error, CAUSE_SYSTEM, "write", staging->folder));
}

static bool move_out(const Staging *staging, Permit *permit, const void *context, Error *error) {
    Listing files = {0};
    bool done = folder_list(staging->aside, "", &files, error) &&
                list_moves(staging, &files, permit, context, error) && sync_aside(staging, error);
    for (size_t i = 0; done && i < files.count; i++) {
        done = file_move(path_in(staging->aside, files.names[i]).text,
                         path_in(staging->folder, files.names[i]).text, error);
    }
    listing_free(&files);
    return done && remove_if_there(path_in(staging->aside, LIST_NAME).text, error);
}

bool staging_commit(Staging *staging, Permit *permit, const void *context, Error *error) {
    if (!staging->is_new) {
        return move_out(staging, permit, context, error);
    }
    if (!sync_aside(staging, error)) {
        return false;
    }
    let_go(staging); // Windows renames no folder that is locked
    staging->is_open = !system_rename(staging->aside, staging->folder);
    return !staging->is_open || fail_errno(error, CAUSE_SYSTEM, "write", staging->folder);
}

void staging_close(Staging *staging) {
    Error ignored;
    if (staging->is_open && empty_aside(staging, &ignored)) {
        let_go(staging);
        rmdir(staging->aside);
    }
    let_go(staging);
    free(staging->folder);
    free(staging->aside);
}

bool require_filled(const char *folder, Error *error) {
    return !file_exists(path_in(folder, INNER_NAME).text) ||
           fail(error, CAUSE_INPUT,
                "the split into %s has not ended; if it was cut short, run it again", folder);
}
