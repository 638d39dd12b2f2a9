// The text of one part of a job: the job's own, with its params, trials and file names replaced.
#include "base/memory.h"
#include "workunit/contents.h"
#include "workunit/lexer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Editor {
    const Workunit *workunit;
    const char *const *input_names;
    int32_t copied; // of the source so far
    char *text;
    size_t length, capacity;
    Error *error;
} Editor;

static bool append(Editor *editor, const char *text, size_t length) {
    if (!reserve(&editor->text, &editor->capacity, editor->length + length + 1, 1, editor->error)) {
        return false;
    }
    memcpy(editor->text + editor->length, text, length);
    editor->length += length;
    editor->text[editor->length] = '\0';
    return true;
}

static bool append_text(Editor *editor, const char *text) {
    return append(editor, text, strlen(text));
}

// Copies the source up to `start`, and puts `text` in place of what runs from there to `end`.
static bool replace(Editor *editor, int32_t start, int32_t end, const char *text) {
    int32_t from = editor->copied;
    editor->copied = end;
    return append(editor, editor->workunit->source.text + from, (size_t)(start - from)) &&
           append_text(editor, text);
}

static bool replace_string(Editor *editor, const Node *node) {
    const Name *name = node->text;
    const char *text = name->input == NONE ? name->text : editor->input_names[name->input];
    if (text[string_length(text)] != '\0') {
        if (name->input != NONE) {
            return fail(editor->error, CAUSE_INPUT,
                        "a workunit cannot name the file %s, as its name has a quote or a "
                        "control character; rename it",
                        text);
        }
        text = ""; // nothing loads it, so it counts for nothing
    }
    return replace(editor, node->start, node->end, "\"") && append_text(editor, text) &&
           append_text(editor, "\"");
}

static bool rename_files(Editor *editor, const Node *node) {
    if (node->form == FORM_TEXT) {
        return replace_string(editor, node);
    }
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        if (!rename_files(editor, operand)) {
            return false;
        }
    }
    return true;
}

static bool replace_range(Editor *editor, const Clause *trials, int64_t first, int64_t count) {
    const char *source = editor->workunit->source.text;
    int32_t start = trials->value->start;
    int32_t end = (trials->first_trial ? trials->first_trial : trials->value)->end;
    char range[64]; // `trials(4)as t` needs spaces once its brackets are gone
    snprintf(range, sizeof range, "%s%" PRId64 " from %" PRId64 "%s",
             source[start - 1] == 's' ? " " : "", count, first, source[end] == 'a' ? " " : "");
    return require_trial_range(first, count, editor->error) && replace(editor, start, end, range);
}

static bool edit_clause(Editor *editor, const Clause *clause, int64_t first, int64_t count) {
    const Node *value = clause->value;
    switch (clause->kind) {
    case CLAUSE_TRIALS: return replace_range(editor, clause, first, count);
    case CLAUSE_PARAM:
        return node_is_constant(value)
                   ? replace(editor, value->start, value->end, number_text(node_number(value)).text)
                   : replace_string(editor, value);
    default: return !value || rename_files(editor, value);
    }
}

char *workunit_part_text(const Workunit *workunit, int64_t first, int64_t count,
                         const char *const *input_names, Error *error) {
    Editor editor = {.workunit = workunit, .input_names = input_names, .error = error};
    bool edited = true;
    for (size_t i = 0; edited && i < workunit->syntax.clause_count; i++) {
        edited = edit_clause(&editor, &workunit->syntax.clauses[i], first, count);
    }
    if (edited && replace(&editor, workunit->source.length, workunit->source.length, "")) {
        return editor.text;
    }
    free(editor.text);
    return NULL;
}
