#include "cli/quantiles.h"

#include "base/memory.h"
#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const double quantile_levels[QUANTILE_COUNT] = {0.025, 0.25, 0.5, 0.75, 0.975};

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, SOUGHT = 2 * QUANTILE_COUNT };

// The values on both sides of each quantile are found digit by digit, from the highest.
typedef struct Search {
    int64_t count;                 // of the entry's values that are not NaN
    uint64_t found[SOUGHT];        // the digits so far
    int64_t ranks[SOUGHT];         // among the values that start with those
    int64_t tally[SOUGHT][DIGITS]; // of their next digit; of equal starts, only the first counts
} Search;

// An integer with the order of the numbers.
static uint64_t key_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

static double value_of(uint64_t key) {
    const uint64_t bits = key >> 63 ? key ^ UINT64_C(1) << 63 : ~key;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int first_with(const Search *search, uint64_t start) {
    int sought = 0;
    while (sought < SOUGHT && search->found[sought] != start) {
        sought++;
    }
    return sought;
}

// `left` bits are still unknown, of which this pass takes `bits`.
static void tally_digits(Values *values, Search *searches, int64_t entries, int left, int bits) {
    for (int64_t first = 0; first < array_elements(values->array); first += entries) {
        for (int64_t entry = 0; entry < entries; entry++) {
            const double value = value_at(values, first + entry);
            const uint64_t digits = key_of(value) >> (left - bits);
            const int sought = isnan(value) ? SOUGHT : first_with(&searches[entry], digits >> bits);
            if (sought < SOUGHT) {
                searches[entry].tally[sought][digits & ((1U << bits) - 1)]++;
            }
        }
    }
}

static double place_of(const Search *search, int quantile) {
    return quantile_levels[quantile] * (double)larger(0, search->count - 1);
}

static void set_ranks(Search *search) {
    for (int digit = 0; digit < DIGITS; digit++) {
        search->count += search->tally[0][digit];
    }
    for (int sought = 0; sought < SOUGHT; sought++) {
        search->ranks[sought] = (int64_t)(sought % 2 ? ceil : floor)(place_of(search, sought / 2));
    }
}

static void take_digits(Search *search, int bits) {
    for (int sought = SOUGHT - 1; sought >= 0; sought--) {
        const int64_t *tally = search->tally[first_with(search, search->found[sought])];
        uint64_t digit = 0;
        for (; digit < DIGITS - 1 && search->ranks[sought] >= tally[digit]; digit++) {
            search->ranks[sought] -= tally[digit];
        }
        search->found[sought] = search->found[sought] << bits | digit;
    }
    memset(search->tally, 0, sizeof search->tally);
}

static Quantiles interpolated(const Search *search) {
    Quantiles quantiles;
    for (int i = 0, sought = 0; i < QUANTILE_COUNT; i++, sought += 2) {
        const double low = value_of(search->found[sought]);
        const double high = value_of(search->found[sought + 1]);
        const double share = place_of(search, i) - floor(place_of(search, i));
        quantiles.at[i] = search->count == 0 ? NAN
                          : low == high      ? low
                                             : low * (1 - share) + high * share;
    }
    return quantiles;
}

Quantiles *values_quantiles(Values *values, Error *error) {
    const int64_t entries = array_elements(values->array) / values->array->shape[0];
    Search *searches = allocate((size_t)entries, sizeof *searches, error);
    Quantiles *quantiles = searches ? allocate((size_t)entries, sizeof *quantiles, error) : NULL;
    for (int left = 64; quantiles && left > 0; left -= DIGIT_BITS) {
        const int bits = (int)smaller(left, DIGIT_BITS);
        tally_digits(values, searches, entries, left, bits);
        for (Search *search = searches; search < searches + entries; search++) {
            if (left == 64) {
                set_ranks(search);
            }
            take_digits(search, bits);
        }
    }
    for (int64_t entry = 0; quantiles && entry < entries; entry++) {
        quantiles[entry] = interpolated(&searches[entry]);
    }
    free(searches);
    return quantiles;
}
