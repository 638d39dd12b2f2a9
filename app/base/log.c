#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_quiet;

static void print_line(const char *format, va_list arguments) {
    char line[8192];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "lockstep: %s\n", line);
}

void log_note(const char *format, ...) {
    if (is_quiet) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void log_always(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void log_set_quiet(bool quiet) {
    is_quiet = quiet;
}
