// The OpenCL back end: contexts and memory. A Memory is a cl_mem.
#include "device/opencl/opencl.h"

#include "base/memory.h"
#include "base/text.h"
#include "device/gpu/variants.h"

#include <stdlib.h>

// With about a thousand launches queued, NVIDIA's driver spins inside the call that adds one.
enum { SLICE_LAUNCHES = 300, MOST_IN_FLIGHT = 3 };

static void close_device(Device *device) {
    OpenCl *opencl = (OpenCl *)device;
    const Loader *loader = &opencl->loader;
    if (opencl->queue) {
        loader->clFinish(opencl->queue);
        loader->clReleaseCommandQueue(opencl->queue);
    }
    for (int fence = 0; fence < MAX_FENCES; fence++) {
        opencl_clear_fence(opencl, fence);
        free(opencl->fences[fence].events);
    }
    gpu_unload_all(&opencl->gpu);
    if (opencl->context) {
        loader->clReleaseContext(opencl->context);
    }
    free(opencl);
}

// The sub-device is never released. PoCL 3.1's queues hold no reference to it, and its threads may
// still be using it after clFinish, so a release can crash them.
static bool bound_threads(OpenCl *opencl, int threads, Error *error) {
    if (opencl->gpu.device.info.is_gpu || threads == 0 ||
        threads >= opencl->gpu.traits.target.processors) {
        return true;
    }
    const cl_device_partition_property counts[] = {CL_DEVICE_PARTITION_BY_COUNTS, threads,
                                                   CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0};
    cl_device_id part = NULL;
    if (!OPENCL_CALL(&opencl->loader, error, clCreateSubDevices, opencl->id, counts, 1, &part,
                     NULL)) {
        error_prefix(error, "cannot keep to %d threads: ", threads);
        return false;
    }
    opencl->id = part;
    opencl->gpu.traits.target.processors = threads;
    return true;
}

static bool create_queue(OpenCl *opencl, Error *error) {
    const Loader *loader = &opencl->loader;
    cl_platform_id platform = NULL;
    if (!OPENCL_CALL(loader, error, clGetDeviceInfo, opencl->id, CL_DEVICE_PLATFORM,
                     sizeof(cl_platform_id), &platform, NULL)) {
        return false;
    }
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)platform, 0};
    cl_int status = CL_SUCCESS;
    opencl->context = loader->clCreateContext(properties, 1, &opencl->id, NULL, NULL, &status);
    if (!opencl_succeeded(status, "clCreateContext", error)) {
        return false;
    }
    opencl->queue = loader->clCreateCommandQueue(opencl->context, opencl->id,
                                                 CL_QUEUE_PROFILING_ENABLE, &status);
    return opencl_succeeded(status, "clCreateCommandQueue", error);
}

static Device *open_device(const DeviceInfo *info, int threads, Error *error) {
    OpenCl *opencl = allocate(1, sizeof *opencl, error);
    if (!opencl) {
        return NULL;
    }
    opencl->gpu.device =
        (Device){.info = *info, .slice_launches = SLICE_LAUNCHES, .most_in_flight = MOST_IN_FLIGHT};
    opencl->gpu.load = opencl_load_kernel;
    opencl->gpu.unload = opencl_unload_kernel;
    if (!opencl_loader_load(&opencl->loader, error) ||
        !opencl_find(&opencl->loader, info->index, &opencl->id, &opencl->gpu.traits, error) ||
        !bound_threads(opencl, threads, error) || !create_queue(opencl, error)) {
        close_device(&opencl->gpu.device);
        return NULL;
    }
    variants_offer(&opencl->gpu);
    return &opencl->gpu.device;
}

// Drivers put off an allocation until its first use. Moving the buffer finds a shortage now.
static Memory *allocate_memory(Device *device, int64_t bytes, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    const Loader *loader = &opencl->loader;
    cl_int status = CL_SUCCESS;
    cl_mem buffer =
        loader->clCreateBuffer(opencl->context, CL_MEM_READ_WRITE, (size_t)bytes, NULL, &status);
    if (opencl_succeeded(status, "clCreateBuffer", error) &&
        OPENCL_CALL(loader, error, clEnqueueMigrateMemObjects, opencl->queue, 1, &buffer,
                    CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL) &&
        OPENCL_CALL(loader, error, clFinish, opencl->queue)) {
        return (Memory *)buffer;
    }
    error_prefix(error, "cannot allocate %s on %s: ", size_text((double)bytes).text,
                 device->info.name);
    if (buffer) {
        loader->clReleaseMemObject(buffer);
    }
    return NULL;
}

static void release_memory(Device *device, Memory *memory) {
    ((OpenCl *)device)->loader.clReleaseMemObject((cl_mem)memory);
}

static bool write_memory(Device *device, Memory *memory, int64_t offset, const void *from,
                         int64_t bytes, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    return OPENCL_CALL(&opencl->loader, error, clEnqueueWriteBuffer, opencl->queue, (cl_mem)memory,
                       CL_TRUE, (size_t)offset, (size_t)bytes, from, 0, NULL, NULL);
}

static bool read_memory(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                        Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    return OPENCL_CALL(&opencl->loader, error, clEnqueueReadBuffer, opencl->queue, (cl_mem)memory,
                       CL_TRUE, (size_t)offset, (size_t)bytes, to, 0, NULL, NULL);
}

static bool clear_memory(Device *device, Memory *memory, int64_t bytes, Error *error) {
    const OpenCl *opencl = (OpenCl *)device;
    const cl_uint zero = 0;
    return OPENCL_CALL(&opencl->loader, error, clEnqueueFillBuffer, opencl->queue, (cl_mem)memory,
                       &zero, sizeof zero, 0, (size_t)bytes, 0, NULL, NULL) &&
           OPENCL_CALL(&opencl->loader, error, clFinish, opencl->queue);
}

const Backend opencl_backend = {.name = "opencl",
                                .list = opencl_list,
                                .open = open_device,
                                .close = close_device,
                                .allocate = allocate_memory,
                                .release = release_memory,
                                .write = write_memory,
                                .read = read_memory,
                                .clear = clear_memory,
                                .choose_lanes = gpu_choose_lanes,
                                .plan = gpu_plan,
                                .discard = opencl_discard,
                                .submit = opencl_submit,
                                .poll = opencl_poll,
                                .wait = opencl_wait};
