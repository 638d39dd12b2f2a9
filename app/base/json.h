// JSON to and from text. When an allocation fails, Jansson's own json_dumps leaves out a key and
// its json_loadb a character, and both may then report success.
#pragma once
#include <jansson.h>

// New text, or NULL for lack of memory or of a value.
char *json_to_text(const json_t *value, size_t flags);

// NULL for bad text, or with errno set to ENOMEM. `fault` may be NULL.
json_t *json_from_text(const char *text, size_t size, size_t flags, json_error_t *fault);

// A whole number as an integer where one can hold it.
static inline json_t *json_count(double count) {
    return count < 0x1p63 ? json_integer((json_int_t)count) : json_real(count);
}
