#include "formats/long_decimal.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// An f64 is a whole number of up to 53 bits, times a power of two in this range.
enum { MANTISSA_BITS = 53, LEAST_EXPONENT = -1074, GREATEST_EXPONENT = 971 };

enum { LONGEST_SHIFT = 60 }; // ten times its power of two fits 64 bits

static void drop_last_zeros(LongDecimal *number) {
    while (number->count > 0 && number->digits[number->count - 1] == 0) {
        number->count--;
    }
}

static void put_in_front(LongDecimal *number, uint64_t whole) {
    int added = 0;
    for (uint64_t rest = whole; rest > 0; rest /= 10) {
        added++;
    }
    memmove(number->digits + added, number->digits, (size_t)number->count);
    number->count += added;
    number->point += added;
    for (; added > 0; whole /= 10) {
        number->digits[--added] = whole % 10;
    }
    drop_last_zeros(number);
}

static void shift_left(LongDecimal *number, int bits) {
    uint64_t carry = 0;
    for (int i = number->count - 1; i >= 0; i--, carry /= 10) {
        carry += (uint64_t)number->digits[i] << bits;
        number->digits[i] = carry % 10;
    }
    put_in_front(number, carry);
}

// Long division, which writes each digit behind the one that it reads.
static void shift_right(LongDecimal *number, int bits) {
    uint64_t rest = 0;
    int written = 0;
    for (int read = 0; read < number->count || rest > 0; read++) {
        rest = 10 * rest + (read < number->count ? number->digits[read] : 0);
        if (written > 0 || rest >> bits > 0) {
            number->digits[written++] = (uint8_t)(rest >> bits);
        } else {
            number->point--;
        }
        rest &= (UINT64_C(1) << bits) - 1;
    }
    number->count = written;
    drop_last_zeros(number);
}

// The first digits as a whole number, rounded to nearest and on a tie to even.
static uint64_t leading_digits(const LongDecimal *number, int count) {
    uint64_t whole = 0;
    for (int i = 0; i < count; i++) {
        whole = 10 * whole + (i < number->count ? number->digits[i] : 0);
    }
    int next = count < number->count ? number->digits[count] : 0;
    bool is_tie = next == 5 && number->count == count + 1;
    return whole + (is_tie ? whole % 2 : next >= 5);
}

// Brings the number to at least 1/2 and below 1, and gives the power of two that it took out.
static int normalize(LongDecimal *number) {
    int exponent = 0;
    while (number->point > 0) {
        int bits = (int)smaller(LONGEST_SHIFT, 4 * number->point);
        shift_right(number, bits);
        exponent += bits;
    }
    while (number->point < 0 || number->digits[0] < 5) {
        int bits = (int)larger(1, smaller(LONGEST_SHIFT, -3 * number->point));
        shift_left(number, bits);
        exponent -= bits;
    }
    return exponent;
}

double long_decimal_round(LongDecimal *number) {
    enum { BEYOND_RANGE = 330 };
    if (number->point > BEYOND_RANGE || number->point < -BEYOND_RANGE) {
        return number->point > 0 ? INFINITY : 0;
    }
    drop_last_zeros(number);
    int top = normalize(number);
    int exponent = (int)larger(top - MANTISSA_BITS, LEAST_EXPONENT);
    if (exponent > GREATEST_EXPONENT || exponent > top) {
        return exponent > 0 ? INFINITY : 0;
    }
    shift_left(number, top - exponent);
    // The mantissa's leading bit, and a carry out of it, add to the exponent's field.
    uint64_t bits = ((uint64_t)(exponent - LEAST_EXPONENT) << (MANTISSA_BITS - 1)) +
                    leading_digits(number, (int)number->point);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void expand(double positive, LongDecimal *number) {
    int exponent = 0;
    double fraction = frexp(positive, &exponent);
    number->point = number->count = 0;
    put_in_front(number, (uint64_t)(fraction * 0x1p53));
    exponent -= MANTISSA_BITS;
    for (int rest = abs(exponent); rest > 0; rest -= LONGEST_SHIFT) {
        (exponent > 0 ? shift_left : shift_right)(number, (int)smaller(rest, LONGEST_SHIFT));
    }
}

RealText real_text(double value, int digits) {
    RealText real;
    const char *sign = signbit(value) && !isnan(value) ? "-" : "";
    if (value == 0 || !isfinite(value)) {
        const char *word = value == 0 ? "0" : isinf(value) ? "inf" : "nan";
        snprintf(real.text, sizeof real.text, "%s%s", sign, word);
        return real;
    }
    LongDecimal number;
    expand(fabs(value), &number);
    char all[24];
    int count = snprintf(all, sizeof all, "%" PRIu64, leading_digits(&number, digits));
    int exponent = (int)number.point - 1 + (count > digits); // rounding may have added a digit
    while (all[count - 1] == '0') {
        count--;
    }
    bool is_scientific = exponent < -4 || exponent >= digits;
    if (!is_scientific && exponent < 0) {
        snprintf(real.text, sizeof real.text, "%s%.*s%.*s", sign, 1 - exponent, "0.000", count,
                 all);
        return real;
    }
    int whole = is_scientific ? 1 : exponent + 1, fraction = (int)larger(count - whole, 0);
    int length = snprintf(real.text, sizeof real.text, "%s%.*s%s%.*s", sign, whole, all,
                          fraction ? "." : "", fraction, all + whole);
    if (is_scientific) {
        snprintf(real.text + length, sizeof real.text - (size_t)length, "e%+03d", exponent);
    }
    return real;
}
