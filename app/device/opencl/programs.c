// Builds each kernel when it is first needed, as a program of its own, and caches the binary.
#include "base/memory.h"
#include "base/system.h"
#include "base/text.h"
#include "device/cache.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"
#include "device/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static cl_program build_from_binary(const OpenCl *opencl, const Recipe *recipe, const char *content,
                                    size_t size, Error *error) {
    cl_int status = CL_SUCCESS;
    const unsigned char *binary = (const unsigned char *)content;
    cl_program program = opencl->loader.clCreateProgramWithBinary(opencl->context, 1, &opencl->id,
                                                                  &size, &binary, NULL, &status);
    return opencl_succeeded(status, "clCreateProgramWithBinary", error)
               ? build(opencl, program, recipe, error)
               : NULL;
}

static cl_program build_from_cache(const OpenCl *opencl, const Recipe *recipe) {
    Error ignored;
    size_t size = 0;
    char *content = cache_fetch(recipe->key, &size);
    cl_program program =
        content ? build_from_binary(opencl, recipe, content, size, &ignored) : NULL;
    free(content);
    return program;
}

// With a 0 after its `size` bytes, or NULL if the driver gives none.
static char *binary_of(const Loader *loader, cl_program program, size_t *size) {
    Error ignored;
    loader->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL);
    char *binary = *size > 0 ? allocate(*size + 1, 1, &ignored) : NULL;
    if (binary && loader->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary,
                                           NULL) != CL_SUCCESS) {
        free(binary);
        return NULL;
    }
    return binary;
}

bool opencl_mend_selections(char *ptx) {
    bool mended = false;
    for (char *at = strstr(ptx, "selp.f32"); at; at = strstr(at + 1, "selp.f32")) {
        const size_t length = strcspn(at, ";");
        if (memmem(at, length, "0f80000000", 10) &&
            (memmem(at, length, "0f3F800000", 10) || memmem(at, length, "0fBF800000", 10))) {
            at[strlen("selp.")] = 'b';
            mended = true;
        }
    }
    return mended;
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
    size_t size = 0;
    char *binary = binary_of(&opencl->loader, program, &size);
    if (binary && opencl->gpu.device.info.vendor == VENDOR_NVIDIA &&
        opencl_mend_selections(binary)) {
        opencl->loader.clReleaseProgram(program);
        program = build_from_binary(opencl, recipe, binary, size, error);
    }
    if (binary && program) {
        cache_store(recipe->key, binary, size, &(Error){0});
    }
    free(binary);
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
