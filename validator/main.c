// The `lockstep-validator` program.
#include "base/numbers.h"
#include "validator/verdict.h"

int main(int argc, char **argv) {
    static const Command *const commands[] = {&check_command, &compare_command};
    return command_line_run("lockstep-validator",
                            "Judges Lockstep results. Exit codes: 0 valid, 1 invalid, 2 bad "
                            "usage, 3 a fault on this side.",
                            commands, COUNT_OF(commands), NULL, argc, argv);
}
