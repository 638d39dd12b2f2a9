// The words of the language, and the memory of a syntax tree.
#include "language/syntax.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define ELEMENTWISE_RULE(name, word, operands, domain, ...)                                        \
    [FORM_##name] = {                                                                              \
        word,         FAMILY_ELEMENTWISE, domain, operands, 0, (operands) == 1 ? "A" : "A, B",     \
        OPCODE_##name},

const FormRule form_rules[FORM_COUNT] = {
    OPERATORS(ELEMENTWISE_RULE) //
    FUNCTIONS(ELEMENTWISE_RULE) //
        [FORM_OMITTED] = {.word = "."},
    [FORM_AXIS] = {.word = "axis"},
    [FORM_SLICE] = {.word = "slice"},
    [FORM_LIST] = {.word = "list"},
    [FORM_INDEX] = {.word = "index", FAMILY_INDEX},
    [FORM_TRANSPOSE] = {.word = ".T", FAMILY_REARRANGEMENT},
    [FORM_POWER] = {.word = "**", FAMILY_POWER},
    [FORM_PRODUCT] = {.word = "@", FAMILY_PRODUCT},

    [FORM_F32] = {"f32", FAMILY_CAST, ANY_TYPE, 1, 0, "A"},
    [FORM_F64] = {"f64", FAMILY_CAST, ANY_TYPE, 1, 0, "A"},
    [FORM_I32] = {"i32", FAMILY_CAST, ANY_TYPE, 1, 0, "A"},
    [FORM_I64] = {"i64", FAMILY_CAST, ANY_TYPE, 1, 0, "A"},
    [FORM_WHERE] = {"where", FAMILY_WHERE, ANY_TYPE, 3, 0, "condition, A, B"},
    [FORM_ROWS] = {"rows", FAMILY_OTHER, ANY_TYPE, 1, 0, "A"},
    [FORM_COLS] = {"cols", FAMILY_OTHER, ANY_TYPE, 1, 0, "A"},
    [FORM_LOAD] = {"load", FAMILY_OTHER, ANY_TYPE, 1, FORM_TYPE, "\"file\""},
    [FORM_ZEROS] = {"zeros", FAMILY_PATTERN, ANY_TYPE, 2, FORM_TYPE, "rows, cols"},
    [FORM_ONES] = {"ones", FAMILY_PATTERN, ANY_TYPE, 2, FORM_TYPE, "rows, cols"},
    [FORM_IDENTITY] = {"identity", FAMILY_PATTERN, ANY_TYPE, 1, FORM_TYPE, "n"},
    [FORM_ROW_INDEX] = {"row_index", FAMILY_PATTERN, ANY_TYPE, 2, FORM_TYPE, "rows, cols"},
    [FORM_COL_INDEX] = {"col_index", FAMILY_PATTERN, ANY_TYPE, 2, FORM_TYPE, "rows, cols"},
    [FORM_UNIFORM] = {"uniform", FAMILY_RANDOM, FLOATS_ONLY, 2, FORM_TYPE, "rows, cols"},
    [FORM_NORMAL] = {"normal", FAMILY_RANDOM, FLOATS_ONLY, 2, FORM_TYPE, "rows, cols"},
    [FORM_RANDINT] = {"randint", FAMILY_RANDOM, ANY_TYPE, 4, FORM_TYPE, "rows, cols, low, high"},
    [FORM_FLIPUD] = {"flipud", FAMILY_REARRANGEMENT, ANY_TYPE, 1, 0, "A"},
    [FORM_FLIPLR] = {"fliplr", FAMILY_REARRANGEMENT, ANY_TYPE, 1, 0, "A"},
    [FORM_RESHAPE] = {"reshape", FAMILY_REARRANGEMENT, ANY_TYPE, 3, 0, "A, rows, cols"},
    [FORM_SUM] = {"sum", FAMILY_REDUCTION, ANY_TYPE, 1, FORM_AXIS, "A"},
    [FORM_MIN] = {"min", FAMILY_REDUCTION, ANY_TYPE, 1, FORM_AXIS, "A"},
    [FORM_MAX] = {"max", FAMILY_REDUCTION, ANY_TYPE, 1, FORM_AXIS, "A"},
    [FORM_MEAN] = {"mean", FAMILY_REDUCTION, FLOATS_ONLY, 1, FORM_AXIS, "A"},
    [FORM_NORM] = {"norm", FAMILY_REDUCTION, FLOATS_ONLY, 1, FORM_AXIS, "A"},
    [FORM_TRACE] = {"trace", FAMILY_REDUCTION, ANY_TYPE, 1, 0, "A"},
};

const char *const clause_words[CLAUSE_KINDS] = {
    [CLAUSE_ASSIGNMENT] = "=", [CLAUSE_LOCKSTEP] = "lockstep", [CLAUSE_PARAM] = "param",
    [CLAUSE_SEED] = "seed",    [CLAUSE_REPEAT] = "repeat",     [CLAUSE_TRIALS] = "trials",
    [CLAUSE_END] = "end",      [CLAUSE_OUTPUT] = "output",
};

enum { BLOCK_BYTES = 64 << 10, FIRST_SLOTS = 256 };

struct Block {
    Block *older;
    size_t used, size;
    char bytes[];
};

// Zeroed memory that never moves.
static void *take_memory(Syntax *syntax, size_t bytes, Error *error) {
    bytes = (size_t)round_up((int64_t)bytes, sizeof(uint64_t));
    Block *block = syntax->blocks;
    if (!block || block->size - block->used < bytes) {
        size_t size = (size_t)larger((int64_t)bytes, BLOCK_BYTES);
        block = allocate(1, sizeof *block + size, error);
        if (!block) {
            return NULL;
        }
        *block = (Block){.older = syntax->blocks, .size = size};
        syntax->blocks = block;
    }
    block->used += bytes;
    return block->bytes + block->used - bytes;
}

Node *syntax_node(Syntax *syntax, Error *error) {
    return take_memory(syntax, sizeof(Node), error);
}

static Name **find_slot(Name **names, size_t slots, const char *text, size_t length) {
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) {
        hash = hash_word(hash, (unsigned char)text[i]);
    }
    for (;; hash++) {
        Name **slot = &names[hash & (slots - 1)];
        if (!*slot ||
            ((size_t)(*slot)->length == length && memcmp((*slot)->text, text, length) == 0)) {
            return slot;
        }
    }
}

