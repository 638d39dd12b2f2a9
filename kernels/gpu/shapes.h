// The tile shapes of GPU products, as data for both the kernels and the host.
//
// X(label, rows, cols, depth, part_rows, part_cols, left, stages, resident, speed)
//   rows, cols, depth     the tile that a group works out, and the terms that it takes at a time
//   part_rows, part_cols  the share of a thread or, on tensor cores, of a warp
//   left                  the layout in which the kernel needs its left factor
//   stages                tiles of the factors held in local memory
//   resident              groups that an NVIDIA multiprocessor must be able to run at once
//   speed                 roughly the TFLOP/s of large products on an H100; only the ratios matter
#ifndef GPU_SHAPES_H
#define GPU_SHAPES_H

// Macros, because OpenCL gets them as build options.
#define LAYOUT_ANY 0      // any strides
#define LAYOUT_BY_DEPTH 1 // each term's lines side by side, starting on 16 bytes
#define LAYOUT_BY_LINE 2  // each line's terms side by side, starting on 16 bytes
#define LAYOUT_LIMBS 3    // see cuda/limbs.cu
#define LAYOUT_PLANES 4   // see cuda/planes.h

// clang-format off
// gpu/gemm_loop.h, for every GPU.
#define TILED_SHAPES_F32(X) \
    X(128x128,  128, 128, 16, 16, 8, LAYOUT_BY_DEPTH, 2, 2, 50) \
    X(128x128l, 128, 128,  8,  8, 8, LAYOUT_BY_DEPTH, 2, 2, 45) \
    X(64x128,    64, 128, 16,  8, 8, LAYOUT_ANY,      2, 3, 46) \
    X(64x64,     64,  64, 16,  4, 4, LAYOUT_ANY,      2, 3, 34) \
    X(32x32,     32,  32, 16,  4, 4, LAYOUT_ANY,      2, 8, 26)
#define TILED_SHAPES_F64(X) \
    X(128x128,  128, 128,  8,  8, 8, LAYOUT_BY_DEPTH, 2, 1, 24) \
    X(64x64,     64,  64,  8,  4, 4, LAYOUT_ANY,      2, 2, 21) \
    X(32x32,     32,  32,  8,  4, 4, LAYOUT_ANY,      2, 8, 18)
#define TILED_SHAPES_I32(X) \
    X(128x128,  128, 128,  8,  8, 8, LAYOUT_BY_DEPTH, 2, 2, 28) \
    X(64x64,     64,  64, 16,  4, 4, LAYOUT_ANY,      2, 3, 22) \
    X(32x32,     32,  32, 16,  4, 4, LAYOUT_ANY,      2, 8, 17)
#define TILED_SHAPES_I64(X) \
    X(64x64,     64,  64,  8,  4, 4, LAYOUT_ANY,      2, 2, 7) \
    X(32x32,     32,  32,  8,  4, 4, LAYOUT_ANY,      2, 8, 6)

// cuda/staged.cu: f32, from sm_80.
#define STAGED_SHAPES(X) \
    X(256x128,  256, 128, 16, 16, 8, LAYOUT_BY_DEPTH, 4, 1, 54) \
    X(128x128,  128, 128, 16,  8, 8, LAYOUT_BY_DEPTH, 2, 2, 52) \
    X(64x128,    64, 128, 16,  8, 8, LAYOUT_ANY,      4, 1, 50) \
    X(64x64,     64,  64, 16,  8, 4, LAYOUT_ANY,      4, 4, 44) \
    X(32x16,     32,  16, 32,  4, 4, LAYOUT_ANY,      4, 8, 22) \
    X(32x32,     32,  32, 16,  4, 4, LAYOUT_ANY,      4, 8, 32)

// cuda/tensor.cu: f64, from sm_80.
#define TENSOR_SHAPES(X) \
    X(128x128,  128, 128, 16, 64, 32, LAYOUT_BY_LINE, 4, 1, 59) \
    X(96x128,    96, 128, 16, 48, 32, LAYOUT_BY_LINE, 4, 1, 56) \
    X(128x64,   128,  64, 16, 32, 32, LAYOUT_BY_LINE, 4, 1, 55) \
    X(32x32,     32,  32, 16, 16, 16, LAYOUT_BY_LINE, 4, 4, 30)

// cuda/limbs.cu: i32, from sm_80, and for sm_75.
#define LIMB_SHAPES(X) \
    X(128x256,  128, 256, 64, 64, 64, LAYOUT_LIMBS, 4, 1, 105) \
    X(128x64,   128,  64, 64, 32, 32, LAYOUT_LIMBS, 4, 2, 65)
#define TURING_SHAPES(X) \
    X(128x128,  128, 128, 64, 64, 32, LAYOUT_LIMBS, 2, 2, 45)

// cuda/planes.cu, from sm_80 and for sm_75, and cuda/hopper.cu: i64, and fixed products.
#define PLANE_TILE_ROWS 128
#define PLANE_TILE_COLS 256
#define PLANE_SHAPES(X) \
    X(mma,    PLANE_TILE_ROWS, PLANE_TILE_COLS,  64, 64,  64, LAYOUT_PLANES, 4, 1, 55)
#define TURING_PLANE_SHAPES(X) \
    X(turing, PLANE_TILE_ROWS, PLANE_TILE_COLS,  64, 64,  64, LAYOUT_PLANES, 2, 1, 25)
#define HOPPER_PLANE_SHAPES(X) \
    X(wgmma,  PLANE_TILE_ROWS, PLANE_TILE_COLS, 128, 16, 256, LAYOUT_PLANES, 4, 1, 85)

// clang-format on

// The last warp only fetches, and each stage has two barriers.
#define HOPPER_THREADS (9 * 32)
#define HOPPER_BARRIER_BYTES 16

// A group packs residues of so many lines by so many terms, and joins so many rows' entries.
#define PACK_SIDE 64
#define JOINED_ROWS 4

// gpu/fixed.h
#define FIXED_TILE_ROWS(threads) ((threads) / 8)
#define FIXED_TILE_COLS 64

// Local memory for one stage. The padding spreads accesses over the banks.
#define PATCH_LEFT_PITCH(rows, left, bytes) ((rows) + ((left) == LAYOUT_ANY ? 16 / (bytes) : 0))
#define PATCH_STAGE_BYTES(rows, cols, depth, left, bytes)                                          \
    ((PATCH_LEFT_PITCH(rows, left, bytes) + (cols)) * (depth) * (bytes))
#define TENSOR_PADDING 4
#define TENSOR_STAGE_BYTES(rows, cols, depth)                                                      \
    (((rows) * ((depth) + TENSOR_PADDING) + (depth) * ((cols) + TENSOR_PADDING)) * 8)
#define LIMB_STAGE_BYTES(rows, cols, depth) (((rows) + (cols)) * (depth))

// A group of the kernel that packs limbs takes so many lines and terms.
#define LIMB_PACK_LINES 64
#define LIMB_PACK_DEPTH 64
#define LIMB_PADDED_LINES 256 // a packed factor has a multiple of this

#endif
