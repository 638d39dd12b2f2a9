// Runs a traced workunit on the CPU, one operation at a time, and looks at every value.
#pragma once
#include "language/workunit.h"

typedef struct Debugging {
    bool has_trial; // only `trial` is run
    int64_t trial;

    // `show` gets each value that is assigned to a variable for which `watches` holds. `place`
    // names the line, the trial and the rounds.
    bool (*watches)(const void *context, const char *name);
    void (*show)(const char *place, const Array *value);
    const void *context;
} Debugging;

// Stops at the first operation that makes a NaN, or an infinity from finite values. It then sets
// `found`, and describes the operation in the error's message.
bool debugger_run(const Workunit *workunit, const Debugging *debugging, bool *found, Error *error);
