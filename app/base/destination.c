#include "base/destination.h"

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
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
    } else if (access(path, W_OK) != 0) {
        return fail_errno(error, CAUSE_SYSTEM, "write", path);
    }
    destination->path = path_follow_links(path, error);
    destination->aside = destination->path ? file_aside(destination->path, error) : NULL;
    return destination->aside != NULL;
}

static bool still_aside(const Destination *destination) {
    struct stat opened;
    struct stat named;
    return fstat(destination->descriptor, &opened) == 0 && stat(destination->aside, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

// A file system without locks gives other errors, and is used without.
static bool try_lock(int descriptor) {
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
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
    if (file_exists(destination->aside) && !file_is_regular(destination->aside)) {
        return fail(error, CAUSE_SYSTEM, "cannot write %s: %s is not a regular file",
                    destination->path, destination->aside);
    }
    destination->descriptor =
        open(destination->aside, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (destination->descriptor < 0) {
        return fail_errno(error, CAUSE_SYSTEM, "write", destination->path);
    }
    if (!try_lock(destination->descriptor) || !still_aside(destination)) {
        close(destination->descriptor);
        return fail(error, CAUSE_SYSTEM, "cannot write %s: another run is at work on it",
                    destination->path);
    }
    destination->held = true;
    destination->has_leftover = file_size(destination->aside) > 0;
    return true;
}

bool destination_drop_leftover(Destination *destination, Error *error) {
    destination->has_leftover = ftruncate(destination->descriptor, 0) != 0;
    return !destination->has_leftover ||
           fail_errno(error, CAUSE_SYSTEM, "write", destination->path);
}

// Failures are passed over: some file systems have no modes.
void destination_take_mode(const Destination *destination, const char *model, bool keep_writable) {
    struct stat status;
    if (stat(model, &status) != 0 || !S_ISREG(status.st_mode)) {
        return;
    }
    mode_t mode = status.st_mode & ACCESSPERMS;
    if (fchown(destination->descriptor, (uid_t)-1, status.st_gid) != 0) {
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3; // our own group gets no more than others had
    }
    fchmod(destination->descriptor, mode | S_IRUSR | (keep_writable ? S_IWUSR : 0));
}

void destination_unclaim(Destination *destination) {
    if (destination->held) {
        if (!destination->has_leftover && still_aside(destination)) {
            remove(destination->aside);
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
    *lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*lock < 0) {
        return fail_errno(error, CAUSE_INPUT, "open the folder", folder);
    }
    return try_lock(*lock) || fail(error, CAUSE_INPUT,
                                   "another split is at work in %s; choose another folder", folder);
}

void folder_unlock(int lock) {
    if (lock >= 0) {
        close(lock);
    }
}
