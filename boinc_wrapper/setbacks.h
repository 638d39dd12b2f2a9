// Decides whether a failure may pass, and counts the failures of a task across its processes.
#pragma once
#include "base/error.h"

// Notes a failure in the file at `path`, and gives the seconds to wait before the next try, or 0 to
// give up. The count starts again when the cause is another or `saved_fraction` has grown.
int setback_delay(const char *path, Cause cause, double saved_fraction);
