// Copies of files of any size.
#pragma once
#include "base/error.h"

// Makes `to` hold the bytes of `from`. A file that is there already must hold just those.
bool file_copy(const char *from, const char *to, Error *error);
