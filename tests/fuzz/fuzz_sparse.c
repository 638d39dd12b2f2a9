// libFuzzer target for the readers of sparse matrices: Matrix Market, and SciPy's .npz.
#include "formats/sparse.h"
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    log_set_quiet(true);
    const Type type = (Type)(size % (TYPE_COUNT + 1));
    Sparse sparse = {0};
    Error error = {0};
    if (!sparse_load(input_file(data, size), "input", type < TYPE_COUNT ? &type : NULL, &sparse,
                     &error) &&
        error.cause != CAUSE_INPUT && error.cause != CAUSE_NO_MEMORY) {
        abort();
    }
    sparse_free(&sparse);
    return 0;
}
