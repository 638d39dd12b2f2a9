// Stands in for the OpenCL back end.
#include "device/device.h"

static bool list_none(DeviceList *list, Error *error) {
    list->count = 0;
    return fail(error, CAUSE_NO_DEVICE, "left out of this build");
}

const Backend opencl_backend = {.name = "opencl", .list = list_none};
