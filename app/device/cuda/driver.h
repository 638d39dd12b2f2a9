// The part of the CUDA driver API that Lockstep uses, loaded at run time. It is declared here so
// that the host code builds, and is checked, without the CUDA Toolkit.
#pragma once
#include "base/error.h"

#include <stddef.h>

typedef int CudaResult;
typedef unsigned long long CudaAddress;
typedef struct CUctx_st *CudaContext;
typedef struct CUmod_st *CudaModule;
typedef struct CUfunc_st *CudaFunction;
typedef struct CUstream_st *CudaStream;
typedef struct CUevent_st *CudaEvent;
typedef struct CUgraph_st *CudaGraph;
typedef struct CUgraphExec_st *CudaGraphExec;

enum {
    RESULT_SUCCESS = 0,
    RESULT_OUT_OF_MEMORY = 2,
    RESULT_NO_DEVICE = 100,
    RESULT_NOT_READY = 600,

    ATTRIBUTE_MULTIPROCESSORS = 16,
    ATTRIBUTE_MAJOR = 75,
    ATTRIBUTE_MINOR = 76,
    ATTRIBUTE_F32_TO_F64_RATIO = 87,
    ATTRIBUTE_SHARED_BYTES_ON_REQUEST = 97,

    JIT_ERROR_LOG = 5,
    JIT_ERROR_LOG_BYTES = 6,

    FUNCTION_DYNAMIC_SHARED_BYTES = 8,
    STREAM_NON_BLOCKING = 1,
    EVENT_WITHOUT_TIMING = 2,
    CAPTURE_RELAXED = 2,
};

// X(name, suffix of the exported symbol, parameters)
// clang-format off
#define CUDA_FUNCTIONS(X) \
    X(cuInit, "", (unsigned)) \
    X(cuGetErrorString, "", (CudaResult, const char **)) \
    X(cuDeviceGetCount, "", (int *)) \
    X(cuDeviceGet, "", (int *, int)) \
    X(cuDeviceGetName, "", (char *, int, int)) \
    X(cuDeviceGetAttribute, "", (int *, int, int)) \
    X(cuDeviceTotalMem, "_v2", (size_t *, int)) \
    X(cuDevicePrimaryCtxRetain, "", (CudaContext *, int)) \
    X(cuDevicePrimaryCtxRelease, "_v2", (int)) \
    X(cuCtxSetCurrent, "", (CudaContext)) \
    X(cuMemAlloc, "_v2", (CudaAddress *, size_t)) \
    X(cuMemFree, "_v2", (CudaAddress)) \
    X(cuMemAllocHost, "_v2", (void **, size_t)) \
    X(cuMemFreeHost, "", (void *)) \
    X(cuMemcpyHtoDAsync, "_v2", (CudaAddress, const void *, size_t, CudaStream)) \
    X(cuMemcpyDtoHAsync, "_v2", (void *, CudaAddress, size_t, CudaStream)) \
    X(cuMemsetD32Async, "", (CudaAddress, unsigned, size_t, CudaStream)) \
    X(cuModuleLoadData, "", (CudaModule *, const void *)) \
    X(cuModuleLoadDataEx, "", (CudaModule *, const void *, unsigned, int *, void **)) \
    X(cuModuleUnload, "", (CudaModule)) \
    X(cuModuleGetFunction, "", (CudaFunction *, CudaModule, const char *)) \
    X(cuFuncSetAttribute, "", (CudaFunction, int, int)) \
    X(cuLaunchKernel, "", (CudaFunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
                           unsigned, unsigned, CudaStream, void **, void **)) \
    X(cuStreamCreate, "", (CudaStream *, unsigned)) \
    X(cuStreamDestroy, "_v2", (CudaStream)) \
    X(cuStreamQuery, "", (CudaStream)) \
    X(cuStreamSynchronize, "", (CudaStream)) \
    X(cuStreamBeginCapture, "_v2", (CudaStream, int)) \
    X(cuStreamEndCapture, "", (CudaStream, CudaGraph *)) \
    X(cuEventCreate, "", (CudaEvent *, unsigned)) \
    X(cuEventDestroy, "_v2", (CudaEvent)) \
    X(cuEventRecord, "", (CudaEvent, CudaStream)) \
    X(cuEventQuery, "", (CudaEvent)) \
    X(cuEventSynchronize, "", (CudaEvent)) \
    X(cuEventElapsedTime, "", (float *, CudaEvent, CudaEvent)) \
    X(cuGraphInstantiateWithFlags, "", (CudaGraphExec *, CudaGraph, unsigned long long)) \
    X(cuGraphDestroy, "", (CudaGraph)) \
    X(cuGraphExecDestroy, "", (CudaGraphExec)) \
    X(cuGraphLaunch, "", (CudaGraphExec, CudaStream))
// clang-format on

typedef struct CudaDriver {
    int version; // 1000 * major + 10 * minor
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MEMBER(name, suffix, parameters) CudaResult(*name) parameters;
    CUDA_FUNCTIONS(MEMBER)
#undef MEMBER
} CudaDriver;

// Loads and starts the driver. Fails with CAUSE_NO_DEVICE and the reason.
bool cuda_driver_load(CudaDriver *driver, Error *error);

bool cuda_succeeded(const CudaDriver *driver, CudaResult result, const char *call, Error *error);

// Calls a driver function, and gives false with the error set if it fails.
#define CUDA_CALL(driver, error, name, ...)                                                        \
    cuda_succeeded(driver, (driver)->name(__VA_ARGS__), #name, error)
