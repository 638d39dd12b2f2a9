// The CUDA back end: its devices and their memory.
#include "device/cuda/cuda.h"

#include "base/memory.h"
#include "base/text.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"

#include <stdio.h>
#include <stdlib.h>

static bool read_traits(const CudaDriver *driver, int handle, Traits *traits, Error *error) {
    enum { MAJOR, MINOR, PROCESSORS, SHARED_BYTES, F64_RATIO, COUNT };
    static const int attributes[COUNT] = {
        ATTRIBUTE_MAJOR, ATTRIBUTE_MINOR, ATTRIBUTE_MULTIPROCESSORS,
        ATTRIBUTE_SHARED_BYTES_ON_REQUEST, ATTRIBUTE_F32_TO_F64_RATIO};
    int values[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) {
        if (!CUDA_CALL(driver, error, cuDeviceGetAttribute, &values[i], attributes[i], handle)) {
            return false;
        }
    }
    *traits = (Traits){.target = {.processors = values[PROCESSORS],
                                  .group_size = 256,
                                  .local_bytes = values[SHARED_BYTES],
                                  .warp_size = 32,
                                  .exact_division = true},
                       .cuda_generation = 10 * values[MAJOR] + values[MINOR],
                       .compiles_images = driver->version >= embedded_cuda_version,
                       .fast_f64 = values[F64_RATIO] <= 4};
    return true;
}

// Machine code also runs on the later minor versions of its generation.
static bool has_machine_code(int generation) {
    const int *target = embedded_cuda_targets;
    while (*target && (*target / 10 != generation / 10 || *target > generation)) {
        target++;
    }
    return *target != 0;
}

static void find_obstacle(const Traits *traits, DeviceInfo *info) {
    const int generation = traits->cuda_generation;
    if (generation < embedded_cuda_targets[0]) {
        snprintf(info->unusable, sizeof info->unusable,
                 "it is an sm_%d card, and this build's CUDA kernels need sm_%d or later",
                 generation, embedded_cuda_targets[0]);
    } else if (!has_machine_code(generation) && !traits->compiles_images) {
        snprintf(info->unusable, sizeof info->unusable,
                 "it is an sm_%d card, for which this build needs a driver with CUDA %d.%d",
                 generation, embedded_cuda_version / 1000, embedded_cuda_version % 1000 / 10);
    }
}

static void describe(const CudaDriver *driver, int index, DeviceInfo *info) {
    *info = (DeviceInfo){.backend = &cuda_backend,
                         .index = index,
                         .name = "unknown",
                         .vendor = VENDOR_NVIDIA,
                         .is_gpu = true,
                         .abilities = ABILITY_F64 | ABILITY_F32_SUBNORMALS | ABILITY_F32_DIVISION};
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d", driver->version / 1000,
             driver->version % 1000 / 10);
    int handle = 0;
    size_t bytes = 0;
    Traits traits;
    Error error;
    if (!CUDA_CALL(driver, &error, cuDeviceGet, &handle, index) ||
        !CUDA_CALL(driver, &error, cuDeviceGetName, info->name, sizeof info->name, handle) ||
        !CUDA_CALL(driver, &error, cuDeviceTotalMem, &bytes, handle) ||
        !read_traits(driver, handle, &traits, &error)) {
        snprintf(info->unusable, sizeof info->unusable, "%s", error.message);
        info->may_recover = true;
    } else {
        find_obstacle(&traits, info);
    }
    info->memory_bytes = info->largest_buffer = bytes;
}

static bool list_devices(DeviceList *list, Error *error) {
    CudaDriver driver;
    int count = 0;
    if (!cuda_driver_load(&driver, error) || !CUDA_CALL(&driver, error, cuDeviceGetCount, &count)) {
        error->cause = CAUSE_NO_DEVICE;
        return false;
    }
    for (list->count = 0; list->count < count && list->count < MAX_DEVICES; list->count++) {
        describe(&driver, list->count, &list->devices[list->count]);
    }
    return count > 0 || fail(error, CAUSE_NO_DEVICE, "the NVIDIA driver lists no device");
}

