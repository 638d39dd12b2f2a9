#include "codegen/generate.h"

Teams choose_teams(const Kernel *kernel, const Target *target, int64_t most_lanes) {
    (void)kernel, (void)target, (void)most_lanes;
    return (Teams){1, 1};
}

bool generate(const Kernel *kernel, const Target *target, Teams teams, ThreadCode *code,
              Error *error) {
    (void)kernel, (void)target, (void)teams;
    code_start(code, error);
    return fail(error, CAUSE_NO_DEVICE, "the generator is being written");
}
