// A workunit: its text parsed and checked, its inputs loaded, and the program that it lowers to.
#pragma once
#include "program/program.h"

#include <jansson.h>

typedef struct Workunit Workunit;

typedef struct WorkunitOptions {
    const char *const *settings; // "NAME=VALUE", from --set
    int setting_count;
    bool plain_names; // refuse input names with a folder, as under BOINC and in the validator

    // Gives the path, in new memory, of an input's name. NULL looks beside the workunit.
    char *(*locate)(void *context, const char *name, Error *error);
    void *locate_context;
} WorkunitOptions;

// Refuses all that can be refused, so that no later layer checks again.
Workunit *workunit_read(const char *path, const WorkunitOptions *options, Error *error);

// The same for text in memory; `path` serves for messages and to find inputs.
Workunit *workunit_parse(const char *path, const char *text, size_t length,
                         const WorkunitOptions *options, Error *error);
void workunit_free(Workunit *workunit);

// Frees the data of loaded files, once a device has it. Presets must not be read afterwards.
void workunit_drop_inputs(Workunit *workunit);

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

// The text of a part with the same digest: params fixed at their present values, this trial range,
// and each input under its name in `input_names`. Comments and layout are kept.
char *workunit_part_text(const Workunit *workunit, int64_t first, int64_t count,
                         const char *const *input_names, Error *error);
