// Parses expressions, with Python's precedence. The depth of the tree is bounded here, so that
// every later pass may recurse.
#include "base/numbers.h"
#include "language/hints.h"
#include "language/parser.h"

#include <string.h>

// A higher precedence binds more tightly.
typedef enum Precedence {
    PRECEDENCE_NONE = 0,
    PRECEDENCE_COMPARISON = 1,
    PRECEDENCE_OR = 2,
    PRECEDENCE_XOR = 3,
    PRECEDENCE_AND = 4,
    PRECEDENCE_SHIFT = 5,
    PRECEDENCE_SUM = 6,
    PRECEDENCE_TERM = 7,
    PRECEDENCE_UNARY = 8,
} Precedence;

typedef struct Operator {
    Form form;
    Precedence precedence;
} Operator;

// By token. Any other token has PRECEDENCE_NONE.
static const Operator binary_operators[TOKEN_KINDS] = {
    ['<'] = {FORM_LESS, PRECEDENCE_COMPARISON},
    ['>'] = {FORM_GREATER, PRECEDENCE_COMPARISON},
    [TOKEN_LESS_EQUAL] = {FORM_LESS_EQUAL, PRECEDENCE_COMPARISON},
    [TOKEN_GREATER_EQUAL] = {FORM_GREATER_EQUAL, PRECEDENCE_COMPARISON},
    [TOKEN_EQUAL] = {FORM_EQUAL, PRECEDENCE_COMPARISON},
    [TOKEN_NOT_EQUAL] = {FORM_NOT_EQUAL, PRECEDENCE_COMPARISON},
    ['|'] = {FORM_OR, PRECEDENCE_OR},
    ['^'] = {FORM_XOR, PRECEDENCE_XOR},
    ['&'] = {FORM_AND, PRECEDENCE_AND},
    [TOKEN_SHIFT_LEFT] = {FORM_SHIFT_LEFT, PRECEDENCE_SHIFT},
    [TOKEN_SHIFT_RIGHT] = {FORM_SHIFT_RIGHT, PRECEDENCE_SHIFT},
    ['+'] = {FORM_ADD, PRECEDENCE_SUM},
    ['-'] = {FORM_SUBTRACT, PRECEDENCE_SUM},
    ['*'] = {FORM_MULTIPLY, PRECEDENCE_TERM},
    ['@'] = {FORM_PRODUCT, PRECEDENCE_TERM},
    ['/'] = {FORM_DIVIDE, PRECEDENCE_TERM},
    ['%'] = {FORM_MODULO, PRECEDENCE_TERM},
    [TOKEN_FLOOR_DIVIDE] = {FORM_FLOOR_DIVIDE, PRECEDENCE_TERM},
};

static bool parse_unary(Lexer *lexer, Node **node);

static Hint hint_for_token(const Lexer *lexer) {
    const Token *token = &lexer->token;
    const char *text = lexer->source->text;
    if (token->kind == TOKEN_NAME) {
        Hint hint = hint_for_word(lexer->syntax, token->name->text, ROLE_VALUE);
        bool in_list =
            lexer->bracket_count > 0 && text[lexer->brackets[lexer->bracket_count - 1]] == '[';
        return in_list && !hint.text[0] ? (Hint){"; commas separate the entries"} : hint;
    }
    switch (token->kind) {
    case TOKEN_NUMBER:
        return lexer->bracket_count ? (Hint){"; commas separate the entries"} : (Hint){""};
    case TOKEN_END_OF_LINE: return (Hint){"; a line goes on only while a bracket is open"};
    case '=': return (Hint){"; write == to compare"};
    case ',': return (Hint){"; there are no tuples, and the decimal sign is a point"};
    case '+': return (Hint){"; leave out a leading +"};
    case '&':
    case '|':
    case '~': return hint_for_sign(text + token->start);
    default: return (Hint){""};
    }
}

