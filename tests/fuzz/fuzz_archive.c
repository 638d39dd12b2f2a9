// libFuzzer target for the reader of results and checkpoints.
#include "formats/archive.h"
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Archive archive;
    Error error = {0};
    if (!archive_read(input_file(data, size), 1 << 20, &archive, &error) &&
        error.cause != CAUSE_INPUT) {
        abort(); // no upload may pass for a fault of the validator's
    }
    archive_free(&archive);
    return 0;
}
