#include "device/cpu/interpreter.h"

#include "base/numbers.h"
#include "device/cpu/machine.h"

#include <assert.h>
#include <string.h>

int64_t interpreter_table_bytes(int32_t array_count) {
    return array_count * (int64_t)sizeof(ArrayPlace);
}

static inline void *scratch_of(const Machine *machine) {
    return machine->workspace + machine->code->scratch;
}

static inline void set_block(Machine *machine, Rectangle block) {
    const int64_t lanes = machine->sizes[DIMENSION_LANE];
    machine->corner[DIMENSION_ROW] = block.row;
    machine->corner[DIMENSION_COL] = block.col;
    machine->counts[BY_ROW] = machine->sizes[DIMENSION_ROW] = block.rows;
    machine->counts[BY_COL] = machine->sizes[DIMENSION_COL] = block.cols;
    machine->counts[BY_ELEMENT] = block.rows * block.cols;
    machine->counts[BY_LANE | BY_ROW] = lanes * block.rows;
    machine->counts[BY_LANE | BY_COL] = lanes * block.cols;
    machine->counts[BY_LANE | BY_ELEMENT] = lanes * block.rows * block.cols;
}

// Memory

static inline Brick accessed_brick(const Machine *machine, const BlockOp *op) {
    return brick_at(machine, &op->access.view, op->type, machine->corner[DIMENSION_ROW],
                    machine->corner[DIMENSION_COL]);
}

static inline Brick stored_brick(const Machine *machine, const BlockOp *store) {
    Brick brick = accessed_brick(machine, store);
    if (store->operands[1] != NO_OPERAND) {
        const int64_t *offset = machine->values[store->operands[1]];
        brick.at +=
            *offset * machine->places[store->access.view.array].scale * type_size(store->type);
    }
    return brick;
}

static inline bool is_dense(const Machine *machine, const Brick *brick, int varies) {
    const int64_t *counts = machine->counts;
    return (counts[varies & BY_LANE] == 1 || brick->strides[DIMENSION_LANE] == 1) &&
           (counts[varies & BY_COL] == 1 ||
            brick->strides[DIMENSION_COL] == counts[varies & BY_LANE]) &&
           (counts[varies & BY_ROW] == 1 ||
            brick->strides[DIMENSION_ROW] == counts[varies & ~BY_ROW]);
}

static inline void copy_plane(const Routines *routines, Type type, MatrixRef to, MatrixRef from,
                              int64_t rows, int64_t cols) {
    if (cols == 1) {
        to = ref_transposed(to);
        from = ref_transposed(from);
        cols = rows;
        rows = 1;
    } else if (to.row_stride == cols * to.col_stride && from.row_stride == cols * from.col_stride) {
        cols *= rows;
        rows = 1;
    }
    if (rows == 1 && (cols == 1 || (to.col_stride == 1 && from.col_stride == 1))) {
        memcpy(to.at, from.at, (size_t)(cols * type_size(type)));
    } else {
        routines->copy(&to, &from, rows, cols);
    }
}

// Whether both bricks run on from the end of `inner` along `outer`.
static inline bool run_on(const Brick *to, const Brick *from, Dimension outer, Dimension inner,
                          int64_t size) {
    return to->strides[outer] == size * to->strides[inner] &&
           from->strides[outer] == size * from->strides[inner];
}

// Dimensions that run on from each other are copied as one.
static void copy_part(const Machine *machine, const BlockOp *op, const Brick *to, const Brick *from,
                      const int64_t *sizes) {
    Dimension down = DIMENSION_ROW;
    Dimension across = DIMENSION_LANE;
    int64_t layers = 1;
    int64_t rows = sizes[DIMENSION_ROW];
    int64_t cols = sizes[DIMENSION_COL];
    const int64_t lanes = sizes[DIMENSION_LANE];
    if (lanes == 1) {
        across = DIMENSION_COL;
    } else if (cols == 1 || run_on(to, from, DIMENSION_COL, DIMENSION_LANE, lanes)) {
        cols *= lanes;
    } else {
        const bool joins = run_on(to, from, DIMENSION_ROW, DIMENSION_COL, cols);
        down = DIMENSION_COL;
        layers = joins ? 1 : rows;
        rows = joins ? rows * cols : cols;
        cols = lanes;
    }
    for (int64_t i = 0; i < layers; i++) {
        copy_plane(routines_for(machine, op), op->type, plane_of(to, op->type, down, across, i),
                   plane_of(from, op->type, down, across, i), rows, cols);
    }
}

