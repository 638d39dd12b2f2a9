// system.h for Linux, with nothing that came after glibc 2.17.
#include "base/system.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Time

// Tests link a simulated clock in place of these.
#define REPLACEABLE __attribute__((weak))

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

REPLACEABLE double clock_seconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}

REPLACEABLE void clock_sleep(double seconds) {
    time_t whole = (time_t)seconds;
    struct timespec length = {whole, (long)((seconds - (double)whole) * 1e9)};
    nanosleep(&length, NULL);
}

REPLACEABLE double process_cpu_seconds(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

REPLACEABLE int64_t process_context_switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

// Threads

bool thread_start(Thread *thread, void *(*body)(void *), void *argument, Error *error) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create((pthread_t *)thread, NULL, body, argument);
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

_Static_assert(sizeof(pthread_t) == sizeof(Thread) && sizeof(pthread_mutex_t) <= sizeof(Opaque) &&
                   sizeof(pthread_cond_t) <= sizeof(Opaque),
               "thread.h leaves room for the system's types");

static pthread_mutex_t *mutex_of(Monitor *monitor) {
    return (pthread_mutex_t *)&monitor->mutex;
}

static pthread_cond_t *condition_of(Monitor *monitor) {
    return (pthread_cond_t *)&monitor->changed;
}

void monitor_create(Monitor *monitor) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition_of(monitor), &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(mutex_of(monitor), NULL);
}

void monitor_destroy(Monitor *monitor) {
    pthread_cond_destroy(condition_of(monitor));
    pthread_mutex_destroy(mutex_of(monitor));
}

void monitor_lock(Monitor *monitor) {
    pthread_mutex_lock(mutex_of(monitor));
}

void monitor_unlock(Monitor *monitor) {
    pthread_mutex_unlock(mutex_of(monitor));
}

void monitor_wake_all(Monitor *monitor) {
    pthread_cond_broadcast(condition_of(monitor));
}

void monitor_wait(Monitor *monitor) {
    pthread_cond_wait(condition_of(monitor), mutex_of(monitor));
}

void monitor_wait_at_most(Monitor *monitor, double seconds) {
    double until = clock_seconds() + seconds;
    time_t whole = (time_t)until;
    struct timespec deadline = {whole, (long)((until - (double)whole) * 1e9)};
    pthread_cond_timedwait(condition_of(monitor), mutex_of(monitor), &deadline);
}

// The terminal

static sigset_t stop_signals;
static atomic_int first_signal;
static atomic_bool has_work, wants_checkpoint;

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

static void note_checkpoint_signal(int number) {
    (void)number;
    wants_checkpoint = true;
}

bool take_checkpoint_signal(void) {
    return wants_checkpoint && atomic_exchange(&wants_checkpoint, false);
}

static bool start_detached(void *(*body)(void *), Error *error) {
    Thread thread;
    if (!thread_start(&thread, body, NULL, error)) {
        return false;
    }
    pthread_detach(thread);
    return true;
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
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_handler = note_checkpoint_signal, .sa_flags = SA_RESTART},
              NULL);
    return start_detached(watch, error);
}

void stop_signals_wait_for_work(void) {
    has_work = true;
}

static void *await_word(void *unused) {
    char word = 0;
    if (read(STDIN_FILENO, &word, 1) >= 0) {
        kill(getpid(), SIGTERM);
    }
    return unused;
}

