#include "base/terminal.h"

#include "base/clock.h"
#include "base/thread.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

static sigset_t stop_signals;
static atomic_int first_signal;
static atomic_bool has_work;

void survive_file_size_limit(void) {
    signal(SIGXFSZ, SIG_IGN);
}

static int next_signal(void) {
    int number = 0;
    sigwait(&stop_signals, &number);
    return number;
}

static void *watch(void *unused) {
    first_signal = next_signal();
    clock_sleep(1);
    if (has_work) {
        // `timeout` and some shells deliver one signal twice, which is no sign of impatience.
        while (sigtimedwait(&stop_signals, NULL, &(struct timespec){0}) > 0) {
        }
        next_signal();
    }
    _exit(128 + first_signal);
    return unused;
}

bool stop_signals_watch(Error *error) {
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    if (hangup.sa_handler != SIG_IGN) { // as it is under nohup
        sigaddset(&stop_signals, SIGHUP);
    }
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    Thread thread;
    if (!thread_start(&thread, watch, NULL, error)) {
        return false;
    }
    pthread_detach(thread);
    return true;
}

void stop_signals_wait_for_work(void) {
    has_work = true;
}

int stop_signal(void) {
    return first_signal;
}

int terminal_columns(void) {
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) {
        return 0;
    }
    return window.ws_col ? window.ws_col : 80;
}
