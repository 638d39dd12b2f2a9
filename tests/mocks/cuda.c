// A libcuda that computes nothing, but holds its caller to the driver API's rules. Handles are heap
// blocks, so that AddressSanitizer sees their misuse. Beside the settings of mock.h:
//
//   MOCK_CUDA_VERSION   MOCK_CUDA_DEVICES   MOCK_CUDA_MEMORY   MOCK_CUDA_GENERATION, such as 86
#include "device/cuda/driver.h"
#include "mock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROTOTYPE(name, suffix, parameters) CudaResult name parameters __asm__(#name suffix);
CUDA_FUNCTIONS(PROTOTYPE)
CudaResult cuDriverGetVersion(int *version);

enum { RESULT_UNKNOWN = 999, DEFAULT_SHARED_BYTES = 48 << 10 };

struct CUfunc_st {
    int shared_bytes;
    CudaFunction next;
};

struct CUmod_st {
    CudaFunction functions;
};

struct CUstream_st {
    CudaGraph recording;
};

struct CUevent_st {
    bool is_timed, is_recorded, is_seen_done;
};

struct CUgraph_st {
    long launches;
};

struct CUgraphExec_st {
    long launches;
};

static _Thread_local CudaContext current;
static CudaContext primary;
static CudaEvent held_back; // as on Windows, until the stream is queried

static CudaResult outcome(const char *function) {
    if (!mock_fails(function)) {
        return RESULT_SUCCESS;
    }
    return mock.lacks_memory ? RESULT_OUT_OF_MEMORY : RESULT_UNKNOWN;
}

#define MAY_FAIL()                                                                                 \
    for (CudaResult result = outcome(__func__); result != RESULT_SUCCESS;) {                       \
        return result;                                                                             \
    }

#define IN_CONTEXT_MAY_FAIL()                                                                      \
    mock_demand(primary != NULL && current == primary, "the thread needs a current context");      \
    MAY_FAIL()

static void *create(size_t bytes) {
    void *object = calloc(1, bytes);
    mock_demand(object != NULL, "an allocation fits the host");
    mock.live_objects++;
    return object;
}

static CudaResult destroy(void *object, const char *function) {
    mock_demand(object != NULL, "only a handle can be destroyed");
    free(object);
    mock.live_objects--;
    return outcome(function);
}

static void *pointer(CudaAddress address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static int generation(void) {
    return (int)mock_setting("MOCK_CUDA_GENERATION", 90);
}

static int most_shared_bytes(void) {
    switch (generation()) {
    case 75: return 64 << 10;
    case 80: return 163 << 10;
    case 90:
    case 100: return 227 << 10;
    default: return 99 << 10;
    }
}

CudaResult cuDriverGetVersion(int *version) {
    MAY_FAIL();
    *version = (int)mock_setting("MOCK_CUDA_VERSION", 99000);
    return RESULT_SUCCESS;
}

CudaResult cuInit(unsigned flags) {
    mock_demand(flags == 0, "cuInit takes 0");
    return mock_setting("MOCK_CUDA_DEVICES", 1) ? outcome(__func__) : RESULT_NO_DEVICE;
}

CudaResult cuGetErrorString(CudaResult result, const char **text) {
    *text = result == RESULT_NO_DEVICE ? "no CUDA-capable device is detected" : "a mock fault";
    return RESULT_SUCCESS;
}

CudaResult cuDeviceGetCount(int *count) {
    MAY_FAIL();
    *count = (int)mock_setting("MOCK_CUDA_DEVICES", 1);
    return RESULT_SUCCESS;
}

CudaResult cuDeviceGet(int *device, int index) {
    MAY_FAIL();
    *device = index;
    return RESULT_SUCCESS;
}

CudaResult cuDeviceGetName(char *name, int size, int device) {
    MAY_FAIL();
    snprintf(name, (size_t)size, "Mock card %d", device);
    return RESULT_SUCCESS;
}

CudaResult cuDeviceGetAttribute(int *value, int attribute, int device) {
    MAY_FAIL();
    switch (attribute) {
    case ATTRIBUTE_MULTIPROCESSORS: *value = 40; break;
    case ATTRIBUTE_MAJOR: *value = generation() / 10; break;
    case ATTRIBUTE_MINOR: *value = generation() % 10; break;
    case ATTRIBUTE_F32_TO_F64_RATIO: *value = most_shared_bytes() > 100 << 10 ? 2 : 64; break;
    case ATTRIBUTE_SHARED_BYTES_ON_REQUEST: *value = most_shared_bytes(); break;
    default: mock_demand(false, "the mock knows each attribute that is asked for");
    }
    return RESULT_SUCCESS;
}

CudaResult cuDeviceTotalMem(size_t *bytes, int device) {
    MAY_FAIL();
    *bytes = (size_t)mock_setting("MOCK_CUDA_MEMORY", 1 << 30);
    return RESULT_SUCCESS;
}

CudaResult cuDevicePrimaryCtxRetain(CudaContext *context, int device) {
    MAY_FAIL();
    mock_demand(!primary, "the mock serves one context at a time");
    *context = primary = create(1);
    return RESULT_SUCCESS;
}

CudaResult cuDevicePrimaryCtxRelease(int device) {
    mock_wait();
    CudaContext released = primary;
    primary = current = NULL;
    return destroy(released, __func__);
}

CudaResult cuCtxSetCurrent(CudaContext context) {
    MAY_FAIL();
    current = context;
    return RESULT_SUCCESS;
}

CudaResult cuMemAlloc(CudaAddress *address, size_t bytes) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(bytes > 0, "an allocation is not empty");
    *address = (CudaAddress)create(bytes);
    return RESULT_SUCCESS;
}

