#include "base/library.h"

#include <dlfcn.h>
#include <string.h>

bool library_load(const char *name, const Symbol *symbols, int count, Error *error) {
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return fail(error, CAUSE_NO_DEVICE, "no driver (%s)", dlerror());
    }
    for (int i = 0; i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        if (!function) {
            return fail(error, CAUSE_NO_DEVICE, "the driver is too old: %s lacks %s", name,
                        symbols[i].name);
        }
        memcpy(symbols[i].function_address, &function, sizeof function);
    }
    return true;
}
