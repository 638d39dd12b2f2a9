#include "boinc_wrapper/assignment.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { MOST_THREADS = 1024 };

static Vendor vendor_of(const char *gpu_type) {
    static const struct {
        const char *type;
        Vendor vendor;
    } types[] = {{"NVIDIA", VENDOR_NVIDIA}, {"ATI", VENDOR_AMD}, {"intel_gpu", VENDOR_INTEL}};
    for (int i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(gpu_type, types[i].type) == 0) {
            return types[i].vendor;
        }
    }
    return VENDOR_OTHER;
}

// A request counts a vendor's GPUs through all platforms, and for AMD and Intel so does the
// client's device number. Their OpenCL index will not do: it starts again in each platform, and
// counts other vendors' GPUs there. NVIDIA's device number is CUDA's, and other vendors' is 0.
static int opencl_index(const InitData *init, Vendor vendor, int number) {
    if (vendor == VENDOR_NVIDIA && init->gpu_opencl_index >= 0) {
        return init->gpu_opencl_index;
    }
    const bool number_serves = vendor != VENDOR_OTHER && init->gpu_number >= 0;
    return number_serves ? number : (int)larger(number, init->gpu_opencl_index);
}

static void assign_gpu(const InitData *init, DeviceRequest *request) {
    if (init->gpu_number >= 0) {
        request->index = init->gpu_number;
    }
    // A <coproc> that the volunteer declared has no type here. Its number is then like --device.
    if (init->gpu_type[0] || !request->backend) {
        request->gpu_assigned = true;
        request->vendor = vendor_of(init->gpu_type);
        request->opencl_index = opencl_index(init, request->vendor, request->index);
    }
}

bool assignment_has_gpu(const InitData *init) {
    return init->gpu_type[0] || init->gpu_number >= 0;
}

bool assignment_apply(const InitData *init, DeviceRequest *request, Error *error) {
    if (!init->present) {
        return true;
    }
    // After <avg_ncpus> in app_config.xml, the server's --nthreads is out of date.
    if (init->cpus > 0) {
        request->threads = (int)fmin(fmax(init->cpus, 1), MOST_THREADS);
    }
    bool has_gpu = assignment_has_gpu(init);
    if (request->backend == &cpu_backend || (!has_gpu && !request->backend)) {
        request->backend = &cpu_backend;
        request->index = 0;
    } else if (has_gpu) {
        assign_gpu(init, request);
    } else if (request->backend == &opencl_backend) {
        request->gpu_forbidden = true;
    } else {
        return fail(error, CAUSE_NO_DEVICE,
                    "the %s back end needs a GPU, but the client gave this task none",
                    request->backend->name);
    }
    return true;
}
