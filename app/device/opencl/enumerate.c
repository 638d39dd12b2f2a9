// Finds the devices of every OpenCL platform, and what each can do.
#include "base/memory.h"
#include "base/numbers.h"
#include "base/system.h"
#include "device/opencl/opencl.h"

#include <CL/cl_ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLATFORMS = 16,
    SMALLEST_GROUP = 64,
    LARGEST_GROUP = 256,
    LEAST_LOCAL_BYTES = 32 << 10, // OpenCL 1.2 promises 32 KiB
};

typedef struct Found {
    cl_device_id ids[MAX_DEVICES];
    int count;
} Found;

// A platform that fails is passed over: the others may work.
static void add_devices(const Loader *loader, cl_platform_id platform, cl_device_type type,
                        Found *found) {
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    if (loader->clGetDeviceIDs(platform, type, MAX_DEVICES, ids, &count) != CL_SUCCESS) {
        return;
    }
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && found->count < MAX_DEVICES; i++) {
        int at = 0; // a device may claim several types
        while (at < found->count && found->ids[at] != ids[i]) {
            at++;
        }
        found->ids[at] = ids[i];
        found->count += at == found->count;
    }
}

static bool find_all(const Loader *loader, Found *found, Error *error) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_int status = loader->clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    if (status == CL_PLATFORM_NOT_FOUND_KHR || (status == CL_SUCCESS && count == 0)) {
        return fail(error, CAUSE_NO_DEVICE, "no OpenCL platform is installed");
    }
    if (!opencl_succeeded(status, "clGetPlatformIDs", error)) {
        error->cause = CAUSE_NO_DEVICE;
        return false;
    }
    const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU};
    found->count = 0;
    for (int type = 0; type < COUNT_OF(types); type++) {
        for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
            add_devices(loader, platforms[i], types[type], found);
        }
    }
    return found->count > 0 || fail(error, CAUSE_NO_DEVICE, "no OpenCL platform has a device");
}

// Questions to one device. After a failure the rest give zeros, and the first error is kept.
typedef struct Inquiry {
    const Loader *loader;
    cl_device_id id;
    Error *error;
    bool failed;
} Inquiry;

static void ask(Inquiry *inquiry, cl_device_info what, size_t size, void *value, size_t *needed) {
    inquiry->failed =
        inquiry->failed || !OPENCL_CALL(inquiry->loader, inquiry->error, clGetDeviceInfo,
                                        inquiry->id, what, size, value, needed);
}

static uint64_t ask_wide(Inquiry *inquiry, cl_device_info what) {
    cl_ulong value = 0;
    ask(inquiry, what, sizeof value, &value, NULL);
    return value;
}

static unsigned ask_narrow(Inquiry *inquiry, cl_device_info what) {
    cl_uint value = 0;
    ask(inquiry, what, sizeof value, &value, NULL);
    return value;
}

static char *ask_text(Inquiry *inquiry, cl_device_info what) {
    size_t size = 0;
    ask(inquiry, what, 0, NULL, &size);
    char *text = inquiry->failed ? NULL : allocate(size + 1, 1, inquiry->error);
    inquiry->failed = !text;
    ask(inquiry, what, size, text, NULL);
    return text;
}

static void copy_text(Inquiry *inquiry, cl_device_info what, char *to, size_t size) {
    char *text = ask_text(inquiry, what);
    snprintf(to, size, "%s", inquiry->failed ? "unknown" : text + strspn(text, " "));
    free(text);
}

static bool has_extension(Inquiry *inquiry, const char *name) {
    char *extensions = ask_text(inquiry, CL_DEVICE_EXTENSIONS);
    bool has = extensions && strstr(extensions, name);
    free(extensions);
    return has;
}

// By name, as BOINC does, so that its numbers for a vendor's GPUs are ours.
static Vendor ask_vendor(Inquiry *inquiry) {
    char name[128];
    copy_text(inquiry, CL_DEVICE_VENDOR, name, sizeof name);
    if (strstr(name, "AMD") || strstr(name, "Advanced Micro Devices")) {
        return VENDOR_AMD;
    }
    if (strcasestr(name, "nvidia")) {
        return VENDOR_NVIDIA;
    }
    return strcasestr(name, "intel") ? VENDOR_INTEL : VENDOR_OTHER;
}

static unsigned ask_abilities(Inquiry *inquiry) {
    const cl_device_fp_config ieee = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    cl_device_fp_config single = ask_wide(inquiry, CL_DEVICE_SINGLE_FP_CONFIG);
    bool has_f64 = has_extension(inquiry, "cl_khr_fp64") &&
                   (ask_wide(inquiry, CL_DEVICE_DOUBLE_FP_CONFIG) & ieee) == ieee;
    return (has_f64 ? ABILITY_F64 : 0) | ((single & ieee) == ieee ? ABILITY_F32_SUBNORMALS : 0) |
           (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? ABILITY_F32_DIVISION : 0);
}

static int ask_group_size(Inquiry *inquiry) {
    size_t in_all = 0;
    size_t by_axis[16] = {0};
    ask(inquiry, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof in_all, &in_all, NULL);
    ask(inquiry, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof by_axis, by_axis, NULL);
    size_t size = LARGEST_GROUP;
    while (size > in_all || size > by_axis[0]) {
        size /= 2;
    }
    return (int)size;
}

