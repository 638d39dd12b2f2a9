// The fuzzer's bytes as a file, for readers that take a path.
#pragma once
#include "base/log.h"
#include "formats/load.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// A size line may rightly ask for gigabytes. Here that fails as it would on a small machine.
// NOLINTBEGIN(bugprone-reserved-identifier)
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=256";
}
// NOLINTEND(bugprone-reserved-identifier)

static inline const char *input_file(const uint8_t *data, size_t size) {
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, data, size, 0) != (ssize_t)size) {
        abort();
    }
    return path;
}

// Loads the bytes in their own type or in one that their length picks.
static inline int fuzz_load(const char *name, const TableOptions *options, const uint8_t *data,
                            size_t size) {
    log_set_quiet(true);
    Type type = (Type)(size % (TYPE_COUNT + 1));
    Matrix matrix;
    Error error = {0};
    FileTraits traits;
    if (matrix_load(input_file(data, size), name, type < TYPE_COUNT ? &type : NULL, options,
                    &matrix, &traits, &error)) {
        canonicalize_nans(matrix.type, matrix.data, matrix.rows * matrix.cols); // reads it all
        matrix_free(&matrix);
    } else if (error.cause != CAUSE_INPUT && error.cause != CAUSE_NO_MEMORY) {
        abort();
    }
    return 0;
}
