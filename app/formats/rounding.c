#include "formats/rounding.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_EXACT_TENS = 22, // 10^22 is an f64
    MAX_TENS = 280,      // keeps every product and scale factor normal
};

__extension__ typedef unsigned __int128 Wide;

// `bits`, whose top one is set, times two to the `shift`. Each step from 10^0 loses under 2^-123 of
// it, so the furthest is within 2^-114.
typedef struct Power {
    Wide bits;
    int shift;
} Power;

static Power powers[2 * MAX_TENS + 1]; // of ten, from -MAX_TENS

static Power normalized(Wide bits, int shift) {
    for (; bits >> 127 == 0; bits <<= 1) {
        shift--;
    }
    return (Power){bits, shift};
}

__attribute__((constructor)) static void fill_powers(void) {
    Power *one = &powers[MAX_TENS];
    *one = normalized(1, 0);
    for (int i = 0; i < MAX_TENS; i++) {
        one[i + 1] = normalized((one[i].bits >> 3) * 5, one[i].shift + 4);
        one[-i - 1] = normalized(one[-i].bits / 5, one[-i].shift - 1);
    }
}

static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

// The product's top 64 bits are too low by at most one unit, which decides all but near-ties.
static bool round_by_product(uint64_t mantissa, Power power, double *value) {
    int zeros = __builtin_clzll(mantissa);
    Wide factor = mantissa << zeros;
    Wide product = factor * (uint64_t)(power.bits >> 64) + (factor * (uint64_t)power.bits >> 64);
    uint64_t top = (uint64_t)(product >> 64);
    uint64_t half = top >> 63 ? 1024 : 512, dropped = top & (2 * half - 1);
    *value = (double)(int64_t)(top >> 1 | 1) * power_of_two(power.shift + 129 - zeros);
    return dropped != half && dropped != half - 1;
}

bool round_quickly(uint64_t mantissa, int64_t exponent, double *value) {
    static const double tens[MAX_EXACT_TENS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (mantissa >> 53 == 0 && llabs(exponent) <= MAX_EXACT_TENS) {
        double exact = (double)(int64_t)mantissa;
        *value = exponent < 0 ? exact / tens[-exponent] : exact * tens[exponent];
        return true;
    }
    return mantissa != 0 && llabs(exponent) <= MAX_TENS &&
           round_by_product(mantissa, powers[MAX_TENS + exponent], value);
}
