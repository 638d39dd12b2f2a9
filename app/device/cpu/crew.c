#include "device/cpu/crew.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <stdlib.h>

enum {
    PAGE = 4096,
    MODEST_CACHE = 256 << 10,
    LARGEST_WORKSPACE = 1280 << 10,
    ALL_WORKSPACES = MAX_WORKERS * SMALLEST_WORKSPACE,
    ON_HUGE_PAGES =
        8 << 20, // asking for this much gets them, and what is not touched costs nothing
    TASKS_PER_WORKER = 8,
    TILE_TASKS_PER_WORKER = 256,
};

_Static_assert(ALL_WORKSPACES <= WORKING_BYTES / 2, "the rest is for stacks and the self-test");

// Handing a task to another core takes a few microseconds.
static const double SHORTEST_TASK = 8e-6;

typedef struct Job {
    Work work;
    Kernel *kernel;
    Workspace *workspaces;
    int64_t first, count, task_units;
} Job;

bool crew_create(Crew *crew, int workers, Error *error) {
    int64_t bytes = smaller(LARGEST_WORKSPACE, ALL_WORKSPACES / workers / PAGE * PAGE);
    *crew = (Crew){.team = {workers, bytes, larger(MODEST_CACHE, level2_cache_bytes()) / 2}};
    crew->memory = allocate_bulk((size_t)larger(ON_HUGE_PAGES, workers * bytes), error);
    crew->workspaces = allocate_bulk((size_t)workers * sizeof(Workspace), error);
    if (!crew->memory || !crew->workspaces) {
        return false;
    }
    for (int i = 0; i < workers; i++) {
        crew->workspaces[i] = (Workspace){.memory = (char *)crew->memory + i * bytes};
    }
    crew->pool = pool_create(workers, error);
    return crew->pool != NULL;
}

void crew_free(Crew *crew) {
    pool_destroy(crew->pool);
    free(crew->workspaces);
    free(crew->memory);
}

static void run_task(void *context, int worker, int64_t task) {
    const Job *job = context;
    int64_t skipped = task * job->task_units;
    job->kernel(&job->work, &job->workspaces[worker], job->first + skipped,
                smaller(job->task_units, job->count - skipped));
}

// Small tasks even out the workers' ends, but a thin product streams best in wide ones.
static int64_t most_tasks(const Crew *crew, const Layout *layout) {
    int64_t each = layout->kernel == KERNEL_PRODUCT ? TILE_TASKS_PER_WORKER
                   : layout->kernel == KERNEL_THIN  ? 1
                                                    : TASKS_PER_WORKER;
    return crew->team.workers == 1 ? 1 : each * crew->team.workers;
}

static void run_job(Crew *crew, Job *job) {
    const Layout *layout = &job->work.layout;
    double seconds = layout->seconds * (double)job->count / (double)layout->units;
    int64_t tasks = smaller((int64_t)(seconds / SHORTEST_TASK), most_tasks(crew, layout));
    job->work.serial = ++crew->serial;
    if (tasks < 2 || job->count == 1) {
        job->kernel(&job->work, crew->workspaces, job->first, job->count);
        return;
    }
    job->task_units = divide_up(job->count, tasks);
    pool_run(crew->pool, run_task, job, divide_up(job->count, job->task_units));
}

void crew_run(Crew *crew, const KernelSet *set, const Launch *launch, Memory *const *buffers) {
    const Op *op = launch->op;
    Job job = {.work = {.op = op,
                        .layout = layout_of(op, launch->step, &set->blocking, &crew->team),
                        .buffers = (void *const *)buffers,
                        .moving = launch->moving},
               .workspaces = crew->workspaces};
    job.kernel = set->kernels[job.work.layout.kernel];
    int64_t end = launch->first + launch->count;
    for (job.first = launch->first; job.first < end; job.first += job.count) {
        job.count = layout_independent(&job.work.layout, op, job.first, end - job.first);
        run_job(crew, &job);
    }
}