static inline void copy_brick(const Machine *machine, const BlockOp *op, const Brick *to,
                              const Brick *from, int varies) {
    const int64_t *counts = machine->counts;
    const int64_t sizes[] = {counts[varies & BY_ROW], counts[varies & BY_COL],
                             counts[varies & BY_LANE]};
    copy_part(machine, op, to, from, sizes);
}

static inline Brick brick_moved(const Brick *brick, Type type, int64_t cols, int64_t more) {
    const int64_t *strides = brick->strides;
    return (Brick){brick->at + (cols * strides[DIMENSION_COL] + more) * type_size(type),
                   {strides[DIMENSION_ROW], strides[DIMENSION_COL], strides[DIMENSION_LANE]}};
}

static void *stored_or_room(const Machine *machine, const BlockOp *op) {
    Brick brick = stored_brick(machine, &machine->stage->ops[op->store]);
    return is_dense(machine, &brick, op->varies) ? brick.at : machine->workspace + op->room;
}

// Where an operation writes its value.
static inline void *destination(const Machine *machine, const BlockOp *op) {
    return op->store == NO_OPERAND ? machine->workspace + op->room : stored_or_room(machine, op);
}

// Operations. Those with a value return where it lies.

static inline void *load_brick(const Machine *machine, const BlockOp *op, const Brick *from) {
    if (op->in_place && is_dense(machine, from, op->varies)) {
        return from->at;
    }
    const Brick to = dense_brick(machine, destination(machine, op), op->varies);
    if (to.at != from->at) {
        copy_brick(machine, op, &to, from, op->varies);
    }
    return to.at;
}

static inline void *run_load(const Machine *machine, const BlockOp *op) {
    const Brick from = accessed_brick(machine, op);
    return load_brick(machine, op, &from);
}

// Copies `rows` rows, whose columns from `before` on have wrapped round by `jump`. The bricks are
// moved on to the next row.
static inline void copy_shifted_rows(const Machine *machine, const BlockOp *op, Brick *to,
                                     Brick *from, int64_t rows, int64_t before, int64_t jump) {
    const int64_t cols = machine->counts[op->varies & BY_COL];
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    if (is_dense(machine, from, op->varies & ~BY_ROW)) {
        routines_for(machine, op)
            ->rotate(&(Rotation){to->at, from->at, from->strides[DIMENSION_ROW], rows, cols * lanes,
                                 before * lanes, jump});
    } else {
        const Brick target = brick_moved(to, op->type, before, 0);
        const Brick source = brick_moved(from, op->type, before, jump);
        if (before > 0) {
            copy_part(machine, op, to, from, (int64_t[]){rows, before, lanes});
        }
        if (before < cols) {
            copy_part(machine, op, &target, &source, (int64_t[]){rows, cols - before, lanes});
        }
    }
    to->at += rows * to->strides[DIMENSION_ROW] * type_size(op->type);
    from->at += rows * from->strides[DIMENSION_ROW] * type_size(op->type);
}

// How many of the block's rows, or columns, have not wrapped round.
static inline int64_t before_wrap(const Machine *machine, const BlockOp *op, Dimension dimension) {
    return larger(0, smaller(machine->counts[op->varies & 1 << dimension],
                             op->access.wraps[dimension] - machine->corner[dimension]));
}

