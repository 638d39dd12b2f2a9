#include "base/terminal.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/thread.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

static sigset_t stop_signals;
static atomic_int first_signal;
static atomic_bool has_work;

void survive_failed_writes(void) {
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

void end_on_broken_pipe(void) {
    signal(SIGPIPE, SIG_DFL);
}

bool stdout_reader_left(void) {
    struct pollfd stream = {.fd = STDOUT_FILENO};
    return poll(&stream, 1, 0) > 0 && (stream.revents & (POLLERR | POLLHUP));
}

void occupy_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        if (fcntl(stream, F_GETFD) < 0) {
            open("/dev/null", O_RDONLY); // takes the lowest free number, which is this one
        }
    }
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
    pass_on_interrupt();
    _exit(128 + first_signal);
    return unused;
}

bool stop_signals_watch(Error *error) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t blocked; // the ignored ones too, as a driver may install handlers of its own
    sigemptyset(&blocked);
    sigemptyset(&stop_signals);
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        sigaddset(&blocked, numbers[i]);
        if (action.sa_handler != SIG_IGN) { // as under nohup, or after `&` in a script
            sigaddset(&stop_signals, numbers[i]);
        }
    }
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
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

void pass_on_interrupt(void) {
    if (first_signal == SIGINT) {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        signal(SIGINT, SIG_DFL);
        pthread_sigmask(SIG_UNBLOCK, &interrupt, NULL);
        raise(SIGINT);
    }
}

int terminal_columns(void) {
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0) {
        return 0;
    }
    return window.ws_col ? window.ws_col : 80;
}
