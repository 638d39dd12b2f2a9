#include "base/entropy.h"

#include "base/system.h"

bool random_below(uint64_t count, uint64_t *value, Error *error) {
    uint64_t word, uneven = (0 - count) % count; // 2^64 mod count
    do {
        if (!system_random_word(&word)) {
            return fail_errno(error, CAUSE_SYSTEM, "read", "the system's randomness");
        }
    } while (word < uneven);
    *value = word % count;
    return true;
}
