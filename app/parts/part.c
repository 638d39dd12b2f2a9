#include "parts/part.h"

#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "base/version.h"
#include "language/source_text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RECORD_BYTES = 64 << 10 };

static const char COMMENT[] = "\n# lockstep split: trials ";

bool is_trial_range(Range range) {
    return range.first >= 0 && range.count >= 1 && range.count <= TRIAL_LIMIT - range.first;
}

char *record_text(const char *digest, Range job, Error *error) {
    return format_text(error,
                       "{\"format\": %d, \"digest\": \"%s\", \"first\": %" PRId64
                       ", \"count\": %" PRId64 "}\n",
                       FORMAT_VERSION, digest, job.first, job.count);
}

static bool unpack_record(const json_t *json, Record *record) {
    const json_t *format = json_object_get(json, "format"), *first = json_object_get(json, "first");
    const char *digest = json_string_value(json_object_get(json, "digest"));
    record->job.first = json_integer_value(first);
    record->job.count = json_integer_value(json_object_get(json, "count"));
    snprintf(record->digest, sizeof record->digest, "%s", digest ? digest : "");
    return (!format || json_integer_value(format) == FORMAT_VERSION) && json_is_integer(first) &&
           is_trial_range(record->job);
}

bool record_read(const char *path, Record *record, Error *error) {
    size_t size = 0;
    char *text = file_read(path, MAX_RECORD_BYTES, &size, error);
    if (!text) {
        return false;
    }
    errno = 0;
    json_t *json = json_from_text(text, size, JSON_REJECT_DUPLICATES, NULL);
    bool done =
        !json && errno == ENOMEM
            ? fail_errno(error, CAUSE_SYSTEM, "read", path)
            : unpack_record(json, record) ||
                  fail(error, CAUSE_INPUT,
                       "%s: expected the job's trials, as in {\"first\": 0, \"count\": 6}", path);
    json_decref(json);
    free(text);
    return done;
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

// Where the last such comment starts, or NULL.
static const char *find_comment(const char *text) {
    const char *last = NULL;
    for (const char *at = strstr(text, COMMENT); at; at = strstr(at + 1, COMMENT)) {
        last = at;
    }
    return last;
}

static void read_comment(PartText *part) {
    const char *start = find_comment(part->text), *at = start;
    Range own, job;
    part->comment_at = part->size;
    if (at && read_range(&at, COMMENT, &own) && read_range(&at, " of ", &job)) {
        part->job = job;
        if (at[strspn(at, "\r\n")] == '\0') {
            part->comment_at = (size_t)(start - part->text);
        }
    }
}

bool part_text_read(const char *path, PartText *part, Error *error) {
    part->text = file_read(path, MAX_SOURCE_BYTES, &part->size, error);
    if (!part->text ||
        !workunit_written_trials(path, part->text, part->size, &part->trials, error)) {
        return false;
    }
    read_comment(part);
    return true;
}

bool are_siblings(const PartText *one, const PartText *other) {
    const WrittenTrials *a = &one->trials, *b = &other->trials;
    size_t rest = one->comment_at - a->end;
    return a->known && b->known && a->start == b->start && rest == other->comment_at - b->end &&
           memcmp(one->text, other->text, a->start) == 0 &&
           memcmp(one->text + a->end, other->text + b->end, rest) == 0;
}
