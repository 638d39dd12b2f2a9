#include "base/memory.h"

#include "base/system.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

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
    return or_error(system_allocate_bulk(bytes ? bytes : 1), (double)bytes, error);
}

void *shrink_bulk(void *memory, size_t bytes) {
    void *shrunk = system_shrink_bulk(memory, bytes);
    return shrunk ? shrunk : memory;
}

void free_bulk(void *memory) {
    system_free_bulk(memory);
}

void *allocate_sparse(size_t bytes, Error *error) {
    return or_error(system_allocate_sparse(bytes), (double)bytes, error);
}

void free_sparse(void *memory, size_t bytes) {
    system_free_sparse(memory, bytes);
}

void clear_sparse(void *memory, size_t bytes) {
    size_t cleared = system_discard_pages(memory, bytes);
    memset((char *)memory + cleared, 0, bytes - cleared);
}

bool reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size, Error *error) {
    if (needed <= *capacity) {
        return true;
    }
    size_t grown = needed + needed / 2 + 8;
    void *items = NULL;
    memcpy(&items, array_address, sizeof items);
    items = grown <= SIZE_MAX / item_size ? realloc(items, grown * item_size) : NULL;
    if (!or_error(items, (double)grown * (double)item_size, error)) {
        return false;
    }
    memcpy(array_address, &items, sizeof items);
    *capacity = grown;
    return true;
}

uint64_t host_memory_limit(void) {
    return system_memory_limit();
}
