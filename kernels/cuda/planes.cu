// The product of planes by mma.sync, from sm_75: eight warps of 64 x 64.
#define ELEMENT_I64
#include "cuda/dialect.h"

#include "cuda/pipeline.h"
#include "cuda/planes.h"

FUNCTION uint4 load_matrices(const unsigned char *from) {
    uint4 four;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(four.x), "=r"(four.y), "=r"(four.z), "=r"(four.w)
                 : "r"((u32)__cvta_generic_to_shared(from)));
    return four;
}

template <int TILE_DEPTH, int STAGES> struct Planes {
    static constexpr int STAGE_COUNT = STAGES, STEPS = TILE_DEPTH / 32,
                         FETCH = FETCH_AFTER_MULTIPLY;
    static constexpr int THREADS = 256, SWEEP = 16 * THREADS; // bytes that they copy at once
    static constexpr int LEFT_BYTES = PLANE_TILE_ROWS * TILE_DEPTH;
    static constexpr int RIGHT_BYTES = PLANE_TILE_COLS * TILE_DEPTH;

    const char *next_left, *next_right;
    u32 totals[4][32];
    uint4 left[2][4], right[2][4];

    FUNCTION unsigned char *stage_in(u32 slot) { return ring + slot * (LEFT_BYTES + RIGHT_BYTES); }
    FUNCTION u32 warp_row() { return thread_number() / 128 * 64; }
    FUNCTION u32 warp_col() { return thread_number() / 32 % 4 * 64; }

    __device__ __forceinline__ void fetch(u32 slot, bool, bool wanted) {
        unsigned char *to = stage_in(slot) + 16 * thread_number();
        EACH(i, LEFT_BYTES / SWEEP) {
            copy_ahead<16>(to + i * SWEEP, next_left + i * SWEEP, wanted);
        }
        EACH(i, RIGHT_BYTES / SWEEP) {
            copy_ahead<16>(to + LEFT_BYTES + i * SWEEP, next_right + i * SWEEP, wanted);
        }
        next_left += LEFT_BYTES;
        next_right += RIGHT_BYTES;
    }

    // Each eight lanes point at one matrix of 8 lines by 16 terms. The left ones change their lines
    // first, and the right ones their terms.
    __device__ __forceinline__ void read(u32 slot, int step) {
        const u32 lane = thread_number() % 32;
        const u32 row = (2 * step + lane / 16) * PLANE_TILE_ROWS + warp_row() + lane % 16;
        const u32 col =
            (2 * step + lane / 8 % 2) * PLANE_TILE_COLS + warp_col() + lane / 16 * 8 + lane % 8;
        EACH(i, 4) {
            left[step % 2][i] = load_matrices(stage_in(slot) + 16 * (row + 16 * i));
        }
        EACH(j, 4) {
            right[step % 2][j] = load_matrices(stage_in(slot) + LEFT_BYTES + 16 * (col + 16 * j));
        }
    }

    // Going back and forth changes one operand at a time.
    __device__ __forceinline__ void multiply(int step) {
        EACH(j, 8) {
            EACH(k, 4) {
                const int i = j % 2 == 0 ? k : 3 - k;
                const uint4 pair = right[step % 2][j / 2];
                byte_multiply(totals[i] + 4 * j, left[step % 2][i], j % 2 ? pair.z : pair.x,
                              j % 2 ? pair.w : pair.y);
            }
        }
    }

    __device__ __forceinline__ void run(const BandArguments &band, void *planes) {
        const PlaneTile tile(band, planes, band.first_group + group_number());
        next_left = tile.left + 16 * thread_number();
        next_right = tile.right + 16 * thread_number();
        Pipeline<Planes> pipeline(*this, padded_depth(band) / TILE_DEPTH);
        pipeline.run_until(pipeline.stage_total);
        EACH(i, 4) {
            tile.store(warp_row() + 16 * i, warp_col(), totals[i]);
        }
    }
};

#define DEFINE(label, rows, cols, depth, part_rows, part_cols, left, stages, resident, speed)      \
    KERNEL(residues_##label, 256, resident, BandArguments) {                                       \
        Planes<depth, stages>{}.run(arguments, buffer_at(BUFFERS, 0));                             \
    }
#if TURING
TURING_PLANE_SHAPES(DEFINE)
#else
PLANE_SHAPES(DEFINE)
#endif
