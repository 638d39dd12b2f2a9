// Matrices whose values are known before the run: literals, and the files that `load` reads.
#include "base/file.h"
#include "base/memory.h"
#include "base/numbers.h"
#include "base/system.h"
#include "formats/load.h"
#include "language/checker.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

Known *add_known(Checker *checker) {
    Workunit *workunit = checker->workunit;
    if (!reserve(&workunit->knowns, &workunit->known_capacity, workunit->known_count + 1,
                 sizeof(Known), checker->error)) {
        return NULL;
    }
    Known *known = &workunit->knowns[workunit->known_count++];
    *known = (Known){.factors = {NONE, NONE}};
    return known;
}

static void use_known(const Checker *checker, Node *node, int32_t index) {
    const Known *known = &checker->workunit->knowns[index];
    node->meaning = known->sparse ? MEANING_SPARSE : known->series ? MEANING_ENTRY : MEANING_MATRIX;
    node->matrix = index;
    node->transposed = false;
    node->shape =
        (Shape){(int32_t)known->matrix.rows, (int32_t)known->matrix.cols, known->matrix.type,
                known->series && known->series->entries.header.rank == 1};
}

static uint64_t *store_row(const Node *row, Type type, uint64_t *to) {
    for (const Node *entry = row->operands; entry; entry = entry->next) {
        *to++ = number_bits(number_cast(node_number(entry), type));
    }
    return to;
}

// All copies of a text of the library share its lists. Only the latest Knowns are searched.
static int32_t find_twin(const Workunit *workunit, const Matrix *list) {
    enum { SEARCHED = 16 };
    const int32_t count = (int32_t)workunit->known_count;
    for (int32_t i = (int32_t)larger(0, count - SEARCHED); i < count; i++) {
        const Matrix *other = &workunit->knowns[i].matrix;
        if (other->data && !workunit->knowns[i].is_input && other->type == list->type &&
            other->rows == list->rows && other->cols == list->cols &&
            memcmp(other->data, list->data, matrix_bytes(list)) == 0) {
            return i;
        }
    }
    return NONE;
}

bool add_literal(Checker *checker, Node *node) {
    const bool nested = list_is_nested(node);
    Matrix list;
    if (!matrix_create(&list, node->shape.type, node->shape.rows, node->shape.cols,
                       checker->error)) {
        return false;
    }
    uint64_t *to = list.data;
    for (const Node *row = nested ? node->operands : node; row; row = nested ? row->next : NULL) {
        to = store_row(row, list.type, to);
    }
    const int32_t twin = in_library(checker) ? find_twin(checker->workunit, &list) : NONE;
    Known *known = twin == NONE ? add_known(checker) : NULL;
    if (known) {
        known->matrix = list;
    } else {
        matrix_free(&list);
    }
    if (known || twin != NONE) {
        use_known(checker, node, known ? (int32_t)checker->workunit->known_count - 1 : twin);
    }
    return known || twin != NONE;
}

static bool add_input(Checker *checker, Name *name) {
    Workunit *workunit = checker->workunit;
    if (!reserve(&workunit->inputs, &workunit->input_capacity, workunit->input_count + 1,
                 sizeof(Input), checker->error)) {
        return false;
    }
    Input input = {.name = name, .path = locate_input(checker, name), .last_known = NONE};
    if (!input.path) {
        return false;
    }
    name->input = (int32_t)workunit->input_count;
    workunit->inputs[workunit->input_count++] = input;
    return true;
}

// The arguments that say how to read a table, and those that `split` gives a part's load_each.
typedef struct Keywords {
    Reading reading;
    TableOptions options;
    int64_t *columns; // owns those of `options`
    unsigned seen;    // a bit for each Keyword
} Keywords;

typedef enum Keyword {
    HEADER,
    FOOTER,
    LABELS,
    COLUMNS,
    MISSING,
    SEPARATOR,
    DECIMAL,
    WHOLE,
    SLICE,
    FIRST
} Keyword;

enum { TABLE_KEYWORDS = (1 << WHOLE) - 1, PART_KEYWORDS = 7 << WHOLE };

static const char *const keyword_names[] = {
    [HEADER] = "header",   [FOOTER] = "footer",       [LABELS] = "labels",   [COLUMNS] = "columns",
    [MISSING] = "missing", [SEPARATOR] = "separator", [DECIMAL] = "decimal", [WHOLE] = "whole",
    [SLICE] = "slice",     [FIRST] = "first",
};

static bool check_amount(Checker *checker, Node *value, const char *what, int64_t *amount) {
    if (!check_integer(checker, value, what)) {
        return false;
    }
    *amount = node_integer(value);
    return (*amount >= 0 && *amount <= MAX_DIMENSION) ||
           refuse(checker, value->start, "%s must be from 0 to 2^31-1", what);
}

static bool check_columns(Checker *checker, const Node *list, Keywords *keywords) {
    if (list->form != FORM_LIST || !list->operands) {
        return refuse(checker, list->start,
                      "list the columns in brackets, counted from 0, as in columns=[0, 2]");
    }
    size_t capacity = 0;
    for (Node *entry = list->operands; entry; entry = entry->next) {
        size_t place = (size_t)keywords->options.column_count++;
        if (!reserve(&keywords->columns, &capacity, place + 1, sizeof(int64_t), checker->error) ||
            !check_amount(checker, entry, "a column", &keywords->columns[place])) {
            return false;
        }
    }
    keywords->options.columns = keywords->columns;
    return true;
}

