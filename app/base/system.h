// All that differs between operating systems. system_linux.c and system_windows.c each define what
// is declared here and in the three headers below. A function with no Error fails with errno set.
#pragma once
#include "base/clock.h"
#include "base/terminal.h"
#include "base/thread.h"

#include <stddef.h>
#include <stdio.h>
#include <sys/stat.h>

// Paths, which are UTF-8 on Windows

extern const char PATH_SEPARATORS[];

// The length of what makes a path absolute, such as "/", "C:\" or "\\server\share"; or 0.
size_t path_root_length(const char *path);

// False if `path` is not a symbolic link.
bool system_read_link(const char *path, char *target, size_t size);

// The cache is in the folder `below` the one that the first of these variables to be set names.
typedef struct CacheHome {
    const char *variable, *below;
} CacheHome;
extern const CacheHome CACHE_HOMES[2];

// Files. On Windows a virus scanner may hold a new file for a moment, so these wait for it.

// Both are binary. A file may be renamed while it is open.
FILE *file_open_to_read(const char *path);
FILE *file_open_to_write(const char *path);

bool file_remove(const char *path);

// Replaces whatever file is at `to`.
bool system_rename(const char *path, const char *to);

// Both fail with EEXIST if the name is taken.
bool system_create_file(const char *path);
bool system_create_folder(const char *path);

// Whether both exist and are one file, under whatever names.
bool same_file(const char *path, const char *other);

// When a file was last written, as finely as the system tells it.
int64_t system_time_of_change(const struct stat *status);

// Gives a descriptor for close(), or -1.
int system_open_to_sync(const char *path);
bool system_sync(int descriptor);

// All the files in a folder, in one call where the system has one.
bool system_sync_files_in(const char *folder);

// Writes a piece of the file to the disk ahead of system_sync, where the system can.
bool system_sync_piece(int descriptor, uint64_t offset, uint64_t size);

// Locks. Each is a descriptor for close(), and the system lets go if the process dies. -1 is a
// failure, with errno set to EBUSY if another process holds the lock.

// Creates the file if it is absent. It may still be written and renamed by name.
int system_lock_file(const char *path);
int system_lock_folder(const char *path);

// The lock that BOINC's client and API take on a slot's lock file.
int system_lock_slot(const char *path);

// False once the locked file has been renamed or removed.
bool system_lock_covers(int lock, const char *path);
bool system_empty_locked_file(int lock, const char *path);

// Gives the locked file the permissions and group of `model`, if that is a regular file.
void system_copy_mode(int lock, const char *model, bool keep_writable);

// Memory. The first two give NULL if there is not enough.

void *system_allocate_bulk(size_t bytes);
void *system_allocate_sparse(size_t bytes);
void *system_shrink_bulk(void *memory, size_t bytes);
void system_free_bulk(void *memory);
void system_free_sparse(void *memory, size_t bytes);

// Zeroes whole pages at the start of sparse memory by giving them back, and says how many bytes.
size_t system_discard_pages(void *memory, size_t bytes);

uint64_t system_memory_limit(void);

// Memory that another process shares: a file on Linux, and a named object on Windows. It stays
// mapped for good. NULL if there is none.
void *system_map_shared(const char *file, const char *object, size_t bytes);

// Drivers

extern const char CUDA_LIBRARY[], OPENCL_LIBRARY[];

// On Windows only the system's folder is searched, as others may be open to any program.
void *system_load_library(const char *name, Error *error);
void *system_find_symbol(void *library, const char *name);

// Processes

bool system_random_word(uint64_t *word);
bool process_is_alive(int64_t id);

// Runs no exit handler, neither the program's nor a driver's.
_Noreturn void process_end_at_once(int exit_code);

// A second process of this program, and a channel for messages of known size between the two. The
// two may lie at different addresses, so a message holds no pointer.
typedef intptr_t Channel;
typedef struct Child {
    intptr_t process;
    Channel channel;
} Child;
typedef void ChildBody(Channel channel, const void *context);

// The child ends when `body` returns. The caller must have no other thread and no driver loaded.
// Windows cannot copy a process, so there the child runs the same command line from the start. It
// must come to child_resume with a context of its own, which returns only in other processes.
bool child_start(Child *child, ChildBody *body, const void *context, Error *error);
void child_resume(ChildBody *body, const void *context);

// Closes the channel and waits for the child to end.
void child_finish(Child *child);

// Both are false once the other side has gone.
bool channel_send(Channel channel, const void *message, size_t size);
bool channel_receive(Channel channel, void *message, size_t size);

// What glibc has and Windows' C library lacks

void *memmem(const void *bytes, size_t size, const void *sought, size_t sought_size);
void *memrchr(const void *bytes, int sought, size_t size);
char *strcasestr(const char *text, const char *sought);
char *(strsep)(char **rest, const char *separators); // a macro in old glibc
