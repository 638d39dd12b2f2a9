// Remarks about a run's settings, kept until the log is ready for them.
#pragma once
#include "base/error.h"

enum { MAX_NOTICES = 8 };

// Starts as {0}.
typedef struct Notices {
    char lines[MAX_NOTICES][200];
    int count;
} Notices;

// Those beyond MAX_NOTICES are dropped.
PRINTF_LIKE(2) void notices_add(Notices *notices, const char *format, ...);
void notices_log(const Notices *notices);
