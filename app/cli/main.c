// The `lockstep` program.
#include "base/numbers.h"
#include "cli/boinc_task.h"

#define DECLARE(command) extern const Command command;
#define ADDRESS(command) &(command),
EACH_COMMAND(DECLARE)

int main(int argc, char **argv) {
    static const Command *const commands[] = {EACH_COMMAND(ADDRESS)};
    return command_line_run("lockstep",
                            "Matrix workunits with the same bits on CUDA, OpenCL and the CPU.",
                            commands, COUNT_OF(commands), boinc_task_here(), argc, argv);
}
