// An open CUDA device.
#pragma once
#include "device/cuda/driver.h"
#include "device/gpu/gpu.h"

// Recording costs the CPU about 6 us a launch, so graphs are short, and repeated to fill a slice.
enum { SLICE_LAUNCHES = 512, SLICE_REPEATS = 31, KEPT_GRAPHS = 128, IMAGE_COUNT = 11 };

struct Memory {
    CudaAddress address;
};

typedef struct Fence {
    CudaEvent start, end;
    CudaEvent untimed_end;
    bool is_timed;
} Fence;

typedef struct KeptGraph {
    CudaGraphExec graph;
    uint64_t signature, last_use;
    int launches;
} KeptGraph;

typedef struct Cuda {
    Gpu gpu;
    CudaDriver driver;
    int handle;
    CudaContext context;
    CudaStream stream;
    CudaModule images[IMAGE_COUNT];
    Fence fences[MAX_FENCES];

    // Tables of rounds: one of zeros, and one for the graph that is running. Each fence has its own
    // on their way there.
    CudaAddress zero_table, graph_table;
    int64_t *pinned_tables;
    KeptGraph graphs[KEPT_GRAPHS];
    uint64_t graph_uses;
} Cuda;

// Every entry to the back end starts with this, as it may come from a new thread.
static inline bool cuda_enter(const Cuda *cuda, Error *error) {
    return CUDA_CALL(&cuda->driver, error, cuCtxSetCurrent, cuda->context);
}

// modules.c
bool cuda_load_kernel(Gpu *gpu, GpuKernel *kernel, const ThreadCode *code, Error *error);
void cuda_unload_kernel(Gpu *gpu, GpuKernel *kernel);

// slices.c
bool cuda_slices_open(Cuda *cuda, Error *error);
void cuda_slices_close(Cuda *cuda);
bool cuda_submit(Device *device, const Slice *slice, int fence, Error *error);
bool cuda_poll(Device *device, int fence, FenceState *state, Error *error);
bool cuda_wait(Device *device, int fence, Error *error);
