// A loaded matrix as a .npy file, or a sparse one as SciPy saves it, which loads as the same matrix
// and holds nothing else.
#pragma once
#include "language/workunit.h"

bool array_file_write(const char *path, const LoadedArray *array, bool gzip, Error *error);
