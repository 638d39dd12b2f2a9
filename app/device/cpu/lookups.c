// The interpreter's operations whose accesses follow the data: sparse products, merges, scatters.
#include "device/cpu/machine.h"

// Vectors span the lanes where there are several, and else the columns.
void *run_sparse(const Machine *machine, const BlockOp *op, void *to) {
    const Instruction *sparse = &op->lookup;
    const ArrayHome *arrays = machine->code->arrays;
    const Brick result = dense_brick(machine, to, op->varies);
    const Brick right =
        brick_at(machine, &sparse->sparse.right, op->type, 0, machine->corner[DIMENSION_COL]);
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    const int64_t cols = machine->sizes[DIMENSION_COL];
    const Dimension across = lanes > 1 ? DIMENSION_LANE : DIMENSION_COL;
    SparseGemm gemm = {.structure = (int32_t *)machine->places[sparse->sparse.structure].base,
                       .values = machine->places[sparse->sparse.values].base,
                       .shape = sparse->sparse.shape,
                       .lines = machine->stage->stage.rows,
                       .entries = array_length(&arrays[sparse->sparse.values].array),
                       .to_stride = result.strides[DIMENSION_ROW],
                       .first_line = machine->corner[DIMENSION_ROW],
                       .rows = machine->sizes[DIMENSION_ROW],
                       .cols = lanes > 1 ? lanes : cols};
    for (int64_t layer = 0; layer < (lanes > 1 ? cols : 1); layer++) {
        gemm.to = plane_of(&result, op->type, DIMENSION_ROW, across, layer).at;
        gemm.right = plane_of(&right, op->type, DIMENSION_ROW, across, layer);
        routines_for(machine, op)->sparse_gemm(&gemm);
    }
    return to;
}

void *run_merge(const Machine *machine, const BlockOp *op, void *to) {
    const View *view = &op->lookup.merge.view;
    const Type type = machine->code->arrays[view->array].array.type;
    const Brick result = dense_brick(machine, to, op->varies);
    const Brick lines = brick_at(machine, view, type, machine->corner[DIMENSION_ROW], 0);
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    const int64_t rows = machine->sizes[DIMENSION_ROW];
    const Dimension across = lanes > 1 ? DIMENSION_LANE : DIMENSION_ROW;
    Merge merge = {.to_stride = result.strides[DIMENSION_COL],
                   .from_stride = lines.strides[DIMENSION_COL],
                   .to_line_stride = result.strides[across],
                   .from_line_stride = lines.strides[across],
                   .lines = lanes > 1 ? lanes : rows,
                   .length = machine->stage->stage.cols,
                   .run = op->lookup.merge.run,
                   .first = machine->corner[DIMENSION_COL],
                   .count = machine->sizes[DIMENSION_COL],
                   .any_order = machine->any_order};
    for (int64_t row = 0; row < (lanes > 1 ? rows : 1); row++) {
        merge.to = (int32_t *)to + row * result.strides[DIMENSION_ROW];
        merge.from = lines.at + row * lines.strides[DIMENSION_ROW] * type_size(type);
        machine->code->routines[type]->merge(&merge);
    }
    return to;
}

void run_scatter(const Machine *machine, const BlockOp *op) {
    const int64_t array = op->lookup.scatter.array;
    const int64_t size = type_size(op->type);
    const Brick target = brick_at(machine, &(View){0, 0, 1, array}, op->type, 0, 0);
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    Scatter scatter = {.to_stride = target.strides[DIMENSION_COL],
                       .stride = lanes,
                       .length = array_length(&machine->code->arrays[array].array),
                       .count = machine->counts[op->varies & BY_ELEMENT],
                       .adds = op->lookup.scatter.adds,
                       .is_shared = machine->code->tiling.kind != TILES_NONE};
    for (int64_t lane = 0; lane < lanes; lane++) {
        scatter.to = target.at + lane * target.strides[DIMENSION_LANE] * size;
        scatter.values = (const char *)machine->values[op->operands[0]] + lane * size;
        scatter.places = (const int64_t *)machine->values[op->operands[1]] + lane;
        routines_for(machine, op)->scatter(&scatter);
    }
}
