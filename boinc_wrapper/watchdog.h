// Ends a process that should go and does not, because it is held up in a long read or in a driver
// that compiles or hangs. That is safe at any moment: the last checkpoint stands.
#pragma once
#include "base/error.h"

bool watchdog_start(Error *error);

// The job has heard the order to stop, and keeps to its own deadline unless something hangs.
void watchdog_allow_checkpoint(void);

// The task is over, but a driver's exit handler could still hold the process for ever.
void watchdog_expect_exit(int exit_code);
