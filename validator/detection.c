#include "validator/detection.h"

#include "base/numbers.h"

static const double ROUNDING = 1e-12; // so that 19 of 20 counts as 95%

double detection_chance(int64_t trials, int64_t audited, int64_t wrong) {
    // The formula is symmetric in the two counts, so the smaller gives the number of factors.
    int64_t factors = smaller(audited, wrong), other = larger(audited, wrong);
    double miss = 1;
    for (int64_t i = 0; i < factors && miss > ROUNDING; i++) {
        miss *= (double)(trials - other - i) / (double)(trials - i);
    }
    return 1 - miss;
}

int64_t fewest_caught(int64_t trials, int64_t audited) {
    int64_t low = 1, high = trials;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (detection_chance(trials, audited, middle) >= CONFIDENCE - ROUNDING) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}
