#include "program/kernel.h"

#include "base/numbers.h"

#include <nettle/sha2.h>
#include <stdlib.h>

void kernel_free(Kernel *kernel) {
    if (kernel) {
        free(kernel->stages);
        free(kernel->instructions);
        free(kernel->arrays);
        free(kernel);
    }
}

int64_t instruction_cost(const Instruction *instruction) {
    enum { WORD_COST = 15, NORMAL_COST = 30, MEMORY_COST = 4, STEP_COST = 12 };
    const int64_t words = type_size(instruction->type) / 4;
    switch ((Action)instruction->action) {
    case ACTION_CONSTANT:
    case ACTION_ROW:
    case ACTION_COL:
    case ACTION_LANE:
    case ACTION_ROUND:
    case ACTION_FIRST_TRIAL: return 0;
    case ACTION_ARITHMETIC: return opcode_rules[instruction->opcode].cost * words;
    case ACTION_CAST:
    case ACTION_SELECT: return 2;
    case ACTION_LOAD:
    case ACTION_GATHER:
    case ACTION_STORE:
    case ACTION_REDUCE: return MEMORY_COST * words;
    case ACTION_DRAW:
        return instruction->draw.distribution == DRAW_INTEGER  ? 2 * WORD_COST + 4
               : instruction->draw.distribution == DRAW_NORMAL ? (WORD_COST + NORMAL_COST) * words
                                                               : WORD_COST * words;
    case ACTION_PRODUCT: return instruction->product.depth * words;
    case ACTION_SPARSE: { // one long row holds up the rows round it
        const SparseShape *shape = &instruction->sparse.shape;
        return STEP_COST * (1 + larger(shape->mean_length, shape->longest / 16));
    }
    case ACTION_MERGE: return STEP_COST * (int64_t)(1 + merge_steps(instruction->merge.run));
    case ACTION_SCATTER: return STEP_COST * words;
    }
    return 0;
}

int64_t instruction_code(const Instruction *instruction) {
    enum { UNROLLED_TERMS = 16, SEARCH_CODE = 50 };
    const Action action = instruction->action;
    const int64_t cost = instruction_cost(instruction);
    return action == ACTION_PRODUCT                            ? smaller(cost, UNROLLED_TERMS)
           : action == ACTION_SPARSE || action == ACTION_MERGE ? SEARCH_CODE
                                                               : cost;
}

int instruction_whole_reads(Instruction *instruction, int64_t *arrays[MOST_WHOLE_READS]) {
    if (instruction->action == ACTION_PRODUCT) {
        arrays[0] = &instruction->product.left.array;
        arrays[1] = &instruction->product.right.array;
        return 2;
    }
    if (instruction->action == ACTION_SPARSE) {
        arrays[0] = &instruction->sparse.structure;
        arrays[1] = &instruction->sparse.values;
        arrays[2] = &instruction->sparse.right.array;
        return 3;
    }
    arrays[0] = &instruction->merge.view.array;
    return instruction->action == ACTION_MERGE;
}

bool instruction_reads_whole(const Instruction *instruction, int64_t array) {
    Instruction copy = *instruction;
    int64_t *arrays[MOST_WHOLE_READS];
    int count = instruction_whole_reads(&copy, arrays);
    while (count > 0 && *arrays[count - 1] != array) {
        count--;
    }
    return count > 0;
}

bool kernel_has_action(const Kernel *kernel, Action action) {
    for (int32_t i = 0; i < kernel->instruction_count; i++) {
        if (kernel->instructions[i].action == action) {
            return true;
        }
    }
    return false;
}

static double count_work(const Kernel *kernel) {
    double work[MAX_LOOP_DEPTH + 1] = {0}; // of the whole, then of a round of each open loop
    int open = 0;
    for (const Stage *stage = kernel->stages; stage < kernel->stages + kernel->stage_count;
         stage++) {
        switch (stage->kind) {
        case STAGE_LOOP: work[++open] = 0; break;
        case STAGE_END:
            open--;
            work[open] += work[open + 1] * (double)larger(1, stage->rounds);
            break;
        case STAGE_CODE:
            for (int32_t i = stage->first; i < stage->first + stage->count; i++) {
                work[open] += (double)(stage->rows * stage->cols) *
                              (double)instruction_cost(&kernel->instructions[i]);
            }
            break;
        }
    }
    return work[0];
}

void kernel_finish(Kernel *kernel) {
    const int32_t counts[] = {kernel->stage_count, kernel->instruction_count, kernel->array_count};
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof counts, (const uint8_t *)counts);
    sha256_update(&hash, sizeof(Tiling), (const uint8_t *)&kernel->tiling);
    sha256_update(&hash, sizeof(Stage) * counts[0], (const uint8_t *)kernel->stages);
    sha256_update(&hash, sizeof(Instruction) * counts[1], (const uint8_t *)kernel->instructions);
    sha256_update(&hash, sizeof(KernelArray) * counts[2], (const uint8_t *)kernel->arrays);
    sha256_digest(&hash, KERNEL_ID_BYTES, kernel->id);
    kernel->work = count_work(kernel);
}

Tiling tiling_flat(int64_t rows, int64_t cols, int64_t tile_elements) {
    return (Tiling){1, tile_elements, 1, divide_up(rows * cols, tile_elements), TILES_FLAT, 0};
}

Tiling tiling_rectangles(int64_t rows, int64_t cols, int64_t tile_rows, int64_t tile_cols) {
    return (Tiling){
        tile_rows,        tile_cols, divide_up(rows, tile_rows), divide_up(cols, tile_cols),
        TILES_RECTANGLES, 0};
}

Tiling tiling_for_reduction(Axis axis, int64_t rows, int64_t cols) {
    enum { FEWEST_ROWS = 32 }; // so that the partial results are a small share of the traffic
    int64_t width = 4;
    switch (axis) {
    case AXIS_ALL: return tiling_flat(rows, cols, TILE_ELEMENTS);
    case AXIS_ALONG_ROWS: width = smaller(round_up(cols, 4), TILE_ELEMENTS); break;
    case AXIS_DOWN_COLUMNS:
        while (width < cols && width < TILE_ELEMENTS / FEWEST_ROWS) {
            width *= 2;
        }
        break;
    }
    // Narrow rows are dealt out to threads whole, and so come in a power of two.
    return tiling_rectangles(rows, cols, TILE_ELEMENTS / (width == 12 ? 16 : width), width);
}

// Four neighbouring terms can be added before they are exchanged, unless they may lie in two lines.
// The quarter more is for the upper levels of the tree.
int64_t reduction_bytes(Axis axis, Type type, int64_t rows, int64_t cols, bool tiled) {
    bool in_fours = tiled || axis == AXIS_ALL || (axis == AXIS_ALONG_ROWS && cols % 4 == 0);
    int64_t terms = tiled ? TILE_ELEMENTS : rows * cols;
    int64_t bytes = divide_up(terms, in_fours ? 4 : 1) * type_size(type);
    return round_up(bytes + bytes / 4, 32) + 32;
}

bool view_is_identity(const View *view, const KernelArray *array, int64_t rows, int64_t cols) {
    return array->rows == rows && array->cols == cols && view->offset == 0 &&
           view->row_stride == (rows == 1 ? 0 : cols) && view->col_stride == (cols == 1 ? 0 : 1);
}
