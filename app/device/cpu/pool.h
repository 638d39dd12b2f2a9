// Threads that share the tasks of one job at a time with the thread that brings it.
#pragma once
#include "base/error.h"

#include <stdint.h>

enum { MAX_WORKERS = 64 };

typedef struct Pool Pool;

// `worker` is 0 on the thread that called pool_run, and no two threads have the same.
typedef void TaskFunction(void *context, int worker, int64_t task);

// Starts `workers - 1` threads.
Pool *pool_create(int workers, Error *error);
void pool_destroy(Pool *pool);

// Returns when all tasks are done. Each worker starts on its own range of neighbouring tasks.
void pool_run(Pool *pool, TaskFunction *function, void *context, int64_t tasks);