static void close_device(Device *device) {
    Cuda *cuda = (Cuda *)device;
    const CudaDriver *driver = &cuda->driver;
    if (cuda->context) {
        driver->cuCtxSetCurrent(cuda->context);
        if (cuda->stream) {
            driver->cuStreamSynchronize(cuda->stream);
            driver->cuStreamDestroy(cuda->stream);
        }
        cuda_slices_close(cuda);
        gpu_unload_all(&cuda->gpu);
        for (int i = 0; i < IMAGE_COUNT; i++) {
            if (cuda->images[i]) {
                driver->cuModuleUnload(cuda->images[i]);
            }
        }
        driver->cuDevicePrimaryCtxRelease(cuda->handle);
    }
    free(cuda);
}

static Device *open_device(const DeviceInfo *info, int threads, Error *error) {
    (void)threads;
    Cuda *cuda = allocate(1, sizeof *cuda, error);
    if (!cuda) {
        return NULL;
    }
    CudaDriver *driver = &cuda->driver;
    cuda->gpu.device =
        (Device){.info = *info, .slice_launches = SLICE_LAUNCHES, .slice_repeats = SLICE_REPEATS};
    cuda->gpu.load = cuda_load_kernel;
    cuda->gpu.unload = cuda_unload_kernel;
    bool opened =
        cuda_driver_load(driver, error) &&
        CUDA_CALL(driver, error, cuDeviceGet, &cuda->handle, info->index) &&
        read_traits(driver, cuda->handle, &cuda->gpu.traits, error) &&
        CUDA_CALL(driver, error, cuDevicePrimaryCtxRetain, &cuda->context, cuda->handle) &&
        cuda_enter(cuda, error) &&
        CUDA_CALL(driver, error, cuStreamCreate, &cuda->stream, STREAM_NON_BLOCKING) &&
        cuda_slices_open(cuda, error);
    if (!opened) {
        close_device(&cuda->gpu.device);
        return NULL;
    }
    variants_offer(&cuda->gpu);
    return &cuda->gpu.device;
}

static Memory *allocate_memory(Device *device, int64_t bytes, Error *error) {
    const Cuda *cuda = (Cuda *)device;
    Memory *memory = allocate(1, sizeof *memory, error);
    if (memory && cuda_enter(cuda, error) &&
        CUDA_CALL(&cuda->driver, error, cuMemAlloc, &memory->address, (size_t)bytes)) {
        return memory;
    }
    error_prefix(error, "cannot allocate %s on %s: ", size_text((double)bytes).text,
                 device->info.name);
    free(memory);
    return NULL;
}

static void release_memory(Device *device, Memory *memory) {
    const Cuda *cuda = (Cuda *)device;
    cuda->driver.cuCtxSetCurrent(cuda->context);
    cuda->driver.cuMemFree(memory->address);
    free(memory);
}

static bool write_memory(Device *device, Memory *memory, int64_t offset, const void *from,
                         int64_t bytes, Error *error) {
    const Cuda *cuda = (Cuda *)device;
    return cuda_enter(cuda, error) &&
           CUDA_CALL(&cuda->driver, error, cuMemcpyHtoDAsync, memory->address + (size_t)offset,
                     from, (size_t)bytes, cuda->stream) &&
           CUDA_CALL(&cuda->driver, error, cuStreamSynchronize, cuda->stream);
}

static bool read_memory(Device *device, Memory *memory, int64_t offset, void *to, int64_t bytes,
                        Error *error) {
    const Cuda *cuda = (Cuda *)device;
    return cuda_enter(cuda, error) &&
           CUDA_CALL(&cuda->driver, error, cuMemcpyDtoHAsync, to, memory->address + (size_t)offset,
                     (size_t)bytes, cuda->stream) &&
           CUDA_CALL(&cuda->driver, error, cuStreamSynchronize, cuda->stream);
}

static bool clear_memory(Device *device, Memory *memory, int64_t bytes, Error *error) {
    const Cuda *cuda = (Cuda *)device;
    return cuda_enter(cuda, error) &&
           CUDA_CALL(&cuda->driver, error, cuMemsetD32Async, memory->address, 0, (size_t)bytes / 4,
                     cuda->stream) &&
           CUDA_CALL(&cuda->driver, error, cuStreamSynchronize, cuda->stream);
}

const Backend cuda_backend = {.name = "cuda",
                              .list = list_devices,
                              .open = open_device,
                              .close = close_device,
                              .allocate = allocate_memory,
                              .release = release_memory,
                              .write = write_memory,
                              .read = read_memory,
                              .clear = clear_memory,
                              .choose_lanes = gpu_choose_lanes,
                              .plan = gpu_plan,
                              .discard = gpu_discard,
                              .submit = cuda_submit,
                              .poll = cuda_poll,
                              .wait = cuda_wait};