static bool grow_names(Syntax *syntax, Error *error) {
    size_t slots = syntax->name_slots ? 2 * syntax->name_slots : FIRST_SLOTS;
    Name **names = allocate(slots, sizeof(Name *), error);
    if (!names) {
        return false;
    }
    for (size_t i = 0; i < syntax->name_slots; i++) {
        Name *name = syntax->names[i];
        if (name) {
            *find_slot(names, slots, name->text, (size_t)name->length) = name;
        }
    }
    free(syntax->names);
    syntax->names = names;
    syntax->name_slots = slots;
    return true;
}

Name *syntax_name(Syntax *syntax, const char *text, size_t length, Error *error) {
    if (2 * syntax->name_count >= syntax->name_slots && !grow_names(syntax, error)) {
        return NULL;
    }
    Name **slot = find_slot(syntax->names, syntax->name_slots, text, length);
    if (*slot) {
        return *slot;
    }
    Name *name = take_memory(syntax, sizeof *name + length + 1, error);
    if (!name) {
        return NULL;
    }
    *name = (Name){.length = (int32_t)length, .defined_by = NONE, .output = NONE, .input = NONE};
    memcpy(name->text, text, length);
    name->text[length] = '\0';
    syntax->name_count++;
    return *slot = name;
}

static bool enter_word(Syntax *syntax, const char *word, const Name *role, Error *error) {
    Name *name = syntax_name(syntax, word, strlen(word), error);
    if (name) {
        name->function = role->function;
        name->statement = role->statement;
        name->reserved = role->reserved;
    }
    return name != NULL;
}

bool syntax_create(Syntax *syntax, Error *error) {
    *syntax = (Syntax){0};
    bool entered = enter_word(syntax, "as", &(Name){.reserved = true}, error) &&
                   enter_word(syntax, "from", &(Name){.reserved = true}, error);
    for (int kind = CLAUSE_LOCKSTEP; entered && kind < CLAUSE_KINDS; kind++) {
        Name role = {.statement = kind, .reserved = true};
        entered = enter_word(syntax, clause_words[kind], &role, error);
    }
    for (int form = FIRST_FUNCTION; entered && form < FORM_COUNT; form++) {
        Name role = {.function = form, .reserved = form_rules[form].family == FAMILY_CAST};
        entered = enter_word(syntax, form_rules[form].word, &role, error);
    }
    return entered;
}

void syntax_free(Syntax *syntax) {
    while (syntax->blocks) {
        Block *older = syntax->blocks->older;
        free(syntax->blocks);
        syntax->blocks = older;
    }
    free(syntax->clauses);
    free(syntax->names);
}

int32_t assignment_home(const Syntax *syntax, int32_t assignment) {
    while (syntax->clauses[assignment].home != assignment) { // at most once for each loop depth
        assignment = syntax->clauses[assignment].home;
    }
    return assignment;
}

Node *node_operand(const Node *node, int place) {
    Node *operand = node->operands;
    for (; operand && place > 0; place--) {
        operand = operand->next;
    }
    return operand;
}

void node_set_number(Node *node, Number number) {
    node->meaning = MEANING_CONSTANT;
    node->shape = scalar_shape(number.type);
    node->bits = number_bits(number);
}
