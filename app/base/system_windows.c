// system.h for 64-bit Windows. The program's manifest makes the narrow functions take UTF-8.
#include "base/system.h"

#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/text.h"
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <bcrypt.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <io.h>
#include <malloc.h>
#include <math.h>
#include <process.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

// NOLINTBEGIN(performance-no-int-to-ptr): a handle is a number in the type of a pointer

static int errno_of(DWORD code) {
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_INVALID_NAME: return EINVAL;
    default: return EIO;
    }
}

// Passes on the result of a call of Windows, with errno set if it failed.
static bool succeeded(bool done) {
    if (!done) {
        errno = errno_of(GetLastError());
    }
    return done;
}

// Time

static const double TICK_SECONDS = 1e-7;
static void (*query_time_awake)(ULONGLONG *ticks);
static uint64_t physical_memory;

// Before any thread starts.
__attribute__((constructor)) static void ask_the_system(void) {
    void *function =
        system_find_symbol(GetModuleHandleA("kernelbase.dll"), "QueryUnbiasedInterruptTimePrecise");
    memcpy(&query_time_awake, &function, sizeof function);
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    physical_memory = GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : UINT64_MAX / 2;
    // A dialog about a missing library or a crash would wait for a click that never comes.
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX | SEM_NOOPENFILEERRORBOX);
}

// The performance counter goes on while the computer sleeps, so it serves only before Windows 10.
double clock_seconds(void) {
    if (query_time_awake) {
        ULONGLONG ticks = 0;
        query_time_awake(&ticks);
        return TICK_SECONDS * (double)ticks;
    }
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

static DWORD whole_milliseconds(double seconds) {
    return (DWORD)fmin(ceil(1000 * fmax(seconds, 0)), INFINITE - 1);
}

// Sleep ends only on a tick of 15.6 ms. Windows 10 has had a finer timer since version 1803.
void clock_sleep(double seconds) {
    enum { HIGH_RESOLUTION = 2 }; // CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, which MinGW lacks
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER from_now = {.QuadPart = -(LONGLONG)ceil(seconds / TICK_SECONDS)};
    if (timer && SetWaitableTimer(timer, &from_now, 0, NULL, NULL, FALSE)) {
        WaitForSingleObject(timer, INFINITE);
    } else {
        Sleep(whole_milliseconds(seconds));
    }
    if (timer) {
        CloseHandle(timer);
    }
}

static double seconds_of(FILETIME time) {
    return TICK_SECONDS * (double)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime);
}

double process_cpu_seconds(void) {
    FILETIME created, ended, kernel, user;
    GetProcessTimes(GetCurrentProcess(), &created, &ended, &kernel, &user);
    return seconds_of(kernel) + seconds_of(user);
}

int64_t process_context_switches(void) {
    return 0;
}

// Threads

typedef struct ThreadCall {
    void *(*body)(void *);
    void *argument;
} ThreadCall;

static unsigned run_thread(void *allocated) {
    ThreadCall call = *(ThreadCall *)allocated;
    free(allocated);
    call.body(call.argument);
    return 0;
}

bool thread_start(Thread *thread, void *(*body)(void *), void *argument, Error *error) {
    ThreadCall *call = malloc(sizeof *call);
    if (call) {
        *call = (ThreadCall){body, argument};
        *thread = _beginthreadex(NULL, 0, run_thread, call, 0, NULL);
        if (*thread) {
            return true;
        }
    }
    free(call);
    return fail(error, CAUSE_NO_MEMORY, "cannot start a thread: %s", strerror(errno));
}

void thread_join(Thread thread) {
    WaitForSingleObject((HANDLE)thread, INFINITE);
    CloseHandle((HANDLE)thread);
}

void thread_yield(void) {
    SwitchToThread();
}

// Of the process's own processor group, which has at most 64.
static DWORD_PTR allowed_cpus(void) {
    DWORD_PTR allowed = 0, present = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    return allowed;
}

bool thread_try_pin(int cpu, Error *error) {
    return (cpu < 64 && (allowed_cpus() >> cpu & 1)) ||
           fail(error, CAUSE_INPUT, "cannot pin to CPU %d: it is absent or not allowed", cpu);
}

