#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_quiet, is_tagged;

static void print_line(const char *tag, const char *format, va_list arguments) {
    char line[8192];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "%s: %s\n", is_tagged ? tag : "lockstep", line);
}

void log_status(const char *format, ...) {
    if (is_quiet) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    print_line("status", format, arguments);
    va_end(arguments);
}

void log_note(const char *format, ...) {
    if (is_quiet) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    print_line("notice", format, arguments);
    va_end(arguments);
}

void log_always(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line("notice", format, arguments);
    va_end(arguments);
}

void log_set_quiet(bool quiet) {
    is_quiet = quiet;
}

void log_set_tagged(bool tagged) {
    is_tagged = tagged;
}

bool log_is_tagged(void) {
    return is_tagged;
}