CudaResult cuMemFree(CudaAddress address) {
    mock_wait();
    return destroy(pointer(address), __func__);
}

CudaResult cuMemAllocHost(void **memory, size_t bytes) {
    IN_CONTEXT_MAY_FAIL();
    *memory = create(bytes);
    return RESULT_SUCCESS;
}

CudaResult cuMemFreeHost(void *memory) {
    return destroy(memory, __func__);
}

CudaResult cuMemcpyHtoDAsync(CudaAddress to, const void *from, size_t bytes, CudaStream stream) {
    IN_CONTEXT_MAY_FAIL();
    memcpy(pointer(to), from, bytes);
    return RESULT_SUCCESS;
}

CudaResult cuMemcpyDtoHAsync(void *to, CudaAddress from, size_t bytes, CudaStream stream) {
    IN_CONTEXT_MAY_FAIL();
    memcpy(to, pointer(from), bytes);
    return RESULT_SUCCESS;
}

CudaResult cuMemsetD32Async(CudaAddress to, unsigned value, size_t words, CudaStream stream) {
    IN_CONTEXT_MAY_FAIL();
    for (size_t i = 0; i < words; i++) {
        ((unsigned *)pointer(to))[i] = value;
    }
    return RESULT_SUCCESS;
}

CudaResult cuModuleLoadData(CudaModule *module, const void *image) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(image != NULL, "an image is given");
    *module = create(sizeof **module);
    return RESULT_SUCCESS;
}

CudaResult cuModuleLoadDataEx(CudaModule *module, const void *image, unsigned count, int *options,
                              void **values) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(strstr(image, ".version") == image, "generated code is PTX");
    *module = create(sizeof **module);
    return RESULT_SUCCESS;
}

CudaResult cuModuleUnload(CudaModule module) {
    for (CudaFunction function; (function = module->functions);) {
        module->functions = function->next;
        free(function);
        mock.live_objects--;
    }
    return destroy(module, __func__);
}

CudaResult cuModuleGetFunction(CudaFunction *function, CudaModule module, const char *name) {
    IN_CONTEXT_MAY_FAIL();
    *function = create(sizeof **function);
    **function = (struct CUfunc_st){DEFAULT_SHARED_BYTES, module->functions};
    module->functions = *function;
    return RESULT_SUCCESS;
}

CudaResult cuFuncSetAttribute(CudaFunction function, int attribute, int value) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(attribute == FUNCTION_DYNAMIC_SHARED_BYTES && value <= most_shared_bytes(),
                "a kernel's shared memory fits the card");
    function->shared_bytes = value;
    return RESULT_SUCCESS;
}

