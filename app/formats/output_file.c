#include "formats/output_file.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/system.h"
#include "formats/difference.h"

#include <stdlib.h>
#include <string.h>

enum { DIGEST_DIGITS_IN_NAME = 8 };

// The manifest is the first member. Either of two marks will do, as damage may have hit one.
bool looks_like_ours(const char *path) {
    enum { MEMBER_NAME_AT = 30 };
    static const char CHECKPOINT_START[] = "{\"checkpoint\":{\"draws\":";
    char head[128] = {0};
    return file_is_absent_or_empty(path) ||
           (file_read_start(path, head, sizeof head) &&
            (memcmp(head + MEMBER_NAME_AT, MANIFEST_NAME, strlen(MANIFEST_NAME)) == 0 ||
             memmem(head, sizeof head, CHECKPOINT_START, strlen(CHECKPOINT_START))));
}

static OccupantKind classify(const char *path, const Archive *outline) {
    if (!outline || !archive_digest(outline)) {
        return looks_like_ours(path) ? HOLDS_DAMAGED : HOLDS_FOREIGN;
    }
    return json_object_get(outline->manifest, "checkpoint") ? HOLDS_CHECKPOINT : HOLDS_RESULT;
}

bool occupant_of(const char *path, Occupant *occupant, Error *error) {
    *occupant = (Occupant){.holding = HOLDS_NOTHING};
    if (file_is_absent_or_empty(path)) {
        return true;
    }
    if (file_is_regular(path)) {
        Error reason = {0};
        occupant->reader = archive_open(path, host_memory_limit() + file_size(path), &reason);
        if (!occupant->reader && reason.cause != CAUSE_INPUT) {
            *error = reason;
            return false;
        }
    }
    occupant->outline = occupant->reader ? archive_outline(occupant->reader) : NULL;
    occupant->holding = classify(path, occupant->outline);
    return true;
}

// Told even under --quiet, as the user will look for the file.
static bool keep(const char *path, const char *tag, const char *what, Error *error) {
    char *kept = file_rename_beside(path, tag, error);
    if (kept) {
        log_always("%s %s; kept it as %s", path, what, kept);
    }
    free(kept);
    return kept != NULL;
}

bool move_aside(const char *path, Error *error) {
    return keep(path, "kept", "was in the way", error);
}

static bool keep_result(const char *path, const Archive *old, Error *error) {
    char tag[DIGEST_DIGITS_IN_NAME + 1];
    snprintf(tag, sizeof tag, "%s", archive_digest(old));
    return keep(path, tag, "was the result of another job or of other trials", error);
}

static bool is_same_result(const OutputFile *file, const Occupant *occupant) {
    Error ignored;
    return occupant->holding == HOLDS_RESULT && file->outline &&
           same_outline(occupant->outline, file->outline, "", &ignored);
}

bool output_find(OutputFile *file, const char *path, Overwrite overwrite, Error *error) {
    file->overwrite = overwrite;
    if (strcmp(path, "-") == 0) {
        return fail(error, CAUSE_INPUT, "this output cannot go to stdout; give a file's name");
    }
    return destination_find(&file->destination, path, error);
}

// Whether the file under the lock's name is what a killed command of ours left behind.
static bool is_our_leftover(const OutputFile *file, bool *ours, Error *error) {
    Occupant occupant;
    if (!occupant_of(file->destination.aside, &occupant, error)) {
        return false;
    }
    *ours = occupant.holding == HOLDS_RESULT ? is_same_result(file, &occupant)
                                             : occupant.holding != HOLDS_FOREIGN;
    archive_close(occupant.reader);
    return true;
}

bool output_lock(OutputFile *file, Error *error) {
    Destination *destination = &file->destination;
    bool locked = destination_claim(destination, error);
    while (locked && destination->has_leftover) {
        bool ours = file->overwrite == OVERWRITE_ALL;
        locked = (ours || is_our_leftover(file, &ours, error)) &&
                 (ours ? destination_drop_leftover(destination, error)
                       : move_aside(destination->aside, error)) &&
                 destination_claim(destination, error);
    }
    if (locked) {
        // Before any byte is written, so that a private file is never open to others.
        destination_take_mode(destination, destination->path, true);
    }
    return locked;
}

static bool refuse_path(const OutputFile *file, const char *what, Error *error) {
    return fail(error, CAUSE_INPUT,
                "%s is in the way: %s.\nWrite to another name, or give --force to replace it.",
                file->destination.path, what);
}

bool output_check(const OutputFile *file, Error *error) {
    const char *path = file->destination.path;
    if (file->overwrite != OVERWRITE_SAFELY || file_is_absent_or_empty(path)) {
        return true;
    }
    if (!file->outline) {
        return refuse_path(file, "it exists", error);
    }
    Occupant occupant;
    if (!occupant_of(path, &occupant, error)) {
        return false;
    }
    archive_close(occupant.reader);
    return occupant.holding == HOLDS_RESULT ||
           refuse_path(file, "it is not a whole Lockstep result", error);
}

bool output_claim(OutputFile *file, Error *error) {
    const bool claimed = output_check(file, error) && output_lock(file, error);
    if (file->overwrite == OVERWRITE_ALL) {
        destination_unclaim(&file->destination);
    }
    return claimed;
}

// The path is looked at again, as the work may have taken months. It is too late to refuse now,
// so whatever has come there meanwhile is kept.
static bool make_room(const OutputFile *file, Error *error) {
    const char *path = file->destination.path;
    Occupant occupant = {.holding = HOLDS_NOTHING};
    if (file->overwrite == OVERWRITE_SAFELY && !occupant_of(path, &occupant, error)) {
        return false;
    }
    bool done = occupant.holding == HOLDS_NOTHING || is_same_result(file, &occupant) ||
                (occupant.holding == HOLDS_RESULT ? keep_result(path, occupant.outline, error)
                                                  : move_aside(path, error));
    archive_close(occupant.reader);
    return done;
}

bool output_commit(OutputFile *file, Error *error) {
    const Destination *destination = &file->destination;
    destination_take_mode(destination, destination->path, false);
    // The old file moves only once the new one is on the disk.
    return (file_is_absent_or_empty(destination->path) ||
            (file_sync(destination->aside, NULL, error) && make_room(file, error))) &&
           file_commit(destination->aside, destination->path, error);
}

static bool print_aside(const Destination *destination, FilePrinter *print, const void *subject,
                        Error *error) {
    FILE *stream = file_open_to_write(destination->aside);
    if (!stream) {
        return fail_errno(error, CAUSE_SYSTEM, "write", destination->path);
    }
    bool printed = print(subject, stream, error);
    bool written = !ferror(stream);
    written = fclose(stream) == 0 && written;
    return printed && (written || fail_errno(error, CAUSE_SYSTEM, "write", destination->path));
}

bool output_print(OutputFile *file, FilePrinter *print, const void *subject, Error *error) {
    return output_lock(file, error) && print_aside(&file->destination, print, subject, error) &&
           output_commit(file, error);
}

bool output_write_archive(OutputFile *file, const Archive *archive, Error *error) {
    const char *path = file->destination.path;
    if (file->overwrite == OVERWRITE_ALL) {
        return archive_write_in_place(path, archive, error);
    }
    return output_lock(file, error) && archive_write_aside(path, archive, NULL, error) &&
           output_commit(file, error);
}

void output_release(OutputFile *file) {
    destination_release(&file->destination);
}
