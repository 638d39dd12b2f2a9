#include "device/opencl/loader.h"

#include "base/library.h"
#include "base/numbers.h"
#include "base/system.h"

bool opencl_loader_load(Loader *loader, Error *error) {
#define SYMBOL(name) {#name, &loader->name},
    const Symbol symbols[] = {OPENCL_FUNCTIONS(SYMBOL)};
#undef SYMBOL
    return library_load(OPENCL_LIBRARY, symbols, COUNT_OF(symbols), error);
}

static const char *status_text(cl_int status) {
    switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "out of device memory";
    case CL_OUT_OF_RESOURCES: return "out of resources, or a fault on the device";
    case CL_OUT_OF_HOST_MEMORY: return "out of host memory";
    case CL_BUILD_PROGRAM_FAILURE: return "the compiler refused the program";
    case CL_INVALID_WORK_GROUP_SIZE: return "the work-group is too large for this kernel";
    default: return "refused by the driver";
    }
}

bool opencl_succeeded(cl_int status, const char *call, Error *error) {
    bool lacks_memory =
        status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
    return status == CL_SUCCESS ||
           fail(error, lacks_memory ? CAUSE_NO_MEMORY : CAUSE_DEVICE_FAULT,
                "OpenCL's %s failed: %s (error %d)", call, status_text(status), status);
}
