// Joins the results of a job's parts into the very file that the uncut job gives.
#pragma once
#include "formats/output_file.h"
#include "parts/index.h"

typedef struct Gap {
    Range trials;
    const Part *part; // that has no result yet, or NULL if no part has these trials
} Gap;

// In the order of their trials, in new memory.
Gap *merge_gaps(const PartIndex *index, size_t *count, Error *error);

// For an index without gaps. It holds the whole result in memory, and one piece of a part's.
bool merge_results(const PartIndex *index, const char *path, Overwrite overwrite, Error *error);

// The same in the place of one of the results, which is replaced whole or not at all.
bool merge_over(const PartIndex *index, const char *path, Error *error);

// What lies before the first gap, as a view of the index.
PartIndex before_gap(const PartIndex *index, const Gap *first);
