// Chooses a device and opens it on a thread of its own, while the caller reads its inputs.
#pragma once
#include "engine/execution.h"

typedef struct DeviceRequest {
    const Backend *backend; // NULL: CUDA's cards, then OpenCL's GPUs, then the CPU
    int index;              // within the back end
    bool index_given;       // else, with no back end named either, every device is tried
    int threads;            // 0 for all

    // A BOINC client names a vendor's GPU, and then nothing else will do. `index` counts CUDA's
    // devices, and `opencl_index` that vendor's GPUs under OpenCL.
    bool gpu_assigned;
    Vendor vendor;
    int opencl_index;

    bool gpu_forbidden; // the client named none, so `index` counts the back end's CPU devices
} DeviceRequest;

typedef struct DeviceSelection DeviceSelection;

DeviceSelection *select_device_start(const DeviceRequest *request, Error *error);

// Ends the selection with a device that suits the program and has passed the self-test. Logs which
// device it is, and why others were passed over. Fails with CAUSE_NO_DEVICE, CAUSE_NO_MEMORY or
// CAUSE_UNSUITED.
// Unless `execution` is NULL, it also opens the program there, so that a device which gets one of
// its generated kernels wrong is passed over too.
Device *select_device_finish(DeviceSelection *selection, const Program *program,
                             const Settings *settings, Execution **execution, Error *error);

// Ends a selection, or NULL, whose device is no longer wanted.
void select_device_cancel(DeviceSelection *selection);
