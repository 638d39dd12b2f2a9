#include "job/notices.h"

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

void notices_add(Notices *notices, const char *format, ...) {
    if (notices->count < MAX_NOTICES) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(notices->lines[notices->count++], sizeof notices->lines[0], format, arguments);
        va_end(arguments);
    }
}

void notices_log(const Notices *notices) {
    for (int i = 0; i < notices->count; i++) {
        log_note("%s", notices->lines[i]);
    }
}
