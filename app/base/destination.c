#include "base/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, SYNC_PIECE = 16 << 20 };

// Unlike realpath, this follows a link to a file that is not there yet.
static char *follow_links(const char *path, Error *error) {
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
    destination->path = follow_links(path, error);
    destination->aside = destination->path ? file_aside(destination->path, error) : NULL;
    return destination->aside != NULL;
}

static bool is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool still_aside(const Destination *destination) {
    struct stat opened;
    struct stat named;
    return fstat(destination->descriptor, &opened) == 0 && stat(destination->aside, &named) == 0 &&
           is_same(&opened, &named);
}

// A file system without locks gives other errors, and is used without.
static bool try_lock(int descriptor) {
    return flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

bool destination_spare(const Destination *destination, const char *source, const char *role,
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

bool same_file(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && is_same(&a, &b);
}

uint64_t file_size(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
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
        // The disk gets the next piece before the wait for this one, so that it never idles.
        sync_file_range(descriptor, (off_t)done, 2 * SYNC_PIECE, SYNC_FILE_RANGE_WRITE);
        if (sync_file_range(descriptor, (off_t)done, SYNC_PIECE, SYNC_FILE_RANGE_WAIT_BEFORE) !=
                0 &&
            (errno == EIO || errno == ENOSPC)) {
            return false; // fsync would not report it a second time
        }
    }
    return fsync(descriptor) == 0;
}

bool file_sync(const char *path, const Deadline *deadline, Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return fail_errno(error, CAUSE_SYSTEM, "write", path);
    }
    bool synced = sync_pieces(descriptor, file_size(path), deadline) ||
                  fail_errno(error, CAUSE_SYSTEM, "write", path);
    close(descriptor);
    return synced;
}

bool file_move(const char *path, const char *to, Error *error) {
    return rename(path, to) == 0 || errno == ENOENT || fail_errno(error, CAUSE_SYSTEM, "write", to);
}
