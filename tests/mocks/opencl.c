// An OpenCL loader that passes calls on to the system's, but lies or fails on demand. It holds its
// caller to what it has claimed, and reports contexts and programs on stderr. Beside mock.h's:
//
//   MOCK_INFO_102C=...   the answer to that question of clGetDeviceInfo: a number, or else text
//   MOCK_SOURCE=...      put in front of every program, to make it compute wrongly
//   MOCK_FIRST_102C=...  likewise, but only of the first device
//   MOCK_ABORT_AT=N      the Nth launch ends abnormally, and so do all later ones
//   MOCK_ABORT_ONLY=N    the Nth launch ends abnormally, and the later ones succeed
//   MOCK_KERNEL_GROUP=N  no kernel allows larger work-groups
//   MOCK_TILED_GROUP=N   the same for the tiled products
#include "device/opencl/loader.h"
#include "mock.h"

#include <ctype.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Every parameter in this part of OpenCL is an integer or a pointer, and none takes more than nine.
// On 64-bit Linux they all travel alike, so one function can stand for all.
typedef union Word {
    uintptr_t number;
    cl_uint count;
    void *pointer;
} Word;
#define NINE(type) type a, type b, type c, type d, type e, type f, type g, type h, type i
typedef Word Function(NINE(Word));

static const Word SUCCESS = {CL_SUCCESS};
static cl_device_id device; // of the latest context
static cl_device_id first_device;
static cl_event aborted;

static void *real(const char *name) {
    static void *loader;
    loader = loader ? loader : dlopen(SYSTEM_LOADER, RTLD_NOW | RTLD_LOCAL);
    mock_demand(loader != NULL, "the system has an OpenCL loader");
    return dlsym(loader, name);
}

#define REAL(name) ((__typeof__(name) *)real(#name))

static Word pass_on(const char *name, const Word *w) {
    return ((Function *)real(name))(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]);
}

static bool is(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

// For a function that gives an object, the place of its status among its parameters; else 0.
static int status_place(const char *name) {
    static const struct {
        const char *name;
        int place;
    } makers[] = {
        {"clCreateContext", 5},           {"clCreateCommandQueue", 3},      {"clCreateBuffer", 4},
        {"clCreateProgramWithSource", 4}, {"clCreateProgramWithBinary", 6}, {"clCreateKernel", 2}};
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++) {
        if (is(name, makers[i].name)) {
            return makers[i].place;
        }
    }
    return 0;
}

static Word refuse(const char *name, const Word *words, cl_int status) {
    int place = status_place(name);
    if (place && words[place].pointer) {
        *(cl_int *)words[place].pointer = status;
    }
    return (Word){place ? 0 : (uintptr_t)status};
}

static const char *setting_for(const char *prefix, cl_device_info question) {
    char name[32];
    snprintf(name, sizeof name, "%s_%X", prefix, question);
    return getenv(name);
}

static const char *lie_about(cl_device_info question) {
    return setting_for("MOCK_INFO", question);
}

static unsigned long claimed(cl_device_info question) {
    return lie_about(question) ? strtoul(lie_about(question), NULL, 0) : ULONG_MAX;
}

static Word get_device_info(const Word *words) {
    first_device = first_device ? first_device : words[0].pointer;
    const char *lie =
        words[0].pointer == first_device ? setting_for("MOCK_FIRST", words[1].count) : NULL;
    lie = lie ? lie : lie_about(words[1].count);
    size_t size = words[2].number;
    if (!lie) {
        return pass_on("clGetDeviceInfo", words);
    }
    unsigned long number = strtoul(lie, NULL, 0);
    size_t needed = isdigit(*lie) ? sizeof number : strlen(lie) + 1;
    if (words[3].pointer) {
        memcpy(words[3].pointer, isdigit(*lie) ? (const void *)&number : lie,
               size < needed ? size : needed);
    }
    if (words[4].pointer) {
        *(size_t *)words[4].pointer = needed;
    }
    return SUCCESS;
}

static Word get_devices(Word *words) {
    if (lie_about(CL_DEVICE_TYPE)) {
        if (!(words[1].number & claimed(CL_DEVICE_TYPE))) {
            return refuse("clGetDeviceIDs", words, CL_DEVICE_NOT_FOUND);
        }
        words[1].number = CL_DEVICE_TYPE_ALL;
    }
    return pass_on("clGetDeviceIDs", words);
}

