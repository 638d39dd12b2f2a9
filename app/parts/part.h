// What a folder of parts says of itself without a workunit being checked or a table being read:
// the trials of each part, and those of the whole job, by which merge knows that a part is lost.
#pragma once
#include "language/workunit.h"

// `split` writes STEM.split.json beside the parts STEM-N.wu.
#define RECORD_ENDING ".split.json"

typedef struct Range {
    int64_t first, count;
} Range;

static inline int64_t range_end(Range range) {
    return range.first + range.count;
}

bool is_trial_range(Range range);

typedef struct Record {
    Range job;
    char digest[64 + 1]; // may be empty in a record written by hand
} Record;

char *record_text(const char *digest, Range job, Error *error);
bool record_read(const char *path, Record *record, Error *error);

// The text of a part, parsed but not checked. Starts as {0}.
typedef struct PartText {
    char *text;
    size_t size;
    WrittenTrials trials;

    // The first release wrote no record, but ended each part with a comment that gives the job's
    // trials. Without one the count is 0, and the comment starts at the end of the text.
    Range job;
    size_t comment_at;
} PartText;

// The caller frees `text`, even on failure.
bool part_text_read(const char *path, PartText *part, Error *error);

// Whether two parts differ in nothing but their trials.
bool are_siblings(const PartText *one, const PartText *other);
