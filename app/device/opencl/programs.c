// Builds each kernel when it is first needed, as a program of its own, and caches the binary.
#include "base/memory.h"
#include "device/cache.h"
#include "device/gpu/embedded.h"
#include "device/gpu/variants.h"
#include "device/opencl/opencl.h"

#include <stdio.h>
#include <stdlib.h>

static char *options_for(const Gpu *gpu, const Kernel *kernel, Error *error) {
    static const char *const elements[] = {"F32", "F64", "I32", "I64"};
    const Variant *variant = kernel->variant;
    char shape[160] = "";
    if (variant) {
        snprintf(shape, sizeof shape,
                 " -DTILE_ROWS=%d -DTILE_COLS=%d -DTILE_DEPTH=%d -DPART_ROWS=%d -DPART_COLS=%d"
                 " -DLEFT_LAYOUT=%d",
                 variant->rows, variant->cols, variant->depth, variant->part_rows,
                 variant->part_cols, variant->left_layout);
    }
    unsigned abilities = gpu->device.info.abilities;
    return format_text(
        error,
        "-cl-std=CL1.2 -w%s -DELEMENT_%s -DHAS_F64=%d -DGROUP_SIZE=%d -DTAKES_ALL_BUFFERS=%d%s",
        abilities & ABILITY_F32_DIVISION ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
        elements[kernel->type], (abilities & ABILITY_F64) != 0, gpu->traits.group_size,
        kernel->buffer_count == BUFFER_COUNT, shape);
}

typedef struct Recipe {
    const char *name, *source, *options;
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

static cl_kernel create_kernel(const Loader *loader, cl_program program, const char *name,
                               Error *error) {
    cl_int status = CL_SUCCESS;
    cl_kernel kernel = loader->clCreateKernel(program, name, &status);
    return opencl_succeeded(status, "clCreateKernel", error) ? kernel : NULL;
}

static cl_kernel build(const OpenCl *opencl, cl_program program, const Recipe *recipe,
                       Error *error) {
    if (!OPENCL_CALL(&opencl->loader, error, clBuildProgram, program, 1, &opencl->id,
                     recipe->options, NULL, NULL)) {
        add_build_log(opencl, program, error);
        return NULL;
    }
    return create_kernel(&opencl->loader, program, recipe->name, error);
}

static cl_kernel build_from_cache(const OpenCl *opencl, const Recipe *recipe) {
    size_t size = 0;
    char *content = cache_fetch(recipe->key, &size);
    const unsigned char *binary = (unsigned char *)content;
    cl_program program = content ? opencl->loader.clCreateProgramWithBinary(
                                       opencl->context, 1, &opencl->id, &size, &binary, NULL, NULL)
                                 : NULL;
    cl_kernel kernel = NULL;
    if (program) {
        Error ignored;
        kernel = build(opencl, program, recipe, &ignored);
        opencl->loader.clReleaseProgram(program);
    }
    free(content);
    return kernel;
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

static cl_kernel build_from_source(const OpenCl *opencl, const Recipe *recipe, Error *error) {
    cl_int status = CL_SUCCESS;
    const char *source = recipe->source;
    cl_program program =
        opencl->loader.clCreateProgramWithSource(opencl->context, 1, &source, NULL, &status);
    if (!opencl_succeeded(status, "clCreateProgramWithSource", error)) {
        return NULL;
    }
    cl_kernel kernel = build(opencl, program, recipe, error);
    if (kernel) {
        remember(&opencl->loader, program, recipe->key);
    }
    opencl->loader.clReleaseProgram(program); // the kernel keeps it alive
    return kernel;
}

// A kernel that needs many registers may allow smaller groups than the device does.
static bool fits(const OpenCl *opencl, cl_kernel built, const Kernel *kernel, Error *error) {
    size_t most = 0;
    return OPENCL_CALL(&opencl->loader, error, clGetKernelWorkGroupInfo, built, opencl->id,
                       CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL) &&
           (most >= (size_t)kernel->threads ||
            fail(error, CAUSE_NO_DEVICE, "the kernel %s needs work-groups of %d, but %s allows %zu",
                 kernel->name, kernel->threads, opencl->gpu.device.info.name, most));
}

static const char *function_name(const Kernel *kernel) {
    return kernel->variant ? "tiled" : kernel->name;
}

void *opencl_load_kernel(Gpu *gpu, const Kernel *kernel, Error *error) {
    const char *name = function_name(kernel);
    char file[32];
    snprintf(file, sizeof file, "%s.cl", name);
    const char *source = embedded_file(file);
    char *options = options_for(gpu, kernel, error);
    char *subject = options ? format_text(error, "%s\n%s", options, source) : NULL;
    cl_kernel built = NULL;
    if (subject) {
        Recipe recipe = {name, source, options, {&gpu->device.info, "opencl", subject}};
        built = build_from_cache((OpenCl *)gpu, &recipe);
        built = built ? built : build_from_source((OpenCl *)gpu, &recipe, error);
    }
    if (built && !fits((OpenCl *)gpu, built, kernel, error)) {
        ((OpenCl *)gpu)->loader.clReleaseKernel(built);
        built = NULL;
    }
    free(subject);
    free(options);
    return built;
}

// OpenCL 1.2 has no clCloneKernel.
cl_kernel opencl_copy_kernel(const OpenCl *opencl, const Kernel *loaded, Error *error) {
    cl_program program = NULL;
    if (!OPENCL_CALL(&opencl->loader, error, clGetKernelInfo,
                     opencl->gpu.kernels[loaded->type][loaded->role], CL_KERNEL_PROGRAM,
                     sizeof(cl_program), &program, NULL)) {
        return NULL;
    }
    return create_kernel(&opencl->loader, program, function_name(loaded), error);
}
