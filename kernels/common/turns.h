// The arithmetic of the library's `fft`, whose text defines these bits.
#ifndef COMMON_TURNS_H
#define COMMON_TURNS_H
#include "common/scalar.h"

// The stage that makes transforms of a length turns its element m by m / length of a circle. That
// is entry length + m of the table of turns. This gives an entry's angle, in half turns.
FUNCTION T half_turns_of_entry(u32 entry) {
    const int length_bits = 31 - (int)leading_zeros32(entry);
    return (T)(int)(entry - (1U << length_bits)) * POWER_OF_TWO(1 - length_bits);
}

// The two parts of even + odd * (cosine - i sine).
FUNCTION T turned_real(T even, T odd_real, T odd_imaginary, T cosine, T sine) {
    return even + FMA(cosine, odd_real, sine * odd_imaginary);
}

FUNCTION T turned_imaginary(T even, T odd_real, T odd_imaginary, T cosine, T sine) {
    return even + FMA(cosine, odd_imaginary, -sine * odd_real);
}

#endif