bool refuse_token(Lexer *lexer, const char *wanted) {
    const Token *token = &lexer->token;
    const SourceText *source = lexer->source;
    bool at_end = token->kind == TOKEN_END_OF_FILE;
    if (lexer->bracket_count > 0 && (at_end || (token->starts_line && token->kind == TOKEN_NAME))) {
        int32_t bracket = lexer->brackets[lexer->bracket_count - 1];
        return at_end ? refuse(lexer, bracket, "this '%c' is never closed", source->text[bracket])
                      : refuse(lexer, bracket, "this '%c' is still open at '%s' on line %d",
                               source->text[bracket], token->name->text,
                               source_line(source, token->start));
    }
    if (at_end || token->kind == TOKEN_END_OF_LINE) {
        return refuse(lexer, lexer->previous_end, "expected %s before the end of the line%s",
                      wanted, hint_for_token(lexer).text);
    }
    return refuse(lexer, token->start, "expected %s, not '%s'%s", wanted,
                  source_quote(source, token->start, token->end).text, hint_for_token(lexer).text);
}

bool start_node(Lexer *lexer, Form form, Node **node) {
    *node = syntax_node(lexer->syntax, lexer->error);
    if (!*node) {
        return false;
    }
    const Token *token = &lexer->token;
    **node = (Node){.form = form, .start = token->start, .at = token->start, .end = token->end};
    return true;
}

bool wrap_node(Lexer *lexer, Form form, Node **node) {
    Node *operand = *node;
    if (!start_node(lexer, form, node)) {
        return false;
    }
    (*node)->operands = operand;
    (*node)->start = operand->start;
    return true;
}

bool finish_node(Lexer *lexer, Node *node) {
    node->end = lexer->previous_end;
    for (const Node *operand = node->operands; operand; operand = operand->next) {
        node->depth = (uint16_t)larger(node->depth, operand->depth + 1);
    }
    return node->depth <= MAX_EXPRESSION_DEPTH || refuse_depth(lexer, node->at);
}

bool expect_token(Lexer *lexer, int kind, const char *wanted) {
    return lexer->token.kind == kind ? lexer_advance(lexer) : refuse_token(lexer, wanted);
}

static bool parse_argument(Lexer *lexer, const Node *call, Node **node) {
    if (!parse_expression(lexer, node)) {
        return false;
    }
    Node *keyword = *node;
    if (keyword->form != FORM_NAME || lexer->token.kind != '=') {
        return true;
    }
    if (!form_loads_dense(call->form) &&
        strcmp(keyword->name->text, form_rules[FORM_AXIS].word) != 0) {
        return refuse(lexer, keyword->at, "only 'axis' is given by name; leave out '%s='",
                      keyword->name->text);
    }
    keyword->form = form_loads_dense(call->form) ? FORM_KEYWORD : FORM_AXIS;
    return lexer_advance(lexer) && parse_expression(lexer, &keyword->operands) &&
           finish_node(lexer, keyword);
}

// From an opening bracket to after its partner.
static bool parse_operands(Lexer *lexer, Node *node, int closing) {
    if (!lexer_advance(lexer)) {
        return false;
    }
    for (Node **link = &node->operands; lexer->token.kind != closing; link = &(*link)->next) {
        if (!(closing == ')' ? parse_argument(lexer, node, link) : parse_expression(lexer, link))) {
            return false;
        }
        if (lexer->token.kind != closing &&
            !expect_token(lexer, ',', closing == ')' ? "',' or ')'" : "',' or ']'")) {
            return false;
        }
    }
    return lexer_advance(lexer) && finish_node(lexer, node);
}

static bool parse_word(Lexer *lexer, Node **node) {
    Name *name = lexer->token.name;
    if (name->reserved && !name->function) {
        return refuse_token(lexer, "a value");
    }
    if (!start_node(lexer, name->reserved ? FORM_TYPE : FORM_NAME, node) || !lexer_advance(lexer)) {
        return false;
    }
    (*node)->name = name;
    if (lexer->token.kind != '(') {
        return true;
    }
    if (name->def != NONE) {
        (*node)->form = FORM_CALL;
        return parse_operands(lexer, *node, ')');
    }
    if (!name->function && lexer->open_def != NONE &&
        lexer->syntax->written[lexer->open_def].name == name) {
        return refuse(lexer, (*node)->at, "a function cannot call itself; use a 'repeat'");
    }
    if (!name->function && name->assignments > 0) {
        return refuse(lexer, (*node)->at, "'%s' is not a function; an element is %s[row, col]",
                      name->text, name->text);
    }
    if (!name->function) {
        return refuse(lexer, (*node)->at, "unknown function '%s'%s", name->text,
                      hint_for_word(lexer->syntax, name->text, ROLE_FUNCTION).text);
    }
    (*node)->form = name->function;
    return parse_operands(lexer, *node, ')');
}

