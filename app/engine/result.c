#include "engine/result.h"

#include "engine/result_file.h"
#include "engine/transfer.h"

bool result_borrow(const Workunit *workunit, const Program *program, Execution *execution,
                   Archive *result, Error *error) {
    bool done = result_outline(workunit, program, result, error);
    for (int32_t i = 0; done && i < program->output_count; i++) {
        done = transfer_borrow(execution, program->outputs[i].buffer, 0, &result->arrays[i], error);
    }
    if (done) {
        canonicalize_archive(result);
    }
    return done;
}
