// Lists and creates folders.
#pragma once
#include "base/error.h"

#include <stddef.h>

// Starts as {0}.
typedef struct Listing {
    char **names;
    size_t count, capacity;
} Listing;

// The names that end in `ending`, in the order of their bytes, without hidden ones. The caller
// frees the listing even on failure.
bool folder_list(const char *folder, const char *ending, Listing *listing, Error *error);
void listing_free(Listing *listing);

// Creates a folder and those above it.
bool folder_create(const char *path, Error *error);
