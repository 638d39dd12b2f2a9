// What the shared kernel code needs of CUDA. nvcc must be given --fmad=false.
#pragma once

typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef longlong2 i64x2;

#include "gpu/arguments.h"

#define HAS_F64 1
#define GROUP_SIZE 256
#define LOADS_IN_MID_LOOP 1
#define FUNCTION static __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define GLOBAL
#define LOCAL
#define LOCAL_ARRAY __shared__ __align__(16)

#define FMA(a, b, c) fma(a, b, c)
#define SQRT(x) sqrt(x)
#define high_product32(a, b) __umulhi(a, b)
#define leading_zeros32(x) ((u32)__clz(x))
#define leading_zeros64(x) ((u32)__clzll(x))
#define high_product64(a, b) __umul64hi(a, b)
#define count_atomically(local_word) atomicAdd(local_word, 1)
#define bits_of_f32(value) __float_as_uint(value)
#define f32_of_bits(bits) __uint_as_float(bits)
#define bits_of_f64(value) ((u64)__double_as_longlong(value))
#define f64_of_bits(bits) __longlong_as_double((i64)(bits))

#define thread_number() threadIdx.x
#define group_number() blockIdx.x
#define group_barrier() __syncthreads()

struct Buffers {
    void *at[TUNED_BUFFERS];
};
#define buffer_at(buffers, index) ((buffers).at[index])

#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT __grid_constant__
#else
#define GRID_CONSTANT
#endif

// The body sees BUFFERS, `arguments` and perhaps `scratch`.
#define KERNEL(name, threads, resident, Arguments)                                                 \
    extern "C" __global__ __launch_bounds__(threads, resident) void name(                          \
        void *out, void *a, void *b, const GRID_CONSTANT Arguments arguments)
#define KERNEL_WITH_SCRATCH(name, threads, resident, Arguments)                                    \
    extern "C" __global__ __launch_bounds__(threads, resident) void name(                          \
        void *out, void *a, void *b, void *scratch, const GRID_CONSTANT Arguments arguments)
#define BUFFERS (Buffers{{out, a, b}})
