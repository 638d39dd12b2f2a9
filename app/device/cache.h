// Files remembered for one device and driver. Whatever goes wrong with them costs time only.
#pragma once
#include "device/device.h"

// The kind of compiled kernels. There is no end to those, so the oldest make way for new ones.
#define CACHED_CODE "code"

// `kind` starts the file's name; `subject` is whatever else the content depends on.
typedef struct CacheKey {
    const DeviceInfo *info;
    const char *kind, *subject;
} CacheKey;

// The content with a NUL after it, or NULL if it is absent or damaged.
char *cache_fetch(CacheKey key, size_t *size);
bool cache_store(CacheKey key, const void *content, size_t size, Error *error);
