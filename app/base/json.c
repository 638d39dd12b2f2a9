#include "base/json.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

static _Thread_local bool starved;

static void *watched_malloc(size_t size) {
    void *memory = malloc(size);
    starved = starved || !memory;
    return memory;
}

// Before main, as Jansson keeps the functions in a global that every thread reads.
__attribute__((constructor)) static void watch_allocations(void) {
    json_set_alloc_funcs(watched_malloc, free);
}

char *json_to_text(const json_t *value, size_t flags) {
    starved = false;
    char *text = json_dumps(value, flags);
    if (starved) {
        free(text);
        return NULL;
    }
    return text;
}

json_t *json_from_text(const char *text, size_t size, size_t flags, json_error_t *fault) {
    starved = false;
    json_t *value = json_loadb(text, size, flags, fault);
    if (starved) {
        json_decref(value);
        errno = ENOMEM;
        return NULL;
    }
    return value;
}
