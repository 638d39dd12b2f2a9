// The host's side of a program that takes its trials a window at a time: it fills the windows of
// load_each, and gathers those of the outputs into the result. The device must be idle. Trials are
// counted from the first of the run, and `skipped` is the one with which the window starts.
#pragma once
#include "device/device.h"
#include "engine/settings.h"
#include "engine/summary.h"

typedef struct Windows Windows;

// `buffers` are those of the program, and hold nothing yet.
Windows *windows_open(const Program *program, Device *device, Memory *const *buffers,
                      const Settings *settings, Error *error);
void windows_close(Windows *windows);

// The trials of a window that starts at this trial number, with so many left, in batches of
// `lanes`.
int64_t window_length(const Program *program, const Device *device, int64_t first_trial,
                      int64_t left, int64_t lanes);

bool windows_feed(Windows *windows, int64_t first_trial, int64_t count, Error *error);

// Takes in the finished trials up to `end` that it does not have yet.
bool windows_collect(Windows *windows, int64_t skipped, int64_t end, Error *error);
int64_t windows_collected(const Windows *windows);

// Goes on after so many trials. Unless that is 0, the results and summarizers hold what a
// checkpoint had.
void windows_resume(Windows *windows, int64_t collected);

// Of an output from inside `trials`. A summarizer has no `output` if the output keeps every trial.
char *windows_result(const Windows *windows, int32_t output);
Summarizer *windows_summarizer(const Windows *windows, int32_t output);
