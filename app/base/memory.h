// Host memory. It is released with free(), unless a function says otherwise.
#pragma once
#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

// Zeroed memory for `count` items, or NULL with the error set.
void *allocate(size_t count, size_t item_size, Error *error);

// Uninitialised, 64-byte aligned memory for matrix data, on huge pages where it is large. It is
// released with free_bulk: on Windows, free() would corrupt the heap.
void *allocate_bulk(size_t bytes, Error *error);
void free_bulk(void *memory);

// Keeps the first bytes, perhaps at a new address that is less aligned.
void *shrink_bulk(void *memory, size_t bytes);

// Zeroed memory that costs nothing until a page is touched, and so may be larger than the
// machine's. Windows limits it to memory and the page file. It is released with free_sparse.
void *allocate_sparse(size_t bytes, Error *error);
void free_sparse(void *memory, size_t bytes);

// Zeroes its first bytes again, and gives their pages back.
void clear_sparse(void *memory, size_t bytes);

// Makes room for `needed` items in the array that `array_address` points to.
bool reserve(void *array_address, size_t *capacity, size_t needed, size_t item_size, Error *error);

// The most that this process may use: the machine's memory or its address-space limit.
uint64_t host_memory_limit(void);
