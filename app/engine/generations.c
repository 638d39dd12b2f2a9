#include "engine/generations.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

static const char *newest_path(const Generations *generations) {
    return generations->newest.destination.path;
}

bool generations_find(Generations *generations, const char *path, Overwrite overwrite,
                      Error *error) {
    return output_find(&generations->newest, path, overwrite, error) &&
           (generations->previous = format_text(error, "%s.prev", newest_path(generations)));
}

void generations_free(Generations *generations) {
    output_release(&generations->newest);
    free(generations->previous);
    generations->previous = NULL;
}

static bool may_delete(const Generations *generations, const char *path) {
    return generations->newest.overwrite == OVERWRITE_ALL || looks_like_ours(path);
}

static bool discard(const Generations *generations, const char *path, Error *error) {
    Occupant occupant = {.holding = HOLDS_NOTHING};
    if (generations->newest.overwrite != OVERWRITE_ALL && !occupant_of(path, &occupant, error)) {
        return false;
    }
    archive_close(occupant.reader);
    if (occupant.holding == HOLDS_RESULT || occupant.holding == HOLDS_FOREIGN) {
        return move_aside(path, error);
    }
    remove(path);
    return true;
}

bool generations_discard(const Generations *generations, Error *error) {
    return discard(generations, generations->previous, error) &&
           discard(generations, newest_path(generations), error);
}

static bool try_generation(const Generations *generations, const char *path, Subject subject,
                           Resuming resuming, Checkpoint *checkpoint, bool *passed_over,
                           Error *error) {
    if (!file_exists(path)) {
        return true;
    }
    Error reason = {0};
    Verdict verdict = checkpoint_open(path, subject, checkpoint, &reason);
    if (verdict == VERDICT_SOUND) {
        return true;
    }
    if (verdict == VERDICT_UNREADABLE) {
        return fail(error, reason.cause, "%s", reason.message);
    }
    if (verdict == VERDICT_FOREIGN && resuming == RESUME_OR_REFUSE) {
        return fail(error, CAUSE_INPUT,
                    "%s.\nRun elsewhere to keep it, or give --restart to start over.",
                    reason.message);
    }
    log_note(verdict == VERDICT_DAMAGED && may_delete(generations, path)
                 ? "discarding a damaged checkpoint: %s"
                 : "not resuming: %s",
             reason.message);
    *passed_over = true;
    return discard(generations, path, error);
}

static bool agree(const Archive *one, const Archive *other, const char *key) {
    return json_equal(json_object_get(one->manifest, key), json_object_get(other->manifest, key));
}

// The next checkpoint will replace the previous one, so that must be of the same job.
static bool spare_previous(const Generations *generations, const Archive *newest, Error *error) {
    Occupant previous = {.holding = HOLDS_NOTHING};
    if (generations->newest.overwrite != OVERWRITE_ALL &&
        !occupant_of(generations->previous, &previous, error)) {
        return false;
    }
    bool replaceable =
        previous.holding == HOLDS_NOTHING || previous.holding == HOLDS_DAMAGED ||
        (previous.holding == HOLDS_CHECKPOINT && agree(previous.outline, newest, "digest") &&
         agree(previous.outline, newest, "trials"));
    archive_close(previous.reader);
    return replaceable || move_aside(generations->previous, error);
}

bool generations_load(Generations *generations, Subject subject, Resuming resuming,
                      Checkpoint *checkpoint, Error *error) {
    *checkpoint = (Checkpoint){0};
    if (resuming == RESUME_NEVER) {
        return true;
    }
    bool passed_over = false;
    if (!try_generation(generations, newest_path(generations), subject, resuming, checkpoint,
                        &passed_over, error) ||
        !(checkpoint->reader
              ? spare_previous(generations, archive_outline(checkpoint->reader), error)
              : try_generation(generations, generations->previous, subject, resuming, checkpoint,
                               &passed_over, error))) {
        return false;
    }
    if (checkpoint->reader) {
        log_note("resuming at %.1f%% from %s%s", 100 * checkpoint->fraction_done,
                 passed_over ? "the previous checkpoint, " : "", archive_path(checkpoint->reader));
    } else if (passed_over) {
        log_note("starting over");
    }
    return true;
}

// Another program may have written under either name since the job began.
static bool spare_strangers(const Generations *generations, Error *error) {
    const char *newest = newest_path(generations), *previous = generations->previous;
    return (may_delete(generations, newest) || move_aside(newest, error)) &&
           (may_delete(generations, previous) || move_aside(previous, error));
}

bool generations_commit(const Generations *generations, const Deadline *deadline, Error *error) {
    const Destination *newest = &generations->newest.destination;
    if (!file_sync(newest->aside, deadline, error) || !spare_strangers(generations, error) ||
        !file_move(newest->path, generations->previous, error)) {
        remove(newest->aside);
        return false;
    }
    return file_commit(newest->aside, newest->path, error);
}

void generations_remove(const Generations *generations) {
    if (may_delete(generations, generations->previous)) {
        remove(generations->previous);
    }
    if (may_delete(generations, newest_path(generations))) {
        remove(newest_path(generations));
    }
}
