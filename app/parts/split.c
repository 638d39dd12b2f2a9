#include "parts/split.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/system.h"
#include "base/text.h"
#include "formats/entries.h"
#include "lower/lower.h"
#include "parts/array_file.h"
#include "parts/staging.h"
#include "program/work.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Names must suit a BOINC server, which passes them through a shell and into XML.
enum { NAME_ROOM = 80, STEM_LENGTH = 48 };
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

typedef struct FileName {
    char text[NAME_ROOM];
} FileName;

// The file of one loaded array.
typedef struct ArrayFile {
    FileName name; // of a series, that of the present part's file
    FileName stem;
    bool gzip;
} ArrayFile;

typedef struct Split {
    const Workunit *workunit;
    const SplitRequest *request;
    Range job;
    int64_t block;
    Work flops, work;
    int64_t parts;
    FileName stem;
    LoadedArray *arrays;
    ArrayFile *array_files;   // the name is empty for an array that needs no file of its own
    const char **array_names; // into `array_files`
    size_t array_count;
    Staging staging;
    json_t *report;
} Split;

// The start of a file's name, without its extension, in characters that are safe everywhere.
static FileName stem_of(const char *path) {
    const char *name = path_name(path);
    size_t length = strlen(name);
    length -= length > 3 && strcasecmp(name + length - 3, ".gz") == 0 ? 3 : 0;
    const char *dot = memrchr(name, '.', length);
    length = (size_t)smaller(dot && dot > name ? dot - name : (int64_t)length, STEM_LENGTH);
    FileName stem = {"x"};
    size_t used = length > 0 && strchr(LETTERS, name[0]) ? 0 : 1;
    for (size_t i = 0; i < length; i++) {
        bool lone_dot = name[i] == '.' && i + 1 < length && name[i + 1] != '.';
        stem.text[used++] = strchr(LETTERS, name[i]) || name[i] == '-' || lone_dot ? name[i] : '_';
    }
    return stem;
}

static bool is_taken(const Split *split, size_t array, const char *name) {
    bool taken = false;
    for (size_t other = 0; !taken && other < array; other++) {
        taken = strcasecmp(name, split->array_files[other].stem.text) == 0;
    }
    return taken;
}

// The name of an earlier array that came from the same file with the same values, or NULL.
static const char *name_of_twin(const Split *split, size_t array) {
    const LoadedArray *own = &split->arrays[array];
    for (size_t other = 0; other < array; other++) {
        const LoadedArray *earlier = &split->arrays[other];
        if (earlier->matrix && !earlier->series == !own->series &&
            strcmp(earlier->digest, own->digest) == 0 && strcmp(earlier->path, own->path) == 0) {
            return split->array_names[other];
        }
    }
    return NULL;
}

// A sparse, packed or narrow file can be far smaller than its array, which volunteers download.
static bool is_worth_gzip(const LoadedArray *array) {
    enum { SMALL_BYTES = 64 << 10 };
    uint64_t bytes = matrix_bytes(array->matrix);
    bytes /= array->boolean ? (uint64_t)type_size(array->matrix->type) : 1;
    if (array->series) {
        bytes = series_entries(array->series, 0, &(int64_t){0})->header.data_bytes;
    }
    return !array->sparse && bytes > SMALL_BYTES && bytes > file_size(array->path);
}

static const char *name_array(Split *split, size_t array) {
    ArrayFile *file = &split->array_files[array];
    const FileName stem = stem_of(split->arrays[array].name);
    file->gzip = is_worth_gzip(&split->arrays[array]);
    file->stem = stem;
    for (int number = 2; is_taken(split, array, file->stem.text); number++) {
        snprintf(file->stem.text, NAME_ROOM, "%s-%d", stem.text, number);
    }
    // As .npz, merge would take a sparse matrix for a result.
    const char *extension = split->arrays[array].sparse ? ".sparse"
                            : file->gzip                ? ".npy.gz"
                                                        : ".npy";
    snprintf(file->name.text, NAME_ROOM, "%s%s", file->stem.text, extension);
    return file->name.text;
}

static bool name_arrays(Split *split, Error *error) {
    split->arrays = workunit_part_arrays(split->workunit, &split->array_count, error);
    size_t count = split->array_count;
    split->array_files = split->arrays ? allocate(count, sizeof(ArrayFile), error) : NULL;
    split->array_names = split->array_files ? allocate(count, sizeof(char *), error) : NULL;
    for (size_t array = 0; split->array_names && array < count; array++) {
        if (split->arrays[array].matrix) {
            const char *twin = name_of_twin(split, array);
            split->array_names[array] = twin ? twin : name_array(split, array);
        }
    }
    return split->array_names != NULL;
}