bool thread_pin(int cpu, Error *error) {
    return thread_try_pin(cpu, error) &&
           (succeeded(SetThreadAffinityMask(GetCurrentThread(), (DWORD_PTR)1 << cpu) != 0) ||
            fail_errno(error, CAUSE_SYSTEM, "pin", "the thread"));
}

// A process that spans several groups has no mask.
int cpu_count(void) {
    DWORD_PTR allowed = allowed_cpus();
    return allowed ? __builtin_popcountll(allowed)
                   : (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

int64_t level2_cache_bytes(void) {
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[512];
    DWORD size = sizeof parts;
    size_t count = GetLogicalProcessorInformation(parts, &size) ? size / sizeof *parts : 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].Relationship == RelationCache && parts[i].Cache.Level == 2) {
            return parts[i].Cache.Size;
        }
    }
    return 0;
}

// A new thread's x87 unit rounds to 53 bits, where long double and MinGW's functions need 64.
void reset_float_modes(void) {
    enum { ALL_EXCEPTIONS_MASKED = 0x1f80 };
    __asm__ volatile("fninit");
    _mm_setcsr(ALL_EXCEPTIONS_MASKED);
}

void monitor_create(Monitor *monitor) {
    InitializeSRWLock((SRWLOCK *)&monitor->mutex);
    InitializeConditionVariable((CONDITION_VARIABLE *)&monitor->changed);
}

void monitor_destroy(Monitor *monitor) {
    (void)monitor;
}

void monitor_lock(Monitor *monitor) {
    AcquireSRWLockExclusive((SRWLOCK *)&monitor->mutex);
}

void monitor_unlock(Monitor *monitor) {
    ReleaseSRWLockExclusive((SRWLOCK *)&monitor->mutex);
}

void monitor_wake_all(Monitor *monitor) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)&monitor->changed);
}

static void wait_for_change(Monitor *monitor, DWORD milliseconds) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)&monitor->changed, (SRWLOCK *)&monitor->mutex,
                              milliseconds, 0);
}

void monitor_wait(Monitor *monitor) {
    wait_for_change(monitor, INFINITE);
}

void monitor_wait_at_most(Monitor *monitor, double seconds) {
    wait_for_change(monitor, whole_milliseconds(seconds));
}

// The terminal

static atomic_int first_signal;
static atomic_bool has_work, heeds_second_signal;
static UINT console_code_page;

// Windows has no signal for a failed write, and a shell there goes by the exit code alone.
void survive_failed_writes(void) {}

void end_on_broken_pipe(void) {}

void pass_on_interrupt(void) {}

// It is asked after a write has failed, and a pipe has no other way to fail.
bool stdout_reader_left(void) {
    return ferror(stdout) && GetFileType(GetStdHandle(STD_OUTPUT_HANDLE)) == FILE_TYPE_PIPE;
}

static void restore_code_page(void) {
    if (console_code_page) {
        SetConsoleOutputCP(console_code_page);
    }
}

void occupy_standard_streams(void) {
    for (int stream = 0; stream <= 2; stream++) {
        _setmode(stream, _O_BINARY);
    }
    setvbuf(stderr, NULL, _IONBF, 0); // Windows buffers it unless it is a console
    console_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_code_page);
}

// Windows calls this on a new thread for each event.
static BOOL on_console_event(DWORD event) {
    bool is_key = event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT;
    int none = 0;
    bool is_first = atomic_compare_exchange_strong(&first_signal, &none, is_key ? SIGINT : SIGTERM);
    if (is_first) {
        clock_sleep(1);
        heeds_second_signal = true;
    }
    if (is_first ? !has_work : heeds_second_signal) {
        restore_code_page();
        process_end_at_once(128 + first_signal);
    }
    if (!is_key) {
        Sleep(INFINITE); // Windows ends the process when this returns, or after some seconds
    }
    return TRUE;
}

bool stop_signals_watch(Error *error) {
    return succeeded(SetConsoleCtrlHandler(on_console_event, TRUE)) ||
           fail_errno(error, CAUSE_SYSTEM, "watch for", "Ctrl-C");
}

void stop_signals_wait_for_work(void) {
    has_work = true;
}

