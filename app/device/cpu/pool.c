#include "device/cpu/pool.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Jobs mostly follow each other closely, and waking a thread takes longer than many of them. So a
// thread looks for this long before it sleeps, offering its core to others meanwhile.
static const double PATIENCE = 200e-6;

typedef struct Worker {
    // Its range of unclaimed tasks: the first in the low half, the end in the high half. The owner
    // takes from the front and others from the back, so that both go on with neighbours.
    _Alignas(64) atomic_uint_fast64_t range;
    Pool *pool;
    Thread thread;
} Worker;

// A count that threads can wait on.
typedef struct Signal {
    _Alignas(64) atomic_int_fast64_t count;
    atomic_int sleepers;
    Monitor monitor;
} Signal;

// A job ends when its tasks have, so a thread that is kept from running holds nobody up unless it
// has a task. `function` and `context` are read only by a thread that has one.
struct Pool {
    Signal jobs, finished_tasks;
    TaskFunction *function;
    void *context;
    int64_t given_tasks; // in all jobs so far
    atomic_bool closing;
    int worker_count, started;
    Worker workers[MAX_WORKERS];
};

static void signal_add(Signal *signal, int64_t amount) {
    signal->count += amount;
    if (signal->sleepers > 0) {
        monitor_lock(&signal->monitor);
        monitor_wake_all(&signal->monitor);
        monitor_unlock(&signal->monitor);
    }
}

static void signal_await(Signal *signal, int64_t count) {
    double give_up = clock_seconds() + PATIENCE;
    while (signal->count < count && clock_seconds() < give_up) {
        thread_yield();
    }
    if (signal->count < count) {
        monitor_lock(&signal->monitor);
        signal->sleepers++;
        while (signal->count < count) {
            monitor_wait(&signal->monitor);
        }
        signal->sleepers--;
        monitor_unlock(&signal->monitor);
    }
}

static bool claim(Worker *owner, bool from_front, int64_t *task) {
    uint_fast64_t range = owner->range;
    while ((uint32_t)range < range >> 32) {
        uint_fast64_t rest = from_front ? range + 1 : range - (UINT64_C(1) << 32);
        if (atomic_compare_exchange_weak(&owner->range, &range, rest)) {
            *task = from_front ? (uint32_t)range : (int64_t)(rest >> 32);
            return true;
        }
    }
    return false;
}

static void take_tasks(Pool *pool, int self) {
    int64_t finished = 0;
    for (int i = 0; i < pool->worker_count; i++) {
        int64_t task = 0;
        while (claim(&pool->workers[(self + i) % pool->worker_count], i == 0, &task)) {
            pool->function(pool->context, self, task);
            finished++;
        }
    }
    if (finished > 0) {
        signal_add(&pool->finished_tasks, finished);
    }
}

static void *serve(void *argument) {
    Worker *worker = argument;
    Pool *pool = worker->pool;
    reset_float_modes();
    for (int64_t seen = 0; !pool->closing; seen = pool->jobs.count) {
        take_tasks(pool, (int)(worker - pool->workers));
        signal_await(&pool->jobs, seen + 1);
    }
    return NULL;
}

Pool *pool_create(int workers, Error *error) {
    Pool *pool = allocate_bulk(sizeof *pool, error);
    if (!pool) {
        return NULL;
    }
    memset(pool, 0, sizeof *pool);
    pool->worker_count = workers;
    monitor_create(&pool->jobs.monitor);
    monitor_create(&pool->finished_tasks.monitor);
    for (; pool->started < workers - 1; pool->started++) {
        Worker *worker = &pool->workers[pool->started + 1];
        worker->pool = pool;
        if (!thread_start(&worker->thread, serve, worker, error)) {
            pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_destroy(Pool *pool) {
    if (!pool) {
        return;
    }
    pool->closing = true;
    signal_add(&pool->jobs, 1);
    for (int i = 1; i <= pool->started; i++) {
        thread_join(pool->workers[i].thread);
    }
    monitor_destroy(&pool->jobs.monitor);
    monitor_destroy(&pool->finished_tasks.monitor);
    free_bulk(pool);
}

void pool_run(Pool *pool, TaskFunction *function, void *context, int64_t tasks) {
    pool->function = function;
    pool->context = context;
    pool->given_tasks += tasks;
    for (int i = 0; i < pool->worker_count; i++) {
        uint64_t first = (uint64_t)divide_up(tasks * i, pool->worker_count);
        uint64_t end = (uint64_t)divide_up(tasks * (i + 1), pool->worker_count);
        atomic_store_explicit(&pool->workers[i].range, end << 32 | first, memory_order_release);
    }
    signal_add(&pool->jobs, 1);
    take_tasks(pool, 0);
    signal_await(&pool->finished_tasks, pool->given_tasks);
}
