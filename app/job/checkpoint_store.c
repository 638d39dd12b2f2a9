#include "job/checkpoint_store.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "base/thread.h"
#include "job/result.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *newest_path(const CheckpointStore *store) {
    return store->newest.destination.path;
}

bool checkpoint_store_find(CheckpointStore *store, const char *path, Overwrite overwrite,
                           Error *error) {
    return output_find(&store->newest, path, overwrite, error) &&
           (store->previous = format_text(error, "%s.prev", newest_path(store)));
}

void checkpoint_store_free(CheckpointStore *store) {
    output_release(&store->newest);
    free(store->previous);
    store->previous = NULL;
}

static bool may_delete(const CheckpointStore *store, const char *path) {
    return store->newest.overwrite == OVERWRITE_ALL || looks_like_ours(path);
}

static bool discard(const CheckpointStore *store, const char *path, Error *error) {
    Occupant occupant = {.holding = HOLDS_NOTHING};
    if (store->newest.overwrite != OVERWRITE_ALL && !occupant_of(path, &occupant, error)) {
        return false;
    }
    archive_close(occupant.reader);
    if (occupant.holding == HOLDS_RESULT || occupant.holding == HOLDS_FOREIGN) {
        return move_aside(path, error);
    }
    file_remove(path);
    return true;
}

bool checkpoint_store_discard(const CheckpointStore *store, Error *error) {
    return discard(store, store->previous, error) && discard(store, newest_path(store), error);
}

static bool try_generation(const CheckpointStore *store, const char *path, LoweredJob lowered,
                           Resuming resuming, Checkpoint *checkpoint, bool *passed_over,
                           Error *error) {
    if (!file_exists(path)) {
        return true;
    }
    Error reason = {0};
    CheckpointStatus status = checkpoint_open(path, lowered, checkpoint, &reason);
    if (status == CHECKPOINT_SOUND) {
        return true;
    }
    if (status == CHECKPOINT_UNREADABLE) {
        return fail(error, reason.cause, "%s", reason.message);
    }
    if (status == CHECKPOINT_FOREIGN && resuming == RESUME_OR_REFUSE) {
        return fail(error, CAUSE_INPUT,
                    "%s.\nRun elsewhere to keep it, or give --restart to start over.",
                    reason.message);
    }
    log_note(status == CHECKPOINT_DAMAGED && may_delete(store, path)
                 ? "discarding a damaged checkpoint: %s"
                 : "not resuming: %s",
             reason.message);
    *passed_over = true;
    return discard(store, path, error);
}

static bool agree(const Archive *one, const Archive *other, const char *key) {
    return json_equal(json_object_get(one->manifest, key), json_object_get(other->manifest, key));
}

// The next checkpoint will replace the previous one, so that must be of the same job.
static bool spare_previous(const CheckpointStore *store, const Archive *newest, Error *error) {
    Occupant previous = {.holding = HOLDS_NOTHING};
    if (store->newest.overwrite != OVERWRITE_ALL &&
        !occupant_of(store->previous, &previous, error)) {
        return false;
    }
    bool replaceable =
        previous.holding == HOLDS_NOTHING || previous.holding == HOLDS_DAMAGED ||
        (previous.holding == HOLDS_CHECKPOINT && agree(previous.outline, newest, "digest") &&
         agree(previous.outline, newest, "trials"));
    archive_close(previous.reader);
    return replaceable || move_aside(store->previous, error);
}

bool checkpoint_store_load(CheckpointStore *store, LoweredJob lowered, Resuming resuming,
                           Checkpoint *checkpoint, Error *error) {
    *checkpoint = (Checkpoint){0};
    if (resuming == RESUME_NEVER) {
        return true;
    }
    bool passed_over = false;
    if (!try_generation(store, newest_path(store), lowered, resuming, checkpoint, &passed_over,
                        error) ||
        !(checkpoint->reader ? spare_previous(store, archive_outline(checkpoint->reader), error)
                             : try_generation(store, store->previous, lowered, resuming, checkpoint,
                                              &passed_over, error))) {
        return false;
    }
    if (checkpoint->reader) {
        log_status("resuming at %.1f%% from %s%s", 100 * checkpoint->fraction_done,
                   passed_over ? "the previous checkpoint, " : "",
                   archive_path(checkpoint->reader));
    } else if (passed_over) {
        log_note("starting over");
    }
    return true;
}

// Another program may have written under either name since the job began.
static bool spare_strangers(const CheckpointStore *store, Error *error) {
    const char *newest = newest_path(store), *previous = store->previous;
    return (may_delete(store, newest) || move_aside(newest, error)) &&
           (may_delete(store, previous) || move_aside(previous, error));
}

bool checkpoint_store_commit(const CheckpointStore *store, const Deadline *deadline, Error *error) {
    const Destination *newest = &store->newest.destination;
    if (!file_sync(newest->aside, deadline, error) || !spare_strangers(store, error) ||
        !file_move(newest->path, store->previous, error)) {
        file_remove(newest->aside);
        return false;
    }
    return file_commit(newest->aside, newest->path, error);
}

