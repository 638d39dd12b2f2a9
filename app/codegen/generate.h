// Turns a kernel into the code of one GPU thread.
//
// A team of threads runs one lane, or one tile of one. Small teams share a group.
#pragma once
#include "codegen/thread_code.h"
#include "program/kernel.h"

// What a generated kernel takes after its buffers.
typedef struct GeneratedArguments {
    uint64_t table; // CUDA: the address of MAX_LOOP_DEPTH words that add to `rounds`
    int64_t first_group, lanes, first_trial, round_count;
    int64_t rounds[MAX_LOOP_DEPTH];
} GeneratedArguments;

// What the code may rely on.
typedef struct Target {
    int processors; // multiprocessors, compute units or cores
    int group_size; // the most threads in a group, up to 256; a power of two
    int64_t local_bytes;
    int warp_size; // threads that BARRIER_WARP holds together; 0 where there is no such barrier
} Target;

typedef struct Teams {
    int size;      // threads; a power of two
    int per_group; // 1 for a kernel with tiles
} Teams;

// For a kernel that will run on up to so many lanes.
Teams choose_teams(const Kernel *kernel, const Target *target, int64_t most_lanes);

// The caller frees the code, even after a failure.
bool generate(const Kernel *kernel, const Target *target, Teams teams, ThreadCode *code,
              Error *error);