CudaResult cuLaunchKernel(CudaFunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                          CudaStream stream, void **parameters, void **extra) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(grid_x - 1 < 0x7fffffffU && grid_y - 1 < 0xffff && grid_z - 1 < 0xffff &&
                    block_x * block_y * block_z - 1 < 1024,
                "a launch's shape is within the limits");
    mock_demand(shared <= (unsigned)function->shared_bytes, "large shared memory is asked for");
    mock_demand(!parameters != !extra, "parameters come in one way");
    ++*(stream->recording ? &stream->recording->launches : &mock.launches);
    return RESULT_SUCCESS;
}

CudaResult cuStreamCreate(CudaStream *stream, unsigned flags) {
    IN_CONTEXT_MAY_FAIL();
    *stream = create(sizeof **stream);
    return RESULT_SUCCESS;
}

CudaResult cuStreamDestroy(CudaStream stream) {
    return destroy(stream, __func__);
}

CudaResult cuStreamQuery(CudaStream stream) {
    held_back = NULL;
    IN_CONTEXT_MAY_FAIL();
    mock_demand(!stream->recording, "a capturing stream is not queried");
    return RESULT_NOT_READY;
}

CudaResult cuStreamSynchronize(CudaStream stream) {
    mock_demand(!stream->recording, "a capturing stream is not waited for");
    mock_wait();
    return outcome(__func__);
}

CudaResult cuStreamBeginCapture(CudaStream stream, int mode) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(!stream->recording, "captures do not nest");
    stream->recording = create(sizeof *stream->recording);
    return RESULT_SUCCESS;
}

CudaResult cuStreamEndCapture(CudaStream stream, CudaGraph *graph) {
    mock_demand(stream->recording, "only a capture that began can end");
    *graph = stream->recording;
    stream->recording = NULL;
    return outcome(__func__);
}

CudaResult cuEventCreate(CudaEvent *event, unsigned flags) {
    IN_CONTEXT_MAY_FAIL();
    *event = create(sizeof **event);
    (*event)->is_timed = !(flags & EVENT_WITHOUT_TIMING);
    return RESULT_SUCCESS;
}

CudaResult cuEventDestroy(CudaEvent event) {
    return destroy(event, __func__);
}

CudaResult cuEventRecord(CudaEvent event, CudaStream stream) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(!stream->recording, "an event recorded in a capture cannot be queried");
    event->is_recorded = true;
    held_back = event;
    event->is_seen_done = false;
    return RESULT_SUCCESS;
}

CudaResult cuEventQuery(CudaEvent event) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(event->is_recorded, "an event that was never recorded would always seem done");
    mock_demand(event != held_back, "a slice is sent on its way before it is watched");
    event->is_seen_done = !mock_has_hung();
    return event->is_seen_done ? RESULT_SUCCESS : RESULT_NOT_READY;
}

CudaResult cuEventSynchronize(CudaEvent event) {
    IN_CONTEXT_MAY_FAIL();
    mock_wait();
    event->is_seen_done = true;
    return RESULT_SUCCESS;
}

CudaResult cuEventElapsedTime(float *milliseconds, CudaEvent start, CudaEvent end) {
    IN_CONTEXT_MAY_FAIL();
    mock_demand(start->is_timed && start->is_recorded && end->is_timed && end->is_seen_done,
                "times come from finished events that keep time");
    *milliseconds = 0.01F;
    return RESULT_SUCCESS;
}

CudaResult cuGraphInstantiateWithFlags(CudaGraphExec *ready, CudaGraph graph,
                                       unsigned long long flags) {
    IN_CONTEXT_MAY_FAIL();
    *ready = create(sizeof **ready);
    (*ready)->launches = graph->launches;
    return RESULT_SUCCESS;
}

CudaResult cuGraphDestroy(CudaGraph graph) {
    return destroy(graph, __func__);
}

CudaResult cuGraphExecDestroy(CudaGraphExec graph) {
    return destroy(graph, __func__);
}

CudaResult cuGraphLaunch(CudaGraphExec graph, CudaStream stream) {
    IN_CONTEXT_MAY_FAIL();
    mock.launches += graph->launches;
    return RESULT_SUCCESS;
}
