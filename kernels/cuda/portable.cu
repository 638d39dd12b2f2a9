// The kernels that every card can run, for one element type. Most are shared with OpenCL.
#include "cuda/dialect.h"

#include "gpu/cumsum.h"
#include "gpu/gemv.h"
#include "gpu/repack.h"
#include "gpu/sort.h"
#include "gpu/split_k.h"
#if ELEMENT_IS_FLOAT
#include "gpu/fixed.h"
#include "gpu/fourier.h"
#include "gpu/scales.h"
#endif
#ifndef ELEMENT_I32
#include "cuda/residues.h"
#endif

template <int TILE_ROWS, int TILE_COLS, int TILE_DEPTH, int PART_ROWS, int PART_COLS,
          int LEFT_LAYOUT>
struct Tiled {
#include "gpu/gemm_registers.h"

#include "gpu/gemm_loop.h"

    FUNCTION void multiply(Buffers buffers, const ProductArguments *product) {
        LOCAL_ARRAY T stages[2 * STAGE_SIZE];
        multiply_by_relay(buffers, product, stages);
    }
};

#define DEFINE(label, rows, cols, depth, part_rows, part_cols, left, stages, resident, speed)      \
    KERNEL(tiled_##label, rows / part_rows * (cols / part_cols), resident, ProductArguments) {     \
        Tiled<rows, cols, depth, part_rows, part_cols, left>::multiply(BUFFERS, &arguments);       \
    }

#if defined(ELEMENT_F32)
TILED_SHAPES_F32(DEFINE)
#elif defined(ELEMENT_F64)
TILED_SHAPES_F64(DEFINE)
#elif defined(ELEMENT_I32)
TILED_SHAPES_I32(DEFINE)
#else
TILED_SHAPES_I64(DEFINE)
#endif
