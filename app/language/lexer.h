// Cuts a workunit's text into tokens, one at a time.
#pragma once
#include "language/syntax.h"

// A sign of one character is its own kind.
enum {
    TOKEN_END_OF_FILE = 256,
    TOKEN_END_OF_LINE,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_TEXT,
    TOKEN_POWER,
    TOKEN_FLOOR_DIVIDE,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER_EQUAL,
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_UPDATE, // +=, -=, *= or /=
    TOKEN_KINDS,
};

typedef struct Token {
    int kind;
    int32_t start, end;
    bool starts_line; // inside brackets, where the end of a line is no token
    Name *name;       // of a name or a string
    Number number;    // INT64_MIN stands for 2^63, which only a minus sign can make valid
} Token;

typedef struct Lexer {
    const SourceText *source;
    Syntax *syntax;
    Error *error;
    Token token;
    int32_t previous_end;
    int32_t brackets[MAX_EXPRESSION_DEPTH]; // where the open ones are
    int bracket_count;
    int open_operands; // how deep the parser has recursed
    int open_loops;
    int32_t open_def; // its clause, or NONE
} Lexer;

// Refuses what is not text, and reads the first token.
bool lexer_start(Lexer *lexer);
bool lexer_advance(Lexer *lexer);

// The length of the unsigned decimal number that starts `text`, or 0.
int32_t number_length(const char *text, bool *is_float);

// The f64 nearest to such a number, which may have a sign. Gives NULL, or how f64 fails to hold it:
// "large" or "small".
const char *read_float(const char *text, int32_t length, Number *number);

// How much of `text` can stand inside a string: up to a quote or a control character.
size_t string_length(const char *text);

bool refuse_depth(Lexer *lexer, int32_t at);
bool refuse_large_integer(Lexer *lexer, int32_t at);

// Whether all of a text is an integer that i64 holds. It may be spelt as a float, such as 1e4.
bool parse_whole_number(const char *text, int64_t *value);
