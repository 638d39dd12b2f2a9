// Short texts that need no allocation.
#pragma once
#include "base/error.h"

typedef struct Words {
    char text[256];
} Words;

// Cuts off what does not fit.
PRINTF_LIKE(2) void words_add(Words *words, const char *format, ...);

// Three significant digits, or more where they come before the point.
Words number_words(double value);

// A name from a user or a driver as valid UTF-8 on one line: what is not becomes '?'.
Words printable(const char *name);
