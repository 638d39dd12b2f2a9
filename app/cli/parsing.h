// The options of one command, read from its words.
#pragma once
#include "cli/options.h"

typedef enum Parsed { PARSED_WELL, PARSED_HELP, PARSED_BADLY } Parsed;

// Room for `argc` values of each option that may be repeated. It must outlive the options.
typedef struct Repeated {
    const char **settings, **inputs;
} Repeated;

// Skips argv[0].
Parsed options_parse(const Command *command, int argc, char **argv, const Repeated *lists,
                     Options *options, Error *error);

// One line for each option, for --help.
void options_print(const Command *command);
