// What the shared kernel code needs of OpenCL C 1.2. The host defines HAS_F64, GROUP_SIZE and
// LOADS_IN_MID_LOOP.
#pragma OPENCL FP_CONTRACT OFF
#if HAS_F64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef long2 i64x2;

#define FUNCTION static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local __attribute__((aligned(16)))

#define FMA(a, b, c) fma(a, b, c)
#define SQRT(x) sqrt(x)
#define high_product32(a, b) mul_hi((u32)(a), (u32)(b))
#define leading_zeros32(x) clz((u32)(x))
#define leading_zeros64(x) ((u32)clz((u64)(x)))
#define high_product64(a, b) mul_hi((u64)(a), (u64)(b))
#define count_atomically(local_word) atomic_inc(local_word)
#define bits_of_f32(value) as_uint((float)(value))
#define f32_of_bits(bits) as_float((u32)(bits))
#define bits_of_f64(value) as_ulong((double)(value))
#define f64_of_bits(bits) as_double((u64)(bits))

#define thread_number() ((u32)get_local_id(0))
#define group_number() ((u32)get_group_id(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)

typedef struct Buffers {
    __global void *at[3];
} Buffers;
#define buffer_at(buffers, index) ((buffers).at[index])

// The body sees BUFFERS, `arguments` and perhaps `scratch`.
#define KERNEL(name, threads, resident, Arguments)                                                 \
    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name(                       \
        __global void *out, __global void *a, __global void *b, const Arguments arguments)
#define KERNEL_WITH_SCRATCH(name, threads, resident, Arguments)                                    \
    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name(                       \
        __global void *out, __global void *a, __global void *b, __global void *scratch,            \
        const Arguments arguments)
#define BUFFERS ((Buffers){{out, a, b}})
