#include "engine/transfer.h"

bool transfer_borrow(Execution *execution, int32_t buffer, int64_t offset, Array *array,
                     Error *error) {
    char *address = execution_host_address(execution, buffer);
    if (address) {
        array->data = address + offset;
        array->borrowed = true;
        return true;
    }
    return array_allocate(array, error) && execution_read(execution, buffer, offset, array->data,
                                                          (int64_t)array_bytes(array), error);
}

void canonicalize_archive(Archive *archive) {
    for (Array *array = archive->arrays; array < archive->arrays + archive->count; array++) {
        canonicalize_nans(array->type, array->data, array_elements(array));
    }
}
