#include "base/destination.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/path.h"
#include "base/system.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool destination_find(Destination *destination, const char *path, Error *error) {
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno != ENOENT || !*path_name(path)) {
            return fail_errno(error, CAUSE_SYSTEM, "write", path);
        }
    } else if (!S_ISREG(status.st_mode)) {
        return fail(error, CAUSE_SYSTEM, "cannot write %s: it is %s", path,
                    S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
    } else if (access(path, W_OK) != 0 && errno != ENOENT) { // another worker may rename it
        return fail_errno(error, CAUSE_SYSTEM, "write", path);
    }
    destination->path = path_follow_links(path, error);
    destination->aside = destination->path ? file_aside(destination->path, error) : NULL;
    return destination->aside != NULL;
}

static bool still_aside(const Destination *destination) {
    return system_lock_covers(destination->descriptor, destination->aside);
}

bool destination_protect(const Destination *destination, const char *source, const char *role,
                         Error *error) {
    return !(same_file(destination->path, source) || same_file(destination->aside, source)) ||
           fail(error, CAUSE_INPUT, "%s: writing %s would overwrite this %s; choose another name",
                source, destination->path, role);
}

bool destination_claim(Destination *destination, Error *error) {
    if (destination->held && still_aside(destination)) {
        return true;
    }
    destination_unclaim(destination);
    struct stat status; // asked once, as another worker's lock may come and go
    if (stat(destination->aside, &status) == 0 && !S_ISREG(status.st_mode)) {
        return fail(error, CAUSE_SYSTEM, "cannot write %s: %s is not a regular file",
                    destination->path, destination->aside);
    }
    destination->descriptor = system_lock_file(destination->aside);
    if (destination->descriptor < 0) {
        if (errno != EBUSY) {
            return fail_errno(error, CAUSE_SYSTEM, "write", destination->path);
        }
        error_set(error, CAUSE_SYSTEM, "cannot write %s: another run is at work on it",
                  destination->path);
        error->is_busy = true;
        return false;
    }
    destination->held = true;
    destination->has_leftover = file_size(destination->aside) > 0;
    return true;
}

bool destination_drop_leftover(Destination *destination, Error *error) {
    destination->has_leftover =
        !system_empty_locked_file(destination->descriptor, destination->aside);
    return !destination->has_leftover ||
           fail_errno(error, CAUSE_SYSTEM, "write", destination->path);
}

void destination_take_mode(const Destination *destination, const char *model, bool keep_writable) {
    system_copy_mode(destination->descriptor, model, keep_writable);
}

void destination_unclaim(Destination *destination) {
    if (destination->held) {
        if (!destination->has_leftover && still_aside(destination)) {
            file_remove(destination->aside);
        }
        close(destination->descriptor);
    }
    destination->held = destination->has_leftover = false;
}

void destination_release(Destination *destination) {
    destination_unclaim(destination);
    free(destination->path);
    free(destination->aside);
    *destination = (Destination){0};
}

bool folder_lock(const char *folder, int *lock, Error *error) {
    *lock = system_lock_folder(folder);
    if (*lock < 0 && errno == EBUSY) {
        return fail(error, CAUSE_INPUT, "another split is at work in %s; choose another folder",
                    folder);
    }
    return *lock >= 0 || fail_errno(error, CAUSE_INPUT, "open the folder", folder);
}

void folder_unlock(int lock) {
    if (lock >= 0) {
        close(lock);
    }
}
