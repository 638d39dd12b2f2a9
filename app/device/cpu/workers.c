#include "device/cpu/workers.h"

#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <stdlib.h>

enum {
    PAGE = 4096,
    MODEST_CACHE = 256 << 10,
    LARGEST_WORKSPACE = 1280 << 10,
    ALL_WORKSPACES = MAX_WORKERS * SMALLEST_WORKSPACE,
    ON_HUGE_PAGES =
        8 << 20, // asking for this much gets them, and what is not touched costs nothing
};

_Static_assert(ALL_WORKSPACES <= WORKING_BYTES * 3 / 4, "the rest is for stacks and the self-test");

typedef struct Sharing {
    const SharedWork *work;
    Workspace *workspaces;
    int64_t task_units;
} Sharing;

bool workers_create(Workers *workers, int count, Error *error) {
    int64_t bytes = smaller(LARGEST_WORKSPACE, ALL_WORKSPACES / count / PAGE * PAGE);
    *workers = (Workers){.count = count,
                         .workspace_bytes = bytes,
                         .cache_bytes = larger(MODEST_CACHE, level2_cache_bytes()) / 2};
    workers->memory = allocate_bulk((size_t)larger(ON_HUGE_PAGES, count * bytes), error);
    workers->workspaces = allocate_bulk((size_t)count * sizeof(Workspace), error);
    if (!workers->memory || !workers->workspaces) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        workers->workspaces[i] = (Workspace){(char *)workers->memory + i * bytes, NONE};
    }
    workers->pool = pool_create(count, error);
    return workers->pool != NULL;
}

void workers_free(Workers *workers) {
    pool_destroy(workers->pool);
    free_bulk(workers->workspaces);
    free_bulk(workers->memory);
}

static void run_task(void *context, int worker, int64_t task) {
    const Sharing *sharing = context;
    const SharedWork *work = sharing->work;
    int64_t skipped = task * sharing->task_units;
    work->function(work->context, &sharing->workspaces[worker], work->first + skipped,
                   smaller(sharing->task_units, work->count - skipped));
}

void workers_run(Workers *workers, const SharedWork *work) {
    const double worth_sharing = work->unit_seconds * (double)work->count / SHORTEST_TASK;
    const int64_t most = workers->count == 1 ? 1 : work->tasks_per_worker * workers->count;
    const int64_t tasks = worth_sharing < (double)most ? larger(1, (int64_t)worth_sharing) : most;
    Sharing sharing = {work, workers->workspaces,
                       round_up(divide_up(work->count, tasks), work->grain)};
    const bool alone = sharing.task_units >= work->count;
    for (int i = 0; i < (alone ? 1 : workers->count); i++) {
        workers->workspaces[i].contents = NONE;
    }
    if (alone) {
        run_task(&sharing, 0, 0);
    } else {
        pool_run(workers->pool, run_task, &sharing, divide_up(work->count, sharing.task_units));
    }
}
