// Runs bytecode on one thread.
#pragma once
#include "device/cpu/bytecode.h"
#include "device/device.h"

// The start of the workspace holds the interpreter's table of arrays, and the bytecode lays out the
// rest.
int64_t interpreter_table_bytes(int32_t array_count);

// Takes `count` units of a launch from `first` on through all stages and rounds. `addresses` are
// those of the kernel's arrays that lie in buffers.
void interpret(const Bytecode *code, char *const *addresses, int64_t first_trial,
               const Launch *launch, int64_t first, int64_t count, void *workspace);
