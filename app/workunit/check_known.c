// Matrices whose values are known before the run: literals, and the files that `load` reads.
#include "base/file.h"
#include "base/memory.h"
#include "formats/load.h"
#include "workunit/checker.h"

#include <string.h>

// The next free entry, zeroed, or NULL.
static Known *add_known(Checker *checker) {
    Workunit *workunit = checker->workunit;
    if (!reserve(&workunit->knowns, &workunit->known_capacity, workunit->known_count + 1,
                 sizeof(Known), checker->error)) {
        return NULL;
    }
    Known *known = &workunit->knowns[workunit->known_count++];
    *known = (Known){.last_use = NONE};
    return known;
}

static bool use_known(Checker *checker, Node *node, int32_t index) {
    Known *known = &checker->workunit->knowns[index];
    known->last_use = checker->measuring ? known->last_use : checker->clause;
    node->meaning = MEANING_MATRIX;
    node->matrix = index;
    return set_shape(checker, node, known->matrix.rows, known->matrix.cols, known->matrix.type);
}

// Counts the entries of a row, and notes whether any is a float.
static bool check_row(Checker *checker, const Node *row, int64_t *count, Type *type) {
    if (row->form != FORM_LIST) {
        return refuse(checker, row->start, "expected a row in brackets, as in [[1, 2], [3, 4]]");
    }
    *count = 0;
    for (Node *entry = row->operands; entry; entry = entry->next, ++*count) {
        if (!check_value(checker, entry)) {
            return false;
        }
        if (!node_is_constant(entry)) {
            return refuse(
                checker, entry->start,
                "an entry in brackets must be a constant, as in [1, 2] or [[1, 2], [3, 4]]");
        }
        *type = entry->shape.type == TYPE_F64 ? TYPE_F64 : *type;
    }
    return *count > 0 || refuse(checker, row->start, "a matrix cannot be empty");
}

static uint64_t *store_row(const Node *row, Type type, uint64_t *to) {
    for (const Node *entry = row->operands; entry; entry = entry->next) {
        *to++ = number_bits(number_cast(node_number(entry), type));
    }
    return to;
}

bool check_literal(Checker *checker, Node *node) {
    bool nested = node->operands && node->operands->form == FORM_LIST;
    const Node *first_row = nested ? node->operands : node;
    Matrix matrix = {.type = TYPE_I64};
    for (const Node *row = first_row; row; row = nested ? row->next : NULL) {
        int64_t count = 0;
        if (!check_row(checker, row, &count, &matrix.type)) {
            return false;
        }
        if (matrix.rows++ > 0 && count != matrix.cols) {
            return refuse(checker, row->start, "this row has length %d, but the first has %d",
                          (int)count, (int)matrix.cols);
        }
        matrix.cols = count;
    }
    Known *known = add_known(checker);
    uint64_t *to = known ? allocate(1, matrix_bytes(&matrix), checker->error) : NULL;
    if (!to) {
        return false;
    }
    known->matrix = matrix;
    known->matrix.data = to;
    for (const Node *row = first_row; row; row = nested ? row->next : NULL) {
        to = store_row(row, matrix.type, to);
    }
    return use_known(checker, node, (int32_t)checker->workunit->known_count - 1);
}

static char *locate_input(Checker *checker, const char *name) {
    const WorkunitOptions *options = checker->options;
    if (options->plain_names && strpbrk(name, "/\\")) {
        error_set(checker->error, CAUSE_INPUT,
                  "an input must be a plain file name here, with no folder");
        return NULL;
    }
    return options->locate ? options->locate(options->locate_context, name, checker->error)
                           : path_beside(checker->source->path, name, checker->error);
}

static bool add_input(Checker *checker, Name *name) {
    Workunit *workunit = checker->workunit;
    if (!reserve(&workunit->inputs, &workunit->input_capacity, workunit->input_count + 1,
                 sizeof(Input), checker->error)) {
        return false;
    }
    Input input = {.name = name, .path = locate_input(checker, name->text)};
    if (!input.path) {
        return false;
    }
    for (int type = 0; type <= OWN_TYPE; type++) {
        input.loaded_as[type] = NONE;
    }
    name->input = (int32_t)workunit->input_count;
    workunit->inputs[workunit->input_count++] = input;
    return true;
}

static bool read_input(Checker *checker, Input *input, int type) {
    const char *name = input->name->text;
    if (strchr(name, '\\') && !file_exists(input->path)) {
        return fail(checker->error, CAUSE_INPUT, "cannot find %s; write / between folders", name);
    }
    Type wanted = type;
    FileTraits traits;
    Known *known = add_known(checker);
    if (!known || !(known->digest = allocate(1, sizeof(Digest), checker->error)) ||
        !matrix_load(input->path, name, type == OWN_TYPE ? NULL : &wanted, &known->matrix, &traits,
                     checker->error)) {
        return false;
    }
    known->one_dimensional = traits.one_dimensional;
    known->boolean = traits.boolean;
    int32_t index = (int32_t)checker->workunit->known_count - 1;
    input->loaded_as[type] = index;
    return true;
}

// Each file is read once for each type that is asked of it.
static int32_t find_loaded(Checker *checker, Name *name, int type) {
    if (name->input == NONE && !add_input(checker, name)) {
        return NONE;
    }
    Input *input = &checker->workunit->inputs[name->input];
    return input->loaded_as[type] != NONE || read_input(checker, input, type)
               ? input->loaded_as[type]
               : NONE;
}

bool check_load(Checker *checker, Node *node, int type) {
    Node *file = node->operands;
    if (!check_expression(checker, file)) {
        return false;
    }
    if (file->meaning != MEANING_TEXT) {
        return refuse(checker, file->start,
                      "load needs a file's name in double quotes, or a param that holds one");
    }
    int32_t index = find_loaded(checker, file->text, type);
    if (index == NONE) {
        source_locate(checker->source, file->start, checker->error);
        return false;
    }
    return use_known(checker, node, index);
}
