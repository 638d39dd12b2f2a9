#include "engine/result.h"

#include "engine/result_file.h"
#include "engine/transfer.h"

static bool gather(const Workunit *workunit, const Program *program, Execution *execution,
                   Transfer *transfer, Archive *result, Error *error) {
    bool done = result_outline(workunit, program, result, error);
    for (int32_t i = 0; done && i < program->output_count; i++) {
        done = transfer(execution, program->outputs[i].buffer, &result->arrays[i], error);
    }
    if (done) {
        canonicalize_archive(result);
    }
    return done;
}

bool result_collect(const Workunit *workunit, const Program *program, Execution *execution,
                    Archive *result, Error *error) {
    return gather(workunit, program, execution, transfer_copy, result, error);
}

bool result_borrow(const Workunit *workunit, const Program *program, Execution *execution,
                   Archive *result, Error *error) {
    return gather(workunit, program, execution, transfer_borrow, result, error);
}
