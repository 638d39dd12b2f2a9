#include "base/entropy.h"

#include <sys/random.h>

bool random_below(uint64_t count, uint64_t *value, Error *error) {
    uint64_t word, uneven = (0 - count) % count; // 2^64 mod count
    do {
        if (getentropy(&word, sizeof word) != 0) {
            return fail_errno(error, CAUSE_SYSTEM, "read", "the system's randomness");
        }
    } while (word < uneven);
    *value = word % count;
    return true;
}
