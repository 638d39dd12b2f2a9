// Exact conversion between f64 and decimal digits. C libraries differ here, in the last digit or in
// the form, and results must not.
#pragma once
#include <stdint.h>

// No tie between two f64 has more digits.
enum { DECIDING_DIGITS = 800 };

// The value is 0.d1d2d3... times ten to the `point`. The first digit is not 0.
typedef struct LongDecimal {
    int count;
    int64_t point;
    uint8_t digits[2048]; // each halving may add one
} LongDecimal;

// The nearest f64 to a number of 1 to DECIDING_DIGITS + 1 digits, which it uses up.
double long_decimal_round(LongDecimal *number);

// What "%.*g" gives in the C locale, for 1 to 17 digits. NaN has no sign.
typedef struct RealText {
    char text[32];
} RealText;
RealText real_text(double value, int digits);
