// What an audit that found nothing wrong has shown. It cuts the blocks of trials into runs of equal
// length, but for the last, and draws runs without replacement. So the number of wrong runs among
// those drawn is hypergeometric.
#pragma once
#include <stdint.h>

#define CONFIDENCE 0.95

typedef struct Coverage {
    int64_t blocks, run_length;
    int64_t audited_runs, audited_blocks;
} Coverage;

int64_t count_runs(Coverage coverage);

// The chance that `audited` of `runs` include at least one of `wrong` ones.
double detection_chance(int64_t runs, int64_t audited, int64_t wrong);

// The fewest wrong blocks that are caught with a chance of CONFIDENCE or more, wherever they lie.
int64_t fewest_caught(Coverage coverage);