static const char *unit_of(const Split *split) {
    return split->block > 1 ? "block" : "trial";
}

static const char *measure_of(const SplitRequest *request) {
    return request->by_work ? "work" : "flops";
}

static int64_t parts_within(const Split *split, const SplitRequest *request) {
    const Work cost = request->by_work ? split->work : split->flops;
    const int64_t blocks = split->job.count / split->block;
    const double of_block = cost.per_trial * (double)split->block;
    double room = request->most - cost.setup;
    if (room < of_block) {
        log_note("a part of one %s takes %.3g %s, which is more than asked for", unit_of(split),
                 cost.setup + of_block, measure_of(request));
        return blocks;
    }
    return room >= of_block * (double)blocks ? 1
                                             : divide_up(blocks, (int64_t)floor(room / of_block));
}

static bool count_parts(Split *split, const SplitRequest *request, Error *error) {
    Program program = {0};
    bool lowered = lower_workunit(split->workunit, &(LowerOptions){0}, &program, error);
    bool has_trials = program.trials_op >= 0;
    split->job = (Range){program.first_trial, program.trial_count};
    split->block = larger(1, program.block);
    split->flops.per_trial = has_trials ? program.trial_flops : program.flops;
    split->flops.setup = fmax(program.flops - split->flops.per_trial * (double)split->job.count, 0);
    split->work = lowered ? program_work(&program) : (Work){0};
    program_free(&program);
    if (!lowered) {
        return false;
    }
    if (!has_trials && request->parts > 1) {
        return fail(error, CAUSE_INPUT,
                    "%s has no `trials`, so it cannot be cut; --parts 1 gives it as one part",
                    request->path);
    }
    const int64_t blocks = split->job.count / split->block;
    if (request->parts > blocks) {
        log_note("the job has only %" PRId64 " %ss, so each is a part", blocks, unit_of(split));
    }
    split->parts = request->parts ? smaller(request->parts, blocks) : parts_within(split, request);
    return split->parts <= MAX_PARTS ||
           fail(error, CAUSE_INPUT, "%" PRId64 " parts are beyond the limit of %d; raise --%s",
                split->parts, MAX_PARTS, measure_of(request));
}

// Numbered from 1, and padded so that they sort.
static FileName numbered(const Split *split, const char *stem, char mark, int64_t part,
                         const char *ending) {
    FileName name;
    const int digits = snprintf(NULL, 0, "%" PRId64, split->parts);
    snprintf(name.text, sizeof name.text, "%s%c%0*" PRId64 "%s", stem, mark, digits, part + 1,
             ending);
    return name;
}

// Merge takes every workunit in the folder for a part, so not even --force allows others.
static bool require_no_parts(const char *folder, Error *error) {
    Listing listing = {0};
    bool done = folder_list(folder, ".wu", &listing, error) &&
                (listing.count == 0 || fail(error, CAUSE_INPUT,
                                            "%s already holds %s; the parts need a folder without "
                                            "workunits",
                                            folder, listing.names[0]));
    listing_free(&listing);
    return done;
}

// The record of parts that have been deleted would add their trials to this job's.
static bool remove_old_records(const Split *split, Error *error) {
    Listing listing = {0};
    bool done = folder_list(split->request->folder, RECORD_ENDING, &listing, error);
    for (size_t i = 0; done && i < listing.count; i++) {
        char *path = format_text(error, "%s/%s", split->request->folder, listing.names[i]);
        Record record;
        done = path && record_read(path, &record, error) &&
               (file_remove(path) || fail_errno(error, CAUSE_SYSTEM, "remove", path));
        free(path);
    }
    listing_free(&listing);
    return done;
}

static bool prepare_folder(Split *split, Error *error) {
    const char *folder = split->request->folder;
    if (strcmp(folder, "-") == 0) {
        return fail(error, CAUSE_INPUT, "parts cannot go to stdout; give -o a folder");
    }
    return staging_open(&split->staging, folder, error) &&
           (split->staging.is_new ||
            (require_no_parts(folder, error) && remove_old_records(split, error)));
}

static bool report(json_t *list, json_t *item, Error *error) {
    return json_array_append_new(list, item) == 0 || fail(error, CAUSE_NO_MEMORY, "out of memory");
}

