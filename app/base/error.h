// Errors travel up to main with their cause and a message for the user.
#pragma once
#include <stdbool.h>

typedef enum Cause {
    CAUSE_NONE,
    CAUSE_SYSTEM,       // a write failed, a thread would not start
    CAUSE_DEVICE_FAULT, // a driver call failed, a launch hung, or an answer was wrong
    CAUSE_INPUT,        // bad usage, workunit or file
    CAUSE_NO_DEVICE,
    CAUSE_NO_MEMORY,
    CAUSE_UNSUITED, // the device lacks something for good, so that waiting cannot help
} Cause;

typedef struct Error {
    Cause cause;
    bool disk_full;     // or a quota is used up
    bool is_busy;       // another process holds the file
    char message[2048]; // no final newline; may span lines
} Error;

// To GCC, `printf` means the system's dialect, which on Windows is not C99's.
#ifdef __clang__
#define C99_PRINTF printf
#else
#define C99_PRINTF gnu_printf
#endif
#define PRINTF_LIKE(format_at) __attribute__((format(C99_PRINTF, (format_at), (format_at) + 1)))

PRINTF_LIKE(3) void error_set(Error *error, Cause cause, const char *format, ...);

// Puts context, such as a file name, in front of the message.
PRINTF_LIKE(2) void error_prefix(Error *error, const char *format, ...);

// Sets "cannot ACTION PATH: reason" from errno. ENOMEM overrides the cause.
void error_from_errno(Error *error, Cause cause, const char *action, const char *path);

// `return fail(...)`. Macros, so that static analysis sees the false.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_errno(...) (error_from_errno(__VA_ARGS__), false)

// The exit code of `lockstep` for an error.
int error_exit_code(const Error *error);
