// The product of planes by wgmma, for sm_90a alone. Two warpgroups multiply, and a ninth warp
// fetches. Groups come in clusters of two, one tile above the other, and each fetches half of their
// common right factor for both: the card is at its power limit, so that buys a fifth more speed.
#define ELEMENT_I64
#include "cuda/dialect.h"

#include "cuda/planes.h"

extern __shared__ __align__(128) unsigned char ring[];

FUNCTION void await_phase(u32 barrier, u32 phase) {
    asm volatile("{.reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                 "@!done bra again;}" ::"r"(barrier),
                 "r"(phase % 2)
                 : "memory");
}

FUNCTION void arrive_in_group(u32 barrier, u32 group) {
    asm volatile("{.reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;"
                 "mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(barrier),
                 "r"(group)
                 : "memory");
}

FUNCTION void cluster_barrier() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

#define BULK_COPY "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"

FUNCTION void copy_for_self(u32 to, const char *from, u32 bytes, u32 barrier) {
    asm volatile(BULK_COPY " [%0], [%1], %2, [%3];" ::"r"(to), "l"(from), "r"(bytes), "r"(barrier)
                 : "memory");
}

FUNCTION void copy_for_both(u32 to, const char *from, u32 bytes, u32 barrier) {
    asm volatile(BULK_COPY ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(to), "l"(from),
                 "r"(bytes), "r"(barrier), "h"((unsigned short)3)
                 : "memory");
}

// In units of 16 bytes: the start, the way to the next 16 terms, and to the next 8 lines.
FUNCTION u64 describe_operand(u32 address, u64 tile_lines) {
    return address % (1 << 18) / 16 | tile_lines << 16 | (u64)8 << 32;
}

// clang-format off
#define BIND_4(i) "+r"(totals[i]), "+r"(totals[i + 1]), "+r"(totals[i + 2]), "+r"(totals[i + 3])
#define BIND_16(i) BIND_4(i), BIND_4(i + 4), BIND_4(i + 8), BIND_4(i + 12)
#define BIND_64(i) BIND_16(i), BIND_16(i + 16), BIND_16(i + 32), BIND_16(i + 48)
#define NAME_8(tens) "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, " \
                     "%" #tens "4, %" #tens "5, %" #tens "6, %" #tens "7"
#define NAME_10(tens) NAME_8(tens) ", %" #tens "8, %" #tens "9, "

// Starts a 64 x 32 by 32 x 256 product of bytes.
FUNCTION void start_product(u32 (&totals)[128], u64 left, u64 right, bool adds) {
    asm volatile("{.reg .pred adds; setp.ne.u32 adds, %130, 0;"
                 "wgmma.mma_async.sync.aligned.m64n256k32.s32.u8.u8 {"
                 NAME_10() NAME_10(1) NAME_10(2) NAME_10(3) NAME_10(4) NAME_10(5) NAME_10(6)
                 NAME_10(7) NAME_10(8) NAME_10(9) NAME_10(10) NAME_10(11) NAME_8(12)
                 "}, %128, %129, adds;}"
                 : BIND_64(0), BIND_64(64) : "l"(left), "l"(right), "r"((u32)adds));
}
// clang-format on

template <int TILE_DEPTH, int STAGES> struct Hopper {
    static constexpr u32 LEFT_BYTES = PLANE_TILE_ROWS * TILE_DEPTH;
    static constexpr u32 RIGHT_BYTES = PLANE_TILE_COLS * TILE_DEPTH;
    static constexpr u32 STAGE_BYTES = LEFT_BYTES + RIGHT_BYTES, WARPS = 8;

    // Each slot of the ring has two barriers, which lie after the last slot.
    FUNCTION u32 ring_start() { return (u32)__cvta_generic_to_shared(ring); }
    FUNCTION u32 slot(u32 stage) { return ring_start() + stage % STAGES * STAGE_BYTES; }
    FUNCTION u32 filled(u32 stage) {
        return ring_start() + STAGES * STAGE_BYTES + stage % STAGES * HOPPER_BARRIER_BYTES;
    }
    FUNCTION u32 emptied(u32 stage) { return filled(stage) + 8; }

    FUNCTION void start_barriers() {
        EACH(i, STAGES) {
            asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(filled(i)));
            asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(emptied(i)),
                         "n"(2 * WARPS));
        }
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    // A new barrier lets pass those who await the phase before its first.
    FUNCTION void fetch(const PlaneTile &tile, u32 stages) {
        const u32 share = group_number() % 2 * RIGHT_BYTES / 2;
        NO_UNROLL
        for (u32 stage = 0; stage < stages; stage++) {
            await_phase(emptied(stage), stage / STAGES + 1);
            asm volatile(
                "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(filled(stage)),
                "n"(STAGE_BYTES)
                : "memory");
            copy_for_self(slot(stage), tile.left + stage * LEFT_BYTES, LEFT_BYTES, filled(stage));
            copy_for_both(slot(stage) + LEFT_BYTES + share,
                          tile.right + stage * RIGHT_BYTES + share, RIGHT_BYTES / 2, filled(stage));
        }
    }

    // A stage is given back, in both groups, once the products of the next have been started.
    FUNCTION void multiply(u32 (&totals)[128], u32 warp, u32 stages) {
        u32 stage = 0;
        NO_UNROLL
        do { // with a loop that might not run, the assembler would wait after each product
            await_phase(filled(stage), stage / STAGES);
            asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
            EACH(step, TILE_DEPTH / 32) {
                const u32 left = slot(stage) + 32 * step * PLANE_TILE_ROWS + warp / 4 * 64 * 16;
                const u32 right = slot(stage) + LEFT_BYTES + 32 * step * PLANE_TILE_COLS;
                start_product(totals, describe_operand(left, PLANE_TILE_ROWS),
                              describe_operand(right, PLANE_TILE_COLS), stage > 0 || step > 0);
            }
            asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::
                             : "memory");
            if (stage > 0 && thread_number() % 32 < 2) {
                arrive_in_group(emptied(stage - 1), thread_number() % 32);
            }
        } while (++stage < stages);
        asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
        EACH(i, 128) { // no total may be read before that wait
            asm volatile("" : "+r"(totals[i])::"memory");
        }
    }

    FUNCTION void run(const BandArguments &band, void *planes) {
        const u32 warp = __shfl_sync(~0U, thread_number() / 32, 0); // seen to be the same for all
        const u32 number = 2 * band.first_group + group_number();
        const u32 stages = padded_depth(band) / TILE_DEPTH;
        if (thread_number() == 0) {
            start_barriers();
        }
        cluster_barrier();
        if (warp < WARPS) {
            u32 totals[128] = {};
            multiply(totals, warp, stages);
            const PlaneTile tile(band, planes, number);
            EACH(j, 4) {
                tile.store(16 * warp, 64 * j, totals + 32 * j);
            }
        } else if (thread_number() % 32 == 0) {
            fetch(PlaneTile(band, planes, number), stages);
        }
        __syncwarp();
        cluster_barrier(); // a group must outlive the other's arrivals
    }
};

#define DEFINE(label, rows, cols, depth, part_rows, part_cols, left, stages, resident, speed)      \
    extern "C" __global__ __launch_bounds__(HOPPER_THREADS, resident)                              \
        __cluster_dims__(2, 1, 1) void residues_##label(void *planes, void *, void *,              \
                                                        const GRID_CONSTANT BandArguments band) {  \
        Hopper<depth, stages>::run(band, planes);                                                  \
    }
HOPPER_PLANE_SHAPES(DEFINE)
