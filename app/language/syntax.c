#include "language/syntax.h"

#include <stdlib.h>
#include <string.h>

const char *const clause_words[CLAUSE_KINDS] = {
    [CLAUSE_ASSIGNMENT] = "=", [CLAUSE_LOCKSTEP] = "lockstep", [CLAUSE_PARAM] = "param",
    [CLAUSE_SEED] = "seed",    [CLAUSE_REPEAT] = "repeat",     [CLAUSE_TRIALS] = "trials",
    [CLAUSE_END] = "end",      [CLAUSE_OUTPUT] = "output",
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
        Name role = {.statement = kind, .reserved = true};
        entered = kind == CLAUSE_ASSIGNMENT || enter_word(syntax, clause_words[kind], &role, error);
    }
    for (int form = 0; entered && form < FORM_COUNT; form++) {
        Name role = {.function = form, .reserved = form_rules[form].family == FAMILY_CAST};
        entered = form_rules[form].notation != NOTATION_CALL ||
                  enter_word(syntax, form_rules[form].word, &role, error);
    }
    return entered;
}

void syntax_free(Syntax *syntax) {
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

void node_set_number(Node *node, Number number) {
    node->meaning = MEANING_CONSTANT;
    node->shape = scalar_shape(number.type);
    node->bits = number_bits(number);
}
