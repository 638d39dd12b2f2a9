#include "parts/merge.h"

#include "base/destination.h"
#include "base/file.h"
#include "base/memory.h"
#include "engine/result_file.h"
#include "formats/difference.h"
#include "lower/lower.h"

#include <stdlib.h>

Gap *merge_gaps(const Survey *survey, size_t *count, Error *error) {
    Gap *gaps = allocate(2 * survey->count + 1, sizeof *gaps, error);
    *count = 0;
    int64_t next = survey->job.first;
    for (size_t i = 0; gaps && i <= survey->count; i++) {
        const Part *part = i < survey->count ? &survey->parts[i] : NULL;
        int64_t first = part ? part->trials.first : range_end(survey->job);
        if (first > next) {
            gaps[(*count)++] = (Gap){{next, first - next}, NULL};
        }
        if (part && !file_exists(part->result_path)) {
            gaps[(*count)++] = (Gap){part->trials, part};
        }
        next = part ? range_end(part->trials) : first;
    }
    return gaps;
}

// Every part computes the outputs outside `trials`: the first gives them, and the rest must agree.
static bool take_output(const Survey *survey, const Part *part, ArchiveReader *reader,
                        bool in_trials, const Array *whole, Error *error) {
    if (!in_trials && part != survey->parts) {
        return same_stored_array(reader, whole, survey->parts[0].result_path, error);
    }
    size_t trial_bytes = in_trials ? array_bytes(whole) / (size_t)survey->job.count : 0;
    size_t offset = trial_bytes * (size_t)(part->trials.first - survey->job.first);
    size_t size = in_trials ? trial_bytes * (size_t)part->trials.count : array_bytes(whole);
    return archive_seek(reader, whole->name, error) &&
           archive_take(reader, (char *)whole->data + offset, size, error);
}

static bool take_part(const Survey *survey, const Part *part, const Archive *whole, Error *error) {
    Program program = {0};
    ArchiveReader *reader = NULL;
    bool done = lower_workunit(survey->workunit,
                               &(LowerOptions){.first_trial = part->trials.first,
                                               .trial_count = part->trials.count},
                               &program, error) &&
                (reader = result_open(part->result_path, survey->workunit, &program, error));
    for (int32_t i = 0; done && i < program.output_count; i++) {
        done = take_output(survey, part, reader, program.outputs[i].in_trials, &whole->arrays[i],
                           error);
    }
    archive_close(reader);
    program_free(&program);
    return done;
}

static bool write_whole(const Survey *survey, const char *path, Error *error) {
    Program program = {0};
    Archive whole = {0};
    bool done = lower_workunit(survey->workunit,
                               &(LowerOptions){.first_trial = survey->job.first,
                                               .trial_count = survey->job.count},
                               &program, error) &&
                result_outline(survey->workunit, &program, &whole, error);
    program_free(&program);
    for (size_t i = 0; done && i < whole.count; i++) {
        done = array_allocate(&whole.arrays[i], error);
    }
    for (size_t i = 0; done && i < survey->count; i++) {
        done = take_part(survey, &survey->parts[i], &whole, error);
    }
    done = done && archive_write(path, &whole, error);
    archive_free(&whole);
    return done;
}

static bool is_in_use(const Survey *survey, const char *path) {
    bool used = false;
    for (const Part *part = survey->parts; part < survey->parts + survey->count; part++) {
        used = used || same_file(path, part->path) || same_file(path, part->result_path);
    }
    for (int input = 0; input < workunit_input_count(survey->workunit); input++) {
        used = used || same_file(path, workunit_input_path(survey->workunit, input));
    }
    return used;
}

bool merge_results(const Survey *survey, const char *path, Error *error) {
    if (is_in_use(survey, path)) {
        return fail(error, CAUSE_INPUT, "%s belongs to a part; give -o another name", path);
    }
    Destination destination = {0};
    bool done = destination_find(&destination, path, error) &&
                destination_claim(&destination, error) &&
                write_whole(survey, destination.path, error);
    destination_release(&destination);
    return done;
}
