// A device's buffers as the arrays of an archive. Where the buffers lie in host memory nothing is
// copied, so that a job on the CPU never needs its memory twice.
#pragma once
#include "engine/execution.h"
#include "formats/archive.h"

// Gives an array without data the bytes of a buffer from `offset` on, NaNs as the device made them.
// One that comes back `borrowed` is the buffer itself, and changes as that does.
bool transfer_borrow(Execution *execution, int32_t buffer, int64_t offset, Array *array,
                     Error *error);

void canonicalize_archive(Archive *archive);
