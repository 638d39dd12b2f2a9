// f32 products on the FMA units, fed by asynchronous copies.
#define ELEMENT_F32
#include "cuda/dialect.h"

#include "cuda/pipeline.h"

template <int TILE_ROWS, int TILE_COLS, int TILE_DEPTH, int PART_ROWS, int PART_COLS,
          int LEFT_LAYOUT, int STAGES>
struct Staged {
#include "gpu/gemm_registers.h"

    static constexpr int STAGE_COUNT = STAGES, STEPS = TILE_DEPTH, FETCH = FETCH_FIRST;

    Buffers buffers;
    const ProductArguments *product;
    Patch patch;
    Feed feed;

    FUNCTION T *stage_in(u32 slot) {
        return (T *)ring + slot * STAGE_SIZE;
    }

    template <int COUNT>
    FUNCTION void copy_or_pad(T *to, const T *from, bool is_padding, bool wanted) {
        if (is_padding) {
            EACH(i, COUNT) {
                to[i] = 0;
            }
        } else {
            copy_ahead<COUNT * sizeof(T)>(to, from, wanted);
        }
    }

    __device__ __forceinline__ void fetch(u32 slot, bool first, bool wanted) {
        T *left = stage_in(slot) + feed.left_slot;
        T *right = stage_in(slot) + feed.right_slot;
        if (LEFT_LAYOUT == LAYOUT_ANY) {
            EACH(i, LOOSE_ROWS) {
                EACH(j, TILE_DEPTH / 8) {
                    copy_or_pad<1>(left + j * 8 * LEFT_PITCH + i * LOOSE_APART,
                                   feed.left[i] + j * 8 * product->left.depth_stride,
                                   first && feed.left_term + j * 8 < 0, wanted);
                }
            }
        } else {
            EACH(j, TILE_DEPTH / LEFT_APART) {
                copy_or_pad<VECTOR>(left + j * THREADS * VECTOR,
                                    feed.left[0] + j * LEFT_APART * product->left.depth_stride,
                                    first && feed.left_term + j * LEFT_APART < 0, wanted);
            }
        }
        EACH(j, TILE_DEPTH / RIGHT_APART) {
            copy_or_pad<VECTOR>(right + j * THREADS * VECTOR,
                                feed.right + j * RIGHT_APART * product->right.depth_stride,
                                first && feed.right_term + j * RIGHT_APART < 0, wanted);
        }
        feed_advance(&feed, product);
    }

    __device__ __forceinline__ void read(u32 slot, int step) {
        patch_read(&patch, stage_in(slot), step);
    }

    __device__ __forceinline__ void multiply(int step) {
        patch_multiply(&patch, step);
    }

    __device__ __forceinline__ void run() {
        const Tile tile = tile_of_group(product, TILE_ROWS, TILE_COLS, BAND_HEIGHT);
        const u32 stage_total = (tile.depth + TILE_DEPTH - 1) / TILE_DEPTH;
        patch_start(&patch);
        feed_start(&feed, buffers, product, tile);
        Pipeline<Staged>(*this, stage_total).run_until(stage_total);
        patch_store(&patch, buffers, product, tile);
    }
};

#define DEFINE(label, ...) PIPELINED_KERNEL(staged_##label, Staged, 1, __VA_ARGS__)
STAGED_SHAPES(DEFINE)
