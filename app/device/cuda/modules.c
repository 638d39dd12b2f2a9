// Loads kernels: tuned ones from the embedded images, and generated ones through the driver's
// compiler and the cache.
#include "device/cache.h"
#include "device/cuda/cuda.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"

#include <stdlib.h>

// One for each type, and then one for each family after VARIANT_TILED.
static const char *const image_names[IMAGE_COUNT] = {
    "portable-F32.fatbin", "portable-F64.fatbin", "portable-I32.fatbin", "portable-I64.fatbin",
    "staged.fatbin",       "tensor.fatbin",       "limbs.fatbin",        "turing.fatbin"};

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

static CudaModule load_cached(const CudaDriver *driver, CacheKey key) {
    size_t size = 0;
    char *image = cache_fetch(key, &size);
    CudaModule module = NULL;
    const bool loaded = image && driver->cuModuleLoadData(&module, image) == RESULT_SUCCESS;
    free(image);
    return loaded ? module : NULL;
}

static CudaModule compile(const CudaDriver *driver, char *ptx, CacheKey key, Error *error) {
    char log[1200] = "";
    int options[] = {LINK_ERROR_LOG, LINK_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(sizeof log - 1)}; // NOLINT(performance-no-int-to-ptr)
    CudaLink link = NULL;
    if (!CUDA_CALL(driver, error, cuLinkCreate, 2, options, values, &link)) {
        return NULL;
    }
    void *image = NULL;
    size_t size = 0;
    CudaModule module = NULL;
    const bool loaded = CUDA_CALL(driver, error, cuLinkAddData, link, LINK_INPUT_PTX, ptx,
                                  strlen(ptx) + 1, GENERATED_NAME, 0, NULL, NULL) &&
                        CUDA_CALL(driver, error, cuLinkComplete, link, &image, &size) &&
                        CUDA_CALL(driver, error, cuModuleLoadData, &module, image);
    if (loaded) {
        Error ignored;
        cache_store(key, image, size, &ignored);
    } else if (*log) {
        const Error cause = *error;
        error_set(error, cause.cause, "%s\n%s", cause.message, log);
    }
    driver->cuLinkDestroy(link);
    return loaded ? module : NULL;
}

static CudaModule module_of_code(const Cuda *cuda, const ThreadCode *code, Error *error) {
    char *ptx = print_ptx(code, error);
    if (!ptx) {
        return NULL;
    }
    const CacheKey key = {&cuda->gpu.device.info, CACHED_CODE, ptx};
    CudaModule module = load_cached(&cuda->driver, key);
    module = module ? module : compile(&cuda->driver, ptx, key, error);
    free(ptx);
    return module;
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
