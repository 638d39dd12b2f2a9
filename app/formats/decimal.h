// Decimal text as numbers: correctly rounded, and the same in every locale.
#pragma once
#include "formats/lines.h"

// Forms beyond C's.
typedef enum Liberty { ALLOW_COMMA = 1, ALLOW_D_EXPONENT = 2 } Liberty;

typedef struct Decimal {
    double value;
    int64_t integer; // if `fits`
    bool whole;      // written as digits alone, after any sign
    bool fits;       // whole, and within i64
    char mark;       // the decimal point or comma, or 0
} Decimal;

// Whether all of `text` is one number. `inf`, `infinity` and `nan` are numbers.
bool decimal_parse(Span text, unsigned liberties, Decimal *number);

// The number as an i64, if it is exactly one. Only a whole number avoids rounding to f64.
bool decimal_to_integer(const Decimal *number, int64_t *integer);
