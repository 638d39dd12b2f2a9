#include "parts/split.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/path.h"
#include "base/system.h"
#include "lower/lower.h"
#include "parts/array_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Names must suit a BOINC server, which passes them through a shell and into XML.
enum { NAME_ROOM = 65, STEM_LENGTH = 48 };
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

typedef struct FileName {
    char text[NAME_ROOM];
} FileName;

// The file of one loaded array.
typedef struct ArrayFile {
    FileName name;
    bool gzip;
    bool is_new; // this split has put it there
} ArrayFile;

typedef struct Split {
    const Workunit *workunit;
    const SplitRequest *request;
    Range job;
    double setup_flops, trial_flops;
    int64_t parts;
    FileName stem;
    LoadedArray *arrays;
    ArrayFile *array_files;   // the name is empty for an array that needs no file of its own
    const char **array_names; // into `array_files`
    size_t array_count;
    bool has_record;
    int64_t parts_written;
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
        taken = strcasecmp(name, split->array_files[other].name.text) == 0;
    }
    return taken;
}

// The name of an earlier array that came from the same file with the same values, or NULL.
static const char *name_of_twin(const Split *split, size_t array) {
    const LoadedArray *own = &split->arrays[array];
    for (size_t other = 0; other < array; other++) {
        const LoadedArray *earlier = &split->arrays[other];
        if (earlier->matrix && strcmp(earlier->digest, own->digest) == 0 &&
            strcmp(earlier->path, own->path) == 0) {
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
    return !array->sparse && bytes > SMALL_BYTES && bytes > file_size(array->path);
}

static const char *name_array(Split *split, size_t array) {
    ArrayFile *file = &split->array_files[array];
    const FileName stem = stem_of(split->arrays[array].name);
    file->gzip = is_worth_gzip(&split->arrays[array]);
    // As .npz, merge would take a sparse matrix for a result.
    const char *extension = split->arrays[array].sparse ? ".sparse"
                            : file->gzip                ? ".npy.gz"
                                                        : ".npy";
    snprintf(file->name.text, NAME_ROOM, "%s%s", stem.text, extension);
    for (int number = 2; is_taken(split, array, file->name.text); number++) {
        snprintf(file->name.text, NAME_ROOM, "%s-%d%s", stem.text, number, extension);
    }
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

static int64_t parts_within(const Split *split, double flops) {
    double room = flops - split->setup_flops;
    if (room < split->trial_flops) {
        log_note("a part of one trial takes %.3g flops, which is more than asked for",
                 split->setup_flops + split->trial_flops);
        return split->job.count;
    }
    if (room >= split->trial_flops * (double)split->job.count) {
        return 1;
    }
    return divide_up(split->job.count, (int64_t)floor(room / split->trial_flops));
}

static bool count_parts(Split *split, const SplitRequest *request, Error *error) {
    Program program = {0};
    bool lowered = lower_workunit(split->workunit, &(LowerOptions){0}, &program, error);
    bool has_trials = program.trials_op >= 0;
    split->job = (Range){program.first_trial, program.trial_count};
    split->trial_flops = has_trials ? program.trial_flops : program.flops;
    split->setup_flops = fmax(program.flops - split->trial_flops * (double)split->job.count, 0);
    program_free(&program);
    if (!lowered) {
        return false;
    }
    if (!has_trials && request->parts > 1) {
        return fail(error, CAUSE_INPUT,
                    "%s has no `trials`, so it cannot be cut; --parts 1 gives it as one part",
                    request->path);
    }
    if (request->parts > split->job.count) {
        log_note("the job has only %" PRId64 " trials, so each is a part", split->job.count);
    }
    split->parts = request->parts ? smaller(request->parts, split->job.count)
                                  : parts_within(split, request->flops);
    return split->parts <= MAX_PARTS ||
           fail(error, CAUSE_INPUT, "%" PRId64 " parts are beyond the limit of %d; raise --flops",
                split->parts, MAX_PARTS);
}

typedef struct Path {
    char text[4096 + 2 * NAME_ROOM];
} Path;

static Path path_in_folder(const Split *split, const char *name, const char *ending) {
    Path path;
    snprintf(path.text, sizeof path.text, "%s/%s%s", split->request->folder, name, ending);
    return path;
}

static Path record_path(const Split *split) {
    return path_in_folder(split, split->stem.text, RECORD_ENDING);
}

// Numbered from 1, and padded so that they sort.
static Path part_path(const Split *split, int64_t part) {
    char ending[32];
    int digits = snprintf(NULL, 0, "%" PRId64, split->parts);
    snprintf(ending, sizeof ending, "-%0*" PRId64 ".wu", digits, part + 1);
    return path_in_folder(split, split->stem.text, ending);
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
        const Path path = path_in_folder(split, listing.names[i], "");
        Record record;
        done = record_read(path.text, &record, error) &&
               (file_remove(path.text) || fail_errno(error, CAUSE_SYSTEM, "remove", path.text));
    }
    listing_free(&listing);
    return done;
}

static bool prepare_folder(const Split *split, int *lock, Error *error) {
    const char *folder = split->request->folder;
    if (strcmp(folder, "-") == 0) {
        return fail(error, CAUSE_INPUT, "parts cannot go to stdout; give -o a folder");
    }
    return folder_create(folder, error) && folder_lock(folder, lock, error) &&
           require_no_parts(folder, error) && remove_old_records(split, error);
}

static bool report(Split *split, const char *list, json_t *item, Error *error) {
    return json_array_append_new(json_object_get(split->report, list), item) == 0 ||
           fail(error, CAUSE_NO_MEMORY, "out of memory");
}

static bool find_file(const Split *split, OutputFile *file, const char *path, Error *error) {
    return output_find(file, path, split->request->overwrite, error) &&
           workunit_protect_files(split->workunit, &file->destination, error);
}

// A file that holds just these bytes already, as after a split that was killed, is left as it is.
static bool write_array(Split *split, size_t array, Error *error) {
    ArrayFile *own = &split->array_files[array];
    const Path path = path_in_folder(split, own->name.text, "");
    OutputFile file = {.original = split->arrays[array].path};
    bool done = find_file(split, &file, path.text, error) && output_lock(&file, error) &&
                array_file_write(file.destination.aside, &split->arrays[array], own->gzip, error);
    if (done && !files_are_equal(path.text, file.destination.aside)) {
        done = own->is_new = output_check(&file, error) && output_commit(&file, error);
    }
    output_release(&file);
    return done && report(split, "inputs", json_string(own->name.text), error);
}

static bool write_arrays(Split *split, Error *error) {
    bool done = true;
    for (size_t array = 0; done && array < split->array_count; array++) {
        done = !split->array_files[array].name.text[0] || write_array(split, array, error);
    }
    return done;
}

static bool write_text(const Split *split, const char *path, FilePrinter *print,
                       const void *subject, Error *error) {
    OutputFile file = {.original = split->request->path};
    bool done = find_file(split, &file, path, error) && output_claim(&file, error) &&
                output_print(&file, print, subject, error);
    output_release(&file);
    return done;
}

static bool write_record(Split *split, Error *error) {
    Record record = {.job = split->job};
    snprintf(record.digest, sizeof record.digest, "%s", workunit_digest(split->workunit));
    split->has_record = write_text(split, record_path(split).text, record_print, &record, error);
    return split->has_record;
}

// Sizes differ by one trial at most.
static Range part_range(const Split *split, int64_t part) {
    int64_t size = split->job.count / split->parts, longer = split->job.count % split->parts;
    return (Range){split->job.first + part * size + smaller(part, longer), size + (part < longer)};
}

static bool print_part(const void *text, FILE *stream, Error *error) {
    (void)error;
    fwrite(text, 1, strlen(text), stream);
    return true;
}

static bool write_part(Split *split, int64_t part, Error *error) {
    const Range range = part_range(split, part);
    const Path path = part_path(split, part);
    char *text =
        workunit_part_text(split->workunit, range.first, range.count, split->array_names, error);
    bool done =
        text &&
        report(split, "parts",
               json_pack("{sssIsIso}", "file", path_name(path.text), "first",
                         (json_int_t)range.first, "count", (json_int_t)range.count, "flops",
                         json_count(split->setup_flops + split->trial_flops * (double)range.count)),
               error) &&
        write_text(split, path.text, print_part, text, error);
    free(text);
    return done;
}

// The record comes before the parts, so that merge sees the gap that a killed split leaves.
static bool write_files(Split *split, Error *error) {
    bool done = write_arrays(split, error) && write_record(split, error);
    while (done && split->parts_written < split->parts) {
        done = write_part(split, split->parts_written, error);
        split->parts_written += done;
    }
    return done;
}

static void remove_files(const Split *split) {
    for (int64_t part = 0; part < split->parts_written; part++) {
        file_remove(part_path(split, part).text);
    }
    if (split->has_record) {
        file_remove(record_path(split).text);
    }
    for (size_t array = 0; split->array_files && array < split->array_count; array++) {
        if (split->array_files[array].is_new) {
            file_remove(path_in_folder(split, split->array_files[array].name.text, "").text);
        }
    }
}

json_t *split_job(const Workunit *workunit, const SplitRequest *request, Error *error) {
    Split split = {
        .workunit = workunit,
        .request = request,
        .stem = stem_of(request->path),
        .report = json_pack("{sss[]s[]}", "digest", workunit_digest(workunit), "parts", "inputs"),
    };
    int lock = -1;
    bool done = (split.report || fail(error, CAUSE_NO_MEMORY, "out of memory")) &&
                count_parts(&split, request, error) && name_arrays(&split, error) &&
                prepare_folder(&split, &lock, error) && write_files(&split, error);
    if (!done) {
        remove_files(&split);
        json_decref(split.report);
    }
    folder_unlock(lock);
    free(split.arrays);
    free(split.array_files);
    free(split.array_names);
    return done ? split.report : NULL;
}
