#include "device/tuning.h"

#include "device/cache.h"

#include <stdlib.h>
#include <string.h>

static CacheKey key_of(const Device *device, Type type) {
    return (CacheKey){&device->info, "tuning", type_name(type)};
}

void tuning_recall(Device *device) {
    for (Type type = 0; type < TYPE_COUNT; type++) {
        size_t size = 0;
        char *name = cache_fetch(key_of(device, type), &size);
        device->tuned[type] = device_variant(device, type, name);
        free(name);
    }
}

bool tuning_remember(const Device *device, Type type, Error *error) {
    const char *name = device->variants[type][device->tuned[type]];
    return cache_store(key_of(device, type), name, strlen(name), error);
}
