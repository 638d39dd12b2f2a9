// The main loop of the tuned products: a ring of stages in shared memory, filled by asynchronous
// copies several stages ahead of the arithmetic.
#pragma once
#include "gpu/tile.h"

extern __shared__ __align__(128) unsigned char ring[];

// Copies 4 or 16 bytes to shared memory, if `wanted`. A branch in place of the predicate would keep
// the compiler from spreading copies and their addresses among the arithmetic.
// sm_75 has no asynchronous copies.
template <int BYTES> FUNCTION void copy_ahead(void *to, const void *from, bool wanted) {
#if __CUDA_ARCH__ >= 800
    u32 address = (u32)__cvta_generic_to_shared(to);
    if (BYTES == 16) {
        asm volatile(
            "{.reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.cg.shared.global [%0], [%1], 16;}" ::
                "r"(address),
            "l"(from), "r"((u32)wanted));
    } else {
        asm volatile(
            "{.reg .pred p; setp.ne.u32 p, %2, 0; @p cp.async.ca.shared.global [%0], [%1], 4;}" ::
                "r"(address),
            "l"(from), "r"((u32)wanted));
    }
#else
    static_assert(BYTES == 16, "only the kernels for bytes are built for sm_75");
    if (wanted) {
        *(uint4 *)to = __ldg((const uint4 *)from);
    }
#endif
}

FUNCTION void end_batch_of_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
}

template <int BATCHES_LEFT> FUNCTION void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(BATCHES_LEFT) : "memory");
#endif
    __syncthreads();
}

// Adds a 16 x 32 by 32 x 8 product of bytes to `totals`, which wrap.
template <class Word>
FUNCTION void byte_multiply(Word *totals, uint4 left, u32 right_low, u32 right_high) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(totals[0]), "+r"(totals[1]), "+r"(totals[2]), "+r"(totals[3])
        : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right_low), "r"(right_high));
#else
    const u32 lefts[] = {left.x, left.y, left.z, left.w};
    EACH(i, 4) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+r"(totals[i % 2 * 2]), "+r"(totals[i % 2 * 2 + 1])
            : "r"(lefts[i]), "r"(i < 2 ? right_low : right_high));
    }
#endif
}

// Where in a stage's first step the copies start. The best place is worth 3 to 7% on an H100.
enum { FETCH_FIRST, FETCH_AFTER_READ, FETCH_AFTER_MULTIPLY };

// Work has the constants STAGE_COUNT, STEPS (even) and FETCH, and the functions
//   fetch(slot, first, wanted)  starts to copy the next stage into a slot of the ring
//   read(slot, step)            loads a step's operands into the registers numbered step % 2
//   multiply(step)              uses those
template <class Work> struct Pipeline {
    Work &work;
    const u32 stage_total;
    u32 stage = 0;

    __device__ __forceinline__ Pipeline(Work &work, u32 stage_total)
        : work(work), stage_total(stage_total) {
        EACH(ahead, Work::STAGE_COUNT - 1) {
            fetch(ahead, ahead == 0);
        }
        await_copies<Work::STAGE_COUNT - 2>();
        work.read(0, 0);
    }

    __device__ __forceinline__ void fetch(u32 number, bool first) {
        work.fetch(number % Work::STAGE_COUNT, first, number < stage_total);
        end_batch_of_copies();
    }

    // The one barrier of a stage comes before its last step's arithmetic, which then hides the
    // reads of the next stage's first step.
    __device__ __forceinline__ void run_until(u32 end) {
        NO_UNROLL
        for (; stage < end; stage++) {
            if (Work::FETCH == FETCH_FIRST) {
                fetch(stage + Work::STAGE_COUNT - 1, false);
            }
            EACH(step, Work::STEPS - 1) {
                work.read(stage % Work::STAGE_COUNT, step + 1);
                if (Work::FETCH == FETCH_AFTER_READ && step == 0) {
                    fetch(stage + Work::STAGE_COUNT - 1, false);
                }
                work.multiply(step);
                if (Work::FETCH == FETCH_AFTER_MULTIPLY && step == 0) {
                    fetch(stage + Work::STAGE_COUNT - 1, false);
                }
            }
            await_copies<Work::STAGE_COUNT - 2>();
            work.read((stage + 1) % Work::STAGE_COUNT, 0);
            work.multiply(Work::STEPS - 1);
        }
    }
};

// Defines the kernel of one line of gpu/shapes.h. `part_threads` is 1 or a warp.
#define PIPELINED_KERNEL(name, Work, part_threads, rows, cols, depth, part_rows, part_cols, left,  \
                         stages, resident, speed)                                                  \
    KERNEL(name, rows / part_rows * (cols / part_cols) * part_threads, resident,                   \
           ProductArguments) {                                                                     \
        Work<rows, cols, depth, part_rows, part_cols, left, stages>{BUFFERS, &arguments}.run();    \
    }
