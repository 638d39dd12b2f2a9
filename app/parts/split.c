#include "parts/split.h"

#include "base/copy.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "lower/lower.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

// Names must suit a BOINC server, which passes them through a shell and into XML.
enum { NAME_ROOM = 65, STEM_LENGTH = 48, TAIL_LENGTH = 7 }; // the tail: ".npy.gz"
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

typedef struct Name {
    char text[NAME_ROOM];
} Name;

typedef struct Split {
    const Workunit *workunit;
    const char *folder;
    Range job;
    double setup_flops, trial_flops;
    int64_t parts;
    Name stem;
    Name *inputs;
    const char **input_names; // into `inputs`
    json_t *report;
} Split;

// Keeps the start and the extensions of a long name.
static Name plain_name(const char *name, size_t length) {
    Name plain = {""};
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (i >= STEM_LENGTH && i + TAIL_LENGTH < length) {
            continue;
        }
        bool is_letter = strchr(LETTERS, name[i]) != NULL;
        if (used == 0 && !is_letter) {
            plain.text[used++] = 'x';
        }
        if (name[i] == '.' && used > 0 && plain.text[used - 1] == '.') {
            plain.text[used - 1] = '_';
        }
        plain.text[used++] = is_letter || strchr(".-", name[i]) ? name[i] : '_';
    }
    return plain;
}

static Name stem_of(const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    int64_t length = dot && dot > name ? dot - name : (int64_t)strlen(name);
    return plain_name(name, (size_t)smaller(length, STEM_LENGTH));
}

static bool is_taken(const Split *split, int input, const char *name) {
    bool taken = strcasecmp(name, "stderr.txt") == 0; // a BOINC client keeps the task's log there
    for (int other = 0; !taken && other < input; other++) {
        taken = strcasecmp(name, split->input_names[other]) == 0;
    }
    return taken;
}

static bool name_inputs(Split *split, Error *error) {
    int count = workunit_input_count(split->workunit);
    split->inputs = allocate((size_t)count, sizeof(Name), error);
    split->input_names = split->inputs ? allocate((size_t)count, sizeof(char *), error) : NULL;
    for (int input = 0; split->input_names && input < count; input++) {
        const char *given = path_name(workunit_input_name(split->workunit, input));
        Name plain = plain_name(given, strlen(given)), *name = &split->inputs[input];
        *name = plain;
        for (int number = input + 1; is_taken(split, input, name->text); number++) {
            snprintf(name->text, sizeof name->text, "%d-%s", number, plain.text);
        }
        split->input_names[input] = name->text;
    }
    return split->input_names != NULL;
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

// Merge takes every workunit in the folder for a part.
static bool prepare_folder(const char *folder, Error *error) {
    Listing listing = {0};
    bool done = folder_create(folder, error) && folder_list(folder, ".wu", &listing, error) &&
                (listing.count == 0 || fail(error, CAUSE_INPUT,
                                            "%s already holds %s; the parts need a folder without "
                                            "workunits",
                                            folder, listing.names[0]));
    listing_free(&listing);
    return done;
}

static bool report(Split *split, const char *list, json_t *item, Error *error) {
    return json_array_append_new(json_object_get(split->report, list), item) == 0 ||
           fail(error, CAUSE_NO_MEMORY, "out of memory");
}

static bool copy_inputs(Split *split, Error *error) {
    bool done = true;
    for (int input = 0; done && input < workunit_input_count(split->workunit); input++) {
        char *path = format_text(error, "%s/%s", split->folder, split->input_names[input]);
        done = path && file_copy(workunit_input_path(split->workunit, input), path, error) &&
               report(split, "inputs", json_string(split->input_names[input]), error);
        free(path);
    }
    return done;
}

typedef struct PartPath {
    char text[4096 + NAME_ROOM];
} PartPath;

// Numbered from 1, and padded so that they sort.
static PartPath part_path(const Split *split, int64_t part) {
    PartPath path;
    int digits = snprintf(NULL, 0, "%" PRId64, split->parts);
    snprintf(path.text, sizeof path.text, "%s/%s-%0*" PRId64 ".wu", split->folder, split->stem.text,
             digits, part + 1);
    return path;
}

// Sizes differ by one trial at most.
static Range part_range(const Split *split, int64_t part) {
    int64_t size = split->job.count / split->parts, longer = split->job.count % split->parts;
    return (Range){split->job.first + part * size + smaller(part, longer), size + (part < longer)};
}

static bool write_part(Split *split, int64_t part, Error *error) {
    Range range = part_range(split, part);
    PartPath path = part_path(split, part);
    char *text = part_text(split->workunit, range, split->job, split->input_names, error);
    bool done =
        text &&
        report(split, "parts",
               json_pack("{sssIsIso}", "file", path_name(path.text), "first",
                         (json_int_t)range.first, "count", (json_int_t)range.count, "flops",
                         json_count(split->setup_flops + split->trial_flops * (double)range.count)),
               error) &&
        file_write(path.text, text, strlen(text), error);
    free(text);
    return done;
}

static bool write_parts(Split *split, Error *error) {
    for (int64_t part = 0; part < split->parts; part++) {
        if (!write_part(split, part, error)) {
            while (part-- > 0) {
                remove(part_path(split, part).text);
            }
            return false;
        }
    }
    return true;
}

json_t *split_job(const Workunit *workunit, const SplitRequest *request, Error *error) {
    Split split = {
        .workunit = workunit,
        .folder = request->folder,
        .stem = stem_of(request->path),
        .report = json_pack("{sss[]s[]}", "digest", workunit_digest(workunit), "parts", "inputs"),
    };
    bool done = (split.report || fail(error, CAUSE_NO_MEMORY, "out of memory")) &&
                count_parts(&split, request, error) && name_inputs(&split, error) &&
                prepare_folder(split.folder, error) && copy_inputs(&split, error) &&
                write_parts(&split, error);
    free(split.inputs);
    free(split.input_names);
    if (!done) {
        json_decref(split.report);
    }
    return done ? split.report : NULL;
}
