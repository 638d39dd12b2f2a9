// The worker that times CLBlast, on the first GPU of any platform, else on the first device.
//
//   open f32|f64 N      run COUNT      close
#define CL_TARGET_OPENCL_VERSION 120
#include "worker.h"

#include <clblast_c.h>

enum { A, B, C, SCRATCH, BUFFER_COUNT, MAX_PLATFORMS = 16 };

static cl_context context;
static cl_command_queue queue;
static cl_mem buffers[BUFFER_COUNT];
static size_t n;
static bool is_f64;

static bool succeeded(int status, const char *call) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "%s failed with status %d\n", call, status);
    }
    return status == CL_SUCCESS;
}

static cl_device_id find_device(cl_device_type type) {
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(MAX_PLATFORMS, platforms, &count);
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++) {
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS) {
            return device;
        }
    }
    return NULL;
}

static bool start(void) {
    cl_device_id device = find_device(CL_DEVICE_TYPE_GPU);
    device = device ? device : find_device(CL_DEVICE_TYPE_ALL);
    if (!device) {
        fputs("no OpenCL device\n", stderr);
        return false;
    }
    cl_int status = 0;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    if (!succeeded(status, "clCreateContext")) {
        return false;
    }
    queue = clCreateCommandQueue(context, device, 0, &status);
    printf("{\"name\": \"CLBlast %d.%d.%d\"}\n", CLBLAST_VERSION_MAJOR, CLBLAST_VERSION_MINOR,
           CLBLAST_VERSION_PATCH);
    return succeeded(status, "clCreateCommandQueue");
}

static bool create_matrix(cl_mem *matrix) {
    size_t bytes = n * n * (is_f64 ? sizeof(double) : sizeof(float));
    void *values = malloc(bytes);
    for (size_t i = 0; values && i < n * n; i++) {
        if (is_f64) {
            ((double *)values)[i] = drand48() - 0.5;
        } else {
            ((float *)values)[i] = (float)(drand48() - 0.5);
        }
    }
    cl_int status = 0;
    *matrix = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, values, &status);
    free(values);
    return succeeded(status, "clCreateBuffer");
}

// Without it CLBlast would allocate and free its packing space in every product.
static bool create_scratch(void) {
    size_t bytes = 0;
    cl_int status = (is_f64 ? CLBlastDGemmTempBufferSize : CLBlastSGemmTempBufferSize)(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 0, n, 0, n, 0, n,
        &queue, &bytes);
    if (!succeeded(status, "CLBlastGemmTempBufferSize")) {
        return false;
    }
    buffers[SCRATCH] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes + 1, NULL, &status);
    return succeeded(status, "clCreateBuffer");
}

static void close_job(void) {
    for (int i = 0; i < BUFFER_COUNT; i++) {
        if (buffers[i]) {
            clReleaseMemObject(buffers[i]);
            buffers[i] = NULL;
        }
    }
}

#define MULTIPLY(function)                                                                         \
    function(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1,            \
             buffers[A], 0, n, buffers[B], 0, n, 0, buffers[C], 0, n, &queue, NULL,                \
             buffers[SCRATCH])

static bool run(long count) {
    double start = wall_seconds();
    for (long i = 0; i < count; i++) {
        int status =
            is_f64 ? MULTIPLY(CLBlastDgemmWithTempBuffer) : MULTIPLY(CLBlastSgemmWithTempBuffer);
        if (!succeeded(status, "CLBlastGemm")) {
            return false;
        }
    }
    return succeeded(clFinish(queue), "clFinish") &&
           printf("{\"seconds\": %.9f}\n", wall_seconds() - start) > 0;
}

static bool serve(const Words *words) {
    if (word_is(words, 0, "run")) {
        return run(word_number(words, 1));
    }
    close_job();
    is_f64 = word_is(words, 1, "f64");
    n = (size_t)word_number(words, 2);
    return (n == 0 || (create_matrix(&buffers[A]) && create_matrix(&buffers[B]) &&
                       create_matrix(&buffers[C]) && create_scratch())) &&
           puts("{}") >= 0;
}

int main(void) {
    bool going = start();
    for (Words words; going && next_request(&words);) {
        going = serve(&words);
    }
    return !going;
}
