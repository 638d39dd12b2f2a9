// print_kernels WORKUNIT ptx|cl FOLDER: writes the kernels that a large GPU would be given, one to
// a file, so that compilers can be tried with no card.
#include "codegen/generate.h"
#include "lower/lower.h"

#include <stdlib.h>
#include <string.h>

static bool write_text(const char *path, const char *text, Error *error) {
    FILE *file = fopen(path, "w");
    const bool written = file && fputs(text, file) >= 0;
    return (file && fclose(file) == 0 && written) ||
           fail(error, CAUSE_SYSTEM, "cannot write %s", path);
}

static bool print_kernel(const Kernel *kernel, int64_t lanes, bool as_ptx, const char *path,
                         Error *error) {
    const Target target = {.processors = 60,
                           .group_size = 256,
                           .local_bytes = 32 << 10,
                           .warp_size = as_ptx ? 32 : 0,
                           .exact_division = true};
    ThreadCode code;
    char *text = generate(kernel, &target, choose_teams(kernel, &target, lanes), &code, error)
                     ? (as_ptx ? print_ptx : print_opencl)(&code, error)
                     : NULL;
    const bool printed = text && write_text(path, text, error);
    free(text);
    code_free(&code);
    return printed;
}

static bool print_kernels(const Program *program, const char *language, const char *folder,
                          Error *error) {
    bool printed = true;
    for (const Op *op = program->ops; printed && op < program->ops + program->op_count; op++) {
        if (op->kind == OP_KERNEL) {
            uint64_t id = 0;
            char path[4096];
            memcpy(&id, op->kernel->id, sizeof id);
            snprintf(path, sizeof path, "%s/%016llx.%s", folder, (unsigned long long)id, language);
            printed = print_kernel(op->kernel, op->per_lane ? program->most_lanes : 1,
                                   strcmp(language, "ptx") == 0, path, error);
        }
    }
    return printed;
}

int main(int count, char **words) {
    Error error = {.message = "usage: print_kernels WORKUNIT ptx|cl FOLDER"};
    Program program = {0};
    Workunit *workunit = count == 4 ? workunit_read(words[1], &(WorkunitOptions){0}, &error) : NULL;
    const bool printed = workunit &&
                         lower_workunit(workunit, &(LowerOptions){0}, &program, &error) &&
                         print_kernels(&program, words[2], words[3], &error);
    if (!printed) {
        fprintf(stderr, "%s\n", error.message);
    }
    program_free(&program);
    workunit_free(workunit);
    return printed ? EXIT_SUCCESS : EXIT_FAILURE;
}
