// A workunit: its text parsed and checked, its inputs loaded, and the program that it lowers to.
#pragma once
#include "base/destination.h"
#include "formats/archive.h"
#include "formats/sparse.h"
#include "program/program.h"

#include <jansson.h>

// Trial numbers stay below this.
#define TRIAL_LIMIT ((INT64_C(1) << 62) + 1)

typedef struct Workunit Workunit;

typedef struct WorkunitOptions {
    const char *const *settings; // "NAME=VALUE", from --set
    int setting_count;
    const char *const *inputs; // "NAME=PATH", from --input
    int input_count;
    const char *input_folder;         // of the other inputs; NULL for the workunit's own
    int64_t first_trial, trial_count; // in place of those on the `trials` line, if the count is set
    bool plain_names; // refuse input names with a folder, as under BOINC and in the validator

    // For a debugger: each operation becomes a statement, and there is no digest. Mistakes go
    // unnoticed, so the text must have been read without this first.
    bool traced;

    // Gives the path, in new memory, of an input's name. NULL goes by the options above.
    char *(*locate)(void *context, const char *name, Error *error);
    void *locate_context;

    // For the engine's own workunits, which have no digest: load("N") stands for the Nth of these
    // shapes, and whoever runs the program provides its data.
    const Matrix *placeholders;
} WorkunitOptions;

// Refuses all that can be refused, so that no later layer checks again.
Workunit *workunit_read(const char *path, const WorkunitOptions *options, Error *error);

// The same for text in memory; `path` serves for messages and to find inputs.
Workunit *workunit_parse(const char *path, const char *text, size_t length,
                         const WorkunitOptions *options, Error *error);
void workunit_free(Workunit *workunit);

// Frees the data of loaded files, once a device has it. Presets must not be read afterwards.
void workunit_drop_inputs(Workunit *workunit);

// The most memory that the loaded files took at once while they were read.
uint64_t workunit_loading_bytes(const Workunit *workunit);

// The memory in which the arrays of load_each stay while the job runs.
uint64_t workunit_series_bytes(const Workunit *workunit);

// 64 hexadecimal digits.
const char *workunit_digest(const Workunit *workunit);

// A new `lockstep.json` for a result over the trials of `program`:
// {"format", "digest", "params": {NAME: number}, "seed", "trials": {"first", "count"} or null}
json_t *workunit_manifest(const Workunit *workunit, const Program *program, Error *error);

// Fills in the line of the text on which each statement begins.
void workunit_statement_lines(const Workunit *workunit, int *lines);

// The distinct files that it loads: as the workunit names them, and where they were found.
int workunit_input_count(const Workunit *workunit);
const char *workunit_input_name(const Workunit *workunit, int input);
const char *workunit_input_path(const Workunit *workunit, int input);

// Refuses a destination that would overwrite the workunit's own file or an input.
bool workunit_protect_files(const Workunit *workunit, const Destination *destination, Error *error);

// Refuses a destination that holds any workunit, for a command that was given none and so cannot
// tell which is the job's own.
bool protect_any_workunit(const Destination *destination, Error *error);

// The same for a command that has only a result, which names no file. It also refuses the inputs of
// the result's likely workunits: each *.wu with the same outputs, beside the destination or in the
// working folder.
bool protect_job_of_result(const Destination *destination, const Archive *result, Error *error);

// The trials that a text names, for those who must do without checking it.
typedef struct WrittenTrials {
    bool present;         // it has a `trials` statement
    bool known;           // the range is plain numbers, as `split` writes it
    int64_t first, count; // 0 and 1 without `trials`
    size_t start, end;    // of the range in the text
} WrittenTrials;

// Only parses. `text` has a NUL after its `length` bytes, at most MAX_SOURCE_BYTES.
bool workunit_written_trials(const char *path, const char *text, size_t length,
                             WrittenTrials *trials, Error *error);

// A matrix as `load` gave it. One file gives several, if it is loaded in several ways.
typedef struct LoadedArray {
    const Matrix *matrix;        // NULL for an entry that no part loads
    const Sparse *sparse;        // if it is one; `matrix` then has no data
    const struct Series *series; // likewise, for load_each
    bool one_dimensional, boolean;
    const char *digest;      // of its type, shape and values
    const char *name, *path; // of its file, as the workunit names it and where it was found
} LoadedArray;

// What the parts must load, in new memory that points into the workunit.
LoadedArray *workunit_part_arrays(const Workunit *workunit, size_t *count, Error *error);

// The entries of a part's trials in such a series: where they start, in what array.
const struct Entries *series_entries(const struct Series *series, int64_t first_trial,
                                     int64_t *first);

// The text of a part with the same digest: the statements alone, with params fixed at their present
// values and this trial range. Each of those arrays is loaded from its entry in `array_names`,
// which holds no quote and no `#`, and names for a series the file of the part's own entries.
// Comments and all other strings are left out.
char *workunit_part_text(const Workunit *workunit, int64_t first, int64_t count,
                         const char *const *array_names, Error *error);