static Word create_context(const Word *words) {
    cl_uint units = 0;
    device = *(cl_device_id *)words[2].pointer;
    REAL(clGetDeviceInfo)(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    fprintf(stderr, "mock: a context on %u compute units\n", units);
    return pass_on("clCreateContext", words);
}

static Word create_from_source(Word *words) {
    mock_demand(words[1].count == 1 && !words[3].pointer, "the mock takes one C string");
    const char *texts[] = {getenv("MOCK_SOURCE"), "\n", *(const char **)words[2].pointer};
    if (texts[0]) {
        words[1].number = 3;
        words[2].pointer = texts;
    }
    fputs("mock: a program from source\n", stderr);
    Word program = pass_on("clCreateProgramWithSource", words);
    words[2].pointer = NULL;
    return program;
}

static size_t largest_group(cl_kernel kernel) {
    char name[64] = "";
    REAL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    size_t most =
        (size_t)mock_setting("MOCK_KERNEL_GROUP", (long)claimed(CL_DEVICE_MAX_WORK_GROUP_SIZE));
    return is(name, "tiled") ? (size_t)mock_setting("MOCK_TILED_GROUP", (long)most) : most;
}

static Word get_kernel_limit(const Word *words) {
    mock_demand(words[2].count == CL_KERNEL_WORK_GROUP_SIZE, "the mock knows the question");
    Word status = pass_on("clGetKernelWorkGroupInfo", words);
    size_t *answer = words[4].pointer;
    if (*answer > largest_group(words[0].pointer)) {
        *answer = largest_group(words[0].pointer);
        fputs("mock: a kernel with a low limit\n", stderr);
    }
    return status;
}

static Word enqueue_kernel(const Word *words) {
    cl_ulong local_bytes = 0;
    REAL(clGetKernelWorkGroupInfo)
    (words[1].pointer, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    mock_demand(local_bytes <= claimed(CL_DEVICE_LOCAL_MEM_SIZE), "local memory fits");
    mock_demand(*(size_t *)words[5].pointer <= largest_group(words[1].pointer),
                "a work-group fits");
    Word status = pass_on("clEnqueueNDRangeKernel", words);
    if (++mock.launches == mock_setting("MOCK_ABORT_ONLY", 0) && words[8].pointer) {
        aborted = *(cl_event *)words[8].pointer;
    }
    mock.live_objects += status.count == CL_SUCCESS && words[8].pointer;
    return status;
}

// The real work is waited for, so that the calls of a run are the same every time.
static Word get_event_status(const Word *words) {
    REAL(clWaitForEvents)(1, (const cl_event *)&words[0].pointer);
    Word status = pass_on("clGetEventInfo", words);
    if (mock.launches >= mock_setting("MOCK_ABORT_AT", LONG_MAX) || words[0].pointer == aborted) {
        *(cl_int *)words[3].pointer = CL_OUT_OF_RESOURCES;
    } else if (mock_has_hung()) {
        *(cl_int *)words[3].pointer = CL_RUNNING;
    }
    return status;
}

static void judge(const char *name, const Word *words) {
    if (is(name, "clCreateBuffer")) {
        mock_demand(words[2].number <= claimed(CL_DEVICE_MAX_MEM_ALLOC_SIZE), "a buffer fits");
    } else if (is(name, "clBuildProgram") && strstr(words[3].pointer, "correctly-rounded")) {
        mock_demand(claimed(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
                    "exact division is asked only of a device that has it");
    } else if (is(name, "clFinish") || is(name, "clWait") || is(name, "clEnqueueRead") ||
               is(name, "clReleaseCo")) {
        mock_wait();
    }
}

static Word perform(const char *name, Word *words) {
    return is(name, "clGetDeviceInfo")             ? get_device_info(words)
           : is(name, "clGetDeviceIDs")            ? get_devices(words)
           : is(name, "clCreateContext")           ? create_context(words)
           : is(name, "clCreateProgramWithSource") ? create_from_source(words)
           : is(name, "clEnqueueNDRangeKernel")    ? enqueue_kernel(words)
           : is(name, "clGetKernelWorkGroupInfo")  ? get_kernel_limit(words)
           : is(name, "clGetEventInfo")            ? get_event_status(words)
                                                   : pass_on(name, words);
}

// A release takes effect even when it is made to fail, as its caller could do nothing about that.
static Word intercept(const char *name, Word *words) {
    judge(name, words);
    bool fails = mock_fails(name);
    Word result = SUCCESS;
    if (!fails || is(name, "clRelease")) {
        result = perform(name, words);
        mock.live_objects += (status_place(name) && result.pointer) - is(name, "clRelease");
    }
    cl_int fault = mock.lacks_memory ? CL_MEM_OBJECT_ALLOCATION_FAILURE : CL_OUT_OF_RESOURCES;
    return fails ? refuse(name, words, fault) : result;
}

#define EXPORT(name)                                                                               \
    Function mock_##name __asm__(#name);                                                           \
    Word mock_##name(NINE(Word)) {                                                                 \
        return intercept(#name, (Word[]){a, b, c, d, e, f, g, h, i});                              \
    }
OPENCL_FUNCTIONS(EXPORT)
