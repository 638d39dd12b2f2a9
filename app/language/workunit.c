// Reads a workunit, stage by stage, and answers questions about it.
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/version.h"
#include "language/checker.h"
#include "language/parser.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Takes over `text`, which has a NUL after its `length` bytes.
static Workunit *build(const char *path, char *text, size_t length, const WorkunitOptions *options,
                       Error *error) {
    reset_float_modes(); // constants and the casts of inputs are part of the result
    Workunit *workunit = allocate(1, sizeof *workunit, error);
    if (!workunit) {
        free(text);
        return NULL;
    }
    workunit->source = (SourceText){format_text(error, "%s", path), text, (int32_t)length};
    workunit->is_traced = options->traced;
    workunit->trials = NONE;
    workunit->trial_count = workunit->block = 1;
    if (!workunit->source.path || !syntax_create(&workunit->syntax, error) ||
        !parse_workunit(&workunit->source, &workunit->syntax, error) ||
        !check_workunit(workunit, options, error)) {
        workunit_free(workunit);
        return NULL;
    }
    if (!options->traced && !options->placeholders) {
        digest_workunit(workunit);
    }
    return workunit;
}

Workunit *workunit_read(const char *path, const WorkunitOptions *options, Error *error) {
    size_t length = 0;
    char *text = file_read(path, MAX_SOURCE_BYTES, &length, error);
    return text ? build(path, text, length, options, error) : NULL;
}

Workunit *workunit_parse(const char *path, const char *text, size_t length,
                         const WorkunitOptions *options, Error *error) {
    if (length > MAX_SOURCE_BYTES) {
        error_set(error, CAUSE_INPUT, "%s: longer than the limit of %s", path,
                  size_text(MAX_SOURCE_BYTES).text);
        return NULL;
    }
    char *copy = allocate(length + 1, 1, error);
    return copy ? build(path, memcpy(copy, text, length), length, options, error) : NULL;
}

void workunit_free(Workunit *workunit) {
    if (!workunit) {
        return;
    }
    workunit_drop_inputs(workunit);
    for (size_t i = 0; i < workunit->known_count; i++) {
        matrix_free(&workunit->knowns[i].matrix);
        if (workunit->knowns[i].series) {
            entries_close(&workunit->knowns[i].series->entries);
        }
        free(workunit->knowns[i].series);
        free(workunit->knowns[i].sparse);
        free(workunit->knowns[i].digest);
    }
    for (size_t i = 0; i < workunit->input_count; i++) {
        free(workunit->inputs[i].path);
    }
    free(workunit->knowns);
    free(workunit->inputs);
    free(workunit->calls);
    syntax_free(&workunit->syntax);
    syntax_free(&workunit->library);
    free(workunit->source.path);
    free(workunit->source.text);
    free(workunit);
}

void workunit_drop_inputs(Workunit *workunit) {
    for (size_t i = 0; i < workunit->known_count; i++) {
        if (workunit->knowns[i].is_input) {
            matrix_free(&workunit->knowns[i].matrix);
        }
        if (workunit->knowns[i].sparse) {
            sparse_free(workunit->knowns[i].sparse);
        }
    }
}

const char *workunit_digest(const Workunit *workunit) {
    return workunit->digest.text;
}

bool require_trial_range(int64_t first, int64_t count, Error *error) {
    return (first >= 0 && count >= 1 && count <= TRIAL_LIMIT - first) ||
           fail(error, CAUSE_INPUT,
                "%" PRId64 " trials from %" PRId64 " are out of range: trials are numbered from 0 "
                "to 2^62",
                count, first);
}

static json_t *numeric_params(const Syntax *syntax) {
    json_t *params = json_object();
    for (size_t i = 0; params && i < syntax->clause_count; i++) {
        const Clause *clause = &syntax->clauses[i];
        if (clause->kind != CLAUSE_PARAM || !node_is_constant(clause->value)) {
            continue;
        }
        Number number = node_number(clause->value);
        json_t *value =
            number.type == TYPE_F64 ? json_real(number.real) : json_integer(number.integer);
        if (json_object_set_new(params, clause->name->text, value) != 0) {
            json_decref(params);
            params = NULL;
        }
    }
    return params;
}

json_t *workunit_manifest(const Workunit *workunit, const Program *program, Error *error) {
    json_t *trials = program->trials_op < 0
                         ? json_null()
                         : json_pack("{sI sI}", "first", (json_int_t)program->first_trial, "count",
                                     (json_int_t)program->trial_count);
    json_t *manifest = json_pack("{si ss so sI so}", "format", FORMAT_VERSION, "digest",
                                 workunit->digest.text, "params", numeric_params(&workunit->syntax),
                                 "seed", (json_int_t)workunit->seed, "trials", trials);
    if (!manifest) {
        error_set(error, CAUSE_NO_MEMORY, "out of memory for the result's description");
    }
    return manifest;
}

uint64_t workunit_loading_bytes(const Workunit *workunit) {
    return workunit->loading_bytes;
}

uint64_t workunit_series_bytes(const Workunit *workunit) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < workunit->known_count; i++) {
        const Series *series = workunit->knowns[i].series;
        bytes += series ? entries_memory(&series->entries) : 0;
    }
    return bytes;
}

int workunit_input_count(const Workunit *workunit) {
    return (int)workunit->input_count;
}

void workunit_statement_lines(const Workunit *workunit, int *lines) {
    for (size_t i = 0; i < workunit->syntax.clause_count; i++) {
        lines[i] = workunit->syntax.clauses[i].line;
    }
}

// A library's text stands at its call, so the calls within it have no place of their own.
void describe_calls(const Workunit *workunit, int32_t call, Error *error) {
    for (; call > 0; call = workunit->calls[call - 1].outer) {
        const Call *made = &workunit->calls[call - 1];
        const size_t used = strlen(error->message);
        if (!made->is_library) {
            snprintf(error->message + used, sizeof error->message - used,
                     "\n  in the call of '%s' on line %d", made->function->text,
                     source_line(&workunit->source, made->at));
        }
    }
}

const char *workunit_input_name(const Workunit *workunit, int input) {
    return workunit->inputs[input].name->text;
}

const char *workunit_input_path(const Workunit *workunit, int input) {
    return workunit->inputs[input].path;
}

static bool is_plain_integer(const Node *node) {
    return node->form == FORM_NUMBER && node->shape.type == TYPE_I64;
}

static WrittenTrials read_trials(const Clause *clause) {
    const Node *count = clause->value, *first = clause->first_trial;
    WrittenTrials trials = {.present = true,
                            .start = (size_t)count->start,
                            .end = (size_t)(first ? first : count)->end};
    if (is_plain_integer(count) && (!first || is_plain_integer(first))) {
        trials.first = first ? node_integer(first) : 0;
        trials.count = node_integer(count);
        trials.known = require_trial_range(trials.first, trials.count, &(Error){0});
    }
    return trials;
}

bool workunit_written_trials(const char *path, const char *text, size_t length,
                             WrittenTrials *trials, Error *error) {
    const SourceText source = {(char *)path, (char *)text, (int32_t)length};
    Syntax syntax = {0};
    bool parsed = syntax_create(&syntax, error) && parse_workunit(&source, &syntax, error);
    *trials = (WrittenTrials){.known = true, .count = 1};
    for (size_t i = 0; parsed && i < syntax.written_count; i++) {
        if (syntax.written[i].kind == CLAUSE_TRIALS) {
            *trials = read_trials(&syntax.written[i]);
        }
    }
    syntax_free(&syntax);
    return parsed;
}
