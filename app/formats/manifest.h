// A manifest as text. Its bytes are part of a result, so they are not left to Jansson, whose
// spelling of numbers goes by its version and by the C library.
#pragma once
#include "base/json.h"

// Compact ASCII with sorted keys and reals of 17 digits, in new memory. NULL for lack of memory or
// of a value.
char *manifest_text(const json_t *value);

// NULL for bad text or a repeated key, or with errno set to ENOMEM.
json_t *manifest_parse(const char *text, size_t size);
