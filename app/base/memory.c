#include "base/memory.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static void *or_error(void *memory, double bytes, Error *error) {
    if (!memory) {
        error_set(error, CAUSE_NO_MEMORY, "out of memory: cannot allocate %s",
                  size_text(bytes).text);
    }
    return memory;
}

void *allocate(size_t count, size_t item_size, Error *error) {
    return or_error(calloc(count ? count : 1, item_size), (double)count * (double)item_size, error);
}

void *allocate_bulk(size_t bytes, Error *error) {
    bool huge = bytes >= 4 * (size_t)HUGE_PAGE;
    void *memory = NULL;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : CACHE_LINE, bytes ? bytes : 1) != 0) {
        return or_error(NULL, (double)bytes, error);
    }
    if (huge) {
        madvise(memory, bytes, MADV_HUGEPAGE); // only advice: a refusal costs time
    }
    return memory;
}

void *allocate_sparse(size_t bytes, Error *error) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return or_error(memory == MAP_FAILED ? NULL : memory, (double)bytes, error);
}

void free_sparse(void *memory, size_t bytes) {
    munmap(memory, bytes);
}

void clear_sparse(void *memory, size_t bytes) {
    size_t in_pages = bytes - bytes % (size_t)sysconf(_SC_PAGESIZE);
    size_t cleared = madvise(memory, in_pages, MADV_DONTNEED) == 0 ? in_pages : 0;
    memset((char *)memory + cleared, 0, bytes - cleared);
}

bool reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size, Error *error) {
    if (needed <= *capacity) {
        return true;
    }
    size_t grown = needed + needed / 2 + 8;
    void *items = NULL;
    memcpy(&items, array_address, sizeof items);
    items = reallocarray(items, grown, item_size);
    if (!or_error(items, (double)grown * (double)item_size, error)) {
        return false;
    }
    memcpy(array_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

uint64_t host_memory_limit(void) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < physical) {
        return limit.rlim_cur;
    }
    return physical;
}
