// Loads kernels: tuned ones from the embedded images, and generated ones through the driver's
// compiler.
#include "device/cuda/cuda.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"

#include <stdlib.h>

// One for each type, and then one for each family after VARIANT_TILED.
static const char *const image_names[IMAGE_COUNT] = {
    "portable-F32.fatbin", "portable-F64.fatbin",  "portable-I32.fatbin", "portable-I64.fatbin",
    "staged.fatbin",       "tensor.fatbin",        "limbs.fatbin",        "turing.fatbin",
    "planes.fatbin",       "planes-turing.fatbin", "hopper.fatbin"};

// Each image is loaded when it is first needed, and stays with the device.
static CudaModule image_of(Cuda *cuda, const GpuKernel *kernel, Error *error) {
    const VariantFamily family = kernel->variant ? kernel->variant->family : VARIANT_TILED;
    const int image =
        family == VARIANT_TILED ? (int)kernel->type : TYPE_COUNT + (int)family - VARIANT_STAGED;
    CudaModule *module = &cuda->images[image];
    return *module || CUDA_CALL(&cuda->driver, error, cuModuleLoadData, module,
                                embedded_file(image_names[image]))
               ? *module
               : NULL;
}

// The driver caches what it compiles. Its linker would hand the code out to be cached here, but
// compiles it for separate linking, which makes kernels with divisions up to 15% slower.
static CudaModule module_of_code(const Cuda *cuda, const ThreadCode *code, Error *error) {
    char log[1200] = "";
    int options[] = {JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)}; // NOLINT(performance-no-int-to-ptr)
    char *ptx = print_ptx(code, error);
    CudaModule module = NULL;
    const bool loaded = ptx && CUDA_CALL(&cuda->driver, error, cuModuleLoadDataEx, &module, ptx, 2,
                                         options, values);
    if (!loaded && *log) {
        const Error cause = *error;
        error_set(error, cause.cause, "%s\n%s", cause.message, log);
    }
    free(ptx);
    return loaded ? module : NULL;
}

bool cuda_load_kernel(Gpu *gpu, GpuKernel *kernel, const ThreadCode *code, Error *error) {
    Cuda *cuda = (Cuda *)gpu;
    const CudaDriver *driver = &cuda->driver;
    if (!cuda_enter(cuda, error)) {
        return false;
    }
    CudaModule module = code ? module_of_code(cuda, code, error) : image_of(cuda, kernel, error);
    CudaFunction function = NULL;
    const bool loaded =
        module && CUDA_CALL(driver, error, cuModuleGetFunction, &function, module, kernel->name) &&
        (kernel->ring_bytes == 0 || CUDA_CALL(driver, error, cuFuncSetAttribute, function,
                                              FUNCTION_DYNAMIC_SHARED_BYTES, kernel->ring_bytes));
    kernel->module = code ? module : NULL;
    kernel->function = function;
    return loaded;
}

void cuda_unload_kernel(Gpu *gpu, GpuKernel *kernel) {
    if (kernel->module) {
        ((Cuda *)gpu)->driver.cuModuleUnload(kernel->module);
    }
}
