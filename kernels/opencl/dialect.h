// What the shared kernel code needs of OpenCL C 1.2. The host defines HAS_F64, GROUP_SIZE and
// TAKES_ALL_BUFFERS.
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
#define bits_of_f32(value) as_uint((float)(value))
#define f32_of_bits(bits) as_float((u32)(bits))
#define bits_of_f64(value) as_ulong((double)(value))
#define f64_of_bits(bits) as_double((u64)(bits))

#define thread_number() ((u32)get_local_id(0))
#define group_number() ((u32)get_group_id(0))
#define group_barrier() barrier(CLK_LOCAL_MEM_FENCE)

// Not an array, which a run-time index would move from registers to memory.
typedef struct Buffers {
    __global void *out, *a, *b, *c, *d, *e, *f;
} Buffers;

FUNCTION __global void *buffer_at(Buffers buffers, int index) {
    __global void *found = index == 0 ? buffers.out : buffers.a;
    found = index == 2 ? buffers.b : found;
    found = index == 3 ? buffers.c : found;
    found = index == 4 ? buffers.d : found;
    found = index == 5 ? buffers.e : found;
    return index == 6 ? buffers.f : found;
}

// Nothing is replayed, so the host has always added the moving numbers in.
#define moving_number(buffers, slot) 0

// Each buffer parameter, even a null one, adds to what a launch costs the host.
#define FEW_PARAMETERS __global void *out, __global void *a, __global void *b
#if TAKES_ALL_BUFFERS
#define PARAMETERS                                                                                 \
    FEW_PARAMETERS, __global void *c, __global void *d, __global void *e, __global void *f
#define BUFFERS ((Buffers){out, a, b, c, d, e, f})
#else
#define PARAMETERS FEW_PARAMETERS
#define BUFFERS ((Buffers){out, a, b, b, b, b, b}) // repeats leave buffer_at less to choose from
#endif

// The body sees BUFFERS and `arguments`.
#define KERNEL(name, threads, resident, Arguments)                                                 \
    __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void name(                       \
        PARAMETERS, const Arguments arguments)
