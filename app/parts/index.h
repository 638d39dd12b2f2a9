// Lists the parts in a folder with the trials of each, and checks that they are of one job.
#pragma once
#include "base/folder.h"
#include "formats/archive_reader.h"
#include "parts/part.h"

typedef struct Part {
    const char *name; // NAME.wu
    char *path, *result_path;
    Range trials;
} Part;

// Starts as {0}.
typedef struct PartIndex {
    const char *folder; // or NULL
    bool lists_only;
    Range job;   // all that the parts run, or that they were cut from
    Part *parts; // in the order of their trials, of which no two share one
    size_t count;
    size_t later_count; // parts that follow those, and are left out
    Listing listing, records;
    Record record;       // the last one read, or {0}
    bool knows_range;    // something other than the parts' own trials gave the job's
    PartText first_text; // of the first part by name

    // One part, which stands for all. NULL if this release refuses the parts or their inputs,
    // which must not keep a job that has been computed from being merged.
    Workunit *workunit;
    const char *workunit_name;
} PartIndex;

// The caller frees the index even on failure.
bool part_index_read(const char *folder, PartIndex *index, Error *error);

// The same without loading any part's inputs, and so without a workunit. A part must give its
// trials in plain numbers.
bool part_index_list(const char *folder, PartIndex *index, Error *error);

// Results that stand in for parts. The job is from their first trial to their last.
bool part_index_of_results(const char *const *paths, size_t count, PartIndex *index, Error *error);

// The trials of a result; 0 and 1 if it has none.
bool result_range(const ArchiveReader *result, Range *range, Error *error);

void part_index_free(PartIndex *index);