// It polls, since a read that waits would hang each DLL that looks at stdin as it loads.
static void *await_word(void *unused) {
    DWORD bytes = 0;
    while (PeekNamedPipe(GetStdHandle(STD_INPUT_HANDLE), NULL, 0, NULL, &bytes, NULL) && !bytes) {
        clock_sleep(0.1);
    }
    if (bytes || GetLastError() == ERROR_BROKEN_PIPE) {
        on_console_event(CTRL_CLOSE_EVENT);
    }
    return unused;
}

bool stop_on_word_from_stdin(Error *error) {
    Thread thread;
    return thread_start(&thread, await_word, NULL, error);
}

bool take_checkpoint_signal(void) {
    return false;
}

int stop_signal(void) {
    return first_signal;
}

// A console counts as a terminal only if it can be made to obey escape sequences.
int terminal_columns(void) {
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode = 0;
    bool is_terminal = GetConsoleScreenBufferInfo(console, &screen) &&
                       GetConsoleMode(console, &mode) &&
                       SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    return is_terminal ? screen.srWindow.Right - screen.srWindow.Left + 1 : 0;
}

// Paths

const char PATH_SEPARATORS[] = "/\\";
const CacheHome CACHE_HOMES[] = {{"LOCALAPPDATA", "lockstep"},
                                 {"USERPROFILE", "AppData/Local/lockstep"}};

enum { SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

static bool is_separator(char letter) {
    return letter == '/' || letter == '\\';
}

size_t path_root_length(const char *path) {
    if (isalpha((unsigned char)path[0]) && path[1] == ':') {
        return 2 + is_separator(path[2]);
    }
    if (!is_separator(path[0]) || !is_separator(path[1])) {
        return is_separator(path[0]);
    }
    size_t length = 2 + strcspn(path + 2, PATH_SEPARATORS); // the server
    length += is_separator(path[length]);
    return length + strcspn(path + length, PATH_SEPARATORS); // and its share
}

static bool has_attribute(const char *path, DWORD attributes) {
    DWORD found = GetFileAttributesA(path);
    return found != INVALID_FILE_ATTRIBUTES && (found & attributes);
}

static HANDLE open_to_examine(const char *path) {
    return CreateFileA(path, 0, SHARE_ALL, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
}

bool system_read_link(const char *path, char *target, size_t size) {
    WIN32_FIND_DATAA entry;
    HANDLE search = FindFirstFileA(path, &entry);
    if (search == INVALID_HANDLE_VALUE) {
        return false;
    }
    FindClose(search);
    bool is_link = (entry.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
                   entry.dwReserved0 == IO_REPARSE_TAG_SYMLINK;
    HANDLE file = is_link ? open_to_examine(path) : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE) {
        return false;
    }
    DWORD length = GetFinalPathNameByHandleA(file, target, (DWORD)size, FILE_NAME_NORMALIZED);
    CloseHandle(file);
    return length > 0 && length < size;
}

// Files

// After a failed call on `path`: waits if another program may be holding that file, for about 2 s
// in all. A held file gives "access denied" to a rename, as do folders and read-only files.
static bool wait_for_holder(const char *path, int *tries) {
    enum { MOST_TRIES = 11 };
    DWORD code = GetLastError();
    bool is_held = code == ERROR_SHARING_VIOLATION || code == ERROR_LOCK_VIOLATION ||
                   (code == ERROR_ACCESS_DENIED &&
                    !has_attribute(path, FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY));
    if (is_held && *tries < MOST_TRIES) {
        Sleep(1U << (*tries)++);
        return true;
    }
    errno = has_attribute(path, FILE_ATTRIBUTE_DIRECTORY) ? EISDIR : errno_of(code);
    return false;
}

static int descriptor_of(HANDLE file) {
    int descriptor = _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT);
    if (descriptor < 0) {
        CloseHandle(file);
    }
    return descriptor;
}

static int open_patiently(const char *path, DWORD access, DWORD disposition) {
    int tries = 0;
    do {
        HANDLE file = CreateFileA(path, access, SHARE_ALL, NULL, disposition, 0, NULL);
        if (file != INVALID_HANDLE_VALUE) {
            return descriptor_of(file);
        }
    } while (wait_for_holder(path, &tries));
    return -1;
}

static FILE *stream_of(int descriptor, const char *mode) {
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, mode);
    if (descriptor >= 0 && !stream) {
        _close(descriptor);
    }
    return stream;
}

