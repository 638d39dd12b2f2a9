// An open OpenCL device.
#pragma once
#include "device/gpu/gpu.h"
#include "device/opencl/loader.h"

// The events of a slice, in order: of its first and last launches, or of all.
typedef struct Fence {
    cl_event *events;
    size_t count, capacity;
    bool is_timed;
} Fence;

typedef struct OpenCl {
    Gpu gpu;
    Loader loader;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    Fence fences[MAX_FENCES];
} OpenCl;

// enumerate.c
bool opencl_list(DeviceList *list, Error *error);
bool opencl_find(const Loader *loader, int index, cl_device_id *id, Traits *traits, Error *error);

// programs.c
bool opencl_load_kernel(Gpu *gpu, GpuKernel *kernel, const ThreadCode *code, Error *error);
void opencl_unload_kernel(Gpu *gpu, GpuKernel *kernel);

// What the driver's compiler is given for a kernel. The caller frees both.
char *opencl_source(const GpuKernel *kernel, const ThreadCode *code, Error *error);
char *opencl_build_options(const Gpu *gpu, const GpuKernel *kernel, Error *error);

// NVIDIA's assembler turns -0 into +0 where `selp.f32` chooses between it and 1 or -1. Constant
// folding makes such a choice from `-(x < y)` and much else, so the source cannot avoid it. But
// NVIDIA's binaries are PTX, and this changes each one to `selp.b32`. False if there was none.
bool opencl_mend_selections(char *ptx);

// A kernel object of a loaded kernel, which the caller releases.
cl_kernel opencl_create_kernel(const OpenCl *opencl, const GpuKernel *kernel, Error *error);

// slices.c
bool opencl_submit(Device *device, const Slice *slice, int fence, Error *error);
bool opencl_poll(Device *device, int fence, FenceState *state, Error *error);
bool opencl_wait(Device *device, int fence, Error *error);
void opencl_discard(Device *device, Plan *plan);
void opencl_clear_fence(OpenCl *opencl, int fence);
