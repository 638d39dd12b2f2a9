#include "validator/detection.h"

#include "base/numbers.h"

static const double ROUNDING = 1e-12; // so that 19 of 20 counts as 95%

int64_t count_runs(Coverage coverage) {
    return divide_up(coverage.blocks, coverage.run_length);
}

double detection_chance(int64_t runs, int64_t audited, int64_t wrong) {
    // The formula is symmetric in the two counts, so the smaller gives the number of factors.
    int64_t factors = smaller(audited, wrong), other = larger(audited, wrong);
    double miss = 1;
    for (int64_t i = 0; i < factors && miss > ROUNDING; i++) {
        miss *= (double)(runs - other - i) / (double)(runs - i);
    }
    return 1 - miss;
}

// At worst the wrong trials fill whole runs, and so touch as few as they can.
int64_t fewest_caught(Coverage coverage) {
    const int64_t runs = count_runs(coverage);
    int64_t low = 1, high = runs;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (detection_chance(runs, coverage.audited_runs, middle) >= CONFIDENCE - ROUNDING) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return (low - 1) * coverage.run_length + 1;
}
