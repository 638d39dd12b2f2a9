// Parses statements. Outside a def, which of them may stand where is left to the checker.
#include "base/memory.h"
#include "base/version.h"
#include "language/hints.h"
#include "language/parser.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

static bool at_word(const Lexer *lexer, const char *word) {
    return lexer->token.kind == TOKEN_NAME && strcmp(lexer->token.name->text, word) == 0;
}

static bool at_statement_end(const Lexer *lexer) {
    return lexer->token.kind == TOKEN_END_OF_LINE || lexer->token.kind == TOKEN_END_OF_FILE;
}

static bool parse_name(Lexer *lexer, Name **name, int32_t *at) {
    const Token *token = &lexer->token;
    if (token->kind != TOKEN_NAME) {
        refuse_token(lexer, "a name");
        return false;
    }
    if (token->name->reserved) {
        return refuse(lexer, token->start, "'%s' is a reserved word; choose another name",
                      token->name->text);
    }
    if (token->name->length > MAX_NAME_LENGTH) {
        return refuse(lexer, token->start, "a name has at most %d characters", MAX_NAME_LENGTH);
    }
    *name = token->name;
    *at = token->start;
    return lexer_advance(lexer);
}

static bool parse_clause_name(Lexer *lexer, Clause *clause) {
    return parse_name(lexer, &clause->name, &clause->name_at);
}

static bool parse_name_node(Lexer *lexer, Node **node) {
    return start_node(lexer, FORM_NAME, node) && parse_name(lexer, &(*node)->name, &(*node)->at);
}

// Different names, with commas between them.
static bool parse_targets(Lexer *lexer, Clause *clause) {
    Node **link = &clause->targets;
    for (int count = 1; parse_name_node(lexer, link); link = &(*link)->next, count++) {
        for (const Node *earlier = clause->targets; earlier != *link; earlier = earlier->next) {
            if (earlier->name == (*link)->name) {
                return refuse(lexer, (*link)->at, "'%s' stands twice here", earlier->name->text);
            }
        }
        if (lexer->token.kind != ',') {
            return true;
        }
        if (count == MAX_LISTED_NAMES) {
            return refuse(lexer, lexer->token.start, "at most %d names", MAX_LISTED_NAMES);
        }
        if (!lexer_advance(lexer)) {
            return false;
        }
    }
    return false;
}

static bool parse_version(Lexer *lexer) {
    const Token *token = &lexer->token;
    if (token->kind != TOKEN_NUMBER || token->number.type != TYPE_I64 ||
        token->number.integer < 1) {
        return refuse_token(lexer, "the format version, as in 'lockstep 1'");
    }
    if (token->number.integer > FORMAT_VERSION) {
        return refuse(lexer, token->start,
                      "this workunit has format version %" PRId64 ", and this Lockstep reads only "
                      "version %d; it needs a newer Lockstep",
                      token->number.integer, FORMAT_VERSION);
    }
    return lexer_advance(lexer);
}

// NAME = VALUE, after `param` or `output`.
static bool parse_named_value(Lexer *lexer, Clause *clause) {
    if (!parse_clause_name(lexer, clause)) {
        return false;
    }
    if (lexer->token.kind != '=') {
        return refuse(lexer, lexer->token.start, "expected '='; write '%s name = value'",
                      clause_words[clause->kind]);
    }
    return lexer_advance(lexer) && parse_expression(lexer, &clause->value);
}

// These words are not reserved, so each is the output's name if '=' follows it.
static Summary summary_ahead(Lexer lexer) {
    Summary summary = SUMMARY_TOP;
    while (summary != SUMMARY_NONE && !at_word(&lexer, summary_words[summary])) {
        summary--;
    }
    Error ignored;
    lexer.error = &ignored;
    return summary && lexer_advance(&lexer) && lexer.token.kind != '=' && !at_statement_end(&lexer)
               ? summary
               : SUMMARY_NONE;
}

static bool parse_output(Lexer *lexer, Clause *clause) {
    clause->summary = summary_ahead(*lexer);
    const bool is_top = clause->summary == SUMMARY_TOP;
    if ((clause->summary && !lexer_advance(lexer)) ||
        (is_top && !parse_expression(lexer, &clause->portion))) {
        return false;
    }
    if (is_top && lexer->token.kind == '=') {
        return refuse(lexer, clause->portion->start,
                      "say how many: write 'output top K name = value by score'");
    }
    return parse_named_value(lexer, clause) &&
           (!is_top || !at_word(lexer, "by") ||
            (lexer_advance(lexer) && parse_expression(lexer, &clause->value->next)));
}

