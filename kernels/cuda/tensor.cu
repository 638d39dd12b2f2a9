// f64 products on the tensor cores, whose instructions round exactly as a chain of FMAs does.
#define ELEMENT_F64
#include "cuda/dialect.h"

#include "cuda/pipeline.h"

// Adds a 16 x 8 by 8 x 8 product to `totals`. With g = lane / 4 and q = lane % 4, a lane holds
//   left[i]    row g + 8 (i % 2), term q + 4 (i / 2)
//   right[i]   column g, term q + 4 i
//   totals[i]  row g + 8 (i / 2), column 2 q + i % 2
FUNCTION void tensor_multiply(T *totals, const T *left, const T *right) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+d"(totals[0]), "+d"(totals[1]), "+d"(totals[2]), "+d"(totals[3])
        : "d"(left[0]), "d"(left[1]), "d"(left[2]), "d"(left[3]), "d"(right[0]), "d"(right[1]));
#else
    EACH(i, 4) {
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(totals[i % 2 * 2]), "+d"(totals[i % 2 * 2 + 1])
            : "d"(left[i]), "d"(right[i / 2]));
    }
#endif
}

template <int TILE_ROWS, int TILE_COLS, int TILE_DEPTH, int PART_ROWS, int PART_COLS, int,
          int STAGES>
struct Tensor {
    static constexpr int STAGE_COUNT = STAGES, STEPS = TILE_DEPTH / 8, FETCH = FETCH_AFTER_READ;
    static constexpr int WARPS_ACROSS = TILE_COLS / PART_COLS;
    static constexpr int THREADS = TILE_ROWS / PART_ROWS * WARPS_ACROSS * 32;
    static constexpr int LEFT_PITCH = TILE_DEPTH + TENSOR_PADDING;
    static constexpr int RIGHT_PITCH = TILE_COLS + TENSOR_PADDING;
    static constexpr int RIGHT_START = TILE_ROWS * LEFT_PITCH;
    static constexpr int ROWS_APART = THREADS * VECTOR / TILE_DEPTH; // of one thread's copies
    static constexpr int TERMS_APART = THREADS * VECTOR / TILE_COLS;
    static constexpr int DOWN = PART_ROWS / 16, ACROSS = PART_COLS / 8;

    Buffers buffers;
    const ProductArguments *product;
    T totals[DOWN][ACROSS][4], left[2][DOWN][4], right[2][ACROSS][2];
    const T *left_from, *right_from;
    int rows_to_copy; // at and below this thread's first

    FUNCTION T *stage_in(u32 slot) {
        return (T *)(ring + slot * TENSOR_STAGE_BYTES(TILE_ROWS, TILE_COLS, TILE_DEPTH));
    }
    FUNCTION u32 lane_line() { return thread_number() % 32 / 4; }
    FUNCTION u32 lane_term() { return thread_number() % 4; }
    FUNCTION u32 warp_row() { return thread_number() / 32 / WARPS_ACROSS * PART_ROWS; }
    FUNCTION u32 warp_col() { return thread_number() / 32 % WARPS_ACROSS * PART_COLS; }
    FUNCTION u32 copied_row() { return thread_number() * VECTOR / TILE_DEPTH; }
    FUNCTION u32 copied_left_term() { return thread_number() * VECTOR % TILE_DEPTH; }
    FUNCTION u32 copied_right_term() { return thread_number() * VECTOR / TILE_COLS; }
    FUNCTION u32 copied_col() { return thread_number() * VECTOR % TILE_COLS; }

    // Rows past the edge keep whatever shared memory held, and their results are dropped.
    __device__ __forceinline__ void fetch(u32 slot, bool, bool wanted) {
        T *left_to = stage_in(slot) + copied_row() * LEFT_PITCH + copied_left_term();
        T *right_to =
            stage_in(slot) + RIGHT_START + copied_right_term() * RIGHT_PITCH + copied_col();
        const T *from = left_from;
        EACH(i, TILE_ROWS / ROWS_APART) {
            copy_ahead<16>(left_to + i * ROWS_APART * LEFT_PITCH, from,
                           i * ROWS_APART < (wanted ? rows_to_copy : 0));
            from += ROWS_APART * product->left.line_stride;
        }
        left_from += TILE_DEPTH;
        EACH(i, TILE_DEPTH / TERMS_APART) {
            copy_ahead<16>(right_to + i * TERMS_APART * RIGHT_PITCH, right_from, wanted);
            right_from += TERMS_APART * product->right.depth_stride;
        }
    }

