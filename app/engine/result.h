// The outputs of a finished execution as the archive that is its result.
#pragma once
#include "engine/execution.h"
#include "formats/archive.h"
#include "workunit/workunit.h"

// The archive starts as {0}, and the caller frees it even on failure. Buffers that lie in host
// memory are not copied, so the arrays hold only until the execution goes on or is closed.
bool result_borrow(const Workunit *workunit, const Program *program, Execution *execution,
                   Archive *result, Error *error);
