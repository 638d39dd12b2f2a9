// Counts the rows to come in a gzipped table, several times faster than they could be parsed, so
// that one that expands without end is refused quickly and before it fills the memory.
#pragma once
#include "formats/source.h"

#include <stdint.h>

// Counts lines that are not empty, until there are `enough`, and goes back to where it was. Gives
// 0 without looking unless the file has so far shrunk more than measured numbers can.
bool count_rows_ahead(Source *source, int64_t enough, int64_t *rows, Error *error);
