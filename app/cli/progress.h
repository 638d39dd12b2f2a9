// A progress bar with the time left, on stderr if that is a terminal. A tagged log gets lines.
#pragma once
#include <stdbool.h>

// Starts as {0}, and shows nothing until started.
typedef struct Progress {
    bool shown, on_screen;
    double start, first_fraction; // of this run, which may have resumed
    double next_drawing;
} Progress;

void progress_start(Progress *progress, double fraction);
void progress_update(Progress *progress, double fraction);

// Clears the bar for good, to make way for other text.
void progress_end(Progress *progress);
