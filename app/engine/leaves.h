// Does most of a summary's work on the device, so that only a small share of a window crosses the
// bus. Each block is cut into leaves, which are whole subtrees of its sum. A small workunit of our
// own reduces each leaf as one of its trials, so this needs no kernel but generated ones.
#pragma once
#include "device/device.h"
#include "engine/settings.h"
#include "engine/summary.h"

typedef struct Leaves Leaves;

// Whether they would repay their compiling.
bool leaves_are_worthwhile(const Program *program, const Output *output);

// `buffers` are those of the program, and hold nothing yet.
Leaves *leaves_open(const Program *program, const Output *output, Device *device,
                    Memory *const *buffers, const Settings *settings, Error *error);
void leaves_close(Leaves *leaves);

// The trials from this one to the start of the next leaf, which is 0 if it starts one. Trials are
// counted from the first of the run.
int64_t trials_before_leaf(const Leaves *leaves, int64_t trial);

// Adds the whole leaves from the summarizer's place, where one starts, up to the trial `end`. The
// window starts with the trial `skipped`.
bool leaves_add(Leaves *leaves, Summarizer *summarizer, int64_t skipped, int64_t end, Error *error);
