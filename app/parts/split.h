// Cuts a job, by trials, into workunits with the arrays that they load beside them.
#pragma once
#include "formats/output_file.h"
#include "parts/part.h"

enum { MAX_PARTS = 1000000 };

typedef struct SplitRequest {
    const char *path; // of the workunit, after which the parts are named
    const char *folder;
    int64_t parts; // or 0 for parts of at most `most`
    double most;
    bool by_work; // `most` is of work, and not of flops
    Overwrite overwrite;
} SplitRequest;

// Gives {"digest", "parts": [PART], "inputs": [NAME]}, where a PART is
// {"file", "first", "count", "flops", "work", "inputs"}.
// The new files appear together or not at all.
json_t *split_job(const Workunit *workunit, const SplitRequest *request, Error *error);
