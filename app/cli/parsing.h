// The options of one command, read from its words.
#pragma once
#include "cli/options.h"

typedef enum Parsed { PARSED_WELL, PARSED_HELP, PARSED_BADLY } Parsed;

// Skips argv[0]. `params` has room for `argc` values of --set, and must outlive the options.
Parsed options_parse(const Command *command, int argc, char **argv, const char **params,
                     Options *options, Error *error);

// One line for each option, for --help.
void options_print(const Command *command);
