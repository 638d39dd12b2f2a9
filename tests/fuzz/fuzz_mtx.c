// libFuzzer target for the .mtx reader.
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_load("input.mtx", NULL, data, size);
}