// What follows a word on the line of `trials`, if the word is there.
static bool parse_after(Lexer *lexer, const char *word, Node **node) {
    return !at_word(lexer, word) || (lexer_advance(lexer) && parse_expression(lexer, node));
}

static bool parse_loop(Lexer *lexer, Clause *clause) {
    lexer->open_loops++;
    if (!parse_expression(lexer, &clause->value)) {
        return false;
    }
    if (clause->kind == CLAUSE_TRIALS && !(parse_after(lexer, "from", &clause->first_trial) &&
                                           parse_after(lexer, "by", &clause->portion))) {
        return false;
    }
    if (at_word(lexer, "as") && !(lexer_advance(lexer) && parse_clause_name(lexer, clause))) {
        return false;
    }
    return at_statement_end(lexer) ||
           refuse(lexer, lexer->token.start, "expected the end of the line; write '%s'",
                  clause->kind == CLAUSE_TRIALS ? "trials COUNT [from FIRST] [by BLOCK] [as t]"
                                                : "repeat COUNT [as i]");
}

// Assignments

// The operator of `+=` and its like, or FORM_NONE.
static Form update_form(const Lexer *lexer) {
    const char sign = lexer->source->text[lexer->token.start];
    return lexer->token.kind != TOKEN_UPDATE ? FORM_NONE
           : sign == '+'                     ? FORM_ADD
           : sign == '-'                     ? FORM_SUBTRACT
           : sign == '*'                     ? FORM_MULTIPLY
                                             : FORM_DIVIDE;
}

// Explains a line that starts with a name or a part of a matrix, but does not assign to it.
static bool refuse_assignment(Lexer *lexer, const Node *target) {
    const Token *token = &lexer->token;
    const char *text = lexer->source->text;
    const char *sign = text + token->start;
    const Quote quote = source_quote(lexer->source, target->start, target->end);
    if (token->kind == TOKEN_UPDATE || (strspn(sign, "*/%@&|^<>") > 0 && text[token->end] == '=')) {
        int length = token->end - token->start - (token->kind == TOKEN_UPDATE);
        return refuse(lexer, token->start, "there is no %.*s=%s; write '%s = %s %.*s (...)'",
                      length, sign, target->form == FORM_NAME ? "" : " for a part", quote.text,
                      quote.text, length, sign);
    }
    Hint hint = hint_for_word(lexer->syntax, quote.text, ROLE_STATEMENT);
    if (hint.text[0]) {
        return refuse(lexer, target->at, "unknown statement '%s'%s", quote.text, hint.text);
    }
    return refuse(lexer, token->start,
                  "expected '=' after '%s'; a statement is 'name = value', or starts with param, "
                  "seed, def, repeat, trials, end or output",
                  quote.text);
}

// x += E becomes x = x + (E).
static bool parse_update(Lexer *lexer, Node **node) {
    if (!wrap_node(lexer, update_form(lexer), node)) {
        return false;
    }
    (*node)->is_update = true;
    return lexer_advance(lexer) && parse_expression(lexer, &(*node)->operands->next) &&
           finish_node(lexer, *node);
}

// A[R, C] = V becomes A = (put A R C V), and `-=` adds -V.
static bool parse_part_assignment(Lexer *lexer, Node **node) {
    if (!parse_index(lexer, node)) {
        return false;
    }
    const Form update = update_form(lexer);
    if (lexer->token.kind != '=' && update != FORM_ADD && update != FORM_SUBTRACT) {
        return refuse_assignment(lexer, *node);
    }
    (*node)->form = update ? FORM_ADD_AT : FORM_PUT;
    Node **values = &node_operand(*node, 2)->next;
    return lexer_advance(lexer) && parse_expression(lexer, values) &&
           (update != FORM_SUBTRACT ||
            (wrap_node(lexer, FORM_NEGATE, values) && finish_node(lexer, *values))) &&
           finish_node(lexer, *node);
}

