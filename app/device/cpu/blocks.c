// Cache blocking: chooses the shape of a stage's blocks, and lays out its values in the workspace.
#include "device/cpu/translator.h"

enum {
    LEVEL_1_BYTES = 24 << 10, // for a block's values; the rest of the cache is for its arrays
    LARGEST_BLOCK = 2048,     // elements, lanes included
    SMALLEST_BLOCK = 256,     // below this the interpreter costs more than the level 2 cache
    ALL_ROOMS_BYTES = 96 << 10,
};

static int64_t power_of_two_below(int64_t value) {
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)larger(1, value)));
}

static bool stage_has(const Translator *translator, BlockAction action) {
    for (int32_t i = 0; i < translator->count; i++) {
        if (translator->stage->ops[i].action == action) {
            return true;
        }
    }
    return false;
}

// A block is part of one row, or whole rows. A side that cuts a reduction is a power of two.
static void shape_block(Translator *translator, int64_t elements) {
    BlockStage *stage = translator->stage;
    const int64_t per_lane = larger(1, elements / translator->code->group);
    const int64_t rows = larger(1, per_lane / translator->width);
    stage->block_cols =
        translator->width <= per_lane ? translator->width : power_of_two_below(per_lane);
    stage->block_rows = rows >= translator->height            ? translator->height
                        : stage_has(translator, BLOCK_REDUCE) ? power_of_two_below(rows)
                                                              : rows;
}

static int64_t block_count(const Translator *translator, int varies) {
    return count_of(varies, translator->stage->block_rows, translator->stage->block_cols,
                    translator->code->group);
}

// Whether an array's part of a whole block will lie as a value does. It is only a forecast.
static bool will_be_dense(const Translator *translator, const BlockOp *access) {
    const View *view = &access->access.view;
    const ArrayHome *home = &translator->code->arrays[view->array];
    const int64_t cols = block_count(translator, access->varies & BY_COL);
    return (!(access->varies & BY_LANE) || home->in_workspace || array_length(&home->array) == 1) &&
           (cols == 1 || view->col_stride == 1) &&
           (block_count(translator, access->varies & BY_ROW) == 1 || view->row_stride == cols);
}

static bool has_room(const BlockOp *op) {
    switch (op->action) {
    case BLOCK_CONSTANT:
    case BLOCK_ROUND:
    case BLOCK_FIRST_TRIAL:
    case BLOCK_STORE:
    case BLOCK_SCATTER:
    case BLOCK_SWAP:
    case BLOCK_REDUCE:
    case BLOCK_FINISH: return false;
    case BLOCK_COUNT:
    case BLOCK_SWEEP:
    case BLOCK_EXPAND:
    case BLOCK_LOAD:
    case BLOCK_SHIFTED_LOAD:
    case BLOCK_GATHER:
    case BLOCK_DRAW:
    case BLOCK_SPARSE:
    case BLOCK_MERGE:
    case BLOCK_PRODUCT: break;
    }
    return true;
}

// Rooms are reused among values of one size. Those that are seldom touched are kept apart, so that
// the others stay in the cache.
typedef struct Rooms {
    int32_t first_free[DIMENSION_SETS][2][2]; // by dimensions, wide type, and being spared
    int64_t end, busy_bytes;
} Rooms;

static int32_t *free_list(Rooms *rooms, const Translator *translator, int32_t index) {
    const BlockOp *op = &translator->stage->ops[index];
    return &rooms->first_free[op->varies][type_size(op->type) == 8]
                             [translator->notes[index].spares_room];
}

static void take_room(Rooms *rooms, Translator *translator, int32_t index) {
    BlockOp *ops = translator->stage->ops;
    BlockOp *op = &ops[index];
    OpNotes *notes = translator->notes;
    notes[index].spares_room =
        notes[index].is_internal ||
        (op->action == BLOCK_LOAD && op->in_place && will_be_dense(translator, op)) ||
        (op->store != NO_OPERAND && will_be_dense(translator, &ops[op->store]));
    int32_t *list = free_list(rooms, translator, index);
    if (*list != NO_OPERAND) {
        op->room = ops[*list].room;
        *list = notes[*list].next_free;
        return;
    }
    const int64_t bytes = block_count(translator, op->varies) * type_size(op->type);
    op->room = take_bytes(&rooms->end, bytes);
    rooms->busy_bytes += notes[index].spares_room ? 0 : bytes;
}

