// A kernel is written over T and compiled once per type, with ELEMENT_F32, ELEMENT_F64,
// ELEMENT_I32 or ELEMENT_I64 defined. The target's dialect header comes first.
//
// T is the element, Bits the unsigned integer of its size, and Total what its sums have.
#ifndef COMMON_ELEMENT_H
#define COMMON_ELEMENT_H
#include "common/types.h"

#if defined(ELEMENT_F32)
typedef float T;
typedef u32 Bits;
typedef float Total;
#define ELEMENT_TYPE TYPE_F32
#define ELEMENT_IS_FLOAT 1
#define ELEMENT_BYTES 4
#elif defined(ELEMENT_F64)
typedef double T;
typedef u64 Bits;
typedef double Total;
#define ELEMENT_TYPE TYPE_F64
#define ELEMENT_IS_FLOAT 1
#define ELEMENT_BYTES 8
#elif defined(ELEMENT_I32)
typedef i32 T;
typedef u32 Bits;
typedef i64 Total;
#define ELEMENT_TYPE TYPE_I32
#define ELEMENT_IS_FLOAT 0
#define ELEMENT_BYTES 4
#elif defined(ELEMENT_I64)
typedef i64 T;
typedef u64 Bits;
typedef i64 Total;
#define ELEMENT_TYPE TYPE_I64
#define ELEMENT_IS_FLOAT 0
#define ELEMENT_BYTES 8
#else
#error "define the element type"
#endif

#endif
