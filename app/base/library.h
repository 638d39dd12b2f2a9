// Drivers loaded at run time, so that one binary starts on a machine without them.
#pragma once
#include "base/error.h"

#include <stddef.h>

typedef struct Symbol {
    const char *name;
    void *function_address; // of the function pointer to fill
} Symbol;

// The library stays loaded for good: drivers do not survive being unloaded.
bool library_load(const char *name, const Symbol *symbols, int count, Error *error);