static void *run_shifted_load(const Machine *machine, const BlockOp *op) {
    const int64_t scale = machine->places[op->access.view.array].scale;
    const int64_t rows = machine->counts[op->varies & BY_ROW];
    const int64_t upper = before_wrap(machine, op, DIMENSION_ROW);
    const int64_t left = before_wrap(machine, op, DIMENSION_COL);
    const int64_t row_jump = op->access.jumps[DIMENSION_ROW] * scale;
    const int64_t col_jump = op->access.jumps[DIMENSION_COL] * scale;
    Brick from = accessed_brick(machine, op);
    if ((upper == 0 || upper == rows) &&
        (left == 0 || left == machine->counts[op->varies & BY_COL])) {
        from.at += ((upper ? 0 : row_jump) + (left ? 0 : col_jump)) * type_size(op->type);
        return load_brick(machine, op, &from);
    }
    void *value = destination(machine, op);
    Brick to = dense_brick(machine, value, op->varies);
    if (upper > 0) {
        copy_shifted_rows(machine, op, &to, &from, upper, left, col_jump);
    }
    if (upper < rows) {
        from.at += row_jump * type_size(op->type);
        copy_shifted_rows(machine, op, &to, &from, rows - upper, left, col_jump);
    }
    return value;
}

static void run_swap(const Machine *machine, const BlockOp *op) {
    ArrayPlace first = machine->places[op->swapped[0]];
    machine->places[op->swapped[0]] = machine->places[op->swapped[1]];
    machine->places[op->swapped[1]] = first;
}

static inline void run_store(const Machine *machine, const BlockOp *op) {
    Brick to = stored_brick(machine, op);
    void *value = machine->values[op->operands[0]];
    if (value != to.at || !is_dense(machine, &to, op->varies) ||
        op->operand_varies[0] != op->varies) {
        Brick from = dense_brick(machine, value, op->operand_varies[0]);
        copy_brick(machine, op, &to, &from, op->varies);
    }
}

static void *run_expand(const Machine *machine, const BlockOp *op) {
    Brick to = dense_brick(machine, destination(machine, op), op->varies);
    Brick from = dense_brick(machine, machine->values[op->operands[0]], op->operand_varies[0]);
    copy_brick(machine, op, &to, &from, op->varies);
    return to.at;
}

static void *run_count(const Machine *machine, const BlockOp *op) {
    int32_t *to = destination(machine, op);
    machine->code->routines[TYPE_I32]->count(to, (int32_t)machine->corner[op->dimension],
                                             machine->counts[op->varies]);
    return to;
}

static inline void *run_sweep(const Machine *machine, const BlockOp *op) {
    const int outer = op->varies & ~op->sweep.inner;
    Sweep sweep;
    sweep.to = destination(machine, op);
    sweep.rows = machine->counts[outer];
    sweep.cols = machine->counts[op->sweep.inner];
    for (int i = 0; i < 3; i++) {
        sweep.from[i] = machine->values[op->operands[i]]; // an unused operand gives the spare entry
    }
    for (int i = 0; outer && i < 3; i++) {
        const int varies = op->operand_varies[i];
        sweep.row_strides[i] = varies & outer ? machine->counts[varies & ~outer] : 0;
    }
    op->sweep.function(&sweep);
    return sweep.to;
}

static inline char *strip_place(Machine *machine, const StripPlace *place) {
    switch (place->kind) {
    case PLACE_SPILL: return (char *)scratch_of(machine) + place->strip;
    case PLACE_RESULT:
        machine->values[place->op] = destination(machine, &machine->stage->ops[place->op]);
        break;
    case PLACE_OPERAND: break;
    }
    return machine->values[place->op];
}

static void move_to_next_row(const Machine *machine, const FusedSweeps *fused, char **places) {
    for (int32_t i = 0; i < fused->place_count; i++) {
        const BlockOp *op = &machine->stage->ops[fused->places[i].op];
        if (fused->places[i].kind != PLACE_SPILL && (op->varies & ~fused->inner)) {
            places[i] += machine->counts[op->varies & fused->inner] * type_size(op->type);
        }
    }
}

