#include "formats/decimal.h"

#include "formats/rounding.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXACT_DIGITS = 19,     // fit 64 bits
    DECIDING_DIGITS = 800, // no tie between two f64 has more
};

// The value is `digits`, without their decimal mark, times ten to the `exponent`.
typedef struct Digits {
    Span digits;
    int64_t exponent;
    int64_t significant;
    uint64_t mantissa; // if there are at most EXACT_DIGITS significant ones
} Digits;

// strtod is given no decimal mark, which is all that a locale can change.
static double round_long(Digits number) {
    char text[DECIDING_DIGITS + 32];
    size_t length = 0;
    bool dropped_nonzero = false;
    for (const char *at = number.digits.start; at < number.digits.end; at++) {
        if (!is_numeral(*at) || (length == 0 && *at == '0')) {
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
             number.exponent + number.significant - (int64_t)length);
    return strtod(text, NULL);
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

static bool allows_d(Span exponent, unsigned liberties, char mark) {
    bool has_sign = span_starts_with(exponent, "d+") || span_starts_with(exponent, "d-");
    return (liberties & ALLOW_D_EXPONENT) ||
           ((liberties & ALLOW_FORTRAN_EXPONENT) && (mark || has_sign));
}

// Gives `start` if no exponent is there.
static inline const char *scan_exponent(const char *start, const char *end, unsigned liberties,
                                        char mark, Digits *number) {
    const int64_t beyond_any_line = INT64_C(1) << 56;
    char letter = start < end ? (char)(*start | 0x20) : '\0';
    if (letter != 'e' && !(letter == 'd' && allows_d((Span){start, end}, liberties, mark))) {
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

const char *decimal_scan_any(Span text, unsigned liberties, Decimal *number) {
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
            return NULL;
        }
    } else if (at == digits.digits.start) {
        return scan_word(at, text.end, negative, number);
    }
    digits.digits.end = at;
    at = scan_exponent(at, text.end, liberties, number->mark, &digits);
    number->value = round_digits(&digits) * (1 - 2 * negative); // signs defeat branch prediction
    number->whole = at == digits.digits.end && !number->mark;
    number->fits = number->whole && digits.significant <= EXACT_DIGITS &&
                   digits.mantissa <= (uint64_t)INT64_MAX + negative;
    number->integer = (int64_t)(negative ? 0 - digits.mantissa : digits.mantissa);
    return at;
}

bool decimal_parse(Span text, unsigned liberties, Decimal *number) {
    const char *end = decimal_scan_any(text, liberties, number);
    return end && end == text.end;
}