static bool touch(const char *path, DWORD disposition) {
    int descriptor = open_patiently(path, GENERIC_WRITE, disposition);
    return descriptor >= 0 && _close(descriptor) == 0;
}

FILE *file_open_to_read(const char *path) {
    return stream_of(open_patiently(path, GENERIC_READ, OPEN_EXISTING), "rb");
}

FILE *file_open_to_write(const char *path) {
    return stream_of(open_patiently(path, GENERIC_WRITE, CREATE_ALWAYS), "wb");
}

bool file_remove(const char *path) {
    for (int tries = 0; !DeleteFileA(path);) {
        if (!wait_for_holder(path, &tries)) {
            return false;
        }
    }
    return true;
}

bool system_rename(const char *path, const char *to) {
    const DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    for (int tries = 0; !MoveFileExA(path, to, flags);) {
        if (!wait_for_holder(to, &tries)) {
            return false;
        }
    }
    return true;
}

bool system_create_file(const char *path) {
    bool created = touch(path, CREATE_NEW);
    errno = !created && errno == EISDIR ? EEXIST : errno;
    return created;
}

bool system_create_folder(const char *path) {
    bool created = succeeded(CreateDirectoryA(path, NULL));
    errno = !created && has_attribute(path, FILE_ATTRIBUTE_DIRECTORY) ? EEXIST : errno;
    return created;
}

static bool identify(const char *path, BY_HANDLE_FILE_INFORMATION *identity) {
    HANDLE file = open_to_examine(path);
    if (file == INVALID_HANDLE_VALUE) {
        return false;
    }
    bool known = GetFileInformationByHandle(file, identity);
    CloseHandle(file);
    return known;
}

bool same_file(const char *path, const char *other) {
    BY_HANDLE_FILE_INFORMATION a, b;
    return identify(path, &a) && identify(other, &b) &&
           a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
           a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow;
}

int64_t system_time_of_change(const struct stat *status) {
    return status->st_mtime;
}

int system_open_to_sync(const char *path) {
    return open_patiently(path, GENERIC_WRITE, OPEN_EXISTING);
}

bool system_sync(int descriptor) {
    return succeeded(FlushFileBuffers((HANDLE)_get_osfhandle(descriptor)));
}

bool system_sync_files_in(const char *folder) {
    Listing files = {0};
    Error error;
    bool synced = folder_list(folder, "", &files, &error);
    for (size_t i = 0; synced && i < files.count; i++) {
        char *path = format_text(&error, "%s/%s", folder, files.names[i]);
        synced = path && file_sync(path, NULL, &error);
        free(path);
    }
    listing_free(&files);
    return synced;
}

// Windows syncs only whole files.
bool system_sync_piece(int descriptor, uint64_t offset, uint64_t size) {
    (void)descriptor, (void)offset, (void)size;
    return true;
}

// Locks. A rename cannot replace an open file, so each lock is a file of its own.

static int lock_named(const char *path, const char *ending, DWORD flags) {
    char *name = NULL;
    if (asprintf(&name, "%s%s", path, ending) < 0) {
        errno = ENOMEM;
        return -1;
    }
    HANDLE file = INVALID_HANDLE_VALUE;
    int tries = 0;
    do {
        file = CreateFileA(name, GENERIC_WRITE, 0, NULL, OPEN_ALWAYS, flags, NULL);
    } while (file == INVALID_HANDLE_VALUE && wait_for_holder(name, &tries));
    free(name);
    return file == INVALID_HANDLE_VALUE ? -1 : descriptor_of(file);
}

int system_lock_file(const char *path) {
    int lock = lock_named(path, "~lock", FILE_FLAG_DELETE_ON_CLOSE);
    if (lock >= 0 && !touch(path, OPEN_ALWAYS)) {
        int code = errno;
        _close(lock);
        errno = code;
        return -1;
    }
    return lock;
}

int system_lock_folder(const char *path) {
    return lock_named(path, "/.split~lock", FILE_FLAG_DELETE_ON_CLOSE);
}

