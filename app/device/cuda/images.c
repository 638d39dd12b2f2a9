// Loads kernels from the embedded images, each image when it is first needed.
#include "device/cuda/cuda.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"

// One for each type, and then one for each family after FAMILY_TILED.
static const char *const image_names[IMAGE_COUNT] = {
    "portable-F32.fatbin", "portable-F64.fatbin", "portable-I32.fatbin", "portable-I64.fatbin",
    "staged.fatbin",       "tensor.fatbin",       "limbs.fatbin",        "turing.fatbin"};

static int image_of(const Kernel *kernel) {
    Family family = kernel->variant ? kernel->variant->family : FAMILY_TILED;
    return family == FAMILY_TILED ? (int)kernel->type : TYPE_COUNT + (int)family - FAMILY_STAGED;
}

void *cuda_load_kernel(Gpu *gpu, const Kernel *kernel, Error *error) {
    Cuda *cuda = (Cuda *)gpu;
    const CudaDriver *driver = &cuda->driver;
    int image = image_of(kernel);
    CudaModule *module = &cuda->modules[image];
    CudaFunction function = NULL;
    bool loaded =
        cuda_enter(cuda, error) &&
        (*module ||
         CUDA_CALL(driver, error, cuModuleLoadData, module, embedded_file(image_names[image]))) &&
        CUDA_CALL(driver, error, cuModuleGetFunction, &function, *module, kernel->name) &&
        (kernel->ring_bytes == 0 || CUDA_CALL(driver, error, cuFuncSetAttribute, function,
                                              FUNCTION_DYNAMIC_SHARED_BYTES, kernel->ring_bytes));
    return loaded ? function : NULL;
}
