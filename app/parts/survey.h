// The parts in a folder: that they are of one job, and which trials each has.
#pragma once
#include "base/folder.h"
#include "parts/part.h"

typedef struct Part {
    const char *name; // NAME.wu
    char *path, *result_path;
    Range trials;
} Part;

// Starts as {0}.
typedef struct Survey {
    Workunit *workunit; // of one part, which stands for all
    const char *workunit_name;
    Range job;   // all that the parts run, or say that they were cut from
    Part *parts; // in the order of their trials, of which no two share one
    size_t count;
    Listing listing;
} Survey;

// The caller frees the survey even on failure.
bool survey_folder(const char *folder, Survey *survey, Error *error);
void survey_free(Survey *survey);