static bool parse_parentheses(Lexer *lexer, Node **node) {
    int32_t start = lexer->token.start;
    if (!lexer_advance(lexer) || !parse_expression(lexer, node) ||
        !expect_token(lexer, ')', "')'")) {
        return false;
    }
    (*node)->start = start;
    (*node)->end = lexer->previous_end;
    return true;
}

static bool parse_number(Lexer *lexer, Node **node) {
    if (!start_node(lexer, FORM_NUMBER, node)) {
        return false;
    }
    node_set_number(*node, lexer->token.number);
    return lexer_advance(lexer);
}

static bool at_two_to_the_63(const Lexer *lexer) {
    const Token *token = &lexer->token;
    return token->kind == TOKEN_NUMBER && token->number.type == TYPE_I64 &&
           token->number.integer == INT64_MIN;
}

static bool parse_atom(Lexer *lexer, Node **node) {
    switch (lexer->token.kind) {
    case TOKEN_NAME: return parse_word(lexer, node);
    case '(': return parse_parentheses(lexer, node);
    case '[': return start_node(lexer, FORM_LIST, node) && parse_operands(lexer, *node, ']');
    case TOKEN_NUMBER:
        if (at_two_to_the_63(lexer)) {
            refuse_large_integer(lexer, lexer->token.start);
            return false;
        }
        return parse_number(lexer, node);
    case TOKEN_TEXT:
        if (!start_node(lexer, FORM_TEXT, node)) {
            return false;
        }
        (*node)->name = lexer->token.name;
        return lexer_advance(lexer);
    default: refuse_token(lexer, "a value"); return false;
    }
}

static bool parse_bound(Lexer *lexer, Node **node) {
    int kind = lexer->token.kind;
    if (kind == TOKEN_NAME && lexer->token.name->statement == CLAUSE_END &&
        !lexer->token.starts_line) {
        return refuse(lexer, lexer->token.start,
                      "'end' is not an index; -1 is the last place, and 'lo:' runs to the end");
    }
    return kind == ':' || kind == ',' || kind == ']' ? start_node(lexer, FORM_OMITTED, node)
                                                     : parse_expression(lexer, node);
}

static bool parse_subscript(Lexer *lexer, Node **node) {
    if (!parse_bound(lexer, node)) {
        return false;
    }
    if (lexer->token.kind != ':') {
        return (*node)->form != FORM_OMITTED || refuse_token(lexer, "an index or a slice");
    }
    if (!wrap_node(lexer, FORM_SLICE, node) || !lexer_advance(lexer) ||
        !parse_bound(lexer, &(*node)->operands->next)) {
        return false;
    }
    if (lexer->token.kind == ':') {
        return refuse(lexer, lexer->token.start,
                      "a slice has no step; write flipud(A) or fliplr(A) to reverse, or an index "
                      "such as 2 * col_index(1, n)");
    }
    return finish_node(lexer, *node);
}

bool parse_index(Lexer *lexer, Node **node) {
    Node *matrix = *node;
    if (!wrap_node(lexer, FORM_INDEX, node) || !lexer_advance(lexer) ||
        !parse_subscript(lexer, &matrix->next)) {
        return false;
    }
    if (lexer->token.kind == ']') {
        return refuse(lexer, lexer->token.start,
                      "a matrix takes two indices, as in A[i, j], A[i, :] or v[0, j]");
    }
    return expect_token(lexer, ',', "','") && parse_subscript(lexer, &matrix->next->next) &&
           expect_token(lexer, ']', "']' after two indices") && finish_node(lexer, *node);
}

