// The header of NumPy's .npy format, for inputs and for the members of an archive.
#pragma once
#include "formats/archive.h"

enum { NPY_HEADER_ROOM = 384 };

typedef struct NpyHeader {
    char kind; // 'f' float, 'i' signed, 'u' unsigned or 'b' bool
    int item_size;
    bool big_endian, fortran_order;
    int rank;
    int64_t shape[MAX_RANK];
    uint64_t size, data_bytes; // of the header itself, and of what follows it
} NpyHeader;

// Reads exactly `size` bytes, or fails.
typedef bool ReadExactly(void *context, void *to, size_t size, Error *error);

bool npy_header_read(ReadExactly *read, void *context, NpyHeader *header, Error *error);

// Whether the items are one of the four types as they lie in memory, and which.
bool npy_native_type(const NpyHeader *header, Type *type);

// Writes the header of version 1.0 and gives its size.
size_t npy_header_write(const Array *array, char header[NPY_HEADER_ROOM]);
