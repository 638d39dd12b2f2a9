// Text to a syntax tree, by recursive descent.
#pragma once
#include "language/lexer.h"

bool parse_workunit(const SourceText *source, Syntax *syntax, Error *error);

// What the two halves of the parser share.

bool parse_expression(Lexer *lexer, Node **node);

// From the `[` after `*node`, which becomes the first operand.
bool parse_index(Lexer *lexer, Node **node);

// A node at the present token.
bool start_node(Lexer *lexer, Form form, Node **node);

// Puts a node at the present token above `*node`, which becomes its first operand.
bool wrap_node(Lexer *lexer, Form form, Node **node);

// After the node's last token.
bool finish_node(Lexer *lexer, Node *node);

bool expect_token(Lexer *lexer, int kind, const char *wanted);

// Refuses the present token, in place of which `wanted` should stand.
bool refuse_token(Lexer *lexer, const char *wanted);
