// Text for names and messages.
#pragma once
#include "base/error.h"

#include <stddef.h>

// A new string, formatted like printf's.
PRINTF_LIKE(2) char *format_text(Error *error, const char *format, ...);

// A size for messages, such as "1.5 GiB".
typedef struct SizeText {
    char text[24];
} SizeText;
SizeText size_text(double bytes);

// A file's own words, made safe to show in a message: clipped, and with `?` for each byte that is
// not printable ASCII.
typedef struct Excerpt {
    char text[48];
} Excerpt;
Excerpt excerpt(const char *text, size_t length);
