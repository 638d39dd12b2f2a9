// The text of one part of a job: an ordinary workunit, and a closing comment that lets merge tell
// when the first or last part is lost.
#pragma once
#include "workunit/workunit.h"

typedef struct Range {
    int64_t first, count;
} Range;

static inline int64_t range_end(Range range) {
    return range.first + range.count;
}

char *part_text(const Workunit *workunit, Range part, Range job, const char *const *input_names,
                Error *error);

// What the closing comment says, if the text has one. Only the statements say what a part runs.
bool part_comment(const char *text, Range *part, Range *job);
