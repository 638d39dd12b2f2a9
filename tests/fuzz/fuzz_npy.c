// libFuzzer target for the .npy reader.
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_load("input.npy", NULL, data, size);
}
