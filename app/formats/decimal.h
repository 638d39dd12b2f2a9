// Decimal text as numbers: correctly rounded, and the same in every locale.
#pragma once
#include "formats/cast.h"
#include "formats/span.h"

// Spellings to accept besides C's. They are combined with `|`.
typedef enum ParseFlag {
    ALLOW_COMMA = 1,
    ALLOW_D_EXPONENT = 2,
    ALLOW_FORTRAN_EXPONENT = 4, // D after a decimal mark or before a sign; `1D2` may be a label
} ParseFlag;

typedef struct Decimal {
    double value;
    int64_t integer; // if `fits`
    bool whole;      // written as digits alone, after any sign
    bool fits;       // whole, and within i64
    bool overflows;  // written in digits, but too large for f64, so `value` is infinite
    char mark;       // the decimal point or comma, or 0
} Decimal;

// Whether all of `text` is one number. `inf`, `infinity` and `nan` are numbers.
bool decimal_parse(Span text, unsigned parse_flags, Decimal *number);

// Reads the number that `text` starts with. Gives its end, or NULL.
const char *decimal_scan_any(Span text, unsigned parse_flags, Decimal *number);

// The same, but twice as fast for the short whole numbers of indices, counts and pixels.
static inline const char *decimal_scan(Span text, unsigned parse_flags, Decimal *number) {
    enum { SHORT_DIGITS = 9 };
    const char *at = text.start;
    int64_t integer = 0;
    for (; at < text.end && at - text.start < SHORT_DIGITS && *at >= '0' && *at <= '9'; at++) {
        integer = integer * 10 + (*at - '0');
    }
    bool ends = at == text.end || is_blank(*at) || *at == ';' ||
                (*at == ',' && !(parse_flags & ALLOW_COMMA));
    if (at == text.start || !ends) {
        return decimal_scan_any(text, parse_flags, number);
    }
    *number = (Decimal){(double)integer, integer, .whole = true, .fits = true};
    return at;
}

// The number as an i64, if it is exactly one. Only a whole number avoids rounding to f64.
static inline bool decimal_to_integer(const Decimal *number, int64_t *integer) {
    *integer = number->integer;
    return number->whole ? number->fits : store_real(TYPE_I64, integer, 0, number->value);
}
