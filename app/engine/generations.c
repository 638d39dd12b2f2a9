#include "engine/generations.h"

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

bool generations_find(Generations *generations, const char *path, Error *error) {
    return destination_find(&generations->newest, path, error) &&
           (generations->previous = format_text(error, "%s.prev", generations->newest.path));
}

void generations_free(Generations *generations) {
    destination_release(&generations->newest);
    free(generations->previous);
    generations->previous = NULL;
}

static bool try_generation(const char *path, Subject subject, Resuming resuming,
                           Checkpoint *checkpoint, bool *passed_over, Error *error) {
    if (checkpoint->reader || !file_exists(path)) {
        return true;
    }
    Error reason = {0};
    Verdict verdict = checkpoint_open(path, subject, checkpoint, &reason);
    if (verdict == VERDICT_UNREADABLE) {
        return fail(error, reason.cause, "%s", reason.message);
    }
    if (verdict == VERDICT_FOREIGN && resuming == RESUME_OR_REFUSE) {
        return fail(error, CAUSE_INPUT,
                    "%s.\nGive another -o to keep it, or --restart to discard it.", reason.message);
    }
    if (verdict != VERDICT_SOUND) {
        log_note(verdict == VERDICT_DAMAGED ? "discarding a damaged checkpoint: %s"
                                            : "%s; discarding it",
                 reason.message);
        *passed_over = true;
        remove(path);
    }
    return true;
}

bool generations_load(Generations *generations, Subject subject, Resuming resuming,
                      Checkpoint *checkpoint, Error *error) {
    *checkpoint = (Checkpoint){0};
    if (resuming == RESUME_NEVER) {
        generations_remove(generations);
    }
    bool passed_over = false;
    if (!try_generation(generations->newest.path, subject, resuming, checkpoint, &passed_over,
                        error) ||
        !try_generation(generations->previous, subject, resuming, checkpoint, &passed_over,
                        error)) {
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

bool generations_commit(const Generations *generations, const Deadline *deadline, Error *error) {
    const Destination *newest = &generations->newest;
    if (!file_sync(newest->aside, deadline, error) ||
        !file_move(newest->path, generations->previous, error)) {
        remove(newest->aside);
        return false;
    }
    return file_commit(newest->aside, newest->path, error);
}

void generations_remove(const Generations *generations) {
    remove(generations->previous);
    remove(generations->newest.path);
}