static bool check_missing(Checker *checker, Node *value, TableOptions *options) {
    if (value->form == FORM_NAME && strcmp(value->name->text, "nan") == 0) {
        node_set_number(value, float_number(NAN));
    } else if (!check_expression(checker, value)) {
        return false;
    }
    if (!node_is_constant(value)) {
        return refuse(checker, value->start,
                      "missing is the value for empty cells, NA, n/a and ?: a constant, or nan");
    }
    Number number = node_number(value);
    bool whole = number.type == TYPE_I64;
    options->has_missing = true;
    options->missing = (Decimal){.value = number_cast(number, TYPE_F64).real,
                                 .integer = whole ? number.integer : 0,
                                 .whole = whole,
                                 .fits = whole};
    return true;
}

// The one character of a string, or 0. A string cannot hold a tab, so `\t` stands for it here.
static char mark_of(const Node *value) {
    const char *text = value->meaning == MEANING_TEXT ? value->text->text : "";
    return strcmp(text, "\\t") == 0 ? '\t' : strlen(text) == 1 ? text[0] : '\0';
}

static bool check_separator(Checker *checker, Node *value, char *mark) {
    if (!check_expression(checker, value)) {
        return false;
    }
    *mark = mark_of(value);
    return (*mark && !isalnum((unsigned char)*mark) && !strchr("+-.#%", *mark)) ||
           refuse(checker, value->start,
                  "a separator is one sign that no number or comment has, as in separator=\"|\"; "
                  "or \"\\t\" for a tab, or \" \" for any run of spaces and tabs");
}

static bool check_decimal(Checker *checker, Node *value, char *mark) {
    if (!check_expression(checker, value)) {
        return false;
    }
    *mark = mark_of(value);
    return *mark == '.' || *mark == ',' ||
           refuse(checker, value->start, "write decimal=\".\" or decimal=\",\"");
}

static bool check_hash_text(Checker *checker, Node *value, const char **hash) {
    if (!check_expression(checker, value)) {
        return false;
    }
    *hash = value->meaning == MEANING_TEXT ? value->text->text : "";
    return (strlen(*hash) == DIGEST_DIGITS && strspn(*hash, "0123456789abcdef") == DIGEST_DIGITS) ||
           refuse(checker, value->start, "expected a hash of 64 digits, as `split` writes it");
}

static bool check_first_entry(Checker *checker, Node *value, int64_t *first) {
    if (!check_integer(checker, value, "first")) {
        return false;
    }
    *first = node_integer(value);
    return (*first >= 0 && *first < TRIAL_LIMIT) ||
           refuse(checker, value->start, "first must be the number of a trial");
}

static bool check_keyword(Checker *checker, Form load, const Node *argument, Keywords *keywords) {
    const char *name = argument->name->text;
    int keyword = 0;
    while (keyword < COUNT_OF(keyword_names) && strcmp(name, keyword_names[keyword]) != 0) {
        keyword++;
    }
    keyword = keyword >= WHOLE && load != FORM_LOAD_EACH ? COUNT_OF(keyword_names) : keyword;
    if (keywords->seen & (1U << keyword)) {
        return refuse(checker, argument->at, "'%s' is given twice", name);
    }
    keywords->seen |= 1U << keyword;
    TableOptions *options = &keywords->options;
    Node *value = argument->operands;
    switch ((Keyword)keyword) {
    case HEADER: return check_amount(checker, value, name, &options->header);
    case FOOTER: return check_amount(checker, value, name, &options->footer);
    case LABELS: return check_amount(checker, value, name, &options->labels);
    case COLUMNS: return check_columns(checker, value, keywords);
    case MISSING: return check_missing(checker, value, options);
    case SEPARATOR: return check_separator(checker, value, &options->separator);
    case DECIMAL: return check_decimal(checker, value, &options->decimal);
    case WHOLE: return check_hash_text(checker, value, &keywords->reading.whole);
    case SLICE: return check_hash_text(checker, value, &keywords->reading.slice);
    case FIRST: return check_first_entry(checker, value, &keywords->reading.first);
    }
    return refuse(checker, argument->at,
                  "%s has no '%s='; after the file and its type it takes header=, footer=, "
                  "labels=, columns=, missing=, separator= and decimal=",
                  form_rules[load].word, name);
}

// Whether two checked lists of load's arguments, from the type on, say the same.
static bool same_arguments(const Node *a, const Node *b) {
    for (; a && b; a = a->next, b = b->next) {
        bool same = a->meaning != b->meaning     ? false
                    : a->meaning == MEANING_TEXT ? a->text == b->text
                    : a->meaning == MEANING_TYPE ? a->shape.type == b->shape.type
                    : node_is_constant(a)
                        ? a->shape.type == b->shape.type && a->bits == b->bits
                        : a->name == b->name && same_arguments(a->operands, b->operands);
        if (!same) {
            return false;
        }
    }
    return a == b;
}

