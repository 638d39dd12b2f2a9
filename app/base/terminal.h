// The person at the terminal: their signals, and the width of their window.
#pragma once
#include "base/error.h"

// Makes a file-size limit an error of the write that meets it, instead of the end of the process.
void survive_file_size_limit(void);

// From now on SIGINT, SIGTERM and SIGHUP only set stop_signal. But a second after the first, the
// process ends at once with 128 + signal if another comes, or if it has not said that it has work
// to save. Call it before any thread is started.
bool stop_signals_watch(Error *error);
void stop_signals_wait_for_work(void);

// The first such signal, or 0.
int stop_signal(void);

// Of the terminal on stderr, or 0 if that is none.
int terminal_columns(void);
