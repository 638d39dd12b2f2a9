// Threads that compute without pause, as a volunteer's CPU tasks do, and count their work.
#pragma once
#include "base/error.h"

typedef struct BusyThreads BusyThreads;

// `count` may be 0.
BusyThreads *busy_start(int count, Error *error);
void busy_stop(BusyThreads *busy);

// Units of work per second, of all threads, since the last call or the start.
double busy_rate(BusyThreads *busy);
