// Threads, the CPUs that they run on, and a lock with one condition.
#pragma once
#include "base/error.h"

#include <stdint.h>

typedef uintptr_t Thread;

// The new thread has every signal blocked, and so have the threads that a driver starts from it.
bool thread_start(Thread *thread, void *(*body)(void *), void *argument, Error *error);
void thread_join(Thread thread);
void thread_yield(void);

// Pins the calling thread to one CPU.
bool thread_pin(int cpu, Error *error);

// Fails as thread_pin would, but leaves the thread unpinned.
bool thread_try_pin(int cpu, Error *error);

// The CPUs that the calling thread may run on.
int cpu_count(void);

// The size of one core's level 2 cache; not above 0 if unknown.
int64_t level2_cache_bytes(void);

// Round to nearest, subnormals kept. A driver may leave other modes in the thread that called it.
void reset_float_modes(void);

// Room for one of the system's own types.
typedef struct Opaque {
    uint64_t words[6];
} Opaque;

typedef struct Monitor {
    Opaque mutex, changed;
} Monitor;

void monitor_create(Monitor *monitor);
void monitor_destroy(Monitor *monitor);
void monitor_lock(Monitor *monitor);
void monitor_unlock(Monitor *monitor);
void monitor_wake_all(Monitor *monitor);
void monitor_wait(Monitor *monitor);
void monitor_wait_at_most(Monitor *monitor, double seconds);
