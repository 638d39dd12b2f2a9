// How a command of the validator ends.
#pragma once
#include "cli/options.h"

enum { EXIT_VALID = 0, EXIT_INVALID = 1, EXIT_USAGE = 2, EXIT_OWN_FAULT = 3 };

// Prints the verdict, and gives its exit code. `details`, which is released, adds keys to the JSON.
int give_verdict(const Options *options, bool valid, const char *reason, json_t *details,
                 Error *error);

// For an error met in reading a result, which is the sender's only if its cause is CAUSE_INPUT.
int judge_error(const Options *options, Error *error);

extern const Command check_command, compare_command;
