// Decides whether a task that has failed tries again, and counts its failures across restarts.
#pragma once
#include "base/error.h"

// Notes a failure in the file at `path`, and gives the seconds to wait before the next try, or 0 to
// give up. The count starts again when the cause is another or `saved_fraction` has grown.
int retry_delay(const char *path, Cause cause, double saved_fraction);
