// An open OpenCL device.
#pragma once
#include "device/gpu/gpu.h"
#include "device/opencl/loader.h"

// The first and last launches of a slice, which may be one.
typedef struct Fence {
    cl_event first, last;
    bool is_timed;
} Fence;

enum { KEPT_BINDINGS = 512 * MAX_STEPS };

// A kernel object whose arguments are set for one launch.
typedef struct Binding {
    cl_kernel kernel;
    cl_kernel original; // the loaded kernel of which that is a copy
    size_t threads;
    Memory *const *buffers;
    Launch launch;
} Binding;

typedef struct OpenCl {
    Gpu gpu;
    Loader loader;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    Fence fences[MAX_FENCES];
    bool has_bindings;
    Binding bindings[KEPT_BINDINGS];
} OpenCl;

// survey.c
bool opencl_list(DeviceList *list, Error *error);
bool opencl_find(const Loader *loader, int index, cl_device_id *id, Traits *traits, Error *error);

// programs.c
void *opencl_load_kernel(Gpu *gpu, const Kernel *kernel, Error *error);
cl_kernel opencl_copy_kernel(const OpenCl *opencl, const Kernel *loaded, Error *error);

// bindings.c. Bindings know operations and buffers by address, so none may outlive a buffer.
const Binding *opencl_bind(OpenCl *opencl, const Slice *slice, const Launch *launch, Error *error);
void opencl_unbind_all(OpenCl *opencl);

// slices.c
bool opencl_submit(Device *device, const Slice *slice, int fence, Error *error);
bool opencl_poll(Device *device, int fence, FenceState *state, Error *error);
bool opencl_wait(Device *device, int fence, Error *error);
void opencl_clear_fence(OpenCl *opencl, int fence);
