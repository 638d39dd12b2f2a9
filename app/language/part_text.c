// The text of one part of a job: the job's statements, with its params, trials and loads replaced.
// Parts go to strangers, so nothing else of the job's text stays.
#include "base/memory.h"
#include "language/contents.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Editor {
    const Workunit *workunit;
    const char *const *array_names;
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

static bool replace_loads(Editor *editor, const Node *first);

// The arguments that say how to read a table go with the table.
static bool replace_load(Editor *editor, const Node *load) {
    const Node *type = load->operands->next;
    const bool has_type = type && type->form != FORM_KEYWORD;
    if (!replace(editor, load->start, has_type ? type->start : load->end, load->name->text) ||
        !append_text(editor, "(\"") || !append_text(editor, editor->array_names[load->matrix]) ||
        !append_text(editor, has_type ? "\", " : "\")")) {
        return false;
    }
    return !has_type ||
           (replace_loads(editor, type->operands) && replace(editor, type->end, load->end, ")"));
}

// In a node and those after it.
static bool replace_loads(Editor *editor, const Node *first) {
    bool replaced = true;
    for (const Node *node = first; replaced && node; node = node->next) {
        replaced = form_loads(node->form) ? replace_load(editor, node)
                                          : replace_loads(editor, node->operands);
    }
    return replaced;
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
    case CLAUSE_PARAM: // the digest has a string's param, but not the string
        return replace(editor, value->start, value->end,
                       node_is_constant(value) ? number_text(node_number(value)).text : "\"\"");
    case CLAUSE_ASSIGNMENT:
    case CLAUSE_SEED:
    case CLAUSE_REPEAT:
    case CLAUSE_OUTPUT:
    case CLAUSE_LOCKSTEP:
    case CLAUSE_END:
    case CLAUSE_DEF:
    case CLAUSE_RETURN:
    case CLAUSE_KINDS: break;
    }
    return replace_loads(editor, value);
}

// Drops comments, blank lines and spaces at the end of a line. The text ends with a line break,
// and has no `#` in a string.
static void strip_comments(char *text) {
    char *to = text;
    for (const char *line = text; *line;) {
        size_t length = strcspn(line, "#\r\n");
        const char *next = line + strcspn(line, "\r\n");
        next += *next != '\0';
        while (length > 0 && strchr(" \t", line[length - 1])) {
            length--;
        }
        if (length > 0) {
            memmove(to, line, length);
            to += length;
            *to++ = '\n';
        }
        line = next;
    }
    *to = '\0';
}

char *workunit_part_text(const Workunit *workunit, int64_t first, int64_t count,
                         const char *const *array_names, Error *error) {
    const SourceText *source = &workunit->source;
    Editor editor = {workunit, array_names, .copied = source_start(source), .error = error};
    bool edited = true;
    for (size_t i = 0; edited && i < workunit->syntax.written_count; i++) {
        edited = edit_clause(&editor, &workunit->syntax.written[i], first, count);
    }
    if (edited && replace(&editor, source->length, source->length, "\n")) {
        strip_comments(editor.text);
        return editor.text;
    }
    free(editor.text);
    return NULL;
}

static LoadedArray array_of(const Workunit *workunit, const Node *load) {
    const Known *known = &workunit->knowns[load->matrix];
    const Name *file = load->operands->text;
    return (LoadedArray){.matrix = &known->matrix,
                         .sparse = known->sparse,
                         .one_dimensional = known->one_dimensional,
                         .boolean = known->boolean,
                         .digest = known->digest->text,
                         .name = file->text,
                         .path = workunit->inputs[file->input].path};
}

// In a node and those after it, up to a table's arguments.
static void find_arrays(const Workunit *workunit, const Node *node, LoadedArray *arrays) {
    for (; node && node->form != FORM_KEYWORD; node = node->next) {
        if (form_loads(node->form)) {
            arrays[node->matrix] = array_of(workunit, node);
        }
        find_arrays(workunit, node->operands, arrays);
    }
}

// A file that only gives a param or the number of trials is needed by no part.
LoadedArray *workunit_part_arrays(const Workunit *workunit, size_t *count, Error *error) {
    *count = workunit->known_count;
    LoadedArray *arrays = allocate(*count, sizeof *arrays, error);
    for (size_t i = 0; arrays && i < workunit->syntax.written_count; i++) {
        const Clause *clause = &workunit->syntax.written[i];
        if (clause->kind != CLAUSE_PARAM && clause->kind != CLAUSE_TRIALS) {
            find_arrays(workunit, clause->value, arrays);
        }
    }
    return arrays;
}
