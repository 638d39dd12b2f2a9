// Lines for the user, on stderr.
#pragma once
#include "base/error.h"

// One line, prefixed with the program's name. A status tells of the ordinary course of the work,
// and a note of something that the user might not expect. Both are hidden when quiet.
PRINTF_LIKE(1) void log_status(const char *format, ...);
PRINTF_LIKE(1) void log_note(const char *format, ...);
PRINTF_LIKE(1) void log_always(const char *format, ...);
void log_set_quiet(bool quiet);

// For a reader that is a program: the prefix becomes `status` or `notice`.
void log_set_tagged(bool tagged);
bool log_is_tagged(void);