int system_lock_slot(const char *path) {
    return lock_named(path, "", 0);
}

// The lock is on the name, so no other process of ours can have put a file there.
bool system_lock_covers(int lock, const char *path) {
    (void)lock;
    return GetFileAttributesA(path) != INVALID_FILE_ATTRIBUTES;
}

bool system_empty_locked_file(int lock, const char *path) {
    (void)lock;
    return touch(path, TRUNCATE_EXISTING);
}

// A new file takes its permissions from its folder.
void system_copy_mode(int lock, const char *model, bool keep_writable) {
    (void)lock, (void)model, (void)keep_writable;
}

// Memory

enum { CACHE_LINE = 64, PAGE = 4096 };

void *system_allocate_bulk(size_t bytes) {
    return _aligned_malloc(bytes, CACHE_LINE);
}

void *system_shrink_bulk(void *memory, size_t bytes) {
    return _aligned_realloc(memory, bytes, CACHE_LINE);
}

void system_free_bulk(void *memory) {
    _aligned_free(memory);
}

void *system_allocate_sparse(size_t bytes) {
    return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
}

void system_free_sparse(void *memory, size_t bytes) {
    (void)bytes;
    VirtualFree(memory, 0, MEM_RELEASE);
}

size_t system_discard_pages(void *memory, size_t bytes) {
    size_t in_pages = bytes - bytes % PAGE;
    if (in_pages == 0 || (uintptr_t)memory % PAGE || !VirtualFree(memory, in_pages, MEM_DECOMMIT)) {
        return 0;
    }
    while (!VirtualAlloc(memory, in_pages, MEM_COMMIT, PAGE_READWRITE)) {
        Sleep(100); // another process has taken the room since the line above
    }
    return in_pages;
}

uint64_t system_memory_limit(void) {
    return physical_memory;
}

// A process that runs as a service puts its objects in the global namespace.
void *system_map_shared(const char *file, const char *object, size_t bytes) {
    (void)file;
    char global[MAX_PATH];
    snprintf(global, sizeof global, "Global\\%s", object);
    HANDLE mapping = OpenFileMappingA(FILE_MAP_WRITE, FALSE, global);
    mapping = mapping ? mapping : OpenFileMappingA(FILE_MAP_WRITE, FALSE, object);
    if (!succeeded(mapping != NULL)) {
        return NULL;
    }
    void *memory = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, bytes);
    CloseHandle(mapping);
    return memory;
}

// Drivers

const char CUDA_LIBRARY[] = "nvcuda.dll", OPENCL_LIBRARY[] = "OpenCL.dll";