bool stop_on_word_from_stdin(Error *error) {
    return start_detached(await_word, error);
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

// Paths

const char PATH_SEPARATORS[] = "/";
const CacheHome CACHE_HOMES[] = {{"XDG_CACHE_HOME", "lockstep"}, {"HOME", ".cache/lockstep"}};

size_t path_root_length(const char *path) {
    return path[0] == '/';
}

bool system_read_link(const char *path, char *target, size_t size) {
    ssize_t length = readlink(path, target, size - 1);
    target[length < 0 ? 0 : length] = '\0';
    return length >= 0;
}

// Files

static void close_keeping_errno(int descriptor) {
    int code = errno;
    close(descriptor);
    errno = code;
}

FILE *file_open_to_read(const char *path) {
    return fopen(path, "rbe");
}

FILE *file_open_to_write(const char *path) {
    return fopen(path, "wbe");
}

bool file_remove(const char *path) {
    return remove(path) == 0;
}

bool system_rename(const char *path, const char *to) {
    return rename(path, to) == 0;
}

bool system_create_file(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return descriptor >= 0 && close(descriptor) == 0;
}

bool system_create_folder(const char *path) {
    return mkdir(path, 0777) == 0;
}

bool same_file(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

int64_t system_time_of_change(const struct stat *status) {
    return status->st_mtim.tv_sec * INT64_C(1000000000) + status->st_mtim.tv_nsec;
}

int system_open_to_sync(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool system_sync(int descriptor) {
    return fsync(descriptor) == 0;
}

bool system_sync_files_in(const char *folder) {
    const int descriptor = system_open_to_sync(folder);
    const bool synced = descriptor >= 0 && syncfs(descriptor) == 0;
    const int code = errno;
    close(descriptor);
    errno = code;
    return synced;
}

bool system_sync_piece(int descriptor, uint64_t offset, uint64_t size) {
    // The disk gets the next piece before the wait for this one, so that it never idles.
    sync_file_range(descriptor, (off_t)offset, 2 * (off_t)size, SYNC_FILE_RANGE_WRITE);
    // fsync would not report these two errors a second time.
    return sync_file_range(descriptor, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WAIT_BEFORE) ==
               0 ||
           (errno != EIO && errno != ENOSPC);
}

// Locks

static int busy(int descriptor) {
    close(descriptor);
    errno = EBUSY;
    return -1;
}

// A file system without locks gives other errors, and is used without.
static int take_lock(int descriptor) {
    bool is_held =
        descriptor >= 0 && flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return is_held ? busy(descriptor) : descriptor;
}

// The process that held the lock may have renamed the file between the open and the flock.
int system_lock_file(const char *path) {
    int lock = take_lock(open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666));
    return lock < 0 || system_lock_covers(lock, path) ? lock : busy(lock);
}

int system_lock_folder(const char *path) {
    return take_lock(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

int system_lock_slot(const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0664);
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    bool is_held = descriptor >= 0 && fcntl(descriptor, F_SETLK, &whole) != 0 &&
                   (errno == EACCES || errno == EAGAIN);
    return is_held ? busy(descriptor) : descriptor;
}

bool system_lock_covers(int lock, const char *path) {
    struct stat opened;
    struct stat named;
    return fstat(lock, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

bool system_empty_locked_file(int lock, const char *path) {
    (void)path;
    return ftruncate(lock, 0) == 0;
}

// Failures are passed over: some file systems have no modes.
void system_copy_mode(int lock, const char *model, bool keep_writable) {
    struct stat status;
    if (stat(model, &status) != 0 || !S_ISREG(status.st_mode)) {
        return;
    }
    mode_t mode = status.st_mode & ACCESSPERMS;
    if (fchown(lock, (uid_t)-1, status.st_gid) != 0) {
        mode &= ~S_IRWXG | (mode & S_IRWXO) << 3; // our own group gets no more than others had
    }
    fchmod(lock, mode | S_IRUSR | (keep_writable ? S_IWUSR : 0));
}

// Memory

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *system_allocate_bulk(size_t bytes) {
    bool huge = bytes >= 4 * (size_t)HUGE_PAGE;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, bytes) != 0) {
        return NULL;
    }
    if (huge) {
        madvise(memory, bytes, MADV_HUGEPAGE); // only advice: a refusal costs time
    }
    return memory;
}

void *system_shrink_bulk(void *memory, size_t bytes) {
    return realloc(memory, bytes);
}

void system_free_bulk(void *memory) {
    free(memory);
}

void *system_allocate_sparse(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void system_free_sparse(void *memory, size_t bytes) {
    munmap(memory, bytes);
}

size_t system_discard_pages(void *memory, size_t bytes) {
    size_t in_pages = bytes - bytes % (size_t)sysconf(_SC_PAGESIZE);
    return madvise(memory, in_pages, MADV_DONTNEED) == 0 ? in_pages : 0;
}

uint64_t system_memory_limit(void) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < physical) {
        return limit.rlim_cur;
    }
    return physical;
}

void *system_map_shared(const char *file, const char *object, size_t bytes) {
    (void)object;
    int descriptor = open(file, O_RDWR | O_CLOEXEC);
    if (descriptor < 0) {
        return NULL;
    }
    struct stat status;
    void *memory = fstat(descriptor, &status) == 0 && (size_t)status.st_size >= bytes
                       ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0)
                       : MAP_FAILED;
    close_keeping_errno(descriptor);
    return memory == MAP_FAILED ? NULL : memory;
}

// Drivers

const char CUDA_LIBRARY[] = "libcuda.so.1", OPENCL_LIBRARY[] = "libOpenCL.so.1";

void *system_load_library(const char *name, Error *error) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_set(error, CAUSE_NO_DEVICE, "no driver (%s)", dlerror());
    }
    return library;
}

void *system_find_symbol(void *library, const char *name) {
    return dlsym(library, name);
}

// Processes

bool system_random_word(uint64_t *word) {
    int descriptor = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return false;
    }
    bool done = read(descriptor, word, sizeof *word) == sizeof *word;
    close_keeping_errno(descriptor);
    return done;
}

bool process_is_alive(int64_t id) {
    return kill((pid_t)id, 0) == 0 || errno != ESRCH;
}

void process_end_at_once(int exit_code) {
    _exit(exit_code);
}

bool child_start(Child *child, ChildBody *body, const void *context, Error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        return fail_errno(error, CAUSE_SYSTEM, "connect to", "a new process");
    }
    pid_t process = fork();
    if (process == 0) {
        close(ends[0]);
        body(ends[1], context);
        _exit(0); // the parent's buffers and exit handlers are not the child's to run
    }
    if (process < 0) {
        error_from_errno(error, CAUSE_SYSTEM, "start", "a new process");
        close(ends[0]);
    }
    close(ends[1]);
    *child = (Child){process, ends[0]};
    return process > 0;
}

void child_resume(ChildBody *body, const void *context) {
    (void)body, (void)context;
}

void child_finish(Child *child) {
    shutdown(child->channel, SHUT_RDWR); // later children hold copies, so closing is not enough
    close(child->channel);
    while (waitpid(child->process, NULL, 0) < 0 && errno == EINTR) {
    }
}

bool channel_send(Channel channel, const void *message, size_t size) {
    return send(channel, message, size, MSG_NOSIGNAL) == (ssize_t)size;
}

bool channel_receive(Channel channel, void *message, size_t size) {
    ssize_t received = 0;
    do {
        received = recv(channel, message, size, 0);
    } while (received < 0 && errno == EINTR);
    return received == (ssize_t)size;
}