static bool may_replace(const void *context, const char *path, Error *error) {
    const Split *split = context;
    OutputFile file = {0};
    const bool may = output_find(&file, path, split->request->overwrite, error) &&
                     workunit_protect_files(split->workunit, &file.destination, error) &&
                     output_check(&file, error);
    output_release(&file);
    return may;
}

// An array, or the entries of a series for some trials.
typedef struct Piece {
    const LoadedArray *array;
    Range trials;
    bool gzip;
} Piece;

static bool write_piece(const void *subject, const char *path, Error *error) {
    const Piece *piece = subject;
    return piece->array->series
               ? slice_file_write(path, piece->array, piece->trials, piece->gzip, error)
               : array_file_write(path, piece->array, piece->gzip, error);
}

// Those that all parts share, or if `part` is not NONE the slices that it alone has.
static bool write_arrays(Split *split, int64_t part, Range trials, json_t *names, Error *error) {
    bool done = true;
    for (size_t i = 0; done && i < split->array_count; i++) {
        const LoadedArray *array = &split->arrays[i];
        ArrayFile *file = &split->array_files[i];
        if (!file->name.text[0] || !array->series != (part == NONE)) {
            continue;
        }
        if (array->series) {
            file->name =
                numbered(split, file->stem.text, '.', part, file->gzip ? ".npy.gz" : ".npy");
        }
        done = staging_add(&split->staging, file->name.text, array->path, write_piece,
                           &(Piece){array, trials, file->gzip}, error) &&
               report(names, json_string(file->name.text), error);
    }
    return done;
}

static bool write_text(const void *text, const char *path, Error *error) {
    return file_write_plainly(path, text, strlen(text)) ||
           fail_errno(error, CAUSE_SYSTEM, "write", path);
}

static bool write_record(Split *split, Error *error) {
    char name[NAME_ROOM];
    snprintf(name, sizeof name, "%s" RECORD_ENDING, split->stem.text);
    char *text = record_text(workunit_digest(split->workunit), split->job, error);
    const bool done =
        text && staging_add(&split->staging, name, split->request->path, write_text, text, error);
    free(text);
    return done;
}

// Sizes differ by one block at most.
static Range part_range(const Split *split, int64_t part) {
    const int64_t blocks = split->job.count / split->block;
    const int64_t size = blocks / split->parts, longer = blocks % split->parts;
    return (Range){split->job.first + (part * size + smaller(part, longer)) * split->block,
                   (size + (part < longer)) * split->block};
}

static bool write_part(Split *split, int64_t part, Error *error) {
    const Range range = part_range(split, part);
    const FileName name = numbered(split, split->stem.text, '-', part, ".wu");
    json_t *entry = json_pack("{sssIsIsosos[]}", "file", name.text, "first",
                              (json_int_t)range.first, "count", (json_int_t)range.count, "flops",
                              json_count(work_of_trials(split->flops, range.count)), "work",
                              json_count(work_of_trials(split->work, range.count)), "inputs");
    char *text = NULL;
    const bool done =
        report(json_object_get(split->report, "parts"), entry, error) &&
        write_arrays(split, part, range, json_object_get(entry, "inputs"), error) &&
        (text = workunit_part_text(split->workunit, range.first, range.count, split->array_names,
                                   error)) &&
        staging_add(&split->staging, name.text, split->request->path, write_text, text, error);
    free(text);
    return done;
}

static bool write_files(Split *split, Error *error) {
    bool done =
        write_arrays(split, NONE, split->job, json_object_get(split->report, "inputs"), error) &&
        write_record(split, error);
    for (int64_t part = 0; done && part < split->parts; part++) {
        done = write_part(split, part, error);
    }
    return done && staging_commit(&split->staging, may_replace, split, error);
}

json_t *split_job(const Workunit *workunit, const SplitRequest *request, Error *error) {
    Split split = {
        .workunit = workunit,
        .request = request,
        .stem = stem_of(request->path),
        .report = json_pack("{sss[]s[]}", "digest", workunit_digest(workunit), "parts", "inputs"),
    };
    bool done = (split.report || fail(error, CAUSE_NO_MEMORY, "out of memory")) &&
                count_parts(&split, request, error) && name_arrays(&split, error) &&
                prepare_folder(&split, error) && write_files(&split, error);
    if (!done) {
        json_decref(split.report);
    }
    staging_close(&split.staging);
    free(split.arrays);
    free(split.array_files);
    free(split.array_names);
    return done ? split.report : NULL;
}
