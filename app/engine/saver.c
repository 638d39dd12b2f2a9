#include "engine/saver.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "engine/transfer.h"

#include <math.h>
#include <stdlib.h>

struct Saver {
    const Generations *generations;
    Deadline deadline;
    Thread thread;

    Monitor monitor;
    Saving state;
    bool stopping;

    // The thread's own, from saver_begin until the state says that it has ended.
    Archive archive;
    Error error;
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

static void save(Saver *saver) {
    if (!borrows(&saver->archive)) {
        canonicalize_archive(&saver->archive);
    }
    bool saved = archive_write_aside(saver->generations->newest.destination.path, &saver->archive,
                                     &saver->deadline, &saver->error);
    archive_free(&saver->archive);
    if (saved) {
        enter(saver, SAVING_BUSY);
        saved = generations_commit(saver->generations, &saver->deadline, &saver->error);
    }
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

Saver *saver_start(const Generations *generations, Error *error) {
    Saver *saver = allocate(1, sizeof *saver, error);
    if (!saver) {
        return NULL;
    }
    saver->generations = generations;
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
