#include "mock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Mock mock;

long mock_setting(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 0) : otherwise;
}

__attribute__((constructor)) static void read_environment(void) {
    mock.fail_call = getenv("MOCK_FAIL_CALL");
    mock.fail_at = mock_setting("MOCK_FAIL_AT", 0);
    mock.hang_at = mock_setting("MOCK_HANG_AT", 0);
    mock.lacks_memory = mock_setting("MOCK_LACKS_MEMORY", 0);
}

bool mock_fails(const char *function) {
    if (mock.fail_call && strcmp(function, mock.fail_call) != 0) {
        return false;
    }
    if (++mock.calls != mock.fail_at) {
        return false;
    }
    while (mock_setting("MOCK_FAIL_HANGS", 0)) {
        sleep(1);
    }
    mock.failed = function;
    return true;
}

bool mock_has_hung(void) {
    static bool told;
    const bool hung = mock.hang_at > 0 && mock.launches >= mock.hang_at;
    if (hung && !told) {
        fputs("mock: a launch hangs\n", stderr);
        told = true;
    }
    return hung;
}

void mock_wait(void) {
    while (mock_has_hung()) {
        sleep(1);
    }
}
