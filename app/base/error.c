#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(Error *error, Cause cause, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    error->cause = cause;
    error->disk_full = error->is_busy = false;
}

void error_prefix(Error *error, const char *format, ...) {
    const Error inner = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, "%s", inner.message);
}

void error_from_errno(Error *error, Cause cause, const char *action, const char *path) {
    int code = errno;
    error_set(error, code == ENOMEM ? CAUSE_NO_MEMORY : cause, "cannot %s %s: %s", action, path,
              strerror(code));
    error->disk_full = code == ENOSPC;
#ifdef EDQUOT
    error->disk_full |= code == EDQUOT;
#endif
}

int error_exit_code(const Error *error) {
    switch (error->cause) {
    case CAUSE_INPUT: return 2;
    case CAUSE_NO_DEVICE:
    case CAUSE_UNSUITED:
    case CAUSE_NO_MEMORY: return 3;
    case CAUSE_NONE:
    case CAUSE_SYSTEM:
    case CAUSE_DEVICE_FAULT: break;
    }
    return 1;
}
