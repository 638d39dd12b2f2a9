// A device's buffers as the arrays of an archive. Where the buffers lie in host memory nothing is
// copied, so that a job on the CPU never needs its memory twice.
#pragma once
#include "engine/execution.h"
#include "formats/archive_reader.h"

// Gives an array without data the front of a buffer, NaNs as the device made them. One that comes
// back `borrowed` is the buffer itself, and changes as that does.
bool transfer_borrow(Execution *execution, int32_t buffer, Array *array, Error *error);

// Fills the front of a buffer with an array of the reader's outline.
bool transfer_to_device(Execution *execution, int32_t buffer, ArchiveReader *reader,
                        const Array *stored, Error *error);

void canonicalize_archive(Archive *archive);
