// A copy of an execution's buffers in host memory, and the CPU's interpreter to run kernels on it.
// It vouches for generated kernels, and runs those that are not worth generating.
#pragma once
#include "device/device.h"
#include "engine/cursor.h"
#include "engine/settings.h"

typedef struct MirroredBuffer MirroredBuffer;

// One run of a kernel, outside the queue and uncut.
typedef struct KernelRun {
    const Op *op;
    int64_t lanes, first_trial;
    int64_t rounds[MAX_LOOP_DEPTH], round_count;
    bool ends_only; // the first unit and the last
} KernelRun;

// Waking the interpreter's thread costs more than a small kernel, so it gets several at a time.
enum { MOST_PENDING_RUNS = 32 };

// The first four fields are the caller's to set, and the rest start as 0.
typedef struct Mirror {
    const Program *program;
    Device *device;
    Memory *const *device_buffers;
    const Settings *settings;

    Device *cpu;      // opened at the first use
    Memory **buffers; // each allocated at its first use
    MirroredBuffer *states;
    int32_t *fetched; // the buffers that mirror_run has copied from the device
    int32_t fetched_count;
    KernelRun pending[MOST_PENDING_RUNS];
    int pending_count;
} Mirror;

void mirror_free(Mirror *mirror);

// The host's copy of a buffer, or NULL.
char *mirror_address(Mirror *mirror, int32_t buffer, Error *error);

// Runs up to MOST_PENDING_RUNS kernels with one first trial on an idle device: the mirror's
// `device` or its `cpu`, each with its own buffers.
bool mirror_run_on(const Mirror *mirror, Device *device, const KernelRun *runs, int count,
                   Error *error);

// Has the host run a kernel in place of the idle device, copying the arrays that it lacks. Further
// runs may follow. mirror_flush completes them all, and copies back what they wrote.
bool mirror_run(Mirror *mirror, const KernelRun *run, Error *error);
bool mirror_flush(Mirror *mirror, Error *error);

// The bytes, from the start of its buffer, in which a kernel may find one of its arrays.
int64_t array_extent(const Program *program, const Op *op, int32_t array, int64_t lanes);