// The last strip moves back to end with the row. Results may lie over operands, so what it works
// out a second time may be wrong: it writes to the scratch, and only the new elements are copied.
static void run_ragged_end(const Machine *machine, const BlockOp *op, char *const *places,
                           int64_t done, int64_t bytes) {
    const FusedSweeps *fused = op->sweep.fused;
    const int64_t start = bytes - fused->strip_length * type_size(op->type);
    char *moved[MOST_PLACES];
    for (int32_t i = 0; i < fused->place_count; i++) {
        const StripPlace *place = &fused->places[i];
        const bool is_splat = !(machine->stage->ops[place->op].varies & fused->inner);
        moved[i] = place->kind == PLACE_OPERAND ? places[i] + (is_splat ? 0 : start)
                                                : (char *)scratch_of(machine) + place->strip;
    }
    routines_for(machine, op)->strips.run(fused->steps, moved, bytes - start);
    for (int32_t i = 0; i < fused->place_count; i++) {
        if (fused->places[i].kind == PLACE_RESULT) {
            memcpy(places[i] + done, moved[i] + (done - start), (size_t)(bytes - done));
        }
    }
}

// Runs a sweep, and those that are fused with it if the block allows. Returns how many it ran.
static inline int32_t run_sweeps(Machine *machine, const BlockOp *op, void **value) {
    const FusedSweeps *fused = op->sweep.fused;
    if (!fused || machine->counts[fused->inner] < fused->strip_length) {
        *value = run_sweep(machine, op);
        return 1;
    }
    char *places[MOST_PLACES];
    for (int32_t i = 0; i < fused->place_count; i++) {
        places[i] = strip_place(machine, &fused->places[i]);
    }
    const int64_t bytes = machine->counts[fused->inner] * type_size(op->type);
    const int64_t whole = bytes & -(fused->strip_length * type_size(op->type));
    for (int64_t rows = machine->counts[op->varies & ~fused->inner];;) {
        routines_for(machine, op)->strips.run(fused->steps, places, whole);
        if (whole < bytes) {
            run_ragged_end(machine, op, places, whole, bytes);
        }
        if (--rows == 0) {
            return fused->op_count;
        }
        move_to_next_row(machine, fused, places);
    }
}

// The routine takes the last two dimensions that the value varies in, and a third is looped over.
static void *run_gather(const Machine *machine, const BlockOp *op) {
    static const int32_t zero = 0;
    const int across = op->varies & BY_LANE  ? DIMENSION_LANE
                       : op->varies & BY_COL ? DIMENSION_COL
                                             : DIMENSION_ROW;
    const int others = op->varies & ~(1 << across);
    const int down = others & BY_COL ? DIMENSION_COL : DIMENSION_ROW;
    const int64_t layers = others == BY_ELEMENT ? machine->sizes[DIMENSION_ROW] : 1;
    const int64_t bytes = type_size(op->type);
    const Brick from = accessed_brick(machine, op);
    char *to = destination(machine, op);
    Gather gather = {.from = {NULL, from.strides[down], from.strides[across]},
                     .indices = {{.at = &zero}, {.at = &zero}},
                     .rows = machine->counts[others & 1 << down],
                     .cols = machine->counts[op->varies & 1 << across]};
    for (int64_t layer = 0; layer < layers; layer++) {
        gather.to = to + layer * gather.rows * gather.cols * bytes;
        gather.from.at = from.at + layer * from.strides[DIMENSION_ROW] * bytes;
        for (int i = 0; i < 2; i++) {
            if (op->operands[i] != NO_OPERAND) {
                Brick index =
                    dense_brick(machine, machine->values[op->operands[i]], op->operand_varies[i]);
                gather.indices[i] = (GatherIndex){
                    (const int32_t *)index.at + layer * index.strides[DIMENSION_ROW],
                    index.strides[down], index.strides[across],
                    op->access.scales[i] * machine->places[op->access.view.array].scale};
            }
        }
        routines_for(machine, op)->gather(&gather);
    }
    return to;
}

static void *run_draw(const Machine *machine, const BlockOp *op) {
    const int64_t cols = machine->stage->stage.cols;
    const bool in_one_piece = machine->sizes[DIMENSION_COL] == cols;
    const int64_t pieces = in_one_piece ? 1 : machine->sizes[DIMENSION_ROW];
    char *to = destination(machine, op);
    Draw draw = op->draw;
    draw.number = *(const uint64_t *)machine->values[op->operands[0]];
    draw.streams = machine->values[op->operands[1]];
    draw.stream_count = machine->counts[op->varies & BY_LANE];
    draw.count = machine->counts[in_one_piece ? BY_ELEMENT : BY_COL];
    for (int64_t i = 0; i < pieces; i++) {
        draw.to = to + i * draw.count * draw.stream_count * type_size(op->type);
        draw.first = (machine->corner[DIMENSION_ROW] + i) * cols + machine->corner[DIMENSION_COL];
        routines_for(machine, op)->draw(&draw);
    }
    return to;
}

