// What the mock drivers share. A test that runs `lockstep` steers them through the environment:
//
//   MOCK_FAIL_CALL=NAME MOCK_FAIL_AT=N   the Nth call of that function fails
//   MOCK_FAIL_HANGS=1                    that call never returns instead
//   MOCK_HANG_AT=N                       the Nth launch never returns
//
// A test that links one sets and reads `mock` itself.
#pragma once
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Mock {
    const char *fail_call; // NULL: `fail_at` counts the calls of all functions
    long fail_at, hang_at; // 0 for never
    bool lacks_memory;     // is the kind of failure
    long calls, launches;
    long live_objects;
    const char *failed; // the function that was made to fail
} Mock;

extern Mock mock;

// Counts a call, and says whether it is to fail.
bool mock_fails(const char *function);

// Waits for ever once a launch has hung, as a driver would.
void mock_wait(void);
bool mock_has_hung(void);

// A number from the environment.
long mock_setting(const char *name, long otherwise);

// Aborts on a use that the API forbids.
static inline void mock_demand(bool allowed, const char *rule) {
    if (!allowed) {
        fprintf(stderr, "mock: broken rule: %s\n", rule);
        abort();
    }
}