void note_loading(Workunit *workunit, uint64_t bytes, uint64_t passing_bytes) {
    workunit->loaded_bytes += bytes;
    const uint64_t peak = workunit->loaded_bytes + passing_bytes;
    workunit->loading_bytes = peak > workunit->loading_bytes ? peak : workunit->loading_bytes;
}

static bool read_dense(Checker *checker, const Reading *reading, Known *known) {
    FileTraits traits;
    if (!matrix_load(reading->path, reading->name, reading->type, reading->table, &known->matrix,
                     &traits, checker->error)) {
        return false;
    }
    note_loading(checker->workunit, matrix_bytes(&known->matrix), traits.extra_bytes);
    known->one_dimensional = traits.one_dimensional;
    known->boolean = traits.boolean;
    return true;
}

// Sorting the entries takes a second copy of them, and the file's own arrays may take a third.
static bool read_sparse(Checker *checker, const Reading *reading, Known *known) {
    Sparse *sparse = known->sparse = allocate(1, sizeof *sparse, checker->error);
    if (!sparse ||
        !sparse_load(reading->path, reading->name, reading->type, sparse, checker->error)) {
        return false;
    }
    const uint64_t bytes = sparse->capacity * sizeof(SparseEntry);
    note_loading(checker->workunit, bytes, 2 * bytes);
    known->matrix = (Matrix){sparse->type, sparse->rows, sparse->cols, NULL};
    return true;
}

static bool read_input(Checker *checker, Input *input, const Node *load, Reading reading) {
    reading.name = input->name->text;
    reading.path = input->path;
    if (strchr(reading.name, '\\') && !file_exists(input->path)) {
        return fail(checker->error, CAUSE_INPUT, "cannot find %s; write / between folders",
                    reading.name);
    }
    const Type type = load_type(load) ? load_type(load)->shape.type : TYPE_F64;
    reading.type = load_type(load) ? &type : NULL;
    reading.member = load_member(load) ? load_member(load)->text->text : NULL;
    Known *known = add_known(checker);
    if (!known || !(known->digest = allocate(1, sizeof(Digest), checker->error)) ||
        !(load->form == FORM_LOAD_SPARSE ? read_sparse
          : load->form == FORM_LOAD_EACH ? read_series
          : reading.member               ? read_member
                                         : read_dense)(checker, &reading, known)) {
        return false;
    }
    known->is_input = true;
    known->load_form = load->form;
    known->arguments = load->operands->next;
    known->earlier = input->last_known;
    input->last_known = (int32_t)checker->workunit->known_count - 1;
    return true;
}

// Each file is read once for each type and set of arguments that is asked of it.
static int32_t find_loaded(Checker *checker, const Node *load, const Reading *reading) {
    Name *name = load->operands->text;
    if (name->input == NONE && !add_input(checker, name)) {
        return NONE;
    }
    Input *input = &checker->workunit->inputs[name->input];
    const Known *knowns = checker->workunit->knowns;
    for (int32_t index = input->last_known; index != NONE; index = knowns[index].earlier) {
        if (knowns[index].load_form == load->form &&
            same_arguments(knowns[index].arguments, load->operands->next)) {
            return index;
        }
    }
    return read_input(checker, input, load, *reading) ? input->last_known : NONE;
}

static bool load_with(Checker *checker, Node *node, Keywords *keywords) {
    for (const Node *argument = node->operands; argument; argument = argument->next) {
        if (argument->form == FORM_KEYWORD &&
            !check_keyword(checker, node->form, argument, keywords)) {
            return false;
        }
    }
    if (keywords->seen & PART_KEYWORDS && ~keywords->seen & PART_KEYWORDS) {
        return refuse(checker, node->at,
                      "whole=, slice= and first= go together, as `split` writes them");
    }
    keywords->reading.table = keywords->seen & TABLE_KEYWORDS ? &keywords->options : NULL;
    int32_t index = find_loaded(checker, node, &keywords->reading);
    if (index == NONE) {
        source_locate(checker->source, node->operands->start, checker->error);
        return false;
    }
    use_known(checker, node, index);
    return true;
}

static bool load_placeholder(Checker *checker, Node *node) {
    Known *known = add_known(checker);
    if (known) {
        known->placeholder = &checker->options->placeholders[node->operands->text->text[0] - '0'];
        known->matrix = *known->placeholder;
        use_known(checker, node, (int32_t)checker->workunit->known_count - 1);
    }
    return known != NULL;
}

bool check_load(Checker *checker, Node *node) {
    Node *file = node->operands;
    if (!check_expression(checker, file)) {
        return false;
    }
    if (file->meaning != MEANING_TEXT) {
        return refuse(checker, file->start,
                      "%s needs a file's name in double quotes, or a param that holds one",
                      node->name->text);
    }
    if (checker->options->placeholders) {
        return load_placeholder(checker, node);
    }
    Keywords keywords = {.options = NO_TABLE_OPTIONS};
    bool loaded = load_with(checker, node, &keywords);
    free(keywords.columns);
    return loaded;
}
