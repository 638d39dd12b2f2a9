// libFuzzer target for the reader of results and checkpoints.
#include "formats/difference.h"
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = input_file(data, size);
    Archive archive = {0};
    Error error = {0};
    ArchiveReader *reader = archive_open(path, 1 << 20, &error);
    bool read = reader && archive_load(reader, &archive, &error);
    archive_close(reader);
    if (!read && error.cause != CAUSE_INPUT) {
        abort(); // no upload may pass for a fault of the validator's
    }
    if (!same_files(path, path, false, &error) && error.cause != CAUSE_INPUT) {
        abort();
    }
    archive_free(&archive);
    return 0;
}
