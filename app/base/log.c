#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_quiet;

void log_note(const char *format, ...) {
    if (is_quiet) {
        return;
    }
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "lockstep: %s\n", line);
}

void log_set_quiet(bool quiet) {
    is_quiet = quiet;
}
