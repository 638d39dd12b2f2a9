// print_programs WORKUNIT amd|intel ABILITIES FOLDER: writes the OpenCL programs that a GPU of that
// vendor would build, so that its compiler can be tried with no card. ABILITIES is a sum of the
// values of Ability. A product also brings every variant that is a default for its type. A file's
// first line is a comment with the build options.
#include "device/gpu/variants.h"
#include "device/opencl/opencl.h"
#include "lower/lower.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *folder;

static bool write_program(const char *path, const char *options, const char *source, Error *error) {
    FILE *file = fopen(path, "w");
    const bool written = file && fprintf(file, "// %s\n%s", options, source) >= 0;
    return (file && fclose(file) == 0 && written) ||
           fail(error, CAUSE_SYSTEM, "cannot write %s", path);
}

static bool print_program(Gpu *gpu, GpuKernel *kernel, const ThreadCode *code, Error *error) {
    static int number;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d-%s-%s.cl", folder, number++, kernel->name,
             code ? "kernel" : type_name(kernel->type));
    char *options = opencl_build_options(gpu, kernel, error);
    char *source = options ? opencl_source(kernel, code, error) : NULL;
    const bool printed = source && write_program(path, options, source, error);
    free(source);
    free(options);
    return printed;
}

static void keep_program(Gpu *gpu, GpuKernel *kernel) {
    (void)gpu, (void)kernel;
}

static void describe(Gpu *gpu, Vendor vendor, unsigned abilities) {
    static const Backend planner = {.plan = gpu_plan, .discard = gpu_discard};
    *gpu = (Gpu){.load = print_program, .unload = keep_program};
    gpu->device.info =
        (DeviceInfo){.backend = &planner, .vendor = vendor, .is_gpu = true, .abilities = abilities};
    gpu->traits.target = (Target){.processors = vendor == VENDOR_AMD ? 36 : 12,
                                  .group_size = 256,
                                  .local_bytes = 64 << 10,
                                  .exact_division = abilities & ABILITY_F32_DIVISION};
    for (Type type = 0; type < TYPE_COUNT; type++) {
        gpu->device.tuned[type] = ANY_VARIANT;
    }
    variants_offer(gpu);
}

static bool print_variants(Gpu *gpu, Type type, Error *error) {
    bool printed = true;
    for (int i = 0; printed && i < gpu->device.variant_count[type]; i++) {
        const Variant *variant = gpu->variants[type][i];
        printed = !variant_is_default(gpu, variant) ||
                  gpu_load_tuned(gpu, variant_kernel(variant), error);
    }
    return printed;
}

static bool print_programs(Gpu *gpu, const Program *program, Error *error) {
    bool printed = true;
    for (const Op *op = program->ops; printed && op < program->ops + program->op_count; op++) {
        Plan plan;
        const PlanRequest request =
            plan_request(&gpu->device, program, op, gpu_choose_lanes(&gpu->device, program), NULL);
        printed = device_plan(&gpu->device, &request, &plan, error) &&
                  (op->kind != OP_PRODUCT || op->product.fixed ||
                   print_variants(gpu, op->product.type, error));
        device_discard(&gpu->device, &plan);
    }
    return printed;
}

int main(int count, char **words) {
    Error error = {.message = "usage: print_programs WORKUNIT amd|intel ABILITIES FOLDER"};
    Program program = {0};
    Gpu gpu = {0};
    Workunit *workunit = count == 5 ? workunit_read(words[1], &(WorkunitOptions){0}, &error) : NULL;
    bool printed = workunit && lower_workunit(workunit, &(LowerOptions){0}, &program, &error);
    if (printed) {
        folder = words[4];
        describe(&gpu, strcmp(words[2], "amd") == 0 ? VENDOR_AMD : VENDOR_INTEL,
                 (unsigned)strtoul(words[3], NULL, 10));
        printed = print_programs(&gpu, &program, &error);
    }
    if (!printed) {
        fprintf(stderr, "%s\n", error.message);
    }
    gpu_unload_all(&gpu);
    program_free(&program);
    workunit_free(workunit);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}
