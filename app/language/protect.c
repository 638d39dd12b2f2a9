// Keeps a command's output off a job's workunit and inputs, even under --force.
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/text.h"
#include "language/contents.h"
#include "language/parser.h"

#include <stdlib.h>

bool workunit_protect_files(const Workunit *workunit, const Destination *destination,
                            Error *error) {
    bool is_safe = destination_protect(destination, workunit->source.path, "workunit", error);
    for (size_t i = 0; is_safe && i < workunit->input_count; i++) {
        is_safe = destination_protect(destination, workunit->inputs[i].path, "input", error);
    }
    return is_safe;
}

// A file that may be a workunit. It is parsed but not checked, so its inputs are not read.
typedef struct Candidate {
    SourceText source;
    Syntax syntax;
    bool parses;
} Candidate;

// Only a lack of memory is an error: it would hide a workunit.
static bool candidate_read(Candidate *candidate, const char *path, Error *error) {
    Error reason = {0};
    size_t length = 0;
    char *text = file_is_regular(path) ? file_read(path, MAX_SOURCE_BYTES, &length, &reason) : NULL;
    *candidate = (Candidate){.source = {(char *)path, text, (int32_t)length}};
    candidate->parses = text && syntax_create(&candidate->syntax, &reason) &&
                        parse_workunit(&candidate->source, &candidate->syntax, &reason);
    if (reason.cause == CAUSE_NO_MEMORY) {
        *error = reason;
        return false;
    }
    return true;
}

static void candidate_free(Candidate *candidate) {
    syntax_free(&candidate->syntax);
    free(candidate->source.text);
}

bool protect_any_workunit(const Destination *destination, Error *error) {
    Candidate candidate;
    bool is_safe = candidate_read(&candidate, destination->path, error) &&
                   (!candidate.parses ||
                    destination_protect(destination, destination->path, "workunit", error));
    candidate_free(&candidate);
    return is_safe;
}

static bool has_outputs_of(const Syntax *syntax, const Archive *result) {
    size_t count = 0;
    for (size_t i = 0; i < syntax->written_count; i++) {
        const Clause *clause = &syntax->written[i];
        if (clause->kind == CLAUSE_OUTPUT && !archive_find(result, clause->name->text)) {
            return false;
        }
        count += clause->kind == CLAUSE_OUTPUT;
    }
    return count == result->count;
}

static bool protect_named_file(const Destination *destination, const char *workunit,
                               const char *name, Error *error) {
    char *path = path_beside(workunit, name, error);
    char *role = path ? format_text(error, "input of %s", workunit) : NULL;
    bool is_safe = role && destination_protect(destination, path, role, error);
    free(role);
    free(path);
    return is_safe;
}

// Any string counts as a file's name, since a param may carry it to `load`.
static bool protect_strings(const Destination *destination, const char *workunit, const Node *node,
                            Error *error) {
    bool is_safe = node->form != FORM_TEXT ||
                   protect_named_file(destination, workunit, node->name->text, error);
    for (const Node *operand = node->operands; is_safe && operand; operand = operand->next) {
        is_safe = protect_strings(destination, workunit, operand, error);
    }
    return is_safe;
}

static bool protect_inputs_of(const Destination *destination, const char *workunit,
                              const Archive *result, Error *error) {
    Candidate candidate;
    bool is_safe = candidate_read(&candidate, workunit, error);
    const Syntax *syntax = &candidate.syntax;
    if (candidate.parses && has_outputs_of(syntax, result)) {
        for (size_t i = 0; is_safe && i < syntax->written_count; i++) {
            const Node *value = syntax->written[i].value;
            is_safe = !value || protect_strings(destination, workunit, value, error);
        }
    }
    candidate_free(&candidate);
    return is_safe;
}

// A folder that cannot be listed is taken to hold no workunit.
static bool protect_inputs_beside(const Destination *destination, const char *file,
                                  const Archive *result, Error *error) {
    char *folder = path_beside(file, ".", error);
    Listing listing = {0};
    bool is_safe =
        folder && (folder_list(folder, ".wu", &listing, error) || error->cause != CAUSE_NO_MEMORY);
    for (size_t i = 0; is_safe && i < listing.count; i++) {
        char *workunit = path_beside(file, listing.names[i], error);
        is_safe = workunit && protect_inputs_of(destination, workunit, result, error);
        free(workunit);
    }
    listing_free(&listing);
    free(folder);
    return is_safe;
}

bool protect_job_of_result(const Destination *destination, const Archive *result, Error *error) {
    const char *in_working_folder = "";
    return file_is_absent_or_empty(destination->path) ||
           (protect_any_workunit(destination, error) &&
            protect_inputs_beside(destination, destination->path, result, error) &&
            protect_inputs_beside(destination, in_working_folder, result, error));
}
