// A zip file, gzipped or not, as a stream that can seek.
#pragma once
#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

// Refuses, with CAUSE_INPUT, a file that is no zip or that unpacks to more than `limit` bytes.
FILE *zip_file_open(const char *path, uint64_t limit, Error *error);

// Sets that error for a file past its limit, and gives false.
bool refuse_size(uint64_t limit, Error *error);
