// Text to a syntax tree, by recursive descent.
#pragma once
#include "language/lexer.h"

bool parse_workunit(const SourceText *source, Syntax *syntax, Error *error);

// What the two halves of the parser share.

bool parse_expression(Lexer *lexer, Node **node);

// Refuses the present token, in place of which `wanted` should stand.
bool refuse_token(Lexer *lexer, const char *wanted);
