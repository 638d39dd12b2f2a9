// Turns a kernel into the code of one GPU thread.
#pragma once
#include "codegen/teams.h"
#include "codegen/thread_code.h"

// What a generated kernel takes after its buffers.
typedef struct GeneratedArguments {
    uint64_t table; // CUDA: the address of MAX_LOOP_DEPTH words that add to `rounds`
    int64_t first_group, lanes, first_trial, round_count;
    int64_t rounds[MAX_LOOP_DEPTH];
} GeneratedArguments;

// The caller frees the code, even after a failure.
bool generate(const Kernel *kernel, const Target *target, Teams teams, ThreadCode *code,
              Error *error);
