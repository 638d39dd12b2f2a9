// The outputs of a result as text for people.
#pragma once
#include "cli/values.h"

typedef enum Detail {
    DETAIL_SMALL,   // small outputs in full, large ones in a line
    DETAIL_CORNERS, // also the first and last rows and columns of large ones
    DETAIL_ALL,     // every digit of every value of every trial
} Detail;

// The most values that a small output has, for each trial.
enum { SMALL_OUTPUT = 200 };

// Below DETAIL_ALL, the trials of an output are averaged and its blocks are combined.
void display_outputs(const Archive *result, Values *values, Detail detail);
void display_output(const Archive *result, const Array *array, Values *values, Detail detail);

// The small outputs of a result that has just been written.
bool display_file(const char *path, Error *error);
