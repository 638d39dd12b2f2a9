// The person at the terminal: their signals, and the width of their window.
#pragma once
#include "base/error.h"

// Makes a file-size limit, or a pipe whose reader has left, an error of the write that meets it
// instead of the end of the process.
void survive_failed_writes(void);

// For a command that only prints, and so has nothing to finish once its reader has left.
void end_on_broken_pipe(void);
bool stdout_reader_left(void);

// Fills a closed stdin, stdout or stderr, whose number the next file to be opened would else take,
// and with it all that is printed. Writing to a closed stdout still fails. On Windows, makes the
// streams binary and the console UTF-8.
void occupy_standard_streams(void);

// From now on SIGINT, SIGTERM and SIGHUP only set stop_signal. But a second after the first, the
// process ends at once if another comes, or if it has not said that it has work
// to save. A signal that the process was started to ignore stays ignored. Call it before any thread
// is started. On Windows, Ctrl-C and Ctrl-Break count as SIGINT, and closing the window as SIGTERM.
bool stop_signals_watch(Error *error);
void stop_signals_wait_for_work(void);

// From now on, a byte on the pipe that is stdin, or its end, counts as SIGTERM. So a caller can
// stop the process on any system, and cannot die and leave it running.
bool stop_on_word_from_stdin(Error *error);

// The first such signal, or 0.
int stop_signal(void);

// Whether a SIGUSR1 has come since the last call, which Windows has not. It needs
// stop_signals_watch.
bool take_checkpoint_signal(void);

// If that signal was SIGINT, ends the process by it: a shell leaves its loop only then.
void pass_on_interrupt(void);

// The width of the terminal on stderr, or 0 if stderr is not a terminal.
int terminal_columns(void);
