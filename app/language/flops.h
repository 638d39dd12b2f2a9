// The count of operations that `check` reports and that BOINC's credit comes from.
#pragma once
#include "language/workunit.h"

typedef struct Flops {
    double total, per_trial; // equal if the workunit has no `trials`
} Flops;

// The count for a run of `trial_count` trials. A workunit without `trials` ignores that number.
Flops workunit_flops(const Workunit *workunit, int64_t trial_count);
