// i32 products on the integer tensor cores. With A_i and B_j the bytes, or limbs, of the factors,
// the wrapped product is the sum of A_i B_j << 8 (i + j) over the ten pairs with i + j <= 3.
//
// Factors are first repacked as [limb][term / 64][line / 16][term / 32 % 2][lane][16 bytes]. Lane
// 4 g + q holds lines 2 g and 2 g + 1 at terms 8 q to 8 q + 7, in the order of the instruction's
// registers. So a stage is one contiguous copy, and an operand one load with no bank conflict.
#define ELEMENT_I32
#include "cuda/dialect.h"

#include "cuda/pipeline.h"

enum { LIMBS = 4 };

FUNCTION u32 limb_of_four(const u32 *values, int limb) {
    u32 pick = limb | (limb + 4) << 4;
    return __byte_perm(__byte_perm(values[0], values[1], pick),
                       __byte_perm(values[2], values[3], pick), 0x5410);
}

KERNEL(pack_limbs, GROUP_SIZE, 1, RepackArguments) {
    const u32 number = arguments.first_group + group_number();
    const u32 line_blocks = arguments.line_blocks;
    // Neighbouring groups read neighbouring memory, if the factor is row-major.
    const u32 line_block =
        arguments.is_left ? number / arguments.depth_blocks : number % line_blocks;
    const u32 depth_block =
        arguments.is_left ? number % arguments.depth_blocks : number / line_blocks;
    const u32 thread = thread_number();
    const u32 line = line_block * LIMB_PACK_LINES + thread / 64 * 16 + thread % 32 / 4 * 2;
    const u32 term = depth_block * LIMB_PACK_DEPTH + thread / 32 % 2 * 32 + thread % 4 * 8;
    const Factor factor = arguments.factor;
    const T *from = factor_at(buffer_at(BUFFERS, 1), factor, 0, line, term);

    u32 values[2][8];
    EACH(i, 2) {
        EACH(k, 8) {
            bool exists = line + i < arguments.lines && term + k < arguments.depth;
            values[i][k] = exists ? from[i * factor.line_stride + k * factor.depth_stride] : 0;
        }
    }
    EACH(limb, LIMBS) {
        u32 across = limb_of_four(values[1], limb);
        u32 along = limb_of_four(values[0] + 4, limb);
        u64 block = ((u64)limb * arguments.depth_blocks + depth_block) * line_blocks + line_block;
        ((uint4 *)buffer_at(BUFFERS, 0))[block * GROUP_SIZE + thread] =
            make_uint4(limb_of_four(values[0], limb), arguments.is_left ? across : along,
                       arguments.is_left ? along : across, limb_of_four(values[1] + 4, limb));
    }
}

// One set of totals serves all ten pairs, by Horner's rule: the pairs of weight 3 come first, and
// the totals move up a byte before each lower weight.
template <int TILE_ROWS, int TILE_COLS, int TILE_DEPTH, int PART_ROWS, int PART_COLS, int,
          int STAGES>
struct Limbs {
    static_assert(TILE_DEPTH == LIMB_PACK_DEPTH, "a stage is one packed block deep");
    static constexpr int STAGE_COUNT = STAGES, STEPS = 2, FETCH = FETCH_AFTER_MULTIPLY;
    static constexpr int WARPS_ACROSS = TILE_COLS / PART_COLS;
    static constexpr int THREADS = TILE_ROWS / PART_ROWS * WARPS_ACROSS * 32;
    static constexpr int PER_LINE = TILE_DEPTH / 16; // vectors
    static constexpr int DOWN = PART_ROWS / 16, ACROSS = PART_COLS / 16;

    // A packed factor, from a thread's first vector in its run.
    struct Source {
        const uint4 *start;
        u32 per_block; // vectors
    };

    Buffers buffers;
    const ProductArguments *product;
    T totals[DOWN][ACROSS][2][4]; // even columns, and odd ones
    uint4 left[2][DOWN], right[2][ACROSS];
    Source left_source, right_source;
    u32 blocks, blocks_per_limb;
    u32 block, weight, left_limb; // of the stage to fetch next

    FUNCTION uint4 *stage_in(u32 slot) {
        return (uint4 *)(ring + slot * LIMB_STAGE_BYTES(TILE_ROWS, TILE_COLS, TILE_DEPTH));
    }
    FUNCTION u32 warp_row() { return thread_number() / 32 / WARPS_ACROSS * PART_ROWS; }
    FUNCTION u32 warp_col() { return thread_number() / 32 % WARPS_ACROSS * PART_COLS; }

