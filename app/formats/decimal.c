#include "formats/decimal.h"

#include "formats/cast.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXACT_DIGITS = 19,     // fit 64 bits
    MAX_FIVES = 27,        // 5^27 fits 63 bits
    MAX_EXACT_TENS = 22,   // 10^22 is an f64
    DECIDING_DIGITS = 800, // no tie between two f64 has more
};

__extension__ typedef unsigned __int128 Wide;

// The value is `digits`, without their decimal mark, times ten to the `exponent`.
typedef struct Digits {
    Span digits;
    int64_t exponent;
    int64_t significant;
    uint64_t mantissa; // if there are at most EXACT_DIGITS significant ones
} Digits;

static const uint64_t fives[MAX_FIVES + 1] = {1,
                                              5,
                                              25,
                                              125,
                                              625,
                                              3125,
                                              15625,
                                              78125,
                                              390625,
                                              1953125,
                                              9765625,
                                              48828125,
                                              244140625,
                                              1220703125,
                                              6103515625,
                                              30517578125,
                                              152587890625,
                                              762939453125,
                                              3814697265625,
                                              19073486328125,
                                              95367431640625,
                                              476837158203125,
                                              2384185791015625,
                                              11920928955078125,
                                              59604644775390625,
                                              298023223876953125,
                                              1490116119384765625,
                                              7450580596923828125};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

// Nearly all data takes this path, which is several times faster than strtod. The integer
// arithmetic is exact, or keeps a sticky bit below 62 others, so there is one rounding.
static double round_short(uint64_t mantissa, int exponent) {
    uint64_t five = fives[abs(exponent)];
    if (mantissa >> 53 == 0 && abs(exponent) <= MAX_EXACT_TENS) {
        double exact = (double)(int64_t)mantissa;
        double scale = (double)(int64_t)five;
        return (exponent < 0 ? exact / scale : exact * scale) * power_of_two(exponent);
    }
    if (exponent >= 0) {
        return (double)((Wide)mantissa * five) * power_of_two(exponent);
    }
    int shift = 62 + __builtin_clzll(mantissa) - __builtin_clzll(five);
    Wide dividend = (Wide)mantissa << shift;
    uint64_t quotient = (uint64_t)(dividend / five);
    quotient |= (Wide)quotient * five != dividend;
    return (double)(int64_t)quotient * power_of_two(exponent - shift);
}

// strtod is given no decimal mark, which is all that a locale can change.
static double round_long(const Digits *number) {
    char text[DECIDING_DIGITS + 32];
    size_t length = 0;
    bool dropped_nonzero = false;
    for (const char *at = number->digits.start; at < number->digits.end; at++) {
        if (!is_digit(*at) || (length == 0 && *at == '0')) {
            continue;
        }
        if (length < DECIDING_DIGITS) {
            text[length++] = *at;
        } else {
            dropped_nonzero |= *at != '0';
        }
    }
    if (dropped_nonzero) {
        text[length++] = '1';
    }
    snprintf(text + length, sizeof text - length, "e%" PRId64,
             number->exponent + number->significant - (int64_t)length);
    return strtod(text, NULL);
}

static double round_digits(const Digits *number) {
    if (number->significant == 0) {
        return 0;
    }
    return number->significant <= EXACT_DIGITS && llabs(number->exponent) <= MAX_FIVES
               ? round_short(number->mantissa, (int)number->exponent)
               : round_long(number);
}

static inline const char *scan_digits(const char *at, const char *end, Digits *number) {
    while (number->significant == 0 && at < end && *at == '0') {
        at++;
    }
    const char *first = at;
    uint64_t mantissa = number->mantissa;
    for (; at < end && is_digit(*at); at++) {
        mantissa = mantissa * 10 + (uint64_t)(*at - '0');
    }
    number->mantissa = mantissa;
    number->significant += at - first;
    return at;
}

static inline bool scan_sign(const char **at, const char *end) {
    bool negative = *at < end && **at == '-';
    *at += negative || (*at < end && **at == '+');
    return negative;
}

static bool scan_exponent(const char *at, const char *end, unsigned liberties, Digits *number) {
    const int64_t beyond_any_line = INT64_C(1) << 56;
    char letter = (char)(*at++ | 0x20);
    bool negative = scan_sign(&at, end);
    if (at == end || (letter != 'e' && !(letter == 'd' && (liberties & ALLOW_D_EXPONENT)))) {
        return false;
    }
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++) {
        exponent = exponent < beyond_any_line ? exponent * 10 + (*at - '0') : exponent;
    }
    number->exponent += negative ? -exponent : exponent;
    return at == end;
}

static bool parse_word(Span word, bool negative, Decimal *number) {
    bool is_nan = span_is(word, "nan");
    number->value = is_nan ? NAN : negative ? -INFINITY : INFINITY;
    return is_nan || span_is(word, "inf") || span_is(word, "infinity");
}

bool decimal_parse(Span text, unsigned liberties, Decimal *number) {
    *number = (Decimal){0};
    const char *at = text.start;
    bool negative = scan_sign(&at, text.end);
    Digits digits = {.digits.start = at};
    at = scan_digits(at, text.end, &digits);
    if (at < text.end && (*at == '.' || (*at == ',' && (liberties & ALLOW_COMMA)))) {
        number->mark = *at++;
        const char *fraction = at;
        at = scan_digits(at, text.end, &digits);
        digits.exponent = fraction - at;
        if (at == fraction && (number->mark == ',' || fraction == digits.digits.start + 1)) {
            return false;
        }
    } else if (at == digits.digits.start) {
        return parse_word((Span){at, text.end}, negative, number);
    }
    digits.digits.end = at;
    if (at < text.end && !scan_exponent(at, text.end, liberties, &digits)) {
        return false;
    }
    number->value = copysign(round_digits(&digits), negative ? -1 : 1);
    number->whole = at == text.end && !number->mark;
    number->fits = number->whole && digits.significant <= EXACT_DIGITS &&
                   digits.mantissa <= (uint64_t)INT64_MAX + negative;
    number->integer = (int64_t)(negative ? 0 - digits.mantissa : digits.mantissa);
    return true;
}

bool decimal_to_integer(const Decimal *number, int64_t *integer) {
    *integer = number->integer;
    return number->whole ? number->fits : store_real(TYPE_I64, integer, 0, number->value);
}
