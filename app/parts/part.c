#include "parts/part.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char COMMENT[] = "\n# lockstep split: trials ";

// Where the last such comment starts, or NULL.
static char *find_comment(const char *text) {
    char *last = NULL;
    for (char *at = strstr(text, COMMENT); at; at = strstr(at + 1, COMMENT)) {
        last = at;
    }
    return last;
}

char *part_text(const Workunit *workunit, Range part, Range job, const char *const *input_names,
                Error *error) {
    char *body = workunit_part_text(workunit, part.first, part.count, input_names, error);
    if (!body) {
        return NULL;
    }
    char *old = find_comment(body); // of the part that is being cut again
    const char *old_end = old ? strchr(old + 1, '\n') : NULL;
    if (old && (!old_end || !old_end[1])) {
        *old = '\0';
    }
    char *text =
        format_text(error, "%s%s%" PRId64 " to %" PRId64 " of %" PRId64 " to %" PRId64 "\n", body,
                    COMMENT, part.first, range_end(part) - 1, job.first, range_end(job) - 1);
    free(body);
    return text;
}

static bool read_after(const char **at, const char *words, int64_t *trial) {
    if (strncmp(*at, words, strlen(words)) != 0) {
        return false;
    }
    const char *digits = *at + strlen(words);
    char *end = NULL;
    *trial = strtoll(digits, &end, 10);
    *at = end;
    return end > digits && *trial >= 0 && *trial < UINT32_MAX;
}

static bool read_range(const char **at, const char *words, Range *range) {
    int64_t last = 0;
    bool read = read_after(at, words, &range->first) && read_after(at, " to ", &last);
    range->count = read ? last - range->first + 1 : 0;
    return range->count > 0;
}

bool part_comment(const char *text, Range *part, Range *job) {
    const char *at = find_comment(text);
    return at && read_range(&at, COMMENT, part) && read_range(&at, " of ", job);
}
