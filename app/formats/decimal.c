#include "formats/decimal.h"

#include "formats/long_decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Rounding short numbers, by the method of Eisel and Lemire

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

// `mantissa` times ten to the `exponent`, several times faster than strtod. Gives false for the
// rare numbers that it cannot be sure of: those at or next to a tie, and those near the ends of the
// range.
static bool round_quickly(uint64_t mantissa, int64_t exponent, double *value) {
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

// Scanning, and rounding all other numbers

enum { EXACT_DIGITS = 19 }; // fit 64 bits

// The value is `digits`, without their decimal mark, times ten to the `exponent`.
typedef struct Digits {
    Span digits;
    int64_t exponent;
    int64_t significant;
    uint64_t mantissa; // if there are at most EXACT_DIGITS significant ones
} Digits;

// The first digits nearly always decide: the number lies between them and the next such number.
static bool round_by_first_digits(const LongDecimal *number, double *value) {
    uint64_t mantissa = 0;
    for (int i = 0; i < EXACT_DIGITS; i++) {
        mantissa = 10 * mantissa + number->digits[i];
    }
    double above = 0;
    return round_quickly(mantissa, number->point - EXACT_DIGITS, value) &&
           round_quickly(mantissa + 1, number->point - EXACT_DIGITS, &above) && above == *value;
}

static double round_long(Digits number) {
    LongDecimal exact;
    exact.count = 0;
    exact.point = number.exponent + number.significant;
    bool dropped_nonzero = false;
    for (const char *at = number.digits.start; at < number.digits.end; at++) {
        if (!is_numeral(*at) || (exact.count == 0 && *at == '0')) {
            continue;
        }
        if (exact.count < DECIDING_DIGITS) {
            exact.digits[exact.count++] = (uint8_t)(*at - '0');
        } else {
            dropped_nonzero |= *at != '0';
        }
    }
    if (dropped_nonzero) {
        exact.digits[exact.count++] = 1;
    }
    double value = 0;
    return exact.count > EXACT_DIGITS && round_by_first_digits(&exact, &value)
               ? value
               : long_decimal_round(&exact);
}

static inline double round_digits(const Digits *number) {
    double value = 0;
    bool rounded =
        number->significant == 0 || (number->significant <= EXACT_DIGITS &&
                                     round_quickly(number->mantissa, number->exponent, &value));
    return rounded ? value : round_long(*number);
}

static inline const char *scan_digits(const char *at, const char *end, Digits *number) {
    while (number->significant == 0 && at < end && *at == '0') {
        at++;
    }
    const char *first = at;
    uint64_t mantissa = number->mantissa;
    for (; at < end && is_numeral(*at); at++) {
        mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    }
    number->mantissa = mantissa;
    number->significant += at - first;
    return at;
}

static inline bool scan_sign(const char **at, const char *end) {
    bool negative = *at < end && **at == '-';
    *at += negative | (*at < end && **at == '+');
    return negative;
}

static bool allows_d(Span exponent, unsigned parse_flags, char mark) {
    bool has_sign = span_starts_with(exponent, "d+") || span_starts_with(exponent, "d-");
    return (parse_flags & ALLOW_D_EXPONENT) ||
           ((parse_flags & ALLOW_FORTRAN_EXPONENT) && (mark || has_sign));
}

// Gives `start` if no exponent is there.
static inline const char *scan_exponent(const char *start, const char *end, unsigned parse_flags,
                                        char mark, Digits *number) {
    const int64_t beyond_any_line = INT64_C(1) << 56;
    char letter = start < end ? (char)(*start | 0x20) : '\0';
    if (letter != 'e' && !(letter == 'd' && allows_d((Span){start, end}, parse_flags, mark))) {
        return start;
    }
    const char *at = start + 1;
    bool negative = scan_sign(&at, end);
    const char *first = at;
    int64_t exponent = 0;
    for (; at < end && is_numeral(*at); at++) {
        exponent = exponent < beyond_any_line ? exponent * 10 + (*at - '0') : exponent;
    }
    number->exponent += negative ? -exponent : exponent;
    return at > first ? at : start;
}

static const char *scan_word(const char *at, const char *end, bool negative, Decimal *number) {
    Span word = {at, at};
    while (word.end < end && (*word.end | 0x20) >= 'a' && (*word.end | 0x20) <= 'z') {
        word.end++;
    }
    bool is_nan = span_is(word, "nan");
    number->value = is_nan ? NAN : negative ? -INFINITY : INFINITY;
    return is_nan || span_is(word, "inf") || span_is(word, "infinity") ? word.end : NULL;
}

const char *decimal_scan_any(Span text, unsigned parse_flags, Decimal *number) {
    *number = (Decimal){0};
    const char *at = text.start;
    bool negative = scan_sign(&at, text.end);
    Digits digits = {.digits.start = at};
    at = scan_digits(at, text.end, &digits);
    if (at < text.end && (*at == '.' || (*at == ',' && (parse_flags & ALLOW_COMMA)))) {
        number->mark = *at++;
        const char *fraction = at;
        at = scan_digits(at, text.end, &digits);
        digits.exponent = fraction - at;
        if (at == fraction && (number->mark == ',' || fraction == digits.digits.start + 1)) {
            return NULL;
        }
    } else if (at == digits.digits.start) {
        return scan_word(at, text.end, negative, number);
    }
    digits.digits.end = at;
    at = scan_exponent(at, text.end, parse_flags, number->mark, &digits);
    number->value = round_digits(&digits) * (1 - 2 * negative); // signs defeat branch prediction
    number->overflows = isinf(number->value);
    number->whole = at == digits.digits.end && !number->mark;
    number->fits = number->whole && digits.significant <= EXACT_DIGITS &&
                   digits.mantissa <= (uint64_t)INT64_MAX + negative;
    number->integer = (int64_t)(negative ? 0 - digits.mantissa : digits.mantissa);
    return at;
}

bool decimal_parse(Span text, unsigned parse_flags, Decimal *number) {
    const char *end = decimal_scan_any(text, parse_flags, number);
    return end && end == text.end;
}