// OpenCL does not tell the f64 rate. NVIDIA's data-centre chips are sm_60, 70, 80, 90 and 100.
static bool ask_fast_f64(Inquiry *inquiry) {
    return has_extension(inquiry, "cl_nv_device_attribute_query") &&
           ask_narrow(inquiry, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV) == 0 &&
           ask_narrow(inquiry, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) - 6 <= 10 - 6;
}

static Traits ask_traits(Inquiry *inquiry) {
    // Intel counts execution units, of which at least 8 share the local memory of a group.
    bool counts_small_units = ask_vendor(inquiry) == VENDOR_INTEL &&
                              ask_wide(inquiry, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
    unsigned units = ask_narrow(inquiry, CL_DEVICE_MAX_COMPUTE_UNITS);
    Traits traits = {.target.processors = (int)larger(1, counts_small_units ? units / 8 : units)};
    traits.target.group_size = ask_group_size(inquiry);
    traits.target.local_bytes = (int64_t)ask_wide(inquiry, CL_DEVICE_LOCAL_MEM_SIZE);
    traits.target.exact_division = ask_abilities(inquiry) & ABILITY_F32_DIVISION;
    traits.fast_f64 = ask_fast_f64(inquiry);
    return traits;
}

// Only PoCL's default way to run a work-group is known to be right. With "loops", PoCL 3.1 takes
// the first work-item's branch for the whole group, in kernels that the self-test does not reach.
static bool has_unproven_pocl_method(const char *version) {
    const char *method = getenv("POCL_WORK_GROUP_METHOD");
    return strcasestr(version, "pocl") && method && strcmp(method, "loopvec") != 0;
}

// Why no workunit can run on the device, or NULL.
static const char *ask_obstacle(Inquiry *inquiry) {
    char version[64];
    char profile[64];
    copy_text(inquiry, CL_DEVICE_VERSION, version, sizeof version);
    copy_text(inquiry, CL_DEVICE_PROFILE, profile, sizeof profile);
    if (strstr(version, "OpenCL 1.0") == version || strstr(version, "OpenCL 1.1") == version) {
        return "its driver is older than OpenCL 1.2";
    }
    if (strcmp(profile, "FULL_PROFILE") != 0 && !has_extension(inquiry, "cles_khr_int64")) {
        return "it lacks 64-bit integers";
    }
    if (!ask_narrow(inquiry, CL_DEVICE_COMPILER_AVAILABLE)) {
        return "its driver has no compiler";
    }
    if (!ask_narrow(inquiry, CL_DEVICE_ENDIAN_LITTLE)) {
        return "it is big-endian";
    }
    if (has_unproven_pocl_method(version)) {
        return "POCL_WORK_GROUP_METHOD is set, which can make results wrong; unset it";
    }
    Traits traits = ask_traits(inquiry);
    if (traits.target.group_size < SMALLEST_GROUP) {
        return "its work-groups hold fewer than 64 work-items";
    }
    return traits.target.local_bytes < LEAST_LOCAL_BYTES ? "it has less than 32 KiB of local memory"
                                                         : NULL;
}

static void describe(const Loader *loader, cl_device_id id, int index, DeviceInfo *info) {
    Error error;
    Inquiry inquiry = {loader, id, &error, false};
    *info = (DeviceInfo){.backend = &opencl_backend, .index = index};
    copy_text(&inquiry, CL_DEVICE_NAME, info->name, sizeof info->name);
    copy_text(&inquiry, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
    info->vendor = ask_vendor(&inquiry);
    info->is_gpu = ask_wide(&inquiry, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
    info->abilities = ask_abilities(&inquiry);
    info->memory_bytes = ask_wide(&inquiry, CL_DEVICE_GLOBAL_MEM_SIZE);
    info->largest_buffer = ask_wide(&inquiry, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    const bool is_available = ask_narrow(&inquiry, CL_DEVICE_AVAILABLE);
    const char *obstacle =
        is_available ? ask_obstacle(&inquiry) : "its driver says that it is not available";
    info->may_recover = inquiry.failed || !is_available;
    if (inquiry.failed || obstacle) {
        snprintf(info->unusable, sizeof info->unusable, "%s",
                 inquiry.failed ? error.message : obstacle);
    }
}

bool opencl_list(DeviceList *list, Error *error) {
    Loader loader;
    Found found;
    if (!opencl_loader_load(&loader, error) || !find_all(&loader, &found, error)) {
        return false;
    }
    list->count = found.count;
    for (int i = 0; i < found.count; i++) {
        describe(&loader, found.ids[i], i, &list->devices[i]);
    }
    return true;
}

bool opencl_find(const Loader *loader, int index, cl_device_id *id, Traits *traits, Error *error) {
    Found found;
    if (!find_all(loader, &found, error)) {
        return false;
    }
    if (index >= found.count) {
        return fail(error, CAUSE_NO_DEVICE, "OpenCL device %d has gone", index);
    }
    Inquiry inquiry = {loader, found.ids[index], error, false};
    *id = inquiry.id;
    *traits = ask_traits(&inquiry);
    return !inquiry.failed;
}
