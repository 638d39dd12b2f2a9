// Parses statements. Which of them may stand where is left to the checker.
#include "base/memory.h"
#include "base/version.h"
#include "language/hints.h"
#include "language/parser.h"

#include <inttypes.h>
#include <string.h>

static bool at_word(const Lexer *lexer, const char *word) {
    return lexer->token.kind == TOKEN_NAME && strcmp(lexer->token.name->text, word) == 0;
}

static bool at_statement_end(const Lexer *lexer) {
    return lexer->token.kind == TOKEN_END_OF_LINE || lexer->token.kind == TOKEN_END_OF_FILE;
}

static bool refuse_reserved(Lexer *lexer, int32_t at, const Name *name) {
    return refuse(lexer, at, "'%s' is a reserved word; choose another name", name->text);
}

static bool parse_name(Lexer *lexer, Clause *clause) {
    const Token *token = &lexer->token;
    if (token->kind != TOKEN_NAME) {
        return refuse_token(lexer, "a name");
    }
    if (token->name->reserved) {
        return refuse_reserved(lexer, token->start, token->name);
    }
    clause->name = token->name;
    clause->name_at = token->start;
    return lexer_advance(lexer);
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
    if (!parse_name(lexer, clause)) {
        return false;
    }
    if (lexer->token.kind != '=') {
        return refuse(lexer, lexer->token.start, "expected '='; write '%s name = value'",
                      clause_words[clause->kind]);
    }
    return lexer_advance(lexer) && parse_expression(lexer, &clause->value);
}

static bool parse_loop(Lexer *lexer, Clause *clause) {
    if (!parse_expression(lexer, &clause->value)) {
        return false;
    }
    if (clause->kind == CLAUSE_TRIALS && at_word(lexer, "from") &&
        !(lexer_advance(lexer) && parse_expression(lexer, &clause->first_trial))) {
        return false;
    }
    if (at_word(lexer, "as") && !(lexer_advance(lexer) && parse_name(lexer, clause))) {
        return false;
    }
    return at_statement_end(lexer) ||
           refuse(lexer, lexer->token.start, "expected the end of the line; write '%s'",
                  clause->kind == CLAUSE_TRIALS ? "trials COUNT [from FIRST] [as t]"
                                                : "repeat COUNT [as i]");
}

// Explains a line that starts with a name, but does not go on with `=`.
static bool refuse_assignment(Lexer *lexer, const Clause *clause) {
    const Token *token = &lexer->token;
    const char *name = clause->name->text;
    const char *sign = lexer->source->text + token->start;
    if (strspn(sign, "+-*/%@") > 0 && lexer->source->text[token->end] == '=') {
        int length = token->end - token->start;
        return refuse(lexer, token->start, "there is no %.*s=; write '%s = %s %.*s ...'", length,
                      sign, name, name, length, sign);
    }
    if (token->kind == '[') {
        return refuse(lexer, token->start,
                      "a part of a matrix cannot be assigned; write '%s = where(mask, new, %s)'",
                      name, name);
    }
    Hint hint = hint_for_word(lexer->syntax, name, ROLE_STATEMENT);
    if (hint.text[0]) {
        return refuse(lexer, clause->at, "unknown statement '%s'%s", name, hint.text);
    }
    return refuse(lexer, token->start,
                  "expected '=' after '%s'; a statement is 'name = value', or starts with param, "
                  "seed, repeat, trials, end or output",
                  name);
}

static bool parse_assignment(Lexer *lexer, Clause *clause) {
    if (!parse_name(lexer, clause)) {
        return false;
    }
    if (lexer->token.kind != '=') {
        return refuse_assignment(lexer, clause);
    }
    clause->name->assignments++;
    return lexer_advance(lexer) && parse_expression(lexer, &clause->value);
}

static bool parse_clause(Lexer *lexer, Clause *clause) {
    if (lexer->token.kind != TOKEN_NAME) {
        const char *text = lexer->source->text + clause->at;
        return refuse(lexer, clause->at, "expected a statement%s",
                      strchr("+-*@", *text) ? "; a line goes on only while a bracket is open"
                                            : hint_for_sign(text).text);
    }
    const Name *word = lexer->token.name;
    clause->kind = word->statement;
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
    case CLAUSE_PARAM:
    case CLAUSE_OUTPUT: return parse_named_value(lexer, clause);
    case CLAUSE_SEED: return parse_expression(lexer, &clause->value);
    case CLAUSE_REPEAT:
    case CLAUSE_TRIALS: return parse_loop(lexer, clause);
    case CLAUSE_ASSIGNMENT: // parsed above
    case CLAUSE_END:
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

bool parse_workunit(const SourceText *source, Syntax *syntax, Error *error) {
    Lexer lexer = {.source = source, .syntax = syntax, .error = error};
    if (!lexer_start(&lexer) || !skip_blank_lines(&lexer)) {
        return false;
    }
    if (!at_word(&lexer, clause_words[CLAUSE_LOCKSTEP])) {
        return refuse(&lexer, lexer.token.start, "a workunit must start with 'lockstep %d'",
                      FORMAT_VERSION);
    }
    while (lexer.token.kind != TOKEN_END_OF_FILE) {
        if (!reserve(&syntax->clauses, &syntax->clause_capacity, syntax->clause_count + 1,
                     sizeof(Clause), error)) {
            return false;
        }
        Clause *clause = &syntax->clauses[syntax->clause_count++];
        *clause = (Clause){.at = lexer.token.start};
        if (!parse_clause(&lexer, clause) ||
            !(at_statement_end(&lexer) || refuse_token(&lexer, "the end of the line")) ||
            !skip_blank_lines(&lexer)) {
            return false;
        }
    }
    return true;
}