static void free_operand_rooms(Rooms *rooms, Translator *translator, int32_t index) {
    const BlockOp *ops = translator->stage->ops;
    const int32_t *operands = ops[index].operands;
    for (int k = 0; k < 3; k++) {
        const int32_t operand = operands[k];
        const bool repeated =
            (k > 0 && operand == operands[0]) || (k > 1 && operand == operands[1]);
        if (operand != NO_OPERAND && !repeated && has_room(&ops[operand]) &&
            translator->notes[operand].last_use == index) {
            int32_t *list = free_list(rooms, translator, operand);
            translator->notes[operand].next_free = *list;
            *list = operand;
        }
    }
}

static Rooms assign_rooms(Translator *translator) {
    Rooms rooms = {.end = translator->arrays_end};
    for (int i = 0; i < DIMENSION_SETS * 4; i++) {
        rooms.first_free[i / 4][i / 2 % 2][i % 2] = NO_OPERAND;
    }
    for (int32_t i = 0; i < translator->count; i++) {
        const BlockOp *op = &translator->stage->ops[i];
        if (op->action == BLOCK_SWEEP) {
            free_operand_rooms(&rooms, translator, i);
        }
        if (has_room(op)) {
            take_room(&rooms, translator, i);
        }
        if (op->action != BLOCK_SWEEP) {
            free_operand_rooms(&rooms, translator, i);
        }
    }
    return rooms;
}

// The terms in a partial result: a power of two at whose multiples every block starts.
static int64_t span_of(const Translator *translator, Axis axis) {
    const BlockStage *stage = translator->stage;
    const Tiling *tiling = &translator->kernel->tiling;
    const int64_t cols = stage->stage.cols;
    const bool cuts_rows = stage->block_cols < translator->width;
    const bool cuts_columns = stage->block_rows < translator->height;
    int64_t starts = 0; // has the lowest set bit of any start
    switch (axis) {
    case AXIS_ALONG_ROWS: starts = cuts_rows ? stage->block_cols : 0; break;
    case AXIS_DOWN_COLUMNS: starts = cuts_columns ? stage->block_rows : 0; break;
    case AXIS_ALL:
        starts = cuts_rows      ? stage->block_cols | (stage->stage.rows > 1 ? cols : 0)
                 : cuts_columns ? stage->block_rows * translator->width
                                : 0;
        if (tiling->kind == TILES_FLAT && stage->stage.rows > 1 && tiling->cols % cols != 0) {
            starts |= cols;
        } else if (tiling->kind == TILES_RECTANGLES && tiling->across > 1) {
            starts |= translator->height > 1 ? cols | tiling->cols : 0;
        }
        break;
    }
    starts |= TILE_ELEMENTS;
    return starts & -starts;
}

static void assign_partials(Translator *translator, BlockOp *finish, int64_t *end) {
    const Axis axis = finish->reduce.axis;
    const int64_t span = span_of(translator, axis);
    const int64_t height = translator->height;
    const int64_t width = translator->width;
    const int64_t count = axis == AXIS_ALONG_ROWS ? height * divide_up(width, span)
                          : axis == AXIS_DOWN_COLUMNS
                              ? divide_up(height, span) * width
                              : divide_up(smaller(height * width, TILE_ELEMENTS), span);
    const int64_t bytes =
        block_count(translator, finish->varies & BY_LANE) * type_size(finish->type);
    finish->reduce.span_bits = __builtin_ctzll((uint64_t)span);
    finish->reduce.partials = take_bytes(end, count * bytes);
    translator->stage->ops[finish->operands[0]].reduce = finish->reduce;

    // A fold's scratch, and before it the totals of the last one.
    const int64_t terms = larger(block_count(translator, BY_ELEMENT), count + count / 2 + 1);
    translator->scratch_bytes =
        larger(translator->scratch_bytes, 2 * terms * bytes + WIDEST_VECTOR);
}

// A product reuses its factors best when it is worked out whole.
void choose_blocks(Translator *translator) {
    const bool multiplies = stage_has(translator, BLOCK_PRODUCT);
    Rooms rooms;
    for (int64_t elements = multiplies ? TILE_ELEMENTS : LARGEST_BLOCK;; elements /= 2) {
        shape_block(translator, elements);
        rooms = assign_rooms(translator);
        const bool is_quick =
            multiplies || rooms.busy_bytes <= LEVEL_1_BYTES || elements <= SMALLEST_BLOCK;
        if (elements == 1 || (is_quick && rooms.end - translator->arrays_end <= ALL_ROOMS_BYTES)) {
            break;
        }
    }
    for (int32_t i = translator->stage->ends[FOR_EACH_BLOCK]; i < translator->count; i++) {
        assign_partials(translator, &translator->stage->ops[i], &rooms.end);
    }
    translator->rooms_end = larger(translator->rooms_end, rooms.end);
}
