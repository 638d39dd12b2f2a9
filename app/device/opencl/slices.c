// Submits slices and watches their fences. Event callbacks and user events are avoided: after one,
// NVIDIA's driver keeps a core busy for seconds.
#include "device/opencl/opencl.h"

#include "base/memory.h"

void opencl_clear_fence(OpenCl *opencl, int fence) {
    for (Fence *own = &opencl->fences[fence]; own->count > 0;) {
        opencl->loader.clReleaseEvent(own->events[--own->count]);
    }
}

// Each call keeps a kernel object with its buffers set. OpenCL has no graphs, but this way a launch
// costs the host little more than the call that queues it.
static bool bind(const OpenCl *opencl, const Slice *slice, Call *call, Error *error) {
    call->binding = opencl_create_kernel(opencl, call->kernel, error);
    bool bound = call->binding != NULL;
    for (int i = 0; bound && i < call->buffer_count; i++) {
        bound = OPENCL_CALL(&opencl->loader, error, clSetKernelArg, call->binding, (cl_uint)i,
                            sizeof(cl_mem), &slice->buffers[call->buffers[i]]);
    }
    return bound;
}

void opencl_discard(Device *device, Plan *plan) {
    for (int i = 0; i < plan->step_count; i++) {
        const Call *call = plan->steps[i].call;
        if (call && call->binding) {
            ((OpenCl *)device)->loader.clReleaseKernel(call->binding);
        }
    }
    gpu_discard(device, plan);
}

static bool enqueue(const OpenCl *opencl, const Slice *slice, const Launch *launch, cl_event *event,
                    Error *error) {
    Call *call = gpu_call(slice, launch, NULL);
    const size_t threads = (size_t)call->kernel->threads;
    const size_t all = threads * (size_t)launch->count;
    return (call->binding || bind(opencl, slice, call, error)) &&
           OPENCL_CALL(&opencl->loader, error, clSetKernelArg, call->binding,
                       (cl_uint)call->buffer_count, call->argument_bytes, &call->arguments) &&
           OPENCL_CALL(&opencl->loader, error, clEnqueueNDRangeKernel, opencl->queue, call->binding,
                       1, NULL, &all, &threads, 0, NULL, event);
}

// OpenCL leaves open what follows a failed launch, so the later ones may succeed on wrong data.
// Hence each launch has an event, except with NVIDIA, where a failure ends the whole context.
bool opencl_submit(Device *device, const Slice *slice, int fence, Error *error) {
    OpenCl *opencl = (OpenCl *)device;
    Fence *own = &opencl->fences[fence];
    opencl_clear_fence(opencl, fence);
    own->is_timed = !slice->untimed;
    if (!reserve(&own->events, &own->capacity, (size_t)slice->count, sizeof(cl_event), error)) {
        return false;
    }
    for (int i = 0; i < slice->count; i++) {
        const bool is_watched =
            device->info.vendor != VENDOR_NVIDIA || i == 0 || i == slice->count - 1;
        if (!enqueue(opencl, slice, &slice->launches[i],
                     is_watched ? &own->events[own->count] : NULL, error)) {
            return false;
        }
        own->count += is_watched;
    }
    // Without this a driver may hold the work back for ever from one who only polls.
    return OPENCL_CALL(&opencl->loader, error, clFlush, opencl->queue);
}

static bool measure(const Loader *loader, const Fence *fence, double *seconds, Error *error) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    bool measured =
        OPENCL_CALL(loader, error, clGetEventProfilingInfo, fence->events[0],
                    CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) &&
        OPENCL_CALL(loader, error, clGetEventProfilingInfo, fence->events[fence->count - 1],
                    CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    *seconds = end > start ? (double)(end - start) * 1e-9 : 0;
    return measured;
}

// Fails for a launch that has ended abnormally.
static bool ask_status(const Loader *loader, cl_event event, cl_int *status, Error *error) {
    return OPENCL_CALL(loader, error, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                       sizeof *status, status, NULL) &&
           (*status >= 0 || opencl_succeeded(*status, "run of a kernel", error));
}

bool opencl_poll(Device *device, int fence, FenceState *state, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    const Loader *loader = &opencl->loader;
    const Fence *own = &opencl->fences[fence];
    cl_int status = CL_QUEUED;
    bool sound = ask_status(loader, own->events[own->count - 1], &status, error);
    *state = (FenceState){.done = sound && status == CL_COMPLETE};
    const bool asks_all = state->done && device->info.vendor != VENDOR_NVIDIA;
    for (size_t i = 0; sound && asks_all && i + 1 < own->count; i++) {
        sound = ask_status(loader, own->events[i], &status, error);
    }
    return sound &&
           (!state->done || !own->is_timed || measure(loader, own, &state->seconds, error));
}

bool opencl_wait(Device *device, int fence, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    const Fence *own = &opencl->fences[fence];
    return OPENCL_CALL(&opencl->loader, error, clWaitForEvents, 1, &own->events[own->count - 1]);
}
