#include "cli/progress.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/terminal.h"
#include "cli/printing.h"

#include <stdio.h>

static const double DRAWING_PERIOD = 0.2;
static const double FORECAST_AFTER = 0.5; // seconds; the first launches say little

void progress_start(Progress *progress, double fraction) {
    double now = clock_seconds();
    *progress = (Progress){.shown = log_is_tagged() || terminal_columns() > 0,
                           .start = now,
                           .first_fraction = fraction,
                           .next_drawing = now + DRAWING_PERIOD};
}

static void draw(double fraction, const char *time_left) {
    static const char full[] = "########################################";
    static const char empty[] = "........................................";
    enum { BESIDE_BAR = 30 };
    int columns = terminal_columns();
    int width = (int)larger(smaller(columns - BESIDE_BAR, sizeof full - 1), 0);
    int filled = (int)(fraction * width);
    char line[128];
    snprintf(line, sizeof line, "%5.1f%% [%.*s%.*s] %s", 100 * fraction, filled, full,
             width - filled, empty, time_left);
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line); // a line that wraps cannot be redrawn
}

void progress_update(Progress *progress, double fraction) {
    double now = clock_seconds();
    if (!progress->shown || now < progress->next_drawing) {
        return;
    }
    double elapsed = now - progress->start;
    double gained = fraction - progress->first_fraction;
    char time_left[48] = "";
    if (elapsed > FORECAST_AFTER && gained > 0) {
        snprintf(time_left, sizeof time_left, "%s left",
                 duration_text(elapsed * (1 - fraction) / gained).text);
    }
    if (log_is_tagged()) {
        fprintf(stderr, "progress: %.4f %s\n", fraction, time_left);
    } else {
        draw(fraction, time_left);
        progress->on_screen = true;
    }
    progress->next_drawing = now + DRAWING_PERIOD;
}

void progress_end(Progress *progress) {
    if (progress->on_screen) {
        fputs("\r\033[K", stderr);
    }
    *progress = (Progress){0};
}
