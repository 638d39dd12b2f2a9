// libFuzzer target for the reader of results and checkpoints.
#include "formats/difference.h"
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = input_file(data, size);
    Archive archive;
    Error error = {0};
    bool read = archive_read(path, 1 << 20, &archive, &error);
    if (!read && error.cause != CAUSE_INPUT) {
        abort(); // no upload may pass for a fault of the validator's
    }
    if (!same_files(path, path, &error) && error.cause != CAUSE_INPUT) {
        abort();
    }
    archive_free(&archive);
    return 0;
}
