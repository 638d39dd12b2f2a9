// Stands in for the CUDA back end in a build without nvcc.
#include "device/device.h"

static bool list_none(DeviceList *list, Error *error) {
    list->count = 0;
    return fail(error, CAUSE_NO_DEVICE, "left out of this build, which had no nvcc");
}

const Backend cuda_backend = {.name = "cuda", .list = list_none};
