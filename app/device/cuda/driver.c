#include "device/cuda/driver.h"

#include "base/library.h"
#include "base/numbers.h"
#include "base/system.h"
#include "device/device.h"
#include "device/gpu/embedded.h"

bool cuda_succeeded(const CudaDriver *driver, CudaResult result, const char *call, Error *error) {
    if (result == RESULT_SUCCESS) {
        return true;
    }
    const char *text = NULL;
    driver->cuGetErrorString(result, &text);
    return fail(error, result == RESULT_OUT_OF_MEMORY ? CAUSE_NO_MEMORY : CAUSE_DEVICE_FAULT,
                "CUDA's %s failed: %s (error %d)", call, text ? text : "unknown error", result);
}

// An old driver also lacks functions, so its version is asked for first. Machine code loads on any
// driver of its toolkit's major version.
static bool is_recent(CudaDriver *driver, Error *error) {
    CudaResult (*get_version)(int *) = NULL;
    if (!library_load(CUDA_LIBRARY, &(Symbol){"cuDriverGetVersion", &get_version}, 1, error)) {
        return false;
    }
    if (get_version(&driver->version) != RESULT_SUCCESS) {
        return fail(error, CAUSE_NO_DEVICE, "the NVIDIA driver does not tell its version");
    }
    return driver->version / 1000 >= embedded_cuda_version / 1000 ||
           fail(error, CAUSE_NO_DEVICE,
                "the NVIDIA driver is too old: it has CUDA %d.%d, and this build needs %d.0",
                driver->version / 1000, driver->version % 1000 / 10, embedded_cuda_version / 1000);
}

static bool start(const CudaDriver *driver, Error *error) {
    const CudaResult result = driver->cuInit(0);
    const bool started = cuda_succeeded(driver, result, "cuInit", error);
    if (result == RESULT_NO_DEVICE) {
        mention_hidden_cards(error);
    }
    return started;
}

bool cuda_driver_load(CudaDriver *driver, Error *error) {
    if (embedded_cuda_version == 0) {
        return fail(error, CAUSE_NO_DEVICE, "this build has no CUDA kernels, as it had no nvcc");
    }
#define SYMBOL(name, suffix, parameters) {#name suffix, &driver->name},
    const Symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};
#undef SYMBOL
    if (is_recent(driver, error) && library_load(CUDA_LIBRARY, symbols, COUNT_OF(symbols), error) &&
        start(driver, error)) {
        return true;
    }
    error->cause = CAUSE_NO_DEVICE;
    return false;
}
