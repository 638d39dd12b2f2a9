// The system's randomness, for choices that nobody may foresee.
#pragma once
#include "base/error.h"

#include <stdint.h>

// Each of 0 to `count` - 1 is equally likely.
bool random_below(uint64_t count, uint64_t *value, Error *error);
