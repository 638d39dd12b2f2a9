// Submits slices and watches their fences. Event callbacks and user events are avoided: after one,
// NVIDIA's driver keeps a core busy for seconds.
#include "device/opencl/opencl.h"

void opencl_clear_fence(OpenCl *opencl, int fence) {
    Fence *events = &opencl->fences[fence];
    if (events->first) {
        opencl->loader.clReleaseEvent(events->first);
    }
    if (events->last) {
        opencl->loader.clReleaseEvent(events->last);
    }
    *events = (Fence){0};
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

bool opencl_submit(Device *device, const Slice *slice, int fence, Error *error) {
    OpenCl *opencl = (OpenCl *)device;
    Fence *events = &opencl->fences[fence];
    opencl_clear_fence(opencl, fence);
    events->is_timed = !slice->untimed;
    for (int i = 0; i < slice->count; i++) {
        cl_event *first = i == 0 ? &events->first : NULL;
        if (!enqueue(opencl, slice, &slice->launches[i],
                     i == slice->count - 1 ? &events->last : first, error)) {
            return false;
        }
    }
    // Without this a driver may hold the work back for ever from one who only polls.
    return OPENCL_CALL(&opencl->loader, error, clFlush, opencl->queue);
}

static bool measure(const Loader *loader, const Fence *events, double *seconds, Error *error) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    bool measured = OPENCL_CALL(loader, error, clGetEventProfilingInfo,
                                events->first ? events->first : events->last,
                                CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) &&
                    OPENCL_CALL(loader, error, clGetEventProfilingInfo, events->last,
                                CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    *seconds = end > start ? (double)(end - start) * 1e-9 : 0;
    return measured;
}

bool opencl_poll(Device *device, int fence, FenceState *state, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    const Fence *events = &opencl->fences[fence];
    cl_int status = CL_QUEUED;
    if (!OPENCL_CALL(&opencl->loader, error, clGetEventInfo, events->last,
                     CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL)) {
        return false;
    }
    if (status < 0) {
        return opencl_succeeded(status, "run of a kernel", error);
    }
    *state = (FenceState){.done = status == CL_COMPLETE};
    return !state->done || !events->is_timed ||
           measure(&opencl->loader, events, &state->seconds, error);
}

bool opencl_wait(Device *device, int fence, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    return OPENCL_CALL(&opencl->loader, error, clWaitForEvents, 1, &opencl->fences[fence].last);
}
