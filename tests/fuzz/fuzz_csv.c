// libFuzzer target for the table reader, with no arguments and with those that the last bytes pick.
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_load("input.csv", NULL, data, size);
    if (size < 2) {
        return 0;
    }
    static const int64_t columns[] = {2, 0};
    unsigned counts = data[size - 1], marks = data[size - 2];
    const TableOptions options = {.header = (int)(counts & 3) - 1,
                                  .footer = (int)(counts >> 2 & 3) - 1,
                                  .labels = (int)(counts >> 4 & 3) - 1,
                                  .columns = columns,
                                  .column_count = (counts >> 6) % 3,
                                  .has_missing = marks & 1,
                                  .separator = "\0\0\0,;\t |"[marks >> 1 & 7],
                                  .decimal = "\0\0.,"[marks >> 4 & 3]};
    return fuzz_load("input.csv", &options, data, size - 2);
}