static bool parse_results(Lexer *lexer, Clause *clause) {
    if (lexer->token.kind != '=') {
        return refuse_token(lexer, "'='");
    }
    if (!lexer_advance(lexer) || !parse_expression(lexer, &clause->value)) {
        return false;
    }
    return (form_calls_text(clause->value->form) && lexer->token.kind != ',') ||
           refuse(lexer, clause->value->start,
                  "several names take the results of one call; assign anything else on lines of "
                  "its own");
}

// The assignments in a def are counted for each call, by the checker.
static bool parse_assignment(Lexer *lexer, Clause *clause) {
    if (!parse_targets(lexer, clause)) {
        return false;
    }
    Node *target = clause->targets;
    assert(target);
    for (const Node *each = target; each && lexer->open_def == NONE; each = each->next) {
        each->name->assignments++;
    }
    if (target->next) {
        return parse_results(lexer, clause);
    }
    clause->name = target->name;
    clause->name_at = target->at;
    clause->value = target;
    clause->targets = NULL;
    switch (lexer->token.kind) {
    case '=': return lexer_advance(lexer) && parse_expression(lexer, &clause->value);
    case '[': return parse_part_assignment(lexer, &clause->value);
    case TOKEN_UPDATE: return parse_update(lexer, &clause->value);
    default: return refuse_assignment(lexer, target);
    }
}

// Functions

// `def` and `return` are not reserved, so they are names wherever an assignment can follow.
static bool starts_assignment(Lexer lexer) {
    Error ignored;
    lexer.error = &ignored;
    bool read = lexer_advance(&lexer);
    if (read && lexer.token.kind == '[') {
        while (read && lexer.bracket_count > 0 && lexer.token.kind != TOKEN_END_OF_FILE) {
            read = lexer_advance(&lexer);
        }
        return read && (lexer.token.kind == '=' || lexer.token.kind == TOKEN_UPDATE);
    }
    const int kind = lexer.token.kind;
    return read && (kind == '=' || kind == ',' || kind == TOKEN_UPDATE);
}

static bool parse_def(Lexer *lexer, Clause *clause) {
    if (lexer->open_loops > 0) {
        return refuse(lexer, clause->at, "'def' cannot stand inside a loop; move it above");
    }
    if (!parse_clause_name(lexer, clause)) {
        return false;
    }
    if (clause->name->def != NONE) {
        return refuse(lexer, clause->name_at, "'%s' is already a function, from line %d",
                      clause->name->text, lexer->syntax->written[clause->name->def].line);
    }
    lexer->open_def = (int32_t)lexer->syntax->written_count - 1;
    return expect_token(lexer, '(', "'(' and the arguments") &&
           (lexer->token.kind == ')' || parse_targets(lexer, clause)) &&
           expect_token(lexer, ')', "',' or ')'") &&
           (lexer->token.kind != ':' ||
            refuse(lexer, lexer->token.start, "leave out the ':'; a def closes with 'end'"));
}

static bool parse_return(Lexer *lexer, Clause *clause) {
    if (lexer->open_def == NONE || lexer->open_loops > 0) {
        return refuse(lexer, clause->at, "'return' stands only as the last statement of a def");
    }
    Node **link = &clause->value;
    bool parsed = parse_expression(lexer, link);
    while (parsed && lexer->token.kind == ',') {
        link = &(*link)->next;
        parsed = lexer_advance(lexer) && parse_expression(lexer, link);
    }
    return parsed;
}

// A function has its name only from its end on, so that it cannot call itself.
static bool parse_end(Lexer *lexer, const Clause *clause) {
    if (lexer->open_loops > 0 || lexer->open_def == NONE) {
        lexer->open_loops -= lexer->open_loops > 0;
        return true;
    }
    Clause *def = &lexer->syntax->written[lexer->open_def];
    def->body_length = (int32_t)(clause - def) - 1;
    def->name->def = lexer->open_def;
    lexer->open_def = NONE;
    return clause[-1].kind == CLAUSE_RETURN ||
           refuse(lexer, clause->at, "a def ends with 'return' and its results, before this 'end'");
}

