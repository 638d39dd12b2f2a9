#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

char *format_text(Error *error, const char *format, ...) {
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        error_set(error, CAUSE_NO_MEMORY, "out of memory: cannot allocate %s",
                  size_text((double)strlen(format)).text);
        return NULL;
    }
    return text;
}

SizeText size_text(double bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    while (bytes >= 1024 && unit + 1 < sizeof units / sizeof *units) {
        bytes /= 1024;
        unit++;
    }
    SizeText size;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
    return size;
}

Excerpt excerpt(const char *text, size_t length) {
    Excerpt shown = {{0}};
    size_t room = sizeof shown.text - sizeof "...";
    for (size_t i = 0; i < length && i < room; i++) {
        shown.text[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
    }
    if (length > room) {
        memcpy(shown.text + room, "...", sizeof "...");
    }
    return shown;
}