// Where the lanes share a factor, they become the columns of ordinary products.
static void *run_product(const Machine *machine, const BlockOp *op) {
    const Dimension ROW = DIMENSION_ROW, COL = DIMENSION_COL, LANE = DIMENSION_LANE;
    const Routines *routines = routines_for(machine, op);
    const Type type = op->type;
    const Brick to = dense_brick(machine, destination(machine, op), op->varies);
    const Brick left = brick_at(machine, &op->product.left, type, machine->corner[ROW], 0);
    const Brick right = brick_at(machine, &op->product.right, type, 0, machine->corner[COL]);
    const int64_t rows = machine->sizes[ROW];
    const int64_t cols = machine->sizes[COL];
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    Gemm gemm = {.depth = op->product.depth, .scratch = scratch_of(machine)};
    if (lanes > 1 && left.strides[LANE] == 0) {
        gemm.left = plane_of(&left, type, ROW, COL, 0);
        gemm.rows = rows;
        const bool as_one = right.strides[COL] == lanes * right.strides[LANE];
        gemm.cols = as_one ? cols * lanes : lanes;
        for (int64_t col = 0; col < (as_one ? 1 : cols); col++) {
            gemm.to = plane_of(&to, type, ROW, LANE, col);
            gemm.right = plane_of(&right, type, ROW, LANE, col);
            routines->small_gemm(&gemm);
        }
    } else if (lanes > 1 && right.strides[LANE] == 0) {
        gemm.left = plane_of(&right, type, COL, ROW, 0);
        gemm.rows = cols;
        gemm.cols = lanes;
        for (int64_t row = 0; row < rows; row++) {
            gemm.to = plane_of(&to, type, COL, LANE, row);
            gemm.right = plane_of(&left, type, COL, LANE, row);
            routines->small_gemm(&gemm);
        }
    } else {
        gemm.rows = rows;
        gemm.cols = cols;
        const bool as_one =
            lanes >= routines->vector_length && left.strides[LANE] == 1 && right.strides[LANE] == 1;
        for (int64_t lane = 0; lane < (as_one ? 1 : lanes); lane++) {
            gemm.to = plane_of(&to, type, ROW, COL, lane);
            gemm.left = plane_of(&left, type, ROW, COL, lane);
            gemm.right = plane_of(&right, type, ROW, COL, lane);
            as_one ? routines->lane_gemm(&gemm, lanes) : routines->small_gemm(&gemm);
        }
    }
    return to.at;
}

// The tile's elements in a stage of a flat tiling: the first in row-major order, and their number.
static inline int64_t flat_start(const Machine *machine) {
    return machine->tile * machine->code->tiling.cols;
}

static inline int64_t tile_elements(const Machine *machine) {
    const Tiling *tiling = &machine->code->tiling;
    const int64_t elements = machine->bounds.rows * machine->bounds.cols;
    return tiling->kind == TILES_FLAT
               ? smaller(machine->tiles * tiling->cols, elements - flat_start(machine))
               : elements;
}

static inline int64_t spans_in(const BlockOp *op, int64_t terms) {
    return (terms + (INT64_C(1) << op->reduce.span_bits) - 1) >> op->reduce.span_bits;
}

