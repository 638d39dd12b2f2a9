// The CPU kernels of one type for one instruction set. make/cpu.mk compiles this file for each
// pair, and names the result KERNEL_SET.
#if !defined(ELEMENT_F32) && !defined(ELEMENT_F64) && !defined(ELEMENT_I32) && !defined(ELEMENT_I64)
#define ELEMENT_F32 // for editors and linters, which see the file alone
#endif

#include "cpu/kernels.h"

#include "cpu/draw.h"
#include "cpu/gather.h"
#include "cpu/map.h"
#include "cpu/product.h"
#include "cpu/reduce.h"
#include "cpu/thin.h"

const KernelSet KERNEL_SET = {
    .kernels = {[KERNEL_MAP] = map_blocks,
                [KERNEL_MAP_SQUARES] = map_squares,
                [KERNEL_REDUCE_ALONG] = reduce_along,
                [KERNEL_REDUCE_DOWN] = reduce_down,
                [KERNEL_RANDOM] = draw_blocks,
                [KERNEL_GATHER] = gather_patches,
                [KERNEL_THIN] = multiply_thin,
                [KERNEL_PRODUCT] = multiply_tiles,
                [KERNEL_ADD_LAYERS] = add_layers},
    .blocking = {MICRO_ROWS, MICRO_COLS, TILE_ROWS, TILE_DEPTH, sizeof(PackedLeft)},
};
