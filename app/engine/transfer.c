#include "engine/transfer.h"

#include <stdlib.h>

static bool copy_to_host(Execution *execution, int32_t buffer, Array *array, Error *error) {
    return array_allocate(array, error) &&
           execution_read(execution, buffer, array->data, (int64_t)array_bytes(array), error);
}

bool transfer_borrow(Execution *execution, int32_t buffer, Array *array, Error *error) {
    array->data = execution_host_address(execution, buffer);
    array->borrowed = array->data != NULL;
    return array->borrowed || copy_to_host(execution, buffer, array, error);
}

bool transfer_to_device(Execution *execution, int32_t buffer, ArchiveReader *reader,
                        const Array *stored, Error *error) {
    size_t bytes = array_bytes(stored);
    void *address = execution_host_address(execution, buffer);
    if (!archive_seek(reader, stored->name, error)) {
        return false;
    }
    if (address) {
        return archive_take(reader, address, bytes, error);
    }
    Array copy = *stored;
    bool done = array_allocate(&copy, error) && archive_take(reader, copy.data, bytes, error) &&
                execution_write(execution, buffer, copy.data, (int64_t)bytes, error);
    free(copy.data);
    return done;
}

void canonicalize_archive(Archive *archive) {
    for (Array *array = archive->arrays; array < archive->arrays + archive->count; array++) {
        canonicalize_nans(array->type, array->data, array_elements(array));
    }
}
