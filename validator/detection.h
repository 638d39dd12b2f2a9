// What an audit that found nothing wrong has shown. Its trials are drawn without replacement, so
// the number of wrong ones among them is hypergeometric.
#pragma once
#include <stdint.h>

#define CONFIDENCE 0.95

// The chance that `audited` of `trials` include at least one of `wrong` ones.
double detection_chance(int64_t trials, int64_t audited, int64_t wrong);

// The fewest wrong trials that are caught with a chance of CONFIDENCE or more.
int64_t fewest_caught(int64_t trials, int64_t audited);
