// Unsigned keys with the order of `sort`: -0 is below +0, and NaNs are equal and last.
#ifndef COMMON_ORDER_H
#define COMMON_ORDER_H
#include "common/scalar.h"

#define TOP_BIT ((Bits)1 << (8 * ELEMENT_BYTES - 1))
#define LAST_KEY (~(Bits)0)

FUNCTION Bits key_of_value(T value) {
#if ELEMENT_IS_FLOAT
    const Bits bits = bits_of(value);
    const Bits key = bits & TOP_BIT ? ~bits : bits | TOP_BIT;
    return value != value ? LAST_KEY : key;
#else
    return (Bits)value ^ TOP_BIT;
#endif
}

FUNCTION T value_of_key(Bits key) {
#if ELEMENT_IS_FLOAT
    return real_of(key & TOP_BIT ? key ^ TOP_BIT : ~key);
#else
    return (T)(key ^ TOP_BIT);
#endif
}

#endif
