// Exact quantiles over the trials of an output, in memory that does not grow with them.
#pragma once
#include "cli/values.h"

enum { QUANTILE_COUNT = 5, MEDIAN = 2 };
extern const double quantile_levels[QUANTILE_COUNT];

// Of one entry's values that are not NaN, by linear interpolation. NaN if there is none.
typedef struct Quantiles {
    double at[QUANTILE_COUNT];
} Quantiles;

// For each entry of a small output, in new memory. It takes a few passes through the array.
Quantiles *values_quantiles(Values *values, Error *error);
