// A short decimal number as the nearest f64, several times faster than strtod.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// `mantissa` times ten to the `exponent`. Gives false for the rare numbers that it cannot be sure
// of: those at or next to a tie, and those near the ends of the range.
bool round_quickly(uint64_t mantissa, int64_t exponent, double *value);
