// What to tell someone who has misspelt a word, or typed what another language would take.
#pragma once
#include "language/syntax.h"

// Empty, or text that follows straight on from a message: "; did you mean 'x'?"
typedef struct Hint {
    char text[200];
} Hint;

typedef enum Role { ROLE_VALUE, ROLE_FUNCTION, ROLE_STATEMENT } Role;

// For a word that has no meaning in this role.
Hint hint_for_word(const Syntax *syntax, const char *word, Role role);

// For a character or sign that the language lacks, at the start of `text`.
Hint hint_for_sign(const char *text);
