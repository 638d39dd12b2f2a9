// The CPU's routines of one type for one instruction set. make/cpu.mk compiles this file for each
// pair, and names the result ROUTINES.
#ifndef ROUTINES
#define ROUTINES cpu_routines_portable_F32 // for editors and linters, which see the file alone
#define ELEMENT_F32
#endif

#include "cpu/routines.h"

#include "cpu/draw.h"
#include "cpu/elementwise.h"
#include "cpu/gather.h"
#include "cpu/gemm.h"
#include "cpu/gemv.h"
#include "cpu/order.h"
#include "cpu/reduce.h"
#include "cpu/rows.h"
#include "cpu/small_gemm.h"
#include "cpu/sparse.h"
#include "cpu/strips.h"
#if ELEMENT_IS_FLOAT
#include "cpu/fixed.h"
#endif

const Routines ROUTINES = {
    .vector_length = VECTOR_LENGTH,
    .arithmetic = {OPCODES(ARITHMETIC_ENTRY)},
    .select = {SWEEPS_3(select)},
    .cast_from = {[TYPE_F32] = cast_from_f32,
                  [TYPE_F64] = cast_from_f64,
                  [TYPE_I32] = cast_from_i32,
                  [TYPE_I64] = cast_from_i64},
#if !ELEMENT_IS_FLOAT
    .floor_divide_by_splat = floor_divide_by_splat,
    .modulo_by_splat = modulo_by_splat,
#endif
#if VECTOR_BYTES > 16
    .strips = {.arithmetic = {OPCODES(OPCODE_STEPS_ENTRY)},
               .select = steps_select,
               .cast = steps_cast,
#if ELEMENT_IS_FLOAT
               .add_product = steps_add_product,
               .subtract_product = steps_subtract_product,
               .from_product = steps_from_product,
#endif
               .run = run_strips,
               .last = (StripFunction *)step_end},
#endif
    .count = count_from,
    .copy = copy_matrix,
    .rotate = rotate_rows,
    .gather = gather_elements,
    .draw = draw_elements,
    .fold = fold_array,
    .merge = merge_runs,
    .scatter = scatter_elements,
    .sparse_gemm = multiply_sparse,
    .sort = {load_items, count_digits, move_items, store_items, merge_sort},
    .grow_tree = grow_tree,
    .sum_tile = sum_tile,
#if ELEMENT_IS_FLOAT
    .fill_turns = fill_turns,
    .transform_row = transform_row,
    .pack_panel = pack_panel,
    .multiply_panels = multiply_panels,
#endif
    .small_gemm = small_gemm,
    .lane_gemm = lane_gemm,
    .blocking = {MICRO_ROWS, MICRO_COLS, TILE_ROWS, TILE_DEPTH, sizeof(PackedLeft)},
    .gemm_pack = pack_right,
    .gemm = multiply_tile,
    .gemv = multiply_thin,
};
