#include "language/syntax.h"

#include <stdlib.h>
#include <string.h>

const char *const clause_words[CLAUSE_KINDS] = {
    [CLAUSE_ASSIGNMENT] = "=",  [CLAUSE_LOCKSTEP] = "lockstep", [CLAUSE_PARAM] = "param",
    [CLAUSE_SEED] = "seed",     [CLAUSE_REPEAT] = "repeat",     [CLAUSE_TRIALS] = "trials",
    [CLAUSE_END] = "end",       [CLAUSE_OUTPUT] = "output",     [CLAUSE_DEF] = "def",
    [CLAUSE_RETURN] = "return",
};

Node *syntax_node(Syntax *syntax, Error *error) {
    return arena_allocate(&syntax->nodes, sizeof(Node), error);
}

static bool enter_word(Syntax *syntax, const char *word, const Name *role, Error *error) {
    Name *name = name_intern(&syntax->names, word, strlen(word), error);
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
    for (int kind = 0; entered && kind < CLAUSE_KINDS; kind++) {
        Name role = {.statement = kind, .reserved = kind != CLAUSE_DEF && kind != CLAUSE_RETURN};
        entered = kind == CLAUSE_ASSIGNMENT || enter_word(syntax, clause_words[kind], &role, error);
    }
    for (int form = 0; entered && form < FORM_COUNT; form++) {
        Name role = {.function = form,
                     .reserved = form_rules[form].family == FAMILY_CAST && form != FORM_ASTYPE};
        entered = form_rules[form].notation != NOTATION_CALL ||
                  enter_word(syntax, form_rules[form].word, &role, error);
    }
    return entered;
}

void syntax_free(Syntax *syntax) {
    free(syntax->written);
    free(syntax->clauses);
    arena_free(&syntax->nodes);
    name_table_free(&syntax->names);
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

int node_total(const Node *first) {
    int count = 0;
    for (; first; first = first->next) {
        count++;
    }
    return count;
}

const Node *sparse_operand(const Node *product) {
    const Node *left = product->operands;
    return left->meaning == MEANING_SPARSE         ? left
           : left->next->meaning == MEANING_SPARSE ? left->next
                                                   : NULL;
}

int sequence_axis(const Node *node) {
    const Node *axis = node->operands->next;
    return axis ? (int)node_integer(axis->operands) : node->operands->shape.rows == 1;
}

bool picks_a_block(const Node *node) {
    const Node *row = node->operands->next;
    return (row->form == FORM_SLICE || shape_elements(row->shape) == 1) &&
           (row->next->form == FORM_SLICE || shape_elements(row->next->shape) == 1);
}

void node_set_number(Node *node, Number number) {
    node->meaning = MEANING_CONSTANT;
    node->shape = scalar_shape(number.type);
    node->bits = number_bits(number);
}

const Node *load_member(const Node *load) {
    const Node *second = load->operands->next;
    return second && second->meaning == MEANING_TEXT ? second : NULL;
}

const Node *load_type(const Node *load) {
    const Node *type = (load_member(load) ? load_member(load) : load->operands)->next;
    return type && type->form != FORM_KEYWORD ? type : NULL;
}
