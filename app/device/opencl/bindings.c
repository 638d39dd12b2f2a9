// Keeps a kernel object, with its arguments set, for each step that has been launched. OpenCL has
// no graphs, but this way a loop's launches cost the host only the call that queues them.
#include "device/opencl/opencl.h"

#include <string.h>

static void unbind(const Loader *loader, Binding *binding) {
    if (binding->kernel) {
        loader->clReleaseKernel(binding->kernel);
        *binding = (Binding){0};
    }
}

void opencl_unbind_all(OpenCl *opencl) {
    for (int i = 0; opencl->has_bindings && i < KEPT_BINDINGS; i++) {
        unbind(&opencl->loader, &opencl->bindings[i]);
    }
    opencl->has_bindings = false;
}

// Neighbouring operations get neighbouring places, so a loop's steps do not displace each other.
static Binding *place_of(OpenCl *opencl, const Launch *launch) {
    uintptr_t step = (uintptr_t)launch->op / sizeof(Op) * MAX_STEPS + (uintptr_t)launch->step;
    return &opencl->bindings[step % KEPT_BINDINGS];
}

// The place tells which step of the operation it is.
static bool is_of_step(const Binding *binding, const Slice *slice, const Launch *launch) {
    return binding->buffers == slice->buffers && binding->launch.op == launch->op &&
           binding->launch.variant == launch->variant;
}

static bool has_numbers_of(const Binding *binding, const Launch *launch) {
    return binding->launch.first == launch->first &&
           memcmp(binding->launch.moving, launch->moving, sizeof launch->moving) == 0;
}

static bool take_kernel(OpenCl *opencl, Binding *binding, const Kernel *kernel, Error *error) {
    cl_kernel original = opencl->gpu.kernels[kernel->type][kernel->role];
    if (binding->original == original) {
        return true;
    }
    unbind(&opencl->loader, binding);
    binding->kernel = opencl_copy_kernel(opencl, kernel, error);
    binding->original = binding->kernel ? original : NULL;
    binding->threads = (size_t)kernel->threads;
    opencl->has_bindings = true;
    return binding->kernel != NULL;
}

static bool set_numbers(const Loader *loader, cl_kernel kernel, const Call *call, Error *error) {
    return OPENCL_CALL(loader, error, clSetKernelArg, kernel, (cl_uint)call->kernel.buffer_count,
                       call->argument_bytes, &call->arguments);
}

static bool set_buffers(const Loader *loader, cl_kernel kernel, const Slice *slice,
                        const Call *call, Error *error) {
    for (cl_uint i = 0; i < (cl_uint)call->kernel.buffer_count; i++) {
        int32_t number = call->buffers[i];
        cl_mem buffer = number == NO_BUFFER ? NULL : (cl_mem)slice->buffers[number];
        if (!OPENCL_CALL(loader, error, clSetKernelArg, kernel, i, sizeof(cl_mem), &buffer)) {
            return false;
        }
    }
    return true;
}

const Binding *opencl_bind(OpenCl *opencl, const Slice *slice, const Launch *launch, Error *error) {
    const Loader *loader = &opencl->loader;
    Binding *binding = place_of(opencl, launch);
    bool has_buffers = is_of_step(binding, slice, launch);
    if (has_buffers && has_numbers_of(binding, launch)) {
        return binding;
    }
    Call call;
    gpu_call(&opencl->gpu, launch, false, &call);
    has_buffers = has_buffers || (take_kernel(opencl, binding, &call.kernel, error) &&
                                  set_buffers(loader, binding->kernel, slice, &call, error));
    if (!has_buffers || !set_numbers(loader, binding->kernel, &call, error)) {
        unbind(loader, binding);
        return NULL;
    }
    binding->buffers = slice->buffers;
    binding->launch = *launch;
    return binding;
}
