// Single values of a result's arrays: as numbers, as text, and averaged over trials.
#pragma once
#include "cli/printing.h"
#include "formats/archive_reader.h"
#include "program/program.h"

// The values of one array at a time, in memory or in a file. A file is read through a small window,
// so going back means reading it again from the start.
typedef struct Values {
    ArchiveReader *reader; // NULL for arrays in memory
    Error *error;
    bool failed; // a read did, and all later values are 0

    const Array *array;
    char *window;
    int64_t first, end; // the elements in the window
} Values;

// Both start with no array. The second gives false for lack of memory.
Values values_in_memory(void);
bool values_in_file(Values *values, ArchiveReader *reader, Error *error);
void values_free(Values *values);

void values_select(Values *values, const Array *array);

double value_at(Values *values, int64_t index);

// Few digits, yet enough to read back the very value.
ShortText exact_text(Values *values, int64_t index);

// How many trials lie along the first axis, or 0 for an output from outside `trials`.
int64_t trials_of(const Archive *result, const Array *array);

// How the blocks along the first axis were reduced, if there are any.
Summary summary_of(const Archive *result, const Array *array);

typedef struct Nans {
    int64_t count;
    int64_t first_row; // along the first axis
} Nans;
Nans count_nans(Values *values);

// The trial at an index of the first axis, or the first of the block there.
int64_t trial_of_row(const Archive *result, const Array *array, int64_t row);

typedef struct Average {
    int64_t index; // into the axes after the first
    double mean, standard_error;
    long double sum, squares; // so that neither overflows for large values
    int64_t integer;
} Average;

// Averages over the first axis, which is longer than 1, in two passes through the array. The caller
// sets the indices, in rising order.
void values_average(Values *values, Average *averages, int64_t count);

// The sum, least or greatest over the first axis, as `sum` for floats and `integer` for the others.
void values_combine(Values *values, Summary summary, Average *totals, int64_t count);
