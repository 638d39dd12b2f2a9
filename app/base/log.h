// Notices for the user, on stderr.
#pragma once
#include "base/error.h"

// One line, prefixed with the program's name. A note is hidden when quiet.
PRINTF_LIKE(1) void log_note(const char *format, ...);
PRINTF_LIKE(1) void log_always(const char *format, ...);
void log_set_quiet(bool quiet);
