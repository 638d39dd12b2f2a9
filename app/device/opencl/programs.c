// Builds each kernel when it is first needed, as a program of its own, and caches the binary.
#include "base/memory.h"
#include "base/text.h"
#include "device/cache.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"
#include "device/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>

char *opencl_build_options(const Gpu *gpu, const GpuKernel *kernel, Error *error) {
    static const char *const elements[] = {"F32", "F64", "I32", "I64"};
    const Variant *variant = kernel->variant;
    char shape[160] = "";
    if (variant) {
        snprintf(shape, sizeof shape,
                 " -DTILE_ROWS=%d -DTILE_COLS=%d -DTILE_DEPTH=%d -DPART_ROWS=%d -DPART_COLS=%d"
                 " -DLEFT_LAYOUT=%d -DLOADS_IN_MID_LOOP=%d",
                 variant->rows, variant->cols, variant->depth, variant->part_rows,
                 variant->part_cols, variant->left_layout,
                 gpu->device.info.vendor == VENDOR_NVIDIA);
    }
    unsigned abilities = gpu->device.info.abilities;
    return format_text(
        error, "-cl-std=CL1.2 -w%s -DELEMENT_%s -DHAS_F64=%d -DGROUP_SIZE=%d%s",
        abilities & ABILITY_F32_DIVISION ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
        elements[kernel->type], (abilities & ABILITY_F64) != 0, kernel->threads, shape);
}

typedef struct Recipe {
    const char *source, *options;
    CacheKey key;
} Recipe;

static void add_build_log(const OpenCl *opencl, cl_program program, Error *error) {
    const Loader *loader = &opencl->loader;
    size_t size = 0;
    Error ignored;
    loader->clGetProgramBuildInfo(program, opencl->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = allocate(size + 1, 1, &ignored);
    if (log && loader->clGetProgramBuildInfo(program, opencl->id, CL_PROGRAM_BUILD_LOG, size, log,
                                             NULL) == CL_SUCCESS) {
        Error cause = *error;
        error_set(error, cause.cause, "%s\n%.1200s", cause.message, log);
    }
    free(log);
}

// Releases a program that does not build.
static cl_program build(const OpenCl *opencl, cl_program program, const Recipe *recipe,
                        Error *error) {
    if (OPENCL_CALL(&opencl->loader, error, clBuildProgram, program, 1, &opencl->id,
                    recipe->options, NULL, NULL)) {
        return program;
    }
    add_build_log(opencl, program, error);
    opencl->loader.clReleaseProgram(program);
    return NULL;
}

static cl_program build_from_cache(const OpenCl *opencl, const Recipe *recipe) {
    Error ignored;
    size_t size = 0;
    char *content = cache_fetch(recipe->key, &size);
    const unsigned char *binary = (unsigned char *)content;
    cl_program program = content ? opencl->loader.clCreateProgramWithBinary(
                                       opencl->context, 1, &opencl->id, &size, &binary, NULL, NULL)
                                 : NULL;
    program = program ? build(opencl, program, recipe, &ignored) : NULL;
    free(content);
    return program;
}

static void remember(const Loader *loader, cl_program program, CacheKey key) {
    Error ignored;
    size_t size = 0;
    loader->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    unsigned char *binary = size > 0 ? allocate(size, 1, &ignored) : NULL;
    if (binary && loader->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary,
                                           NULL) == CL_SUCCESS) {
        cache_store(key, binary, size, &ignored);
    }
    free(binary);
}

static cl_program build_from_source(const OpenCl *opencl, const Recipe *recipe, Error *error) {
    cl_int status = CL_SUCCESS;
    const char *source = recipe->source;
    cl_program program =
        opencl->loader.clCreateProgramWithSource(opencl->context, 1, &source, NULL, &status);
    if (!opencl_succeeded(status, "clCreateProgramWithSource", error) ||
        !build(opencl, program, recipe, error)) {
        return NULL;
    }
    remember(&opencl->loader, program, recipe->key);
    return program;
}

static cl_program build_program(const OpenCl *opencl, const GpuKernel *kernel, const char *source,
                                Error *error) {
    char *options = opencl_build_options(&opencl->gpu, kernel, error);
    char *subject = options ? format_text(error, "%s\n%s", options, source) : NULL;
    cl_program program = NULL;
    if (subject) {
        Recipe recipe = {source, options, {&opencl->gpu.device.info, CACHED_CODE, subject}};
        program = build_from_cache(opencl, &recipe);
        program = program ? program : build_from_source(opencl, &recipe, error);
    }
    free(subject);
    free(options);
    return program;
}

static const char *function_name(const GpuKernel *kernel) {
    return kernel->variant ? "tiled" : kernel->name;
}

char *opencl_source(const GpuKernel *kernel, const ThreadCode *code, Error *error) {
    char file[32];
    snprintf(file, sizeof file, "%s.cl", code ? "" : kernel->source);
    return code ? print_opencl(code, error) : format_text(error, "%s", embedded_file(file));
}

cl_kernel opencl_create_kernel(const OpenCl *opencl, const GpuKernel *kernel, Error *error) {
    cl_int status = CL_SUCCESS;
    cl_kernel created =
        opencl->loader.clCreateKernel(kernel->module, function_name(kernel), &status);
    return opencl_succeeded(status, "clCreateKernel", error) ? created : NULL;
}

// A kernel that needs many registers may allow smaller groups than the device does.
static bool fits(const OpenCl *opencl, const GpuKernel *kernel, Error *error) {
    size_t most = 0;
    return OPENCL_CALL(&opencl->loader, error, clGetKernelWorkGroupInfo, kernel->function,
                       opencl->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL) &&
           (most >= (size_t)kernel->threads ||
            fail(error, CAUSE_UNSUITED, "the kernel %s needs work-groups of %d, but %s allows %zu",
                 kernel->name, kernel->threads, opencl->gpu.device.info.name, most));
}

bool opencl_load_kernel(Gpu *gpu, GpuKernel *kernel, const ThreadCode *code, Error *error) {
    const OpenCl *opencl = (OpenCl *)gpu;
    char *source = opencl_source(kernel, code, error);
    kernel->module = source ? build_program(opencl, kernel, source, error) : NULL;
    free(source);
    kernel->function = kernel->module ? opencl_create_kernel(opencl, kernel, error) : NULL;
    return kernel->function && fits(opencl, kernel, error);
}

void opencl_unload_kernel(Gpu *gpu, GpuKernel *kernel) {
    const Loader *loader = &((OpenCl *)gpu)->loader;
    if (kernel->function) {
        loader->clReleaseKernel(kernel->function);
    }
    if (kernel->module) {
        loader->clReleaseProgram(kernel->module);
    }
}