static bool refuse_attribute(Lexer *lexer, const Node *dot) {
    const Token *token = &lexer->token;
    if (token->kind != TOKEN_NAME) {
        return refuse(lexer, dot->at, "only T and dtype may follow a dot%s",
                      hint_for_sign(lexer->source->text + dot->at).text);
    }
    const char *word = token->name->text;
    if (token->name->function) {
        return refuse(lexer, dot->at, "only T and dtype may follow a dot; write %s(%s)", word,
                      form_rules[token->name->function].params);
    }
    return refuse(lexer, dot->at, "only T and dtype may follow a dot%s",
                  hint_for_word(lexer->syntax, word, ROLE_FUNCTION).text);
}

static bool parse_attribute(Lexer *lexer, Node **node) {
    if (!wrap_node(lexer, FORM_TRANSPOSE, node) || !lexer_advance(lexer)) {
        return false;
    }
    const char *word = lexer->token.kind == TOKEN_NAME ? lexer->token.name->text : "";
    if (strcmp(word, "dtype") == 0) {
        (*node)->form = FORM_DTYPE;
    } else if (strcmp(word, "T") != 0) {
        return refuse_attribute(lexer, *node);
    }
    return lexer_advance(lexer) && finish_node(lexer, *node);
}

static bool parse_power(Lexer *lexer, Node **node) {
    if (!parse_atom(lexer, node)) {
        return false;
    }
    while (lexer->token.kind == '[' || lexer->token.kind == '.') {
        if (!(lexer->token.kind == '[' ? parse_index(lexer, node) : parse_attribute(lexer, node))) {
            return false;
        }
    }
    return lexer->token.kind != TOKEN_POWER ||
           (wrap_node(lexer, FORM_POWER, node) && lexer_advance(lexer) &&
            parse_unary(lexer, &(*node)->operands->next) && finish_node(lexer, *node));
}

static bool parse_negation(Lexer *lexer, Node **node) {
    const Form form = lexer->token.kind == '-' ? FORM_NEGATE : FORM_INVERT;
    if (!start_node(lexer, form, node) || !lexer_advance(lexer)) {
        return false;
    }
    if (form == FORM_NEGATE && at_two_to_the_63(lexer)) {
        (*node)->form = FORM_NUMBER;
        node_set_number(*node, lexer->token.number);
        return lexer_advance(lexer) && finish_node(lexer, *node);
    }
    return parse_unary(lexer, &(*node)->operands) && finish_node(lexer, *node);
}

// Chains of `-`, `~` and `**` recurse without a bracket, so they are counted here.
static bool parse_unary(Lexer *lexer, Node **node) {
    if (lexer->open_operands > 2 * MAX_EXPRESSION_DEPTH) {
        refuse_depth(lexer, lexer->token.start);
        return false;
    }
    lexer->open_operands++;
    bool parsed = lexer->token.kind == '-' || lexer->token.kind == '~' ? parse_negation(lexer, node)
                                                                       : parse_power(lexer, node);
    lexer->open_operands--;
    return parsed;
}

// An expression whose operators bind at least as tightly as `least`.
static bool parse_binary(Lexer *lexer, Precedence least, Node **node) {
    if (!parse_unary(lexer, node)) {
        return false;
    }
    for (Precedence previous = PRECEDENCE_NONE;;) {
        Operator next = binary_operators[lexer->token.kind];
        if (next.precedence < least) {
            return true;
        }
        if (previous == PRECEDENCE_COMPARISON) {
            return refuse(lexer, lexer->token.start,
                          "comparisons do not chain; write (a < b) * (b < c)");
        }
        if (!wrap_node(lexer, next.form, node) || !lexer_advance(lexer) ||
            !parse_binary(lexer, next.precedence + 1, &(*node)->operands->next) ||
            !finish_node(lexer, *node)) {
            return false;
        }
        previous = next.precedence;
    }
}

bool parse_expression(Lexer *lexer, Node **node) {
    return parse_binary(lexer, PRECEDENCE_COMPARISON, node);
}