static void run_reduce(const Machine *machine, const BlockOp *op) {
    const int64_t row = machine->corner[DIMENSION_ROW] - machine->bounds.row;
    const int64_t col = machine->corner[DIMENSION_COL] - machine->bounds.col;
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    const int64_t bytes = lanes * type_size(op->type);
    const int64_t width = machine->bounds.cols;
    char *partials = machine->workspace + op->reduce.partials;
    Fold fold = {.from = machine->values[op->operands[0]],
                 .scratch = scratch_of(machine),
                 .inner = lanes,
                 .reduction = op->reduce.reduction};
    switch (op->reduce.axis) {
    case AXIS_ALONG_ROWS:
        fold.to = partials + (row * spans_in(op, width) + spans_in(op, col)) * bytes;
        fold.outer = machine->sizes[DIMENSION_ROW];
        fold.length = machine->sizes[DIMENSION_COL];
        break;
    case AXIS_DOWN_COLUMNS:
        fold.to = partials + (spans_in(op, row) * width + col) * bytes;
        fold.outer = 1;
        fold.length = machine->sizes[DIMENSION_ROW];
        fold.inner = machine->sizes[DIMENSION_COL] * lanes;
        break;
    case AXIS_ALL: {
        const bool flat = machine->code->tiling.kind == TILES_FLAT;
        const int64_t first = row * width + col - (flat ? flat_start(machine) : 0);
        const int64_t whole = machine->counts[BY_ELEMENT] >> op->reduce.span_bits;
        const int64_t rest = machine->counts[BY_ELEMENT] - (whole << op->reduce.span_bits);
        fold.to = partials + spans_in(op, first) * bytes;
        fold.outer = whole;
        fold.length = INT64_C(1) << op->reduce.span_bits;
        if (rest > 0) { // only at the end of the tile
            Fold last = fold;
            last.to = (char *)fold.to + whole * bytes;
            last.from = (const char *)fold.from + whole * fold.length * bytes;
            last.outer = 1;
            last.length = rest;
            routines_for(machine, op)->fold(&last);
        }
        break;
    }
    }
    if (fold.outer > 0) {
        routines_for(machine, op)->fold(&fold);
    }
}

// The totals are made the block, as a column of the tile's rows or a row of its columns.
static void run_finish(Machine *machine, const BlockOp *op) {
    const Tiling *tiling = &machine->code->tiling;
    const Rectangle bounds = machine->bounds;
    const int64_t lanes = machine->counts[op->varies & BY_LANE];
    char *totals = machine->workspace + op->reduce.partials;
    Fold fold = {.from = totals, .outer = 1, .inner = lanes, .reduction = op->reduce.reduction};
    View view = {.array = op->reduce.array};
    int64_t count = 1;
    switch (op->reduce.axis) {
    case AXIS_ALL:
        fold.length = spans_in(op, tile_elements(machine));
        view.offset = machine->tile;
        break;
    case AXIS_ALONG_ROWS:
        fold.outer = count = bounds.rows;
        fold.length = spans_in(op, bounds.cols);
        view.offset = bounds.row * tiling->across + machine->tile % tiling->across;
        view.col_stride = tiling->across;
        break;
    case AXIS_DOWN_COLUMNS:
        count = bounds.cols;
        fold.length = spans_in(op, bounds.rows);
        fold.inner *= count;
        view.offset = machine->tile / tiling->across * machine->stage->stage.cols + bounds.col;
        view.col_stride = 1;
        break;
    }
    if (fold.length > 1) {
        fold.to = totals = scratch_of(machine);
        fold.scratch = totals + count * lanes * type_size(op->type);
        routines_for(machine, op)->fold(&fold);
    }
    const int varies = BY_COL | (op->varies & BY_LANE);
    set_block(machine, (Rectangle){0, 0, 1, count});
    const Brick to = brick_at(machine, &view, op->type, 0, 0);
    const Brick from = dense_brick(machine, totals, varies);
    copy_brick(machine, op, &to, &from, varies);
}

