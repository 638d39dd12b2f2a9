#include "experiment/calibration.h"

#include "experiment/task.h"

#include <math.h>

enum { MAX_PROBES = 8 };
static const double NEAR_ENOUGH = 0.05;

static double miss(const Load *load, double length) {
    return fabs(log(load->kernel_seconds / length));
}

// A launch has a fixed cost, and a GPU takes no longer until it is full, so time is far from
// proportional to size. Until the length is bracketed, each step overshoots more than the last.
static double next_size(const Load *below, const Load *above, double length, int probe) {
    if (above->size == 0) {
        return below->size * fmin(length / below->kernel_seconds, 1000) * (1 + probe);
    }
    if (below->size == 0) {
        return above->size * length / above->kernel_seconds / (1 + probe);
    }
    double share =
        (length - below->kernel_seconds) / (above->kernel_seconds - below->kernel_seconds);
    return below->size + share * (above->size - below->size);
}

bool calibrate(double length, TimeLoad time_load, void *context, Load *load, Error *error) {
    Load below = {0};
    Load above = {0};
    double size = load->size;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        Load tried = {.size = round(fmin(fmax(size, SMALLEST_LOAD), LARGEST_LOAD))};
        if (tried.size == below.size || tried.size == above.size) {
            break;
        }
        if (!time_load(context, &tried, error)) {
            return false;
        }
        if (probe == 0 || miss(&tried, length) < miss(load, length)) {
            *load = tried;
        }
        if (miss(load, length) < NEAR_ENOUGH) {
            break;
        }
        *(tried.kernel_seconds < length ? &below : &above) = tried;
        size = next_size(&below, &above, length, probe);
    }
    return true;
}