    __device__ __forceinline__ Source source_of(int buffer, u32 lines, u32 line, u32 term) {
        u32 per_block = ((lines - 1) / LIMB_PADDED_LINES + 1) * LIMB_PADDED_LINES * PER_LINE;
        u64 at = (u64)(term / TILE_DEPTH) * per_block + line * PER_LINE + thread_number();
        return {(const uint4 *)buffer_at(buffers, buffer) + at, per_block};
    }

    template <int LINES>
    __device__ __forceinline__ void copy_limb(uint4 *to, Source source, u32 limb, bool wanted) {
        const uint4 *from = source.start + (u64)(limb * blocks_per_limb + block) * source.per_block;
        EACH(i, LINES * PER_LINE / THREADS) {
            copy_ahead<16>(to + i * THREADS, from + i * THREADS, wanted);
        }
    }

    __device__ __forceinline__ void fetch(u32 slot, bool, bool wanted) {
        uint4 *to = stage_in(slot) + thread_number();
        copy_limb<TILE_ROWS>(to, left_source, left_limb, wanted);
        copy_limb<TILE_COLS>(to + TILE_ROWS * PER_LINE, right_source, weight - left_limb, wanted);

        bool ends_pair = ++block == blocks;
        bool ends_weight = ends_pair && left_limb == weight;
        block = ends_pair ? 0 : block;
        left_limb = ends_weight ? 0 : left_limb + ends_pair;
        weight -= ends_weight;
    }

    __device__ __forceinline__ void read(u32 slot, int step) {
        const uint4 *lane = stage_in(slot) + step * 32 + thread_number() % 32;
        EACH(i, DOWN) {
            left[step][i] = lane[(warp_row() + 16 * i) * PER_LINE];
        }
        EACH(j, ACROSS) {
            right[step][j] = lane[(TILE_ROWS + warp_col() + 16 * j) * PER_LINE];
        }
    }

    // Going back and forth changes one operand at a time. The card is at its power limit here.
    __device__ __forceinline__ void multiply(int step) {
        EACH(j, 2 * ACROSS) {
            EACH(k, DOWN) {
                int i = j % 2 == 0 ? k : DOWN - 1 - k;
                uint4 pair = right[step][j / 2];
                byte_multiply(totals[i][j / 2][j % 2], left[step][i], j % 2 ? pair.z : pair.x,
                              j % 2 ? pair.w : pair.y);
            }
        }
    }

    __device__ __forceinline__ void shift_totals() {
        EACH(i, DOWN * ACROSS * 8) {
            T &total = totals[i / 8 / ACROSS][i / 8 % ACROSS][i / 4 % 2][i % 4];
            total = (T)((u32)total << 8);
        }
    }

    __device__ __forceinline__ void store(Tile tile) {
        u32 row = tile.row + warp_row() + thread_number() % 32 / 4 * 2;
        u32 col = tile.col + warp_col() + thread_number() % 4 * 4;
        EACH(i, 2 * DOWN) {
            EACH(j, ACROSS) {
                T neighbours[VECTOR];
                EACH(k, VECTOR) {
                    neighbours[k] = totals[i / 2][j][k % 2][i % 2 * 2 + k / 2];
                }
                store_totals(buffers, product, tile, row + i / 2 * 16 + i % 2, col + 16 * j,
                             neighbours);
            }
        }
    }

    __device__ __forceinline__ void run() {
        const Tile tile = tile_of_group(product, TILE_ROWS, TILE_COLS, 2 * BAND_HEIGHT);
        blocks_per_limb = (product->depth - 1) / TILE_DEPTH + 1;
        blocks = (tile.depth + TILE_DEPTH - 1) / TILE_DEPTH;
        weight = LIMBS - 1;
        left_source = source_of(1, product->rows, tile.row, tile.start);
        right_source = source_of(2, product->cols, tile.col, tile.start);
        Pipeline<Limbs> pipeline(*this, 10 * blocks);
        NO_UNROLL
        for (int pairs = LIMBS; pairs > 0; pairs--) {
            shift_totals();
            pipeline.run_until(pipeline.stage + pairs * blocks);
        }
        store(tile);
    }
};

#if TURING
#define DEFINE(label, ...) PIPELINED_KERNEL(turing_##label, Limbs, 32, __VA_ARGS__)
TURING_SHAPES(DEFINE)
#else
#define DEFINE(label, ...) PIPELINED_KERNEL(limbs_##label, Limbs, 32, __VA_ARGS__)
LIMB_SHAPES(DEFINE)
#endif