bool checkpoint_store_drop_previous(const CheckpointStore *store) {
    const char *newest = newest_path(store);
    return !file_is_absent_or_empty(newest) && may_delete(store, newest) &&
           may_delete(store, store->previous) && remove(store->previous) == 0;
}

void checkpoint_store_remove(const CheckpointStore *store) {
    if (may_delete(store, store->previous)) {
        file_remove(store->previous);
    }
    if (may_delete(store, newest_path(store))) {
        file_remove(newest_path(store));
    }
}

struct Saver {
    CheckpointStore *store;
    Deadline deadline;
    Thread thread;

    Monitor monitor;
    Saving state;
    bool stopping;

    // The thread's own, from saver_begin until the state says that it has ended.
    Archive archive;
    Error error;
    bool short_of_space;
};

static bool is_under_way(Saving state) {
    return state == SAVING_BORROWS || state == SAVING_BUSY;
}

static bool borrows(const Archive *archive) {
    bool found = false;
    for (size_t i = 0; i < archive->count; i++) {
        found |= archive->arrays[i].borrowed;
    }
    return found;
}

static void enter(Saver *saver, Saving state) {
    monitor_lock(&saver->monitor);
    saver->state = state;
    monitor_wake_all(&saver->monitor);
    monitor_unlock(&saver->monitor);
}

// The first write goes to the lock's file. Once that is renamed or removed it locks nothing, but
// while it is open its space cannot be freed.
static void close_spent_lock(Saver *saver) {
    destination_unclaim(&saver->store->newest.destination);
}

static bool write_aside(Saver *saver) {
    return archive_write_aside(newest_path(saver->store), &saver->archive, &saver->deadline,
                               &saver->error);
}

// Once the disk has been full, room is made beforehand, so that other programs never find it full.
static bool write_making_room(Saver *saver) {
    if (saver->short_of_space) {
        checkpoint_store_drop_previous(saver->store);
    }
    if (write_aside(saver)) {
        return true;
    }
    if (!saver->error.disk_full || !checkpoint_store_drop_previous(saver->store)) {
        return false;
    }
    log_note("the disk is nearly full, so the older checkpoint now goes before each new one");
    saver->short_of_space = true;
    close_spent_lock(saver);
    return write_aside(saver);
}

static void save(Saver *saver) {
    if (!borrows(&saver->archive)) {
        canonicalize_archive(&saver->archive);
    }
    bool saved = write_making_room(saver);
    archive_free(&saver->archive);
    if (saved) {
        enter(saver, SAVING_BUSY);
        saved = checkpoint_store_commit(saver->store, &saver->deadline, &saver->error);
    }
    close_spent_lock(saver);
    enter(saver, saved                               ? SAVING_DONE
                 : clock_seconds() > saver->deadline ? SAVING_GIVEN_UP
                                                     : SAVING_FAILED);
}

static bool wait_for_work(Saver *saver) {
    monitor_lock(&saver->monitor);
    while (!is_under_way(saver->state) && !saver->stopping) {
        monitor_wait(&saver->monitor);
    }
    bool has_work = is_under_way(saver->state);
    monitor_unlock(&saver->monitor);
    return has_work;
}

static void *serve(void *saver) {
    while (wait_for_work(saver)) {
        save(saver);
    }
    return NULL;
}

Saver *saver_start(CheckpointStore *store, Error *error) {
    Saver *saver = allocate(1, sizeof *saver, error);
    if (!saver) {
        return NULL;
    }
    saver->store = store;
    saver->deadline = INFINITY;
    monitor_create(&saver->monitor);
    if (!thread_start(&saver->thread, serve, saver, error)) {
        monitor_destroy(&saver->monitor);
        free(saver);
        return NULL;
    }
    return saver;
}

void saver_stop(Saver *saver) {
    if (!saver) {
        return;
    }
    saver->deadline = 0;
    monitor_lock(&saver->monitor);
    saver->stopping = true;
    monitor_wake_all(&saver->monitor);
    monitor_unlock(&saver->monitor);
    thread_join(saver->thread);
    monitor_destroy(&saver->monitor);
    free(saver);
}

void saver_begin(Saver *saver, Archive *checkpoint) {
    saver->archive = *checkpoint;
    *checkpoint = (Archive){0};
    if (borrows(&saver->archive)) {
        canonicalize_archive(&saver->archive); // now, as the device may soon read them again
    }
    enter(saver, borrows(&saver->archive) ? SAVING_BORROWS : SAVING_BUSY);
}

void saver_set_deadline(Saver *saver, double deadline) {
    saver->deadline = deadline;
}

Saving saver_poll(Saver *saver, double seconds, Error *error) {
    monitor_lock(&saver->monitor);
    if (seconds > 0 && is_under_way(saver->state)) {
        monitor_wait_at_most(&saver->monitor, seconds);
    }
    Saving state = saver->state;
    if (state == SAVING_FAILED) {
        *error = saver->error;
    }
    saver->state = is_under_way(state) ? state : SAVING_IDLE;
    monitor_unlock(&saver->monitor);
    return state;
}
