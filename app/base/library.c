#include "base/library.h"

#include "base/system.h"

#include <string.h>

bool library_load(const char *name, const Symbol *symbols, int count, Error *error) {
    void *library = system_load_library(name, error);
    if (!library) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        void *function = system_find_symbol(library, symbols[i].name);
        if (!function) {
            return fail(error, CAUSE_NO_DEVICE, "the driver is too old: %s lacks %s", name,
                        symbols[i].name);
        }
        memcpy(symbols[i].function_address, &function, sizeof function);
    }
    return true;
}
