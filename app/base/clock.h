// Time, and what the process has used of it.
#pragma once
#include <stdint.h>

// Monotonic, and stopped while the computer sleeps.
double clock_seconds(void);

// May return early on a signal.
void clock_sleep(double seconds);

// Both count all threads of the process, the drivers' included. Windows counts no switches.
double process_cpu_seconds(void);
int64_t process_context_switches(void);