static void run_ops(Machine *machine, Cadence cadence) {
    const BlockStage *stage = machine->stage;
    const int32_t first = cadence == ONCE ? 0 : stage->ends[cadence - 1];
    const BlockOp *end = stage->ops + stage->ends[cadence];
    void **value = machine->values + first;
    for (const BlockOp *op = stage->ops + first; op < end; op++, value++) {
        switch (op->action) {
        case BLOCK_CONSTANT: *value = (void *)&op->constant; break;
        case BLOCK_COUNT: *value = run_count(machine, op); break;
        case BLOCK_ROUND: *value = &machine->rounds[op->depth]; break;
        case BLOCK_FIRST_TRIAL: *value = &machine->first_trial; break;
        case BLOCK_SWEEP: {
            const int32_t others = run_sweeps(machine, op, value) - 1;
            op += others;
            value += others;
            break;
        }
        case BLOCK_EXPAND: *value = run_expand(machine, op); break;
        case BLOCK_LOAD: *value = run_load(machine, op); break;
        case BLOCK_SHIFTED_LOAD: *value = run_shifted_load(machine, op); break;
        case BLOCK_GATHER: *value = run_gather(machine, op); break;
        case BLOCK_DRAW: *value = run_draw(machine, op); break;
        case BLOCK_PRODUCT: *value = run_product(machine, op); break;
        case BLOCK_SPARSE: *value = run_sparse(machine, op, destination(machine, op)); break;
        case BLOCK_MERGE: *value = run_merge(machine, op, destination(machine, op)); break;
        case BLOCK_SCATTER: run_scatter(machine, op); break;
        case BLOCK_STORE: run_store(machine, op); break;
        case BLOCK_SWAP: run_swap(machine, op); break;
        case BLOCK_REDUCE: run_reduce(machine, op); break;
        case BLOCK_FINISH: run_finish(machine, op); break;
        }
    }
}

// Stages

// Blocks go down a band before they go across, so that what varies only by column serves many.
static void run_rectangle(Machine *machine, Rectangle part) {
    enum { BAND_BLOCKS = 16 };
    const BlockStage *stage = machine->stage;
    const bool by_column = stage->ends[FOR_EACH_COLUMN_OF_BLOCKS] > stage->ends[BEFORE_BLOCKS];
    const int64_t band = part.cols <= stage->block_cols
                             ? part.rows
                             : stage->block_rows * (by_column ? BAND_BLOCKS : 1);
    for (int64_t top = 0; top < part.rows; top += band) {
        for (int64_t col = 0; col < part.cols; col += stage->block_cols) {
            for (int64_t row = top; row < smaller(top + band, part.rows);
                 row += stage->block_rows) {
                set_block(machine, (Rectangle){part.row + row, part.col + col,
                                               smaller(stage->block_rows, part.rows - row),
                                               smaller(stage->block_cols, part.cols - col)});
                if (by_column && row == top) {
                    run_ops(machine, FOR_EACH_COLUMN_OF_BLOCKS);
                }
                run_ops(machine, FOR_EACH_BLOCK);
            }
        }
    }
}

// A flat tile is the end of a row, whole rows, and the start of a row.
static void run_flat_tile(Machine *machine) {
    const int64_t cols = machine->bounds.cols;
    int64_t first = flat_start(machine);
    for (int64_t left = tile_elements(machine); left > 0;) {
        Rectangle part = {first / cols, first % cols, left / cols, cols};
        if (part.col > 0 || part.rows == 0) {
            part.rows = 1;
            part.cols = smaller(left, cols - part.col);
        }
        run_rectangle(machine, part);
        first += part.rows * part.cols;
        left -= part.rows * part.cols;
    }
}

static Rectangle bounds_of(const Tiling *tiling, int64_t tile, int64_t rows, int64_t cols) {
    if (tiling->kind != TILES_RECTANGLES) {
        return (Rectangle){0, 0, rows, cols};
    }
    const int64_t row = tile / tiling->across * tiling->rows;
    const int64_t col = tile % tiling->across * tiling->cols;
    return (Rectangle){row, col, smaller(tiling->rows, rows - row),
                       smaller(tiling->cols, cols - col)};
}

static inline void enter_stage(Machine *machine, const BlockStage *stage) {
    machine->stage = stage;
    machine->values = (void **)(machine->workspace + machine->code->values) + stage->first_value;
}

static void run_stage(Machine *machine, const BlockStage *stage) {
    const Tiling *tiling = &machine->code->tiling;
    enter_stage(machine, stage);
    machine->bounds = bounds_of(tiling, machine->tile, stage->stage.rows, stage->stage.cols);
    if (stage->ends[BEFORE_BLOCKS] > stage->ends[ONCE]) {
        set_block(machine, (Rectangle){0, 0, 1, 1});
        run_ops(machine, BEFORE_BLOCKS);
    }
    if (stage->ends[FOR_EACH_BLOCK] > stage->ends[BEFORE_BLOCKS]) {
        tiling->kind == TILES_FLAT ? run_flat_tile(machine)
                                   : run_rectangle(machine, machine->bounds);
    }
    if (stage->ends[AFTER_BLOCKS] > stage->ends[FOR_EACH_BLOCK]) {
        run_ops(machine, AFTER_BLOCKS);
    }
}

