// The `lockstep` program.
#include "base/numbers.h"
#include "cli/boinc_task.h"

extern const Command run_command, check_command, debug_command, show_command, devices_command,
    tune_command, sync_bench_command, split_command, merge_command;

int main(int argc, char **argv) {
    static const Command *const commands[] = {
        &run_command,  &check_command,      &debug_command, &show_command, &devices_command,
        &tune_command, &sync_bench_command, &split_command, &merge_command};
    return command_line_run("lockstep",
                            "Matrix workunits with the same bits on CUDA, OpenCL and the CPU.",
                            commands, COUNT_OF(commands), boinc_task_here(), argc, argv);
}
