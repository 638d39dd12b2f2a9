// What commands print: JSON, counts and lengths of time.
#pragma once
#include "base/error.h"
#include "base/json.h"

#include <stdint.h>

// Prints the object and releases it. NULL, which a failed json_pack gives, is a lack of memory.
bool print_json(json_t *object, Error *error);

// A string whatever its bytes: if they are not UTF-8, those beyond ASCII become '?'.
json_t *json_text(const char *text);

// {"name", "type", "shape", "per_trial"} of an output, and "summary" unless that is NULL.
json_t *json_output(const char *name, const char *type, int rank, const int64_t *shape,
                    bool per_trial, const char *summary);

typedef struct ShortText {
    char text[32];
} ShortText;

// Such as "0.25 s" and "3 h 05 min".
ShortText duration_text(double seconds);

// Such as "34.4 G", to stand before a unit.
ShortText metric_text(double count);
