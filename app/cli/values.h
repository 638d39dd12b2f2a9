// Single values of a result's arrays: as numbers, as text, and averaged over trials.
#pragma once
#include "cli/printing.h"
#include "formats/archive.h"

double value_at(const Array *array, int64_t index);

// Few digits, yet enough to read back the very value.
ShortText exact_text(const Array *array, int64_t index);

// How many trials lie along the first axis, or 0 for an output from outside `trials`.
int64_t trials_of(const Archive *result, const Array *array);

typedef struct Average {
    double mean, standard_error;
} Average;

// Over the first axis, which is longer than 1, at this index into the others.
Average average_at(const Array *array, int64_t index);