void *system_load_library(const char *name, Error *error) {
    HMODULE library = LoadLibraryExA(name, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (!library) {
        error_set(error, CAUSE_NO_DEVICE,
                  "no driver (cannot load %s from the system's folder: error %lu)", name,
                  GetLastError());
    }
    return library;
}

void *system_find_symbol(void *library, const char *name) {
    return (void *)GetProcAddress(library, name);
}

// Processes

bool system_random_word(uint64_t *word) {
    errno = EIO;
    return BCryptGenRandom(NULL, (UCHAR *)word, sizeof *word, BCRYPT_USE_SYSTEM_PREFERRED_RNG) == 0;
}

// A process of another account refuses to be opened, but with another error.
bool process_is_alive(int64_t id) {
    HANDLE process = OpenProcess(SYNCHRONIZE, FALSE, (DWORD)id);
    if (!process) {
        return GetLastError() != ERROR_INVALID_PARAMETER;
    }
    bool is_alive = WaitForSingleObject(process, 0) != WAIT_OBJECT_0;
    CloseHandle(process);
    return is_alive;
}

// _exit would still run each library's own code for the end of a process.
void process_end_at_once(int exit_code) {
    TerminateProcess(GetCurrentProcess(), (UINT)exit_code);
    _exit(exit_code);
}

// Holds a child's end of its channel.
#define CHANNEL_VARIABLE "LOCKSTEP_CHILD_CHANNEL"

// Only a named pipe goes both ways. The second end is for the child to inherit.
static bool create_channel(HANDLE ends[2]) {
    enum { BUFFER = 64 << 10 };
    static unsigned count;
    char name[64];
    snprintf(name, sizeof name, "\\\\.\\pipe\\lockstep-%lu-%u", GetCurrentProcessId(), count++);
    ends[0] = CreateNamedPipeA(name, PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE,
                               PIPE_TYPE_MESSAGE | PIPE_REJECT_REMOTE_CLIENTS, 1, BUFFER, BUFFER, 0,
                               NULL);
    if (!succeeded(ends[0] != INVALID_HANDLE_VALUE)) {
        return false;
    }
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    ends[1] =
        CreateFileA(name, GENERIC_READ | GENERIC_WRITE, 0, &inherited, OPEN_EXISTING, 0, NULL);
    if (!succeeded(ends[1] != INVALID_HANDLE_VALUE)) {
        CloseHandle(ends[0]);
        return false;
    }
    return true;
}

static HANDLE start_again(HANDLE channel) {
    enum { LONGEST_PATH = 32768 };
    WCHAR program[LONGEST_PATH];
    char number[24];
    snprintf(number, sizeof number, "%" PRIdPTR, (intptr_t)channel);
    STARTUPINFOW startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdError = GetStdHandle(STD_ERROR_HANDLE)};
    PROCESS_INFORMATION started = {0};
    if (succeeded(GetModuleFileNameW(NULL, program, LONGEST_PATH) &&
                  SetEnvironmentVariableA(CHANNEL_VARIABLE, number) &&
                  CreateProcessW(program, GetCommandLineW(), NULL, NULL, TRUE, 0, NULL, NULL,
                                 &startup, &started))) {
        CloseHandle(started.hThread);
    }
    SetEnvironmentVariableA(CHANNEL_VARIABLE, NULL);
    return started.hProcess;
}

bool child_start(Child *child, ChildBody *body, const void *context, Error *error) {
    (void)body, (void)context;
    HANDLE ends[2];
    if (!create_channel(ends)) {
        return fail_errno(error, CAUSE_SYSTEM, "connect to", "a new process");
    }
    *child = (Child){(intptr_t)start_again(ends[1]), (Channel)ends[0]};
    CloseHandle(ends[1]);
    if (!child->process) {
        CloseHandle(ends[0]);
        return fail_errno(error, CAUSE_SYSTEM, "start", "a new process");
    }
    return true;
}

void child_resume(ChildBody *body, const void *context) {
    const char *channel = getenv(CHANNEL_VARIABLE);
    if (channel) {
        body((Channel)strtoll(channel, NULL, 10), context);
        process_end_at_once(0);
    }
}

void child_finish(Child *child) {
    CloseHandle((HANDLE)child->channel);
    thread_join((Thread)child->process);
}

bool channel_send(Channel channel, const void *message, size_t size) {
    DWORD sent = 0;
    return WriteFile((HANDLE)channel, message, (DWORD)size, &sent, NULL) && sent == size;
}

bool channel_receive(Channel channel, void *message, size_t size) {
    DWORD received = 0;
    return ReadFile((HANDLE)channel, message, (DWORD)size, &received, NULL) && received == size;
}

// NOLINTEND(performance-no-int-to-ptr)

// What glibc has and Windows' C library lacks

void *memmem(const void *bytes, size_t size, const void *sought, size_t sought_size) {
    for (size_t at = 0; at + sought_size <= size; at++) {
        if (memcmp((const char *)bytes + at, sought, sought_size) == 0) {
            return (char *)bytes + at;
        }
    }
    return NULL;
}

void *memrchr(const void *bytes, int sought, size_t size) {
    while (size-- > 0) {
        if (((const unsigned char *)bytes)[size] == (unsigned char)sought) {
            return (char *)bytes + size;
        }
    }
    return NULL;
}

char *strcasestr(const char *text, const char *sought) {
    do {
        if (_strnicmp(text, sought, strlen(sought)) == 0) {
            return (char *)text;
        }
    } while (*text++);
    return NULL;
}

char *strsep(char **rest, const char *separators) {
    char *start = *rest;
    *rest = start ? strpbrk(start, separators) : NULL;
    if (*rest) {
        *(*rest)++ = '\0';
    }
    return start;
}