static void run_stages(Machine *machine, const Launch *launch) {
    const Bytecode *code = machine->code;
    int64_t ends[MAX_LOOP_DEPTH] = {0};
    memcpy(machine->rounds, launch->rounds, sizeof machine->rounds);
    for (int32_t i = 0; i < code->stage_count; i++) {
        const Stage *stage = &code->stages[i].stage;
        switch (stage->kind) {
        case STAGE_CODE: run_stage(machine, &code->stages[i]); break;
        case STAGE_LOOP:
            machine->rounds[stage->depth] = stage->rounds ? 0 : launch->rounds[stage->depth];
            ends[stage->depth] = machine->rounds[stage->depth] +
                                 (stage->rounds ? stage->rounds : launch->round_count);
            break;
        case STAGE_END:
            if (++machine->rounds[stage->depth] < ends[stage->depth]) {
                i = stage->partner;
            }
            break;
        }
    }
}

// Runs

// The element of a local array that would lie where the tile's part of it starts.
static int64_t first_local_element(const Machine *machine, const KernelArray *array) {
    const Tiling *tiling = &machine->code->tiling;
    const Rectangle bounds = bounds_of(tiling, machine->tile, array->rows, array->cols);
    return tiling->kind == TILES_FLAT
               ? flat_start(machine)
               : bounds.row * smaller(tiling->cols, array->cols) + bounds.col;
}

static void place_array(Machine *machine, int32_t index, char *buffer) {
    const ArrayHome *home = &machine->code->arrays[index];
    const KernelArray *array = &home->array;
    const int64_t lanes = machine->sizes[DIMENSION_LANE];
    const int64_t lane_stride = array->per_lane ? array_length(array) : 0;
    ArrayPlace *place = &machine->places[index];
    *place = (ArrayPlace){buffer, machine->corner[DIMENSION_LANE] * lane_stride, 1, lane_stride};
    if (!home->in_workspace) {
        return;
    }
    char *room = machine->workspace + home->room;
    if (!array->local) {
        const MatrixRef from = {place->base + place->origin * type_size(array->type), 1,
                                lane_stride};
        machine->code->routines[array->type]->copy(&(MatrixRef){room, lanes, 1}, &from, lane_stride,
                                                   lanes);
    }
    *place = (ArrayPlace){room, -first_local_element(machine, array), array->per_lane ? lanes : 1,
                          array->per_lane ? 1 : 0};
}

void interpret(const Bytecode *code, char *const *addresses, int64_t first_trial,
               const Launch *launch, int64_t first, int64_t count, void *workspace) {
    const int64_t tiles = code->tiling.down * code->tiling.across;
    assert(tiles == 1 || code->group == 1);
    Machine machine = {.code = code,
                       .workspace = workspace,
                       .places = workspace,
                       .first_trial = first_trial,
                       .any_order = launch->any_order,
                       .counts = {1}};
    for (int32_t i = 0; i < code->stage_count; i++) {
        enter_stage(&machine, &code->stages[i]);
        machine.values[NO_OPERAND] = NULL;
        if (machine.stage->ends[ONCE] > 0) {
            run_ops(&machine, ONCE);
        }
    }
    for (int64_t unit = first; unit < first + count; unit += code->group * machine.tiles) {
        machine.tile = unit % tiles;
        machine.tiles =
            smaller(code->merged_tiles, smaller(tiles - machine.tile, first + count - unit));
        machine.corner[DIMENSION_LANE] = unit / tiles;
        machine.counts[BY_LANE] = machine.sizes[DIMENSION_LANE] =
            smaller(code->group, first + count - unit);
        for (int32_t i = 0; i < code->array_count; i++) {
            const bool local = code->arrays[i].array.local;
            place_array(&machine, i, local ? NULL : addresses[i]);
        }
        run_stages(&machine, launch);
    }
}
