// A file's own words, made safe to show in a message.
#pragma once
#include <stddef.h>

typedef struct Excerpt {
    char text[48];
} Excerpt;

// Clipped, and with `?` for each byte that is not printable ASCII.
Excerpt excerpt(const char *text, size_t length);
