// Preloaded into a program, makes one of its allocations or file operations fail.
//
//   FAULT_KIND   memory, thread or file: which calls are counted
//   FAULT_AT     the call that fails, counted from 1
//   FAULT_STYLE  once; onward, for all later calls too; or kill, for SIGKILL in its place
//   FAULT_LOG    a file that gets the name of every counted call, with a `!` if it failed
//   FAULT_CLOCK  if set, the time of day goes back by an hour whenever it is read
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

// glibc's own allocator, as dlsym itself allocates.
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static const char *counted_kind;
static const char *style = "once";
static long failing_call;
static int log_file = -1;

__attribute__((constructor)) static void read_settings(void) {
    const char *at = getenv("FAULT_AT");
    const char *log_path = getenv("FAULT_LOG");
    const char *chosen_style = getenv("FAULT_STYLE");
    failing_call = at ? strtol(at, NULL, 10) : 0;
    log_file = log_path ? open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666) : -1;
    style = chosen_style ? chosen_style : style;
    counted_kind = getenv("FAULT_KIND");
}

static bool fails(const char *kind, const char *function, int code) {
    static atomic_long calls;
    if (!counted_kind || strcmp(kind, counted_kind) != 0) {
        return false;
    }
    long call = ++calls;
    bool failing = call == failing_call || (call > failing_call && strcmp(style, "onward") == 0);
    struct iovec line[] = {{(char *)function, strlen(function)}, {failing ? "!\n" : " \n", 2}};
    if (log_file >= 0 && writev(log_file, line, 2) < 0) {
        abort();
    }
    if (failing && strcmp(style, "kill") == 0) {
        raise(SIGKILL);
    }
    if (failing) {
        errno = code;
    }
    return failing;
}

#define NO_MEMORY fails("memory", __func__, ENOMEM)
#define NO_SPACE fails("file", __func__, ENOSPC)

void *malloc(size_t size) {
    return NO_MEMORY ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return NO_MEMORY ? NULL : real_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    return NO_MEMORY ? NULL : real_realloc(memory, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return NO_MEMORY ? NULL : real_memalign(alignment, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size) {
    return NO_MEMORY || !(*memory = real_memalign(alignment, size)) ? ENOMEM : 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                   void *argument) {
    return fails("thread", __func__, EAGAIN)
               ? EAGAIN
               : REAL(pthread_create)(thread, attributes, body, argument);
}

// stdio's own calls of write() cannot be intercepted, so a stream fails wherever it might flush.
static bool stream_fails(FILE *stream, const char *function) {
    int descriptor = fileno(stream);
    if (descriptor <= STDERR_FILENO || (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ||
        !fails("file", function, ENOSPC)) {
        return false;
    }
    __fpurge(stream);
    stream->_flags |= _IO_ERR_SEEN;
    return true;
}

FILE *fopen(const char *path, const char *mode) {
    return mode[0] != 'r' && NO_SPACE ? NULL : REAL(fopen)(path, mode);
}

size_t fwrite(const void *items, size_t size, size_t count, FILE *stream) {
    return size * count > 0 && stream_fails(stream, __func__)
               ? 0
               : REAL(fwrite)(items, size, count, stream);
}

int fseeko(FILE *stream, off_t offset, int origin) {
    return stream_fails(stream, __func__) ? -1 : REAL(fseeko)(stream, offset, origin);
}

int fclose(FILE *stream) {
    if (!stream_fails(stream, __func__)) {
        return REAL(fclose)(stream);
    }
    REAL(fclose)(stream);
    errno = ENOSPC;
    return EOF;
}

// Hundreds of runs would wait for the disk, and none outlives the system.
int fsync(int descriptor) {
    (void)descriptor;
    return NO_SPACE ? -1 : 0;
}

int rename(const char *from, const char *to) {
    return NO_SPACE ? -1 : REAL(rename)(from, to);
}

int remove(const char *path) {
    return strcmp(style, "kill") == 0 && NO_SPACE ? -1 : REAL(remove)(path);
}

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    static atomic_long hours;
    int status = REAL(gettimeofday)(now, zone);
    now->tv_sec -= getenv("FAULT_CLOCK") ? 3600 * hours++ : 0;
    return status;
}