static bool check_place_in_def(Lexer *lexer, const Clause *clause) {
    const ClauseKind kind = clause->kind;
    if (lexer->open_def == NONE || kind == CLAUSE_END) {
        return true;
    }
    if (clause[-1].kind == CLAUSE_RETURN) {
        return refuse(lexer, clause->at, "expected 'end': a def closes after its one 'return'");
    }
    return kind == CLAUSE_ASSIGNMENT || kind == CLAUSE_REPEAT || kind == CLAUSE_RETURN ||
           refuse(lexer, clause->at,
                  "'%s' cannot stand inside a def, which may assign, 'repeat' and 'return'",
                  clause_words[kind]);
}

// Statements

static bool parse_clause(Lexer *lexer, Clause *clause) {
    if (lexer->token.kind != TOKEN_NAME) {
        const char *text = lexer->source->text + clause->at;
        return refuse(lexer, clause->at, "expected a statement%s",
                      strchr("+-*@", *text) ? "; a line goes on only while a bracket is open"
                                            : hint_for_sign(text).text);
    }
    const Name *word = lexer->token.name;
    const bool is_free = word->statement != CLAUSE_ASSIGNMENT && !word->reserved;
    clause->kind = is_free && starts_assignment(*lexer) ? CLAUSE_ASSIGNMENT : word->statement;
    if (!check_place_in_def(lexer, clause)) {
        return false;
    }
    if (clause->kind == CLAUSE_ASSIGNMENT) {
        return parse_assignment(lexer, clause);
    }
    if (!lexer_advance(lexer)) {
        return false;
    }
    if (lexer->token.kind == '=') {
        return refuse(lexer, clause->at,
                      "'%s' is a reserved word: it starts a statement, with no '=' after it",
                      word->text);
    }
    switch (clause->kind) {
    case CLAUSE_LOCKSTEP: return parse_version(lexer);
    case CLAUSE_PARAM: return parse_named_value(lexer, clause);
    case CLAUSE_OUTPUT: return parse_output(lexer, clause);
    case CLAUSE_SEED: return parse_expression(lexer, &clause->value);
    case CLAUSE_REPEAT:
    case CLAUSE_TRIALS: return parse_loop(lexer, clause);
    case CLAUSE_DEF: return parse_def(lexer, clause);
    case CLAUSE_RETURN: return parse_return(lexer, clause);
    case CLAUSE_END: return parse_end(lexer, clause);
    case CLAUSE_ASSIGNMENT: // parsed above
    case CLAUSE_KINDS: break;
    }
    return true;
}

static bool skip_blank_lines(Lexer *lexer) {
    while (lexer->token.kind == TOKEN_END_OF_LINE) {
        if (!lexer_advance(lexer)) {
            return false;
        }
    }
    return true;
}

// Lines are counted on from the statement before, so that a long text is read only once.
static Clause *add_clause(Lexer *lexer) {
    Syntax *syntax = lexer->syntax;
    if (!reserve(&syntax->written, &syntax->written_capacity, syntax->written_count + 1,
                 sizeof(Clause), lexer->error)) {
        return NULL;
    }
    Clause *clause = &syntax->written[syntax->written_count++];
    const Clause before = clause > syntax->written ? clause[-1] : (Clause){.line = 1};
    const SourceText rest = {.text = lexer->source->text + before.at};
    *clause =
        (Clause){.at = lexer->token.start,
                 .line = before.line - 1 + source_line(&rest, lexer->token.start - before.at)};
    return clause;
}

bool parse_workunit(const SourceText *source, Syntax *syntax, Error *error) {
    Lexer lexer = {.source = source, .syntax = syntax, .error = error, .open_def = NONE};
    if (!lexer_start(&lexer) || !skip_blank_lines(&lexer)) {
        return false;
    }
    if (!at_word(&lexer, clause_words[CLAUSE_LOCKSTEP])) {
        return refuse(&lexer, lexer.token.start, "a workunit must start with 'lockstep %d'",
                      FORMAT_VERSION);
    }
    while (lexer.token.kind != TOKEN_END_OF_FILE) {
        Clause *clause = add_clause(&lexer);
        if (!clause || !parse_clause(&lexer, clause) ||
            !(at_statement_end(&lexer) || refuse_token(&lexer, "the end of the line")) ||
            !skip_blank_lines(&lexer)) {
            return false;
        }
    }
    return lexer.open_def == NONE ||
           refuse(&lexer, syntax->written[lexer.open_def].at, "this 'def' has no 'end'");
}
