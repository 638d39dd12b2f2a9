// The text of one part of a job: the job's statements, with its params, trials and loads replaced.
// Parts go to strangers, so nothing else of the job's text stays.
#include "base/memory.h"
#include "language/contents.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Editor {
    const Workunit *workunit;
    const char *const *array_names;
    int64_t first, count; // of the part's trials
    Digest *slices;       // by Known: the hash of those trials' entries of a series
    int32_t copied;       // of the source so far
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

// By these a part knows its own entries, and still has the job's digest.
static bool append_slice(Editor *editor, const Node *load) {
    const Known *known = &editor->workunit->knowns[load->matrix];
    Digest *slice = &editor->slices[load->matrix];
    if (!known->series) {
        return true;
    }
    char text[2 * DIGEST_DIGITS + 64];
    if (!slice->text[0] &&
        !digest_series(known->series, editor->first, editor->count, slice, NULL, editor->error)) {
        return false;
    }
    snprintf(text, sizeof text, ", whole=\"%s\", slice=\"%s\", first=%" PRId64, known->digest->text,
             slice->text, editor->first);
    return append_text(editor, text);
}

// The name of an array, and the arguments that say how to read a table, go with the file.
static bool replace_load(Editor *editor, const Node *load) {
    const Node *type = load_type(load);
    if (!replace(editor, load->start, type ? type->start : load->end, load->name->text) ||
        !append_text(editor, "(\"") || !append_text(editor, editor->array_names[load->matrix]) ||
        !append_text(editor, type ? "\", " : "\"")) {
        return false;
    }
    return (!type ||
            (replace_loads(editor, type->operands) && replace(editor, type->end, load->end, ""))) &&
           append_slice(editor, load) && append_text(editor, ")");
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

// `trials(4)as t` needs spaces once its brackets are gone.
static bool replace_word(Editor *editor, int32_t start, int32_t end, const char *text) {
    const char *source = editor->workunit->source.text;
    const bool follows_word = isalpha((unsigned char)source[start - 1]);
    const bool leads_word = isalpha((unsigned char)source[end]) || source[end] == '_';
    return replace(editor, start, end, follows_word ? " " : "") && append_text(editor, text) &&
           append_text(editor, leads_word ? " " : "");
}

static bool replace_range(Editor *editor, const Clause *trials) {
    char range[64];
    snprintf(range, sizeof range, "%" PRId64 " from %" PRId64, editor->count, editor->first);
    return require_trial_range(editor->first, editor->count, editor->error) &&
           replace_word(editor, trials->value->start,
                        (trials->first_trial ? trials->first_trial : trials->value)->end, range);
}

static bool replace_portion(Editor *editor, const Node *portion) {
    return !portion || replace_word(editor, portion->start, portion->end,
                                    number_text(node_number(portion)).text);
}

static bool edit_clause(Editor *editor, const Clause *clause) {
    const Node *value = clause->value;
    switch (clause->kind) {
    case CLAUSE_TRIALS:
        return replace_range(editor, clause) && replace_portion(editor, clause->portion);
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
    return replace_portion(editor, clause->portion) && replace_loads(editor, value);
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
    Editor editor = {workunit,
                     array_names,
                     first,
                     count,
                     allocate(workunit->known_count, sizeof(Digest), error),
                     .copied = source_start(source),
                     .error = error};
    bool edited = editor.slices != NULL;
    for (size_t i = 0; edited && i < workunit->syntax.written_count; i++) {
        edited = edit_clause(&editor, &workunit->syntax.written[i]);
    }
    free(editor.slices);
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
                         .series = known->series,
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

const Entries *series_entries(const Series *series, int64_t first_trial, int64_t *first) {
    *first = first_trial - series->first;
    return &series->entries;
}
