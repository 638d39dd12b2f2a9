// The OpenCL 1.2 functions that Lockstep uses, from the ICD loader, loaded at run time.
#pragma once
#include "base/error.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

// clang-format off
#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateSubDevices) \
    X(clCreateContext) X(clReleaseContext) X(clCreateCommandQueue) \
    X(clReleaseCommandQueue) X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueWriteBuffer) \
    X(clEnqueueReadBuffer) X(clEnqueueFillBuffer) \
    X(clEnqueueMigrateMemObjects) X(clCreateProgramWithSource) \
    X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramBuildInfo) X(clGetProgramInfo) \
    X(clReleaseProgram) X(clCreateKernel) X(clReleaseKernel) X(clSetKernelArg) \
    X(clGetKernelWorkGroupInfo) \
    X(clEnqueueNDRangeKernel) X(clFlush) X(clFinish) X(clGetEventInfo) \
    X(clGetEventProfilingInfo) X(clWaitForEvents) X(clReleaseEvent)
// clang-format on

typedef struct Loader {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MEMBER(name) __typeof__(name) *name;
    OPENCL_FUNCTIONS(MEMBER)
#undef MEMBER
} Loader;

// Fails with CAUSE_NO_DEVICE and the reason.
bool opencl_loader_load(Loader *loader, Error *error);

bool opencl_succeeded(cl_int status, const char *call, Error *error);

// Calls a function that returns a status, and gives false with the error set if it fails.
#define OPENCL_CALL(loader, error, name, ...)                                                      \
    opencl_succeeded((loader)->name(__VA_ARGS__), #name, error)
