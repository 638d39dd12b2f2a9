// Makes one kernel from a stretch of the schedule: its passes become stages, and the storages that
// only it needs become local arrays.
#pragma once
#include "lower/graph.h"

// What a stretch does with one storage.
typedef struct StorageUse {
    int32_t storage;
    int32_t first_place;
    bool read, written, exchanged;
    bool live_in, live_out; // its contents come from before the kernel, or are needed after it
    bool spilled;           // it stays in its buffer, for want of room
    int32_t buffer, local;  // the kernel's arrays for it, or NONE
} StorageUse;

// Machine instructions for one element of a pass: those that run, and those that are compiled.
typedef struct PassSize {
    int64_t cost, code;
} PassSize;

typedef struct Assembler {
    Compiler *compiler;
    bool *needed;    // by instruction: it is not part of a copy onto itself
    PassSize *sizes; // by pass, of its needed instructions
    int32_t *use_of; // by value that leads a storage: its entry in `uses`, if that names it

    // Of the stretch that was surveyed last.
    int32_t first, end;
    const Loop *launched; // the loop whose body it is, or NULL
    LIST_OF(StorageUse) uses;
    LIST_OF(KernelArray) arrays;
    int32_t buffer_count, pass_count;
    Tiling tiling;

    LIST_OF(Stage) stages;
    LIST_OF(Instruction) instructions;
    LIST_OF(int16_t) places; // in its stage, of each instruction of a pass
} Assembler;

void assembler_create(Assembler *assembler, Compiler *compiler);
void assembler_free(Assembler *assembler);

bool pass_is_empty(const Assembler *assembler, const Pass *pass);

// Finds the arrays of the places from `first` to before `end`, and whether they fit one kernel.
bool survey_stretch(Assembler *assembler, int32_t first, int32_t end, const Loop *launched);

// Whether anything comes of the stretch that was surveyed last. A loop carries its variables even
// if nothing reads them afterwards.
bool stretch_writes_buffer(const Assembler *assembler);

// The kernel of the stretch that was surveyed last, or NULL after a failure.
Kernel *assemble_kernel(Assembler *assembler);
