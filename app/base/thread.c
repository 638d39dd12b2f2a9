#include "base/thread.h"

#include "base/clock.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

bool thread_start(Thread *thread, void *(*body)(void *), void *argument, Error *error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code == 0 || fail(error, CAUSE_NO_MEMORY, "cannot start a thread: %s", strerror(code));
}

void thread_join(Thread thread) {
    pthread_join(thread, NULL);
}

void thread_yield(void) {
    sched_yield();
}

bool thread_pin(int cpu, Error *error) {
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    return sched_setaffinity(0, sizeof only, &only) == 0 ||
           fail(error, CAUSE_INPUT, "cannot pin to CPU %d: it is absent or not allowed", cpu);
}

bool thread_try_pin(int cpu, Error *error) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        return true;
    }
    bool pinned = thread_pin(cpu, error);
    sched_setaffinity(0, sizeof allowed, &allowed);
    return pinned;
}

int cpu_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

int64_t level2_cache_bytes(void) {
    return sysconf(_SC_LEVEL2_CACHE_SIZE);
}

void reset_float_modes(void) {
    fesetenv(FE_DFL_ENV); // NOLINT(performance-no-int-to-ptr): the C library's own constant
}

void monitor_create(Monitor *monitor) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&monitor->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&monitor->mutex, NULL);
}

void monitor_destroy(Monitor *monitor) {
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
}

void monitor_lock(Monitor *monitor) {
    pthread_mutex_lock(&monitor->mutex);
}

void monitor_unlock(Monitor *monitor) {
    pthread_mutex_unlock(&monitor->mutex);
}

void monitor_wake_all(Monitor *monitor) {
    pthread_cond_broadcast(&monitor->changed);
}

void monitor_wait(Monitor *monitor) {
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}

void monitor_wait_at_most(Monitor *monitor, double seconds) {
    double until = clock_seconds() + seconds;
    time_t whole = (time_t)until;
    struct timespec deadline = {whole, (long)((until - (double)whole) * 1e9)};
    pthread_cond_timedwait(&monitor->changed, &monitor->mutex, &deadline);
}