    // Fills one set of operand registers, from functions of a line and a term past the lane's own.
    template <class Left, class Right>
    __device__ __forceinline__ void fill(int set, Left left_at, Right right_at) {
        EACH(j, ACROSS) {
            EACH(k, 2) {
                right[set][j][k] = right_at(8 * j, 4 * k);
            }
        }
        EACH(i, DOWN) {
            EACH(k, 4) {
                left[set][i][k] = left_at(16 * i + k % 2 * 8, k / 2 * 4);
            }
        }
    }

    __device__ __forceinline__ void read(u32 slot, int step) {
        u32 term = 8 * step + lane_term();
        const T *lefts = stage_in(slot) + (warp_row() + lane_line()) * LEFT_PITCH + term;
        const T *rights =
            stage_in(slot) + RIGHT_START + term * RIGHT_PITCH + warp_col() + lane_line();
        fill(
            step % 2, [=](int row, int k) { return lefts[row * LEFT_PITCH + k]; },
            [=](int col, int k) { return rights[k * RIGHT_PITCH + col]; });
    }

    __device__ __forceinline__ void multiply(int step) {
        EACH(i, DOWN) {
            EACH(j, ACROSS) {
                tensor_multiply(totals[i][j], left[step % 2][i], right[step % 2][j]);
            }
        }
    }

    // Terms after the last whole stage come straight from the factors. Missing ones are
    // (-0) x (+0), which changes no total.
    __device__ __forceinline__ void multiply_rest(Tile tile) {
        u32 row = tile.row + warp_row() + lane_line();
        u32 col = tile.col + warp_col() + lane_line();
        NO_UNROLL
        for (u32 first = tile.depth / TILE_DEPTH * TILE_DEPTH; first < tile.depth; first += 8) {
            u32 term = first + lane_term();
            auto value = [=](int buffer, Factor factor, u32 line, u32 lines, int k, T padding) {
                return line < lines && term + k < tile.depth
                           ? *factor_at(buffer_at(buffers, buffer), factor, tile.member, line,
                                        tile.start + term + k)
                           : padding;
            };
            fill(
                0,
                [=](int i, int k) {
                    return value(1, product->left, row + i, product->rows, k, -0.0);
                },
                [=](int j, int k) {
                    return value(2, product->right, col + j, product->cols, k, 0.0);
                });
            multiply(0);
        }
    }

    __device__ __forceinline__ void run() {
        const Tile tile = tile_of_group(product, TILE_ROWS, TILE_COLS, BAND_HEIGHT);
        rows_to_copy = (int)(product->rows - tile.row - copied_row());
        left_from = factor_at(buffer_at(buffers, 1), product->left, tile.member,
                              tile.row + copied_row(), tile.start + copied_left_term());
        right_from = factor_at(buffer_at(buffers, 2), product->right, tile.member,
                               clamped_vector(tile.col + copied_col(), product->cols),
                               tile.start + copied_right_term());
        Pipeline<Tensor>(*this, tile.depth / TILE_DEPTH).run_until(tile.depth / TILE_DEPTH);
        multiply_rest(tile);
        EACH(i, 2 * DOWN) {
            EACH(j, ACROSS) {
                store_totals(buffers, product, tile, tile.row + warp_row() + lane_line() + 8 * i,
                             tile.col + warp_col() + 2 * lane_term() + 8 * j,
                             totals[i / 2][j] + i % 2 * 2);
            }
        }
    }
};

#define DEFINE(label, ...) PIPELINED_KERNEL(tensor_##label, Tensor, 32, __VA_ARGS__)
TENSOR_SHAPES(DEFINE)
