// The longest stretch of a program between two boundaries. No checkpoint lies within it, so a
// computer that is never left to run for so long starts it again for ever.
#pragma once
#include "program/program.h"

typedef struct LongestStretch {
    double seconds; // a rough guess, for one trial on one core of a slow CPU
    int32_t first_statement, last_statement; // NONE if the program has no work
} LongestStretch;

LongestStretch longest_stretch(const Program *program);
