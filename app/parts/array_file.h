// A loaded matrix as a .npy file, or a sparse one as SciPy saves it, which loads as the same matrix
// and holds nothing else.
#pragma once
#include "parts/part.h"

bool array_file_write(const char *path, const LoadedArray *array, bool gzip, Error *error);

// The entries of a series for some trials, in the type in which they are stored.
bool slice_file_write(const char *path, const LoadedArray *array, Range trials, bool gzip,
                      Error *error);
